package contrib

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
)

// fusedOperators are the com.microsoft operators that ONNX Runtime's optimisers make of
// several standard ones.
var fusedOperators = []lowering.Operator{
	{Name: "BiasAdd", Since: 1, Lower: func(n *lowering.Node) { n.Out(n.Add(ops.PlusBias(n, n.In(0), n.In(1)), n.In(2))) }},
	{Name: "BiasGelu", Since: 1, Lower: func(n *lowering.Node) { n.Out(ops.GeluOf(n, n.Add(n.In(0), n.In(1)), false)) }},
	{Name: "EmbedLayerNormalization", Since: 1, Lower: lowerEmbedLayerNorm},
	{Name: "FastGelu", Since: 1, Lower: func(n *lowering.Node) { n.Out(ops.GeluOf(n, ops.PlusBias(n, n.In(0), n.Optional(1)), true)) }},
	{Name: "FusedConv", Since: 1, Lower: lowerFusedConv},
	{Name: "FusedGemm", Since: 1, Lower: lowerFusedGemm},
	{Name: "FusedMatMul", Since: 1, Lower: lowerFusedMatMul},
	{Name: "Gelu", Since: 1, Lower: func(n *lowering.Node) { n.Out(ops.GeluOf(n, n.In(0), false)) }},
	{Name: "QuickGelu", Since: 1, Lower: func(n *lowering.Node) {
		n.Out(ops.SwishOf(n, n.In(0), n.Float("alpha", 1.702)))
	}},
	{Name: "SkipLayerNormalization", Since: 1, Lower: func(n *lowering.Node) { skipNorm(n, ops.Standardize, n.Optional(3), n.Optional(4)) }},
	{Name: "SkipSimplifiedLayerNormalization", Since: 1, Lower: func(n *lowering.Node) { skipNorm(n, ops.DivideByRMS, nil, n.Optional(3)) }},
	{Name: "TransposeMatMul", Since: 1, Lower: lowerFusedMatMul},
}

// skipNorm normalises the sum of the first two inputs and a bias. The shift and the bias may be nil.
func skipNorm(n *lowering.Node, normalize func(*lowering.Node, *ir.Value, float64, ...int) ops.Standardized, shift, bias *ir.Value) {
	sum := ops.PlusBias(n, ops.PlusBias(n, n.In(0), bias), n.In(1))
	s := normalize(n, sum, n.Float("epsilon", 1e-12), -1)
	if s.Mean == nil {
		s.Mean = n.Full(sum.Elem, 0, s.InverseDeviation.Shape...)
	}
	n.Out(ops.ScaleAndShift(n, s.Value, n.In(2), shift), n.Cast(s.Mean, ir.Float32), n.Cast(s.InverseDeviation, ir.Float32), sum)
}

func lowerEmbedLayerNorm(n *lowering.Node) {
	embedAndNormalize(n, n.Optional(8), func(input int, ids *ir.Value) *ir.Value {
		if ids == nil {
			return n.In(input)
		}
		return n.Gather(n.InRank(input, 2), 0, ids)
	})
}

// embedAndNormalize lowers EmbedLayerNormalization, with positions that may be nil. read gives
// the rows of a table among the inputs or, for nil, the whole input.
func embedAndNormalize(n *lowering.Node, positions *ir.Value, read func(input int, ids *ir.Value) *ir.Value) {
	n.Ignore("mask_index_type") // says only whether the second output is used
	n.IgnoreInputs(4)           // the table of segments serves only their IDs
	ids := n.InRank(0, 2)
	if positions == nil {
		positions = n.Arange(ids.Shape[1])
	}
	sum := ops.PlusBias(n, read(2, ids), read(3, positions))
	if n.Has(1) {
		sum = ops.PlusBias(n, sum, read(4, n.In(1)))
	}
	lengths := n.Full(ir.Int32, 0, ids.Shape[0])
	if n.Has(7) {
		mask := n.InRank(7, 2)
		lengths = n.Squeeze(n.Reduce(ir.Add, n.Cast(n.Apply(ir.Equal, mask, n.Like(mask, 1)), ir.Int32), 1), 1)
	}
	n.Out(ops.ScaleAndShift(n, ops.Standardize(n, sum, n.Float("epsilon", 1e-12), -1).Value, read(5, nil), read(6, nil)), lengths, sum)
}

func lowerFusedConv(n *lowering.Node) {
	y := ops.PlusBias(n, ops.PlusChannelBias(n, ops.Convolve(n, n.In(0), n.In(1)), n.Optional(2)), n.Optional(3))
	given := n.Floats("activation_params")
	n.Out(fusedActivation(n, y, func(i int, _ float64) float64 {
		if i >= len(given) {
			ir.Failf("attribute \"activation_params\" has %d values, which is too few", len(given))
		}
		return float64(given[i])
	}))
}

func lowerFusedGemm(n *lowering.Node) {
	names := []string{"activation_alpha", "activation_beta", "activation_gamma"}
	n.Ignore(names...)
	if n.Text("activation", "") == "Selu" {
		names[1] = names[2]
	}
	n.Out(fusedActivation(n, ops.GeneralProduct(n), func(i int, fallback float64) float64 { return n.Float(names[i], fallback) }))
}

// fusedActivation applies the operator that the "activation" attribute names.
func fusedActivation(n *lowering.Node, x *ir.Value, parameter func(i int, fallback float64) float64) *ir.Value {
	switch name := n.Text("activation", ""); name {
	case "":
		return x
	case "Relu":
		return ops.ReluOf(n, x)
	case "Sigmoid", "Softplus", "Tanh":
		return n.Apply(ir.Fn(name), x)
	case "Clip":
		return n.Apply(ir.Min, n.Apply(ir.Max, x, n.Like(x, parameter(0, 0))), n.Like(x, parameter(1, 0)))
	case "Elu":
		return ops.EluOf(n, x, parameter(0, 1))
	case "HardSigmoid":
		return ops.HardSigmoidOf(n, x, parameter(0, 0.2), parameter(1, 0.5))
	case "HardSwish":
		return ops.HardSwishOf(n, x)
	case "LeakyRelu":
		return ops.LeakyOf(n, x, n.Like(x, parameter(0, 0.01)))
	case "ParametricSoftplus":
		return ops.ScaledBy(n, n.Apply(ir.Softplus, ops.ScaledBy(n, x, parameter(1, 1))), parameter(0, 1))
	case "ScaledTanh":
		return ops.ScaledBy(n, n.Apply(ir.Tanh, ops.ScaledBy(n, x, parameter(1, 1))), parameter(0, 1))
	case "Selu":
		return ops.ScaledBy(n, ops.EluOf(n, x, parameter(0, ops.SeluAlpha)), parameter(1, ops.SeluGamma))
	case "Softsign":
		return ops.SoftsignOf(n, x)
	case "ThresholdedRelu":
		return ops.ThresholdedOf(n, x, parameter(0, 1))
	default:
		lowering.Refusef("the activation %q is not supported", name)
		return nil
	}
}

func lowerFusedMatMul(n *lowering.Node) {
	operand := func(i int, name string) *ir.Value {
		x := n.In(i)
		if n.Flag("transBatch" + name) {
			x = n.MoveAxis(x, 0, -2)
		}
		return ops.TransposedIf(n, "trans"+name, x)
	}
	n.Out(ops.ScaledBy(n, n.MatMul(operand(0, "A"), operand(1, "B")), n.Float("alpha", 1)))
}
