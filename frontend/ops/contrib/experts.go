package contrib

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// A mixture of experts sorts its tokens by the experts that they chose. Each expert then has a
// matrix product of its own, over as many rows as it was given, so one that nobody chose costs nothing.
var expertOperators = []lowering.Operator{
	{Name: "MoE", Since: 1, Lower: func(n *lowering.Node) {
		mixExperts(n, floatLayer, mixture{normalize: n.Flag("normalize_routing_weights")})
	}},
	{Name: "QMoE", Since: 1, Lower: lowerQuantizedExperts},
}

// expertLayer is one of the three linear layers, FC1 to FC3, of every expert.
type expertLayer struct {
	multiply func(rows *ir.Value, expert dim.Dim) *ir.Value
	bias     *ir.Value // [experts, columns], or nil
}

// layerReader returns the layer of this index, for rows of this depth, or nil if FC3 is left out.
type layerReader func(n *lowering.Node, index int, experts, depth dim.Dim) *expertLayer

func floatLayer(n *lowering.Node, index int, experts, depth dim.Dim) *expertLayer {
	input := 2 + 2*index
	if index == 2 && !n.Has(input) {
		return nil
	}
	weights := n.InRank(input, 3)
	if weights.Shape[2] != depth && weights.Shape[1] == depth { // older files give the same elements this shape
		weights = n.Reshape(weights, weights.Shape[0], weights.Shape[2], depth)
	}
	weights = n.Conform(weights, []dim.Dim{experts, weights.Shape[1], depth}, "the experts' weight")
	return &expertLayer{
		multiply: func(rows *ir.Value, expert dim.Dim) *ir.Value {
			return n.MatMul(rows, n.Transpose(n.Index(weights, 0, expert), 1, 0))
		},
		bias: n.Optional(input + 1),
	}
}

func lowerQuantizedExperts(n *lowering.Node) {
	n.Ignore("accuracy_level") // permits less precision, which is not used
	n.Ignore("fc1_expert_weight_bits", "fc2_expert_weight_bits", "fc3_expert_weight_bits")
	if n.Text("quant_type", "int") != "int" || n.Int("weights_prepacked", -1) > 0 {
		lowering.Refusef("the experts' weights are packed for a GPU; build the model for the CPU")
	}
	// On a CPU, ONNX Runtime's QMoE normalises what the router gives, whatever the attribute says.
	mixExperts(n, quantizedLayer, mixture{shares: n.Optional(14), normalize: n.Flag("normalize_routing_weights") || !n.Has(14)})
}

func quantizedLayer(n *lowering.Node, index int, experts, depth dim.Dim) *expertLayer {
	input := 2 + 3*index
	if index == 2 && !n.Has(input) {
		return nil
	}
	bits := n.Int([]string{"fc1", "fc2", "fc3"}[index]+"_expert_weight_bits", n.Int("expert_weight_bits", 4))
	if !slices.Contains([]int{2, 4, 8}, bits) || n.In(input).Elem != ir.Uint8 {
		ir.Failf("the experts' weights are %d bits of %v, but must be 2, 4 or 8 bits of uint8", bits, n.In(input).Elem)
	}
	// Without blocks, a column has one scale.
	scales, blocks, perByte := n.Cast(n.In(input+1), ir.Float32), dim.One, dim.Of(8/bits)
	if scales.Rank() == 3 {
		blocks = scales.Shape[2]
	}
	block, columns := depth.Div(blocks), scales.Shape[ir.Axis(1, scales.Rank())]
	if given := n.Int("block_size", 0); given > 0 && scales.Rank() == 3 {
		block = dim.Of(given)
	}
	n.Unify(block.Div(perByte).Mul(perByte).Mul(blocks), depth, "the blocks of whole bytes hold %d weights, but a column has %d")
	packed := n.Reshape(n.In(input), experts, columns, blocks, block.Div(perByte))
	scales = n.Reshape(scales, experts, columns, blocks)
	zeros := n.Full(ir.Float32, float64(int(1)<<(bits-1)), scales.Shape...)
	if given := n.Optional(11 + index); given != nil {
		count := blocks
		if given.Rank() < 3 {
			count = columns
		}
		unpacked := n.Unpack(given, bits)
		n.Require(n.Facts().LessEqual(count, unpacked.Dim(-1)), "there are %d zero points for %d scales", unpacked.Dim(-1), count)
		zeros = n.Reshape(n.Cast(n.Slice(unpacked, -1, dim.Zero, count), ir.Float32), scales.Shape...)
	}
	return &expertLayer{
		multiply: func(rows *ir.Value, expert dim.Dim) *ir.Value {
			return n.Emit1(&ir.BlockMatMul{Bits: bits}, ir.TypeOf(ir.Float32, rows.Shape[0], columns),
				rows, n.Index(packed, 0, expert), n.Index(scales, 0, expert), n.Index(zeros, 0, expert))
		},
		bias: n.Optional(input + 2),
	}
}

// mixture says how the chosen experts are weighed.
type mixture struct {
	shares    *ir.Value // [tokens, experts], or nil for the softmax of the router's output
	normalize bool      // a token's weights are made to add up to 1
}

func mixExperts(n *lowering.Node, layer layerReader, m mixture) {
	x, logits := n.In(0), n.Cast(n.InRank(1, 2), ir.Float32)
	tokens := n.Cast(n.Flatten(x, 0, ir.Axis(-1, x.Rank())), ir.Float32)
	experts := n.Unify(logits.Shape[1], n.InRank(2, 3).Shape[0], "the router knows %d experts, but there are %d")
	logits = n.Conform(logits, []dim.Dim{tokens.Shape[0], experts}, "the router's output")
	chosen, weights := route(n, logits, m)
	r := sortByExpert(n, chosen, experts)

	rows := n.Gather(tokens, 0, r.tokens)
	hidden := r.apply(layer(n, 0, experts, x.Dim(-1)), rows)
	var linear *ir.Value
	if third := layer(n, 2, experts, x.Dim(-1)); third != nil {
		linear = r.apply(third, rows)
	}
	hidden = activateExperts(n, hidden, linear)
	answers := n.Gather(r.apply(layer(n, 1, experts, hidden.Shape[1]), hidden), 0, r.rows)
	mixed := n.Reduce(ir.Add, n.Mul(answers, n.Unsqueeze(weights, 2)), 1)
	n.Out(n.Cast(n.Reshape(mixed, x.Shape...), x.Elem))
}

// route returns the experts that each token chooses, and their weights: both [tokens, k].
func route(n *lowering.Node, logits *ir.Value, m mixture) (chosen, weights *ir.Value) {
	k := n.PositiveAttr("k", 1)
	n.Require(n.Facts().LessEqual(k, logits.Shape[1]), "a token is to choose %d of %d experts", k, logits.Shape[1])
	shape := ir.WithDim(logits.Shape, 1, k)
	top := n.CallN(library.TopK, []ir.Type{ir.TypeOf(ir.Float32, shape...), ir.TypeOf(ir.Int64, shape...)}, []*ir.Value{logits}, ir.BoolParam(true))
	best, chosen := top[0], top[1]
	ofChosen := func(v *ir.Value) *ir.Value {
		rowStarts := n.Unsqueeze(n.Mul(n.Arange(v.Shape[0]), n.DimScalar(v.Shape[1])), 1)
		return n.Gather(n.Flatten(v, 0, 2), 0, n.Add(rowStarts, chosen))
	}
	switch sparse := n.Flag("use_sparse_mixer"); {
	case m.shares != nil:
		weights = ofChosen(n.Conform(n.Cast(m.shares, ir.Float32), logits.Shape, "router_weights"))
	case sparse:
		return chosen, sparseMixerWeights(n, logits, best, chosen)
	case m.normalize:
		return chosen, n.Softmax(best, 1)
	default:
		weights = ofChosen(n.Softmax(logits, 1))
	}
	if m.normalize {
		total := n.Reduce(ir.Add, weights, 1)
		weights = n.Apply(ir.Select, n.Apply(ir.Equal, total, n.Like(total, 0)), total, n.Div(weights, total))
	}
	return chosen, weights
}

// sparseMixerWeights weighs each of two chosen experts by a softmax over those that come
// within 2% of it, the first choice being no rival of the second.
func sparseMixerWeights(n *lowering.Node, logits, best, chosen *ir.Value) *ir.Value {
	n.Unify(best.Shape[1], dim.Of(2), "k is %d, but the sparse mixer chooses %d experts")
	rivals, own := n.Unsqueeze(logits, 1), n.Unsqueeze(best, 2)
	reach := ops.ScaledBy(n, n.Apply(ir.Max, n.Apply(ir.Abs, rivals), own), 0.02)
	isFirst := n.Apply(ir.Equal, n.Arange(logits.Shape[1]), n.Unsqueeze(n.Slice(chosen, 1, dim.Zero, dim.One), 2))
	forSecond := n.Unsqueeze(n.Const(ir.VectorOf(false, true)), 1)
	out := n.Apply(ir.Or, n.Apply(ir.Less, reach, n.Sub(own, rivals)), n.Apply(ir.And, forSecond, isFirst))
	odds := n.Apply(ir.Select, out, n.Like(own, 0), n.Apply(ir.Exp, n.Sub(rivals, own)))
	return n.Div(n.Like(own, 1), n.Squeeze(n.Reduce(ir.Add, odds, 2), 2))
}

// routing gives each choice of an expert a row, so that an expert's rows are adjacent.
type routing struct {
	*lowering.Node
	tokens, experts *ir.Value // of each row
	rows            *ir.Value // of each choice: [tokens, k]
	bounds          []dim.Dim // each expert's first row, and then the number of rows
}

func sortByExpert(n *lowering.Node, chosen *ir.Value, experts dim.Dim) routing {
	count, known := experts.Const()
	if !known {
		lowering.Refusef("the number of experts must be known at compile time; give it with --shape")
	}
	perRow := ir.TypeOf(ir.Int64, chosen.Count())
	sorted := n.CallN(library.SortByExpert, []ir.Type{perRow, perRow, chosen.Type, ir.TypeOf(ir.Int64, experts)}, []*ir.Value{chosen})
	r := routing{Node: n, tokens: sorted[0], experts: sorted[1], rows: sorted[2], bounds: []dim.Dim{dim.Zero}}
	for expert := 1; expert < count; expert++ {
		r.bounds = append(r.bounds, n.ReadSize(n.Index(sorted[3], 0, dim.Of(expert))))
	}
	r.bounds = append(r.bounds, chosen.Count())
	return r
}

// apply takes each row through its expert's part of a layer.
func (r routing) apply(layer *expertLayer, rows *ir.Value) *ir.Value {
	parts := make([]*ir.Value, len(r.bounds)-1)
	for expert, end := range r.bounds[1:] {
		start := r.bounds[expert]
		parts[expert] = layer.multiply(r.Slice(rows, 0, start, end.Sub(start)), dim.Of(expert))
	}
	y := r.Concat(0, parts...)
	if layer.bias == nil {
		return y
	}
	bias := r.Conform(layer.bias, []dim.Dim{dim.Of(len(parts)), y.Shape[1]}, "the experts' bias")
	return ops.PlusBias(r.Node, y, r.Gather(bias, 0, r.experts))
}

// activateExperts applies the activation to FC1's result. linear is FC3's, or nil.
func activateExperts(n *lowering.Node, x, linear *ir.Value) *ir.Value {
	n.Ignore("activation_alpha", "activation_beta", "swiglu_limit", "swiglu_fusion") // SwiGLU alone has them
	switch n.Choice("activation_type", "relu", "gelu", "silu", "identity", "swiglu") {
	case "relu":
		x = ops.ReluOf(n, x)
	case "gelu":
		x = ops.GeluOf(n, x, true)
	case "silu":
		x = ops.SwishOf(n, x, 1)
	case "swiglu":
		return swiGLU(n, x, linear)
	}
	if linear != nil {
		return n.Mul(x, linear)
	}
	return x
}

func swiGLU(n *lowering.Node, gate, linear *ir.Value) *ir.Value {
	half, two := gate.Shape[1].Div(dim.Of(2)), dim.Of(2)
	switch fusion := n.Int("swiglu_fusion", 0); {
	case fusion < 0 || fusion > 2 || fusion > 0 && linear != nil:
		ir.Failf("attribute \"swiglu_fusion\" is %d, but must be 0, or without FC3, 1 or 2", fusion)
	case fusion == 2:
		halves := n.SplitAxis(gate, 1, two, half)
		gate, linear = n.Index(halves, 1, dim.Zero), n.Index(halves, 1, dim.One)
	case linear == nil: // files from before the attribute interleave too
		pairs := n.SplitAxis(gate, 1, half, two)
		gate, linear = n.Index(pairs, 2, dim.Zero), n.Index(pairs, 2, dim.One)
	}
	if limit := n.Float("swiglu_limit", math.Inf(1)); !math.IsInf(limit, 1) {
		gate = n.Apply(ir.Min, gate, n.Like(gate, limit))
		linear = n.Apply(ir.Max, n.Apply(ir.Min, linear, n.Like(gate, limit)), n.Like(gate, -limit))
	}
	return n.Mul(ops.SwishOf(n, gate, n.Float("activation_alpha", 1)), n.Add(linear, n.Like(linear, n.Float("activation_beta", 0))))
}
