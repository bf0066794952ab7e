package ops

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
)

var activationOperators = []lowering.Operator{
	{Name: "Celu", Since: 12, Lower: floatFunction(celuOf)},
	{Name: "Clip", Since: 1, Lower: lowerClip},
	{Name: "Elu", Since: 1, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value { return EluOf(n, x, n.Float("alpha", 1)) })},
	{Name: "Gelu", Since: 20, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return GeluOf(n, x, n.Choice("approximate", "none", "tanh") == "tanh")
	})},
	{Name: "HardSigmoid", Since: 1, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return HardSigmoidOf(n, x, n.Float("alpha", 0.2), n.Float("beta", 0.5))
	})},
	{Name: "HardSwish", Since: 14, Lower: floatFunction(HardSwishOf)},
	{Name: "LeakyRelu", Since: 1, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value { return LeakyOf(n, x, n.Like(x, n.Float("alpha", 0.01))) })},
	{Name: "Mish", Since: 18, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return n.Mul(x, n.Apply(ir.Tanh, n.Apply(ir.Softplus, x)))
	})},
	{Name: "PRelu", Since: 1, Lower: lowerPRelu},
	{Name: "Relu", Since: 1, Lower: func(n *lowering.Node) { n.Out(ReluOf(n, n.In(0))) }},
	{Name: "Selu", Since: 1, Lower: floatFunction(seluOf)},
	{Name: "Shrink", Since: 9, Lower: lowerShrink},
	{Name: "Sigmoid", Since: 1, Lower: unary(ir.Sigmoid)},
	{Name: "Softplus", Since: 1, Lower: unary(ir.Softplus)},
	{Name: "Softsign", Since: 1, Lower: floatFunction(SoftsignOf)},
	{Name: "Swish", Since: 24, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return SwishOf(n, x, n.Float("alpha", 1))
	})},
	{Name: "SwiGLU", Since: 28, Lower: floatFunction(func(n *lowering.Node, gate *ir.Value) *ir.Value {
		return n.Mul(SwishOf(n, gate, n.Float("alpha", 1)), n.Conform(n.In(1), gate.Shape, "the second input"))
	})},
	{Name: "Tanh", Since: 1, Lower: unary(ir.Tanh)},
	{Name: "ThresholdedRelu", Since: 1, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return ThresholdedOf(n, x, n.Float("alpha", 1))
	})},
}

// floatFunction lowers an operator whose first input must hold floating-point numbers.
func floatFunction(f func(*lowering.Node, *ir.Value) *ir.Value) func(*lowering.Node) {
	return func(n *lowering.Node) { n.Out(f(n, floatInput(n))) }
}

// floatInput returns the first input, which must hold floating-point numbers.
func floatInput(n *lowering.Node) *ir.Value {
	x := n.In(0)
	if !x.Elem.IsFloat() {
		ir.Failf("the input must hold floating-point numbers, not %v", x.Elem)
	}
	return x
}

// whereNegative returns y where x is negative, and x elsewhere.
func whereNegative(n *lowering.Node, x, y *ir.Value) *ir.Value {
	return n.Apply(ir.Select, n.Apply(ir.Less, x, n.Like(x, 0)), y, x)
}

// ReluOf returns x, or 0 where it is negative.
func ReluOf(n *lowering.Node, x *ir.Value) *ir.Value { return n.Apply(ir.Max, x, n.Like(x, 0)) }

// ThresholdedOf returns x where it exceeds the threshold, and 0 elsewhere.
func ThresholdedOf(n *lowering.Node, x *ir.Value, threshold float64) *ir.Value {
	return n.Apply(ir.Select, n.Apply(ir.Less, n.Like(x, threshold), x), x, n.Like(x, 0))
}

// SoftsignOf returns x / (|x| + 1).
func SoftsignOf(n *lowering.Node, x *ir.Value) *ir.Value {
	return n.Div(x, n.Add(n.Apply(ir.Abs, x), n.Like(x, 1)))
}

// LeakyOf returns x, times slope where it is negative.
func LeakyOf(n *lowering.Node, x, slope *ir.Value) *ir.Value {
	return whereNegative(n, x, n.Mul(x, slope))
}

// EluOf returns the exponential linear unit of x.
func EluOf(n *lowering.Node, x *ir.Value, alpha float64) *ir.Value {
	return whereNegative(n, x, ScaledBy(n, n.Sub(n.Apply(ir.Exp, x), n.Like(x, 1)), alpha))
}

func celuOf(n *lowering.Node, x *ir.Value) *ir.Value {
	alpha := n.Float("alpha", 1)
	return whereNegative(n, x, ScaledBy(n, n.Sub(n.Apply(ir.Exp, n.Div(x, n.Like(x, alpha))), n.Like(x, 1)), alpha))
}

// The defaults of Selu's attributes, from opset 6 on.
const (
	SeluAlpha = 1.6732632423543772
	SeluGamma = 1.0507009873554805
)

func seluOf(n *lowering.Node, x *ir.Value) *ir.Value {
	alpha, gamma := SeluAlpha, SeluGamma
	if n.Opset < 6 {
		alpha, gamma = 1.6732, 1.0507
	}
	return ScaledBy(n, EluOf(n, x, n.Float("alpha", alpha)), n.Float("gamma", gamma))
}

// HardSigmoidOf returns alpha * x + beta, clipped to [0, 1].
func HardSigmoidOf(n *lowering.Node, x *ir.Value, alpha, beta float64) *ir.Value {
	line := n.Add(ScaledBy(n, x, alpha), n.Like(x, beta))
	return n.Apply(ir.Min, n.Apply(ir.Max, line, n.Like(x, 0)), n.Like(x, 1))
}

// HardSwishOf returns x times a hard sigmoid that rises from -3 to 3.
func HardSwishOf(n *lowering.Node, x *ir.Value) *ir.Value {
	return n.Mul(x, HardSigmoidOf(n, x, 1.0/6, 0.5))
}

// SwishOf returns x * sigmoid(alpha * x).
func SwishOf(n *lowering.Node, x *ir.Value, alpha float64) *ir.Value {
	return n.Mul(x, n.Apply(ir.Sigmoid, ScaledBy(n, x, alpha)))
}

// GeluOf returns the Gaussian error linear unit of x, or its approximation by tanh.
func GeluOf(n *lowering.Node, x *ir.Value, approximate bool) *ir.Value {
	var curve *ir.Value
	if approximate {
		scale := math.Sqrt(2 / math.Pi)
		curve = n.Apply(ir.Tanh, n.Mul(x, n.Add(ScaledBy(n, n.Mul(x, x), 0.044715*scale), n.Like(x, scale))))
	} else {
		curve = n.Apply(ir.Erf, ScaledBy(n, x, 1/math.Sqrt2))
	}
	return n.Mul(ScaledBy(n, x, 0.5), n.Add(curve, n.Like(x, 1)))
}

func lowerPRelu(n *lowering.Node) {
	x, slope := n.In(0), n.In(1)
	if n.Opset < 7 && slope.Rank() == 1 && x.Rank() > 2 {
		slope = n.Along(slope, 1, x.Rank()) // one slope for each channel
	}
	n.Out(LeakyOf(n, x, slope))
}

func lowerClip(n *lowering.Node) {
	x := n.In(0)
	for i, bound := range []struct {
		name string
		fn   ir.Fn
	}{{"min", ir.Max}, {"max", ir.Min}} {
		switch {
		case n.Opset < 11 && n.HasAttr(bound.name):
			x = n.Apply(bound.fn, x, n.Like(x, n.Float(bound.name, 0)))
		case n.Has(1 + i):
			x = n.Apply(bound.fn, x, n.Reshape(n.In(1+i)))
		}
	}
	n.Out(x)
}

func lowerShrink(n *lowering.Node) {
	n.Out(ViaFloat(n, n.In(0), func(x *ir.Value) *ir.Value {
		limit, bias := n.Float("lambd", 0.5), n.Like(x, n.Float("bias", 0))
		above := n.Apply(ir.Select, n.Apply(ir.Less, n.Like(x, limit), x), n.Sub(x, bias), n.Like(x, 0))
		return n.Apply(ir.Select, n.Apply(ir.Less, x, n.Like(x, -limit)), n.Add(x, bias), above)
	}))
}
