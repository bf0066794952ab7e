package frontend

import (
	"math"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Attention is lowered to primitives as exporters spell it, so that one pass recognises both.
var attentionOperators = []operator{
	{"Attention", 23, lowerAttention},
	{"CausalConvWithState", 27, lowerCausalConv},
	{"LinearAttention", 27, lowerLinearAttention},
	{"RotaryEmbedding", 23, lowerRotaryEmbedding},
}

// splitHeads turns [batch, sequence, heads * size] into [batch, heads, sequence, size].
func (n *node) splitHeads(x *ir.Value, heads dim.Dim) *ir.Value {
	if x.Rank() != 3 {
		ir.Failf("shape %v is not [batch, sequence, hidden]", x.Shape)
	}
	n.Require(dim.Equal(x.Shape[2].Mod(heads), dim.Zero), "a hidden size of %d does not divide into %d heads", x.Shape[2], heads)
	return n.Transpose(n.SplitAxis(x, 2, heads, x.Shape[2].Div(heads)), 0, 2, 1, 3)
}

// mergeHeads undoes splitHeads.
func (n *node) mergeHeads(x *ir.Value) *ir.Value { return n.Flatten(n.Transpose(x, 0, 2, 1, 3), 2, 4) }

// shareHeads repeats each head of keys or values for the query heads of its group.
func (n *node) shareHeads(x *ir.Value, heads dim.Dim) *ir.Value {
	if x.Shape[1] == heads {
		return x
	}
	n.Require(n.Facts().Less(dim.Zero, x.Shape[1]).Mul(dim.Equal(heads.Mod(x.Shape[1]), dim.Zero)),
		"%d query heads do not divide among %d key and value heads", heads, x.Shape[1])
	shape := ir.WithDim(x.Shape, 1, heads)
	x = n.Unsqueeze(x, 2)
	return n.Reshape(n.Broadcast(x, ir.WithDim(x.Shape, 2, heads.Div(x.Shape[1]))), shape...)
}

// afterPast puts x, [batch, heads, sequence, size], after a cache, which may be nil.
func (n *node) afterPast(past, x *ir.Value) *ir.Value {
	if past == nil {
		return x
	}
	return n.Concat(2, past, x)
}

// attentionScale returns the "scale" attribute, by default one over the root of the head size.
func (n *node) attentionScale(q *ir.Value) *ir.Value {
	if scale := n.float("scale", 0); scale != 0 {
		return n.Like(q, scale)
	}
	return n.Div(n.Like(q, 1), n.Apply(ir.Sqrt, n.DimAs(q.Elem, q.Dim(-1))))
}

// attentionScores returns the scaled products, [batch, heads, queries, keys].
func (n *node) attentionScores(q, k *ir.Value) *ir.Value {
	return n.Mul(n.MatMul(q, n.MoveAxis(n.shareHeads(k, q.Shape[1]), -1, -2)), n.attentionScale(q))
}

// softCapped squashes scores to within the "softcap" attribute, if that is set.
func (n *node) softCapped(scores *ir.Value) *ir.Value {
	limit := n.float("softcap", 0)
	if limit <= 0 {
		return scores
	}
	return n.scaledBy(n.Apply(ir.Tanh, n.Div(scores, n.Like(scores, limit))), limit)
}

// masked adds to the scores a bias, and penalty where allowed is false. Either may be nil.
func (n *node) masked(scores, bias, allowed *ir.Value, penalty float64) *ir.Value {
	if bias != nil {
		bias = n.Cast(bias, scores.Elem)
	}
	if allowed != nil {
		bias = n.combine(ir.Add, bias, n.Apply(ir.Select, allowed, n.Like(scores, 0), n.Like(scores, penalty)))
	}
	return n.plusBias(scores, bias)
}

// causalMask returns [queries, keys]: whether a key is no later than a query that follows past keys.
func (n *node) causalMask(scores *ir.Value, past dim.Dim) *ir.Value {
	return n.Apply(ir.LessEqual, n.Arange(scores.Dim(-1)), n.Unsqueeze(n.Add(n.Arange(scores.Dim(-2)), n.DimScalar(past)), 1))
}

// keysBefore returns [batch, 1, 1, keys]: whether a key lies before its batch's end.
func (n *node) keysBefore(scores, ends *ir.Value) *ir.Value {
	return n.Apply(ir.Less, n.Arange(scores.Dim(-1)), n.Along(n.Cast(ends, ir.Int64), 0, 4))
}

// weighValues sums values by probabilities.
func (n *node) weighValues(probabilities, v *ir.Value) *ir.Value {
	return n.MatMul(probabilities, n.Cast(n.shareHeads(v, probabilities.Shape[1]), probabilities.Elem))
}

func lowerAttention(n *node) {
	n.ignore("softmax_precision", "q_num_heads", "kv_num_heads") // never less precise than float32; implied at rank 4
	heads := func(i int, attribute string) *ir.Value {
		if n.in(i).Rank() == 3 {
			return n.splitHeads(n.in(i), n.positiveAttr(attribute, 0))
		}
		return n.inRank(i, 4)
	}
	q, incoming := heads(0, "q_num_heads"), heads(1, "kv_num_heads")
	k, v := n.afterPast(n.optional(4), incoming), n.afterPast(n.optional(5), heads(2, "kv_num_heads"))
	products := n.attentionScores(q, k)

	var bias, allowed *ir.Value
	if mask := n.optional(3); mask != nil && mask.Elem == ir.Bool {
		allowed = n.extendMask(mask, 0, k.Shape[2])
	} else if mask != nil {
		bias = n.extendMask(n.Cast(mask, q.Elem), math.Inf(-1), k.Shape[2])
	}
	if n.flag("is_causal") {
		allowed = n.combine(ir.And, allowed, n.causalMask(products, k.Shape[2].Sub(incoming.Shape[2])))
	}
	if n.has(6) {
		allowed = n.combine(ir.And, allowed, n.keysBefore(products, n.in(6)))
	}
	capped := n.softCapped(products)
	scores := n.masked(capped, bias, allowed, math.Inf(-1))
	stages := []*ir.Value{products, capped, scores, n.Softmax(scores, -1)}
	y := n.weighValues(stages[3], v)
	if n.in(0).Rank() == 3 {
		y = n.mergeHeads(y)
	}
	stage := n.int("qk_matmul_output_mode", 0)
	if stage < 0 || stage >= len(stages) {
		ir.Failf("attribute \"qk_matmul_output_mode\" is %d, but must be from 0 to 3", stage)
	}
	n.out(y, k, v, stages[stage])
}

// extendMask pads a mask to the number of keys, as opset 24 allows. Before that it broadcasts.
func (n *node) extendMask(mask *ir.Value, fill float64, keys dim.Dim) *ir.Value {
	if n.opset < 24 || mask.Rank() == 0 {
		return mask
	}
	n.Require(n.Facts().LessEqual(mask.Dim(-1), keys), "the mask covers %d keys, but there are %d", mask.Dim(-1), keys)
	return n.padTrailing(mask, n.Like(mask, fill), dim.List(0), []dim.Dim{keys.Sub(mask.Dim(-1))})
}

// rotate turns pairs among the leading features of x, [batch, heads, sequence, size], by angles
// whose cosines and sines are [batch, sequence, pairs]. A pair is neighbours if interleaved, and
// else one feature from each half.
func (n *node) rotate(x, cos, sin *ir.Value, interleaved bool) *ir.Value {
	if cos.Rank() != 3 || sin.Rank() != 3 {
		ir.Failf("cosines of shape %v and sines of shape %v are not [batch, sequence, pairs]", cos.Shape, sin.Shape)
	}
	pairs, size := cos.Dim(-1), x.Dim(-1)
	turned := pairs.Times(2)
	n.Require(n.Facts().LessEqual(turned, size), "%d features are to rotate, but a head has %d", turned, size)
	split, side := []dim.Dim{dim.Of(2), pairs}, 3
	if interleaved {
		split, side = []dim.Dim{pairs, dim.Of(2)}, 4
	}
	both := n.SplitAxis(n.Slice(x, 3, dim.Zero, turned), 3, split...)
	swapped := n.SliceStep(both, side, dim.One, dim.Of(2), dim.Of(-1))
	signs := n.Along(n.Cast(n.Const(ir.VectorOf[float32](-1, 1)), x.Elem), side, 5)
	cos, sin = n.Unsqueeze(cos, 1, side), n.Mul(n.Unsqueeze(sin, 1, side), signs)
	y := n.Add(n.Mul(both, n.Broadcast(cos, both.Shape)), n.Mul(swapped, n.Broadcast(sin, both.Shape)))
	return n.Concat(3, n.Flatten(y, 3, 5), n.Slice(x, 3, turned, size.Sub(turned)))
}

func lowerRotaryEmbedding(n *node) {
	n.ignore("num_heads") // implied at rank 4
	x, cos, sin := n.in(0), n.in(1), n.in(2)
	packed := x.Rank() != 4
	if packed {
		x = n.splitHeads(x, n.positiveAttr("num_heads", 0))
	}
	if n.has(3) {
		cos, sin = n.Gather(cos, 0, n.in(3)), n.Gather(sin, 0, n.in(3))
	}
	y := n.rotate(x, cos, sin, n.flag("interleaved"))
	turned := dim.Of(n.int("rotary_embedding_dim", 0))
	if turned == dim.Zero {
		turned = x.Dim(-1)
	}
	n.Unify(cos.Dim(-1).Times(2), turned, "the caches rotate %d features, but %d are to rotate")
	if packed {
		y = n.mergeHeads(y)
	}
	n.out(y)
}

func lowerCausalConv(n *node) {
	x, w := n.inRank(0, 3), n.inRank(1, 3)
	channels, ok := n.Unify(w.Shape[0], x.Shape[1], "the weight has %d channels, the input %d").Const()
	if !ok {
		refusef("the number of channels must be known at compile time; give it with --shape")
	}
	history := w.Shape[2].Plus(-1)
	n.Require(n.Facts().LessEqual(dim.Zero, history), "the kernel is empty")
	past := n.Full(x.Elem, 0, ir.WithDim(x.Shape, 2, history)...)
	if n.has(3) {
		past = n.Conform(n.in(3), past.Shape, "the past state")
	}
	all := n.Concat(2, past, x)
	y := n.plusChannelBias(n.Conv(all, w, ir.Conv{Strides: []int{1}, Dilations: []int{1}, Groups: channels}), n.optional(2))
	if n.choice("activation", "none", "silu", "swish") != "none" {
		y = n.Mul(y, n.Apply(ir.Sigmoid, y))
	}
	n.out(y, n.Slice(all, 2, x.Shape[2], history))
}

func lowerLinearAttention(n *node) {
	n.ignore("chunk_size") // a tuning hint
	queryHeads, heads := n.positiveAttr("q_num_heads", 0), n.positiveAttr("kv_num_heads", 0)
	q, k, v := n.splitHeads(n.in(0), queryHeads), n.splitHeads(n.in(1), heads), n.splitHeads(n.in(2), heads)
	n.Require(dim.Equal(queryHeads.Mod(heads), dim.Zero), "%d query heads do not divide among %d key and value heads", queryHeads, heads)
	k = n.Conform(k, ir.WithDim(q.Shape, 1, heads), "split into heads, the key")
	v = n.Conform(v, ir.WithDim(k.Shape, 3, v.Shape[3]), "split into heads, the value")
	state := n.Full(q.Elem, 0, ir.WithDim(v.Shape, 2, k.Shape[3])...)
	if n.has(3) {
		state = n.Conform(n.in(3), state.Shape, "the past state")
	}
	rule := n.choice("update_rule", "gated_delta", "linear", "gated", "delta")
	decay, rate, corrects := n.Like(q, 1), n.Like(q, 1), rule == "delta" || rule == "gated_delta"
	if rule == "gated" || rule == "gated_delta" {
		decay = n.Apply(ir.Exp, n.splitHeads(n.in(4), heads))
	}
	if corrects {
		rate = n.Unsqueeze(n.MoveAxis(n.inRank(5, 3), 2, 1), 3)
	}
	results := n.CallN("LinearAttention",
		[]ir.Type{ir.TypeOf(q.Elem, ir.WithDim(q.Shape, 3, v.Shape[3])...), state.Type, ir.TypeOf(q.Elem, v.Shape[3])},
		[]*ir.Value{q, k, v, state, n.Broadcast(decay, k.Shape), n.Broadcast(rate, ir.WithDim(k.Shape, 3, dim.One))}, ir.BoolParam(corrects))
	n.out(n.mergeHeads(n.Mul(results[0], n.attentionScale(q))), results[1])
}
