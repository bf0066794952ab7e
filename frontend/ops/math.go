package ops

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var mathOperators = []lowering.Operator{
	{Name: "Abs", Since: 1, Lower: unary(ir.Abs)},
	{Name: "Acos", Since: 7, Lower: unary(ir.Acos)},
	{Name: "Acosh", Since: 9, Lower: unary(ir.Acosh)},
	{Name: "Add", Since: 1, Lower: binary(ir.Add)},
	{Name: "And", Since: 1, Lower: logical(ir.And, 0)},
	{Name: "Asin", Since: 7, Lower: unary(ir.Asin)},
	{Name: "Asinh", Since: 9, Lower: unary(ir.Asinh)},
	{Name: "Atan", Since: 7, Lower: unary(ir.Atan)},
	{Name: "Atanh", Since: 9, Lower: unary(ir.Atanh)},
	{Name: "BitShift", Since: 11, Lower: lowerBitShift},
	{Name: "BitwiseAnd", Since: 18, Lower: binary(ir.BitwiseAnd)},
	{Name: "BitwiseNot", Since: 18, Lower: unary(ir.BitwiseNot)},
	{Name: "BitwiseOr", Since: 18, Lower: binary(ir.BitwiseOr)},
	{Name: "BitwiseXor", Since: 18, Lower: binary(ir.BitwiseXor)},
	{Name: "Ceil", Since: 1, Lower: unary(ir.Ceil)},
	{Name: "Cos", Since: 7, Lower: unary(ir.Cos)},
	{Name: "Cosh", Since: 9, Lower: unary(ir.Cosh)},
	{Name: "Div", Since: 1, Lower: binary(ir.Div)},
	{Name: "Equal", Since: 1, Lower: binary(ir.Equal)},
	{Name: "Erf", Since: 9, Lower: lowerErf},
	{Name: "Exp", Since: 1, Lower: unary(ir.Exp)},
	{Name: "Floor", Since: 1, Lower: unary(ir.Floor)},
	{Name: "Greater", Since: 1, Lower: swapped(ir.Less)},
	{Name: "GreaterOrEqual", Since: 12, Lower: swapped(ir.LessEqual)},
	{Name: "IsInf", Since: 10, Lower: lowerIsInf},
	{Name: "IsNaN", Since: 9, Lower: func(n *lowering.Node) { n.Out(IsNaN(n, n.In(0))) }},
	{Name: "Less", Since: 1, Lower: binary(ir.Less)},
	{Name: "LessOrEqual", Since: 12, Lower: binary(ir.LessEqual)},
	{Name: "Log", Since: 1, Lower: unary(ir.Log)},
	{Name: "Max", Since: 1, Lower: variadic(ir.Max)},
	{Name: "Mean", Since: 1, Lower: lowerMean},
	{Name: "Min", Since: 1, Lower: variadic(ir.Min)},
	{Name: "Mod", Since: 10, Lower: lowerMod},
	{Name: "Mul", Since: 1, Lower: binary(ir.Mul)},
	{Name: "Neg", Since: 1, Lower: unary(ir.Neg)},
	{Name: "Not", Since: 1, Lower: unary(ir.Not)},
	{Name: "Or", Since: 1, Lower: logical(ir.Or, 1)},
	{Name: "Pow", Since: 1, Lower: lowerPow},
	{Name: "Reciprocal", Since: 1, Lower: func(n *lowering.Node) { n.Out(n.Div(n.Like(n.In(0), 1), n.In(0))) }},
	{Name: "Round", Since: 11, Lower: unary(ir.Round)},
	{Name: "Sign", Since: 9, Lower: lowerSign},
	{Name: "Sin", Since: 7, Lower: unary(ir.Sin)},
	{Name: "Sinh", Since: 9, Lower: unary(ir.Sinh)},
	{Name: "Sqrt", Since: 1, Lower: unary(ir.Sqrt)},
	{Name: "Sub", Since: 1, Lower: binary(ir.Sub)},
	{Name: "Sum", Since: 1, Lower: variadic(ir.Add)},
	{Name: "Tan", Since: 7, Lower: unary(ir.Tan)},
	{Name: "Where", Since: 9, Lower: func(n *lowering.Node) { n.Out(n.Apply(ir.Select, n.In(0), n.In(1), n.In(2))) }},
	{Name: "Xor", Since: 1, Lower: binary(ir.Xor)},
}

func unary(fn ir.Fn) func(*lowering.Node) {
	return func(n *lowering.Node) { n.Out(n.Apply(fn, n.In(0))) }
}

func binary(fn ir.Fn) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x, y := operandPair(n)
		n.Out(n.Apply(fn, x, y))
	}
}

// logical is binary for a function that one operand decides, if that is known to have this
// value. Fixing one part of an If's condition can then settle it.
func logical(fn ir.Fn, decisive float64) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x, y := operandPair(n)
		if x.Elem == ir.Bool && y.Elem == ir.Bool && (x.IsSplat(decisive) || y.IsSplat(decisive)) {
			n.Out(n.Full(ir.Bool, decisive, n.BroadcastShape(x.Shape, y.Shape)...))
			return
		}
		n.Out(n.Apply(fn, x, y))
	}
}

func swapped(fn ir.Fn) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x, y := operandPair(n)
		n.Out(n.Apply(fn, y, x))
	}
}

func variadic(fn ir.Fn) func(*lowering.Node) {
	return func(n *lowering.Node) { n.Out(applyAcross(n, fn, n.All())) }
}

func binaryKernel(name library.Func) func(*lowering.Node) {
	return func(n *lowering.Node) {
		xs := n.BroadcastAll(n.In(0), n.In(1))
		n.Out(n.Call(name, xs[0].Type, xs))
	}
}

// operandPair returns a binary operator's inputs. Before opset 7, the attribute axis says
// where the second one's axes start among the first one's.
func operandPair(n *lowering.Node) (x, y *ir.Value) {
	x, y = n.In(0), n.In(1)
	if n.Opset >= 7 {
		return x, y
	}
	n.Ignore("axis")
	if n.Flag("broadcast") && n.HasAttr("axis") && y.Count() != dim.One {
		trailing := x.Rank() - n.Axis("axis", 0, x.Rank()) - y.Rank()
		if trailing < 0 {
			ir.Failf("shape %v does not fit in %v from axis %d on", y.Shape, x.Shape, n.Int("axis", 0))
		}
		y = n.Reshape(y, slices.Concat(y.Shape, lowering.UnitShape(trailing))...)
	}
	return x, y
}

func applyAcross(n *lowering.Node, fn ir.Fn, xs []*ir.Value) *ir.Value {
	total := xs[0]
	for _, x := range xs[1:] {
		total = n.Apply(fn, total, x)
	}
	return total
}

// IsNaN returns where x is not a number.
func IsNaN(n *lowering.Node, x *ir.Value) *ir.Value { return n.Apply(ir.Not, n.Apply(ir.Equal, x, x)) }

// ViaFloat applies a function of floats to x, in double precision if x holds integers.
func ViaFloat(n *lowering.Node, x *ir.Value, f func(*ir.Value) *ir.Value) *ir.Value {
	if x.Elem.IsInteger() {
		return n.Cast(f(n.Cast(x, ir.Float64)), x.Elem)
	}
	return f(x)
}

func lowerErf(n *lowering.Node) {
	n.Out(ViaFloat(n, n.In(0), func(x *ir.Value) *ir.Value { return n.Apply(ir.Erf, x) }))
}

func lowerMean(n *lowering.Node) {
	xs := n.All()
	n.Out(n.Div(applyAcross(n, ir.Add, xs), n.Like(xs[0], float64(len(xs)))))
}

func lowerMod(n *lowering.Node) {
	fn := ir.Mod
	if n.Flag("fmod") {
		fn = ir.Rem
	}
	n.Out(n.Apply(fn, n.In(0), n.In(1)))
}

func lowerBitShift(n *lowering.Node) {
	n.Need("direction")
	if n.Choice("direction", "LEFT", "RIGHT") == "LEFT" {
		binary(ir.ShiftLeft)(n)
	} else {
		binary(ir.ShiftRight)(n)
	}
}

func lowerIsInf(n *lowering.Node) {
	x := floatInput(n)
	switch negative, positive := n.Int("detect_negative", 1) != 0, n.Int("detect_positive", 1) != 0; {
	case negative && positive:
		n.Out(n.Apply(ir.Equal, n.Apply(ir.Abs, x), n.Like(x, math.Inf(1))))
	case positive:
		n.Out(n.Apply(ir.Equal, x, n.Like(x, math.Inf(1))))
	case negative:
		n.Out(n.Apply(ir.Equal, x, n.Like(x, math.Inf(-1))))
	default:
		n.Out(n.Full(ir.Bool, 0, x.Shape...))
	}
}

func lowerSign(n *lowering.Node) {
	x := n.In(0)
	zero, rest := n.Like(x, 0), x // zero and NaN stay as they are
	if !x.Elem.IsUnsigned() {
		rest = n.Apply(ir.Select, n.Apply(ir.Less, x, zero), n.Like(x, -1), x)
	}
	n.Out(n.Apply(ir.Select, n.Apply(ir.Less, zero, x), n.Like(x, 1), rest))
}

func lowerPow(n *lowering.Node) {
	x, y := operandPair(n)
	if exponent, ok := y.Splat(); ok {
		if power := SimplePower(n, x, exponent); power != nil {
			n.Out(n.Broadcast(power, n.BroadcastShape(x.Shape, y.Shape)))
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
	n.Out(n.Cast(n.Apply(ir.Pow, n.Cast(x, elem), n.Cast(y, elem)), x.Elem))
}

// SimplePower raises x to a power by a few multiplications or a root, or returns nil.
func SimplePower(n *lowering.Node, x *ir.Value, exponent float64) *ir.Value {
	switch {
	case exponent == 1:
		return x
	case exponent == 2:
		return n.Mul(x, x)
	case exponent == 3:
		return n.Mul(n.Mul(x, x), x)
	case exponent == 4:
		return SimplePower(n, n.Mul(x, x), 2)
	case !x.Elem.IsFloat():
		return nil
	case exponent == 0.5: // Sqrt would differ at -0 and -inf; vector code takes a root all the same
		return n.Apply(ir.Pow, x, n.Like(x, 0.5))
	case exponent == 1.5:
		return n.Mul(n.Apply(ir.Abs, x), SimplePower(n, x, 0.5))
	case exponent == -0.5 || exponent == -1:
		return n.Div(n.Like(x, 1), SimplePower(n, x, -exponent))
	case exponent == -2: // the square overflows before its reciprocal is 0
		return n.Div(SimplePower(n, x, -1), x)
	}
	return nil
}
