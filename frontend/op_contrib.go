package frontend

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// fusedOperators are the com.microsoft operators that ONNX Runtime's optimisers make of
// several standard ones.
var fusedOperators = []operator{
	{"BiasAdd", 1, func(n *node) { n.out(n.Add(n.plusBias(n.in(0), n.in(1)), n.in(2))) }},
	{"BiasGelu", 1, func(n *node) { n.out(n.geluOf(n.Add(n.in(0), n.in(1)), false)) }},
	{"EmbedLayerNormalization", 1, lowerEmbedLayerNorm},
	{"FastGelu", 1, func(n *node) { n.out(n.geluOf(n.plusBias(n.in(0), n.optional(1)), true)) }},
	{"FusedConv", 1, lowerFusedConv},
	{"FusedGemm", 1, lowerFusedGemm},
	{"FusedMatMul", 1, lowerFusedMatMul},
	{"Gelu", 1, func(n *node) { n.out(n.geluOf(n.in(0), false)) }},
	{"GridSample", 1, lowerGridSample},
	{"QuickGelu", 1, func(n *node) {
		n.out(n.Mul(n.in(0), n.Apply(ir.Sigmoid, n.scaledBy(n.in(0), n.float("alpha", 1.702)))))
	}},
	{"SkipLayerNormalization", 1, func(n *node) { n.skipNorm(n.standardize, n.optional(3), n.optional(4)) }},
	{"SkipSimplifiedLayerNormalization", 1, func(n *node) { n.skipNorm(n.divideByRMS, nil, n.optional(3)) }},
	{"TransposeMatMul", 1, lowerFusedMatMul},
}

// skipNorm normalises the sum of the first two inputs and a bias. The shift and the bias may be nil.
func (n *node) skipNorm(normalize func(*ir.Value, float64, ...int) standardized, shift, bias *ir.Value) {
	sum := n.plusBias(n.plusBias(n.in(0), bias), n.in(1))
	s := normalize(sum, n.float("epsilon", 1e-12), -1)
	if s.mean == nil {
		s.mean = n.Full(sum.Elem, 0, s.inverseDeviation.Shape...)
	}
	n.out(n.scaleAndShift(s.value, n.in(2), shift), n.Cast(s.mean, ir.Float32), n.Cast(s.inverseDeviation, ir.Float32), sum)
}

func lowerEmbedLayerNorm(n *node) {
	n.embedAndNormalize(n.optional(8), func(input int, ids *ir.Value) *ir.Value {
		if ids == nil {
			return n.in(input)
		}
		return n.Gather(n.inRank(input, 2), 0, ids)
	})
}

// embedAndNormalize lowers EmbedLayerNormalization, with positions that may be nil. read gives
// the rows of a table among the inputs or, for nil, the whole input.
func (n *node) embedAndNormalize(positions *ir.Value, read func(input int, ids *ir.Value) *ir.Value) {
	n.ignore("mask_index_type") // says only whether the second output is used
	ids := n.inRank(0, 2)
	if positions == nil {
		positions = n.Arange(ids.Shape[1])
	}
	sum := n.plusBias(read(2, ids), read(3, positions))
	if n.has(1) {
		sum = n.plusBias(sum, read(4, n.in(1)))
	}
	lengths := n.Full(ir.Int32, 0, ids.Shape[0])
	if n.has(7) {
		mask := n.inRank(7, 2)
		lengths = n.Squeeze(n.Reduce(ir.Add, n.Cast(n.Apply(ir.Equal, mask, n.Like(mask, 1)), ir.Int32), 1), 1)
	}
	n.out(n.scaleAndShift(n.standardize(sum, n.float("epsilon", 1e-12), -1).value, read(5, nil), read(6, nil)), lengths, sum)
}

func lowerFusedConv(n *node) {
	y := n.plusBias(n.plusChannelBias(n.convolve(n.in(0), n.in(1)), n.optional(2)), n.optional(3))
	given := n.floats("activation_params")
	n.out(n.fusedActivation(y, func(i int, _ float64) float64 {
		if i >= len(given) {
			ir.Failf("attribute \"activation_params\" has %d values, which is too few", len(given))
		}
		return float64(given[i])
	}))
}

func lowerFusedGemm(n *node) {
	names := []string{"activation_alpha", "activation_beta", "activation_gamma"}
	n.ignore(names...)
	if n.text("activation", "") == "Selu" {
		names[1] = names[2]
	}
	n.out(n.fusedActivation(n.generalProduct(), func(i int, fallback float64) float64 { return n.float(names[i], fallback) }))
}

// fusedActivation applies the operator that the "activation" attribute names.
func (n *node) fusedActivation(x *ir.Value, parameter func(i int, fallback float64) float64) *ir.Value {
	switch name := n.text("activation", ""); name {
	case "":
		return x
	case "Relu":
		return n.Apply(ir.Max, x, n.Like(x, 0))
	case "Sigmoid", "Softplus", "Tanh":
		return n.Apply(ir.Fn(name), x)
	case "Clip":
		return n.Apply(ir.Min, n.Apply(ir.Max, x, n.Like(x, parameter(0, 0))), n.Like(x, parameter(1, 0)))
	case "Elu":
		return n.eluOf(x, parameter(0, 1))
	case "HardSigmoid":
		return n.hardSigmoidOf(x, parameter(0, 0.2), parameter(1, 0.5))
	case "HardSwish":
		return n.Mul(x, n.hardSigmoidOf(x, 1.0/6, 0.5))
	case "LeakyRelu":
		return n.leakyOf(x, n.Like(x, parameter(0, 0.01)))
	case "ParametricSoftplus":
		return n.scaledBy(n.Apply(ir.Softplus, n.scaledBy(x, parameter(1, 1))), parameter(0, 1))
	case "ScaledTanh":
		return n.scaledBy(n.Apply(ir.Tanh, n.scaledBy(x, parameter(1, 1))), parameter(0, 1))
	case "Selu":
		return n.scaledBy(n.eluOf(x, parameter(0, 1.6732632423543772)), parameter(1, 1.0507009873554805))
	case "Softsign":
		return n.Div(x, n.Add(n.Apply(ir.Abs, x), n.Like(x, 1)))
	case "ThresholdedRelu":
		return n.Apply(ir.Select, n.Apply(ir.Less, n.Like(x, parameter(0, 1)), x), x, n.Like(x, 0))
	default:
		refusef("the activation %q is not supported", name)
		return nil
	}
}

func lowerFusedMatMul(n *node) {
	operand := func(i int, name string) *ir.Value {
		x := n.in(i)
		if n.flag("transBatch" + name) {
			x = n.MoveAxis(x, 0, -2)
		}
		return n.transposedIf("trans"+name, x)
	}
	n.out(n.scaledBy(n.MatMul(operand(0, "A"), operand(1, "B")), n.float("alpha", 1)))
}

// positiveAttr returns an integer attribute that counts something; it is required if fallback is 0.
func (n *node) positiveAttr(name string, fallback int) dim.Dim {
	if fallback == 0 {
		n.need(name)
	}
	count := n.int(name, fallback)
	if count < 1 || count > dim.MaxSize {
		ir.Failf("attribute %q is %d, which is out of range", name, count)
	}
	return dim.Of(count)
}
