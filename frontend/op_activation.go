package frontend

import (
	"math"

	"github.com/onnxc/onnxc/ir"
)

var activationOperators = []operator{
	{"Celu", 12, floatFunction(celuOf)},
	{"Clip", 1, lowerClip},
	{"Dropout", 1, lowerDropout},
	{"Elu", 1, floatFunction(func(n *node, x *ir.Value) *ir.Value { return n.eluOf(x, n.float("alpha", 1)) })},
	{"Gelu", 20, floatFunction(func(n *node, x *ir.Value) *ir.Value {
		return n.geluOf(x, n.choice("approximate", "none", "tanh") == "tanh")
	})},
	{"HardSigmoid", 1, floatFunction(func(n *node, x *ir.Value) *ir.Value {
		return n.hardSigmoidOf(x, n.float("alpha", 0.2), n.float("beta", 0.5))
	})},
	{"HardSwish", 14, floatFunction(func(n *node, x *ir.Value) *ir.Value { return n.Mul(x, n.hardSigmoidOf(x, 1.0/6, 0.5)) })},
	{"LeakyRelu", 1, floatFunction(func(n *node, x *ir.Value) *ir.Value { return n.leakyOf(x, n.Like(x, n.float("alpha", 0.01))) })},
	{"Mish", 18, floatFunction(func(n *node, x *ir.Value) *ir.Value { return n.Mul(x, n.Apply(ir.Tanh, n.Apply(ir.Softplus, x))) })},
	{"PRelu", 1, lowerPRelu},
	{"Relu", 1, func(n *node) { n.out(n.Apply(ir.Max, n.in(0), n.Like(n.in(0), 0))) }},
	{"Selu", 1, floatFunction(seluOf)},
	{"Shrink", 9, lowerShrink},
	{"Sigmoid", 1, unary(ir.Sigmoid)},
	{"Softplus", 1, unary(ir.Softplus)},
	{"Softsign", 1, floatFunction(func(n *node, x *ir.Value) *ir.Value { return n.Div(x, n.Add(n.Apply(ir.Abs, x), n.Like(x, 1))) })},
	{"Swish", 24, floatFunction(func(n *node, x *ir.Value) *ir.Value {
		return n.Mul(x, n.Apply(ir.Sigmoid, n.scaledBy(x, n.float("alpha", 1))))
	})},
	{"Tanh", 1, unary(ir.Tanh)},
	{"ThresholdedRelu", 1, floatFunction(func(n *node, x *ir.Value) *ir.Value {
		return n.Apply(ir.Select, n.Apply(ir.Less, n.Like(x, n.float("alpha", 1)), x), x, n.Like(x, 0))
	})},
}

// floatFunction lowers an operator whose one input must hold floating-point numbers.
func floatFunction(f func(*node, *ir.Value) *ir.Value) func(*node) {
	return func(n *node) {
		x := n.in(0)
		if !x.Elem.IsFloat() {
			ir.Failf("the input must hold floating-point numbers, not %v", x.Elem)
		}
		n.out(f(n, x))
	}
}

// whereNegative returns y where x is negative, and x elsewhere.
func (n *node) whereNegative(x, y *ir.Value) *ir.Value {
	return n.Apply(ir.Select, n.Apply(ir.Less, x, n.Like(x, 0)), y, x)
}

func (n *node) leakyOf(x, slope *ir.Value) *ir.Value { return n.whereNegative(x, n.Mul(x, slope)) }

func (n *node) eluOf(x *ir.Value, alpha float64) *ir.Value {
	return n.whereNegative(x, n.scaledBy(n.Sub(n.Apply(ir.Exp, x), n.Like(x, 1)), alpha))
}

func celuOf(n *node, x *ir.Value) *ir.Value {
	alpha := n.float("alpha", 1)
	return n.whereNegative(x, n.scaledBy(n.Sub(n.Apply(ir.Exp, n.Div(x, n.Like(x, alpha))), n.Like(x, 1)), alpha))
}

func seluOf(n *node, x *ir.Value) *ir.Value {
	alpha, gamma := 1.6732632423543772, 1.0507009873554805
	if n.opset < 6 {
		alpha, gamma = 1.6732, 1.0507
	}
	return n.scaledBy(n.eluOf(x, n.float("alpha", alpha)), n.float("gamma", gamma))
}

func (n *node) hardSigmoidOf(x *ir.Value, alpha, beta float64) *ir.Value {
	line := n.Add(n.scaledBy(x, alpha), n.Like(x, beta))
	return n.Apply(ir.Min, n.Apply(ir.Max, line, n.Like(x, 0)), n.Like(x, 1))
}

// geluOf returns the Gaussian error linear unit of x, or its approximation by tanh.
func (n *node) geluOf(x *ir.Value, approximate bool) *ir.Value {
	var curve *ir.Value
	if approximate {
		scale := math.Sqrt(2 / math.Pi)
		curve = n.Apply(ir.Tanh, n.Mul(x, n.Add(n.scaledBy(n.Mul(x, x), 0.044715*scale), n.Like(x, scale))))
	} else {
		curve = n.Apply(ir.Erf, n.scaledBy(x, 1/math.Sqrt2))
	}
	return n.Mul(n.scaledBy(x, 0.5), n.Add(curve, n.Like(x, 1)))
}

func lowerPRelu(n *node) {
	x, slope := n.in(0), n.in(1)
	if n.opset < 7 && slope.Rank() == 1 && x.Rank() > 2 {
		slope = n.Along(slope, 1, x.Rank()) // one slope for each channel
	}
	n.out(n.leakyOf(x, slope))
}

func lowerClip(n *node) {
	x := n.in(0)
	for i, bound := range []struct {
		name string
		fn   ir.Fn
	}{{"min", ir.Max}, {"max", ir.Min}} {
		switch {
		case n.opset < 11 && n.hasAttr(bound.name):
			x = n.Apply(bound.fn, x, n.Like(x, n.float(bound.name, 0)))
		case n.has(1 + i):
			x = n.Apply(bound.fn, x, n.Reshape(n.in(1+i)))
		}
	}
	n.out(x)
}

func lowerShrink(n *node) {
	n.out(n.viaFloat(n.in(0), func(x *ir.Value) *ir.Value {
		limit, bias := n.float("lambd", 0.5), n.Like(x, n.float("bias", 0))
		above := n.Apply(ir.Select, n.Apply(ir.Less, n.Like(x, limit), x), n.Sub(x, bias), n.Like(x, 0))
		return n.Apply(ir.Select, n.Apply(ir.Less, x, n.Like(x, -limit)), n.Add(x, bias), above)
	}))
}

func lowerDropout(n *node) {
	x := n.in(0)
	n.ignore("seed", "ratio", "is_test") // before opset 12, running a model is inference
	if n.has(2) {
		drops := n.Reshape(n.in(2))
		if n.has(1) {
			drops = n.Apply(ir.And, drops, n.Cast(n.Reshape(n.in(1)), ir.Bool))
		}
		isOff := func(v *ir.Value) bool {
			on, known := v.Splat()
			return known && on == 0
		}
		if !isOff(n.in(2)) && !isOff(drops) {
			refusef("dropout in training mode is random; export the model for inference, or fix the input that sets the mode with --const")
		}
	}
	n.out(x)
	if n.wants(1) && n.opset < 10 {
		n.outAt(1, n.Full(x.Elem, 1, x.Shape...))
	} else if n.wants(1) {
		n.outAt(1, n.Full(ir.Bool, 1, x.Shape...))
	}
}
