package frontend

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var mathOperators = []operator{
	{"Abs", 1, unary(ir.Abs)},
	{"Acos", 7, unaryKernel("Acos")},
	{"Acosh", 9, unaryKernel("Acosh")},
	{"Add", 1, binary(ir.Add)},
	{"And", 1, binary(ir.And)},
	{"Asin", 7, unaryKernel("Asin")},
	{"Asinh", 9, unaryKernel("Asinh")},
	{"Atan", 7, unary(ir.Atan)},
	{"Atanh", 9, unaryKernel("Atanh")},
	{"BitShift", 11, lowerBitShift},
	{"BitwiseAnd", 18, binaryKernel("BitwiseAnd")},
	{"BitwiseNot", 18, unaryKernel("BitwiseNot")},
	{"BitwiseOr", 18, binaryKernel("BitwiseOr")},
	{"BitwiseXor", 18, binaryKernel("BitwiseXor")},
	{"Ceil", 1, unary(ir.Ceil)},
	{"Cos", 7, unary(ir.Cos)},
	{"Cosh", 9, unaryKernel("Cosh")},
	{"Div", 1, binary(ir.Div)},
	{"Equal", 1, binary(ir.Equal)},
	{"Erf", 9, lowerErf},
	{"Exp", 1, unary(ir.Exp)},
	{"Floor", 1, unary(ir.Floor)},
	{"Greater", 1, swapped(ir.Less)},
	{"GreaterOrEqual", 12, swapped(ir.LessEqual)},
	{"IsInf", 10, lowerIsInf},
	{"IsNaN", 9, func(n *node) { n.out(n.isNaN(n.in(0))) }},
	{"Less", 1, binary(ir.Less)},
	{"LessOrEqual", 12, binary(ir.LessEqual)},
	{"Log", 1, unary(ir.Log)},
	{"Max", 1, variadic(ir.Max)},
	{"Mean", 1, lowerMean},
	{"Min", 1, variadic(ir.Min)},
	{"Mod", 10, lowerMod},
	{"Mul", 1, binary(ir.Mul)},
	{"Neg", 1, unary(ir.Neg)},
	{"Not", 1, unary(ir.Not)},
	{"Or", 1, binary(ir.Or)},
	{"Pow", 1, lowerPow},
	{"Reciprocal", 1, func(n *node) { n.out(n.Div(n.Like(n.in(0), 1), n.in(0))) }},
	{"Round", 11, unary(ir.Round)},
	{"Sign", 9, lowerSign},
	{"Sin", 7, unary(ir.Sin)},
	{"Sinh", 9, unaryKernel("Sinh")},
	{"Sqrt", 1, unary(ir.Sqrt)},
	{"Sub", 1, binary(ir.Sub)},
	{"Sum", 1, variadic(ir.Add)},
	{"Tan", 7, unaryKernel("Tan")},
	{"Where", 9, func(n *node) { n.out(n.Apply(ir.Select, n.in(0), n.in(1), n.in(2))) }},
	{"Xor", 1, binary(ir.Xor)},
}

func unary(fn ir.Fn) func(*node) {
	return func(n *node) { n.out(n.Apply(fn, n.in(0))) }
}

func binary(fn ir.Fn) func(*node) {
	return func(n *node) {
		x, y := n.operandPair()
		n.out(n.Apply(fn, x, y))
	}
}

func swapped(fn ir.Fn) func(*node) {
	return func(n *node) {
		x, y := n.operandPair()
		n.out(n.Apply(fn, y, x))
	}
}

func variadic(fn ir.Fn) func(*node) {
	return func(n *node) { n.out(n.applyAcross(fn, n.all())) }
}

func unaryKernel(name string) func(*node) {
	return func(n *node) { n.out(n.Call(name, n.in(0).Type, []*ir.Value{n.in(0)})) }
}

func binaryKernel(name string) func(*node) {
	return func(n *node) {
		xs := n.BroadcastAll(n.in(0), n.in(1))
		n.out(n.Call(name, xs[0].Type, xs))
	}
}

// operandPair returns a binary operator's inputs. Before opset 7, the attribute axis says
// where the second one's axes start among the first one's.
func (n *node) operandPair() (x, y *ir.Value) {
	x, y = n.in(0), n.in(1)
	if n.opset >= 7 {
		return x, y
	}
	n.ignore("axis")
	if n.flag("broadcast") && n.hasAttr("axis") && y.Count() != dim.One {
		trailing := x.Rank() - n.axis("axis", 0, x.Rank()) - y.Rank()
		if trailing < 0 {
			ir.Failf("shape %v does not fit in %v from axis %d on", y.Shape, x.Shape, n.int("axis", 0))
		}
		y = n.Reshape(y, slices.Concat(y.Shape, unitShape(trailing))...)
	}
	return x, y
}

func (n *node) applyAcross(fn ir.Fn, xs []*ir.Value) *ir.Value {
	total := xs[0]
	for _, x := range xs[1:] {
		total = n.Apply(fn, total, x)
	}
	return total
}

func (n *node) isNaN(x *ir.Value) *ir.Value { return n.Apply(ir.Not, n.Apply(ir.Equal, x, x)) }

// viaFloat applies a function of floats to x, in double precision if x holds integers.
func (n *node) viaFloat(x *ir.Value, f func(*ir.Value) *ir.Value) *ir.Value {
	if x.Elem.IsInteger() {
		return n.Cast(f(n.Cast(x, ir.Float64)), x.Elem)
	}
	return f(x)
}

func lowerErf(n *node) {
	n.out(n.viaFloat(n.in(0), func(x *ir.Value) *ir.Value { return n.Apply(ir.Erf, x) }))
}

func lowerMean(n *node) {
	xs := n.all()
	n.out(n.Div(n.applyAcross(ir.Add, xs), n.Like(xs[0], float64(len(xs)))))
}

func lowerMod(n *node) {
	fn := ir.Mod
	if n.flag("fmod") {
		fn = ir.Rem
	}
	n.out(n.Apply(fn, n.in(0), n.in(1)))
}

func lowerBitShift(n *node) {
	n.need("direction")
	if n.choice("direction", "LEFT", "RIGHT") == "LEFT" {
		binaryKernel("ShiftLeft")(n)
	} else {
		binaryKernel("ShiftRight")(n)
	}
}

func lowerIsInf(n *node) {
	x := n.in(0)
	if !x.Elem.IsFloat() {
		ir.Failf("the input must hold floating-point numbers, not %v", x.Elem)
	}
	switch negative, positive := n.int("detect_negative", 1) != 0, n.int("detect_positive", 1) != 0; {
	case negative && positive:
		n.out(n.Apply(ir.Equal, n.Apply(ir.Abs, x), n.Like(x, math.Inf(1))))
	case positive:
		n.out(n.Apply(ir.Equal, x, n.Like(x, math.Inf(1))))
	case negative:
		n.out(n.Apply(ir.Equal, x, n.Like(x, math.Inf(-1))))
	default:
		n.out(n.Full(ir.Bool, 0, x.Shape...))
	}
}

func lowerSign(n *node) {
	x := n.in(0)
	zero, rest := n.Like(x, 0), x // zero and NaN stay as they are
	if !x.Elem.IsUnsigned() {
		rest = n.Apply(ir.Select, n.Apply(ir.Less, x, zero), n.Like(x, -1), x)
	}
	n.out(n.Apply(ir.Select, n.Apply(ir.Less, zero, x), n.Like(x, 1), rest))
}

func lowerPow(n *node) {
	x, y := n.operandPair()
	if exponent, ok := y.Splat(); ok {
		if power := n.simplePower(x, exponent); power != nil {
			n.out(n.Broadcast(power, n.BroadcastShape(x.Shape, y.Shape)))
			return
		}
	}
	elem := x.Elem
	switch {
	case x.Elem.Storage() == y.Elem.Storage():
	case x.Elem.IsInteger() && y.Elem.IsInteger():
		elem = ir.Int64
	case x.Elem.IsInteger() || y.Elem == ir.Float64:
		elem = ir.Float64
	}
	n.out(n.Cast(n.Apply(ir.Pow, n.Cast(x, elem), n.Cast(y, elem)), x.Elem))
}

// simplePower raises x to a power by a few multiplications or a root, or returns nil.
func (n *node) simplePower(x *ir.Value, exponent float64) *ir.Value {
	switch {
	case exponent == 1:
		return x
	case exponent == 2:
		return n.Mul(x, x)
	case exponent == 3:
		return n.Mul(n.Mul(x, x), x)
	case exponent == 4:
		return n.simplePower(n.Mul(x, x), 2)
	case !x.Elem.IsFloat():
		return nil
	case exponent == 0.5:
		return n.Apply(ir.Sqrt, x)
	case exponent == 1.5:
		return n.Mul(x, n.Apply(ir.Sqrt, x))
	case exponent == -0.5 || exponent == -1 || exponent == -2:
		return n.Div(n.Like(x, 1), n.simplePower(x, -exponent))
	}
	return nil
}
