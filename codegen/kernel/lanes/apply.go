package lanes

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/ir"
)

// Functions that only Simplify introduces. Package rt has no kernels for them.
const (
	MulAdd   ir.Fn = "MulAdd" // x*y + z
	MulSub   ir.Fn = "MulSub" // z - x*y
	Gelu     ir.Fn = "Gelu"
	GeluTanh ir.Fn = "GeluTanh"
	Root     ir.Fn = "Root" // the power 0.5
	// RaisedExp and Lower together are the exponential of a number that is not positive.
	RaisedExp ir.Fn = "RaisedExp"
	Lower     ir.Fn = "Lower"
	// Steps is Quantize less its zero point, as a float32.
	Steps ir.Fn = "Steps"
)

var floatFunctions = map[ir.Fn]func(*vec.Builder, vec.Vec) vec.Vec{
	ir.Neg: (*vec.Builder).Neg, ir.Abs: (*vec.Builder).Abs, ir.Sqrt: (*vec.Builder).Sqrt,
	ir.Floor: (*vec.Builder).Floor, ir.Ceil: (*vec.Builder).Ceil, ir.Round: (*vec.Builder).Round,
	ir.Exp: vmath.Exp, ir.Log: vmath.Log, ir.Tanh: vmath.Tanh, ir.Sigmoid: vmath.Sigmoid,
	ir.Erf: vmath.Erf, ir.Softplus: vmath.Softplus, ir.Sin: vmath.Sin, ir.Cos: vmath.Cos,
	ir.Tan: vmath.Tan, ir.Asin: vmath.Asin, ir.Acos: vmath.Acos, ir.Sinh: vmath.Sinh, ir.Cosh: vmath.Cosh,
	ir.Asinh: vmath.Asinh, ir.Acosh: vmath.Acosh, ir.Atanh: vmath.Atanh,
	ir.Atan: vmath.Atan, ir.RoundHalf: roundHalf, Gelu: vmath.Gelu, GeluTanh: vmath.GeluTanh,
	Root: vmath.Root, RaisedExp: vmath.RaisedExp, Lower: vmath.Lower,
}

// Apply computes an ApplyTerm from the values of its arguments.
func Apply(b *vec.Builder, terms []ir.Term, term int, args []vec.Vec) vec.Vec {
	t := terms[term]
	arg := func(i int) ir.Term { return terms[t.Args[i]] }
	switch t.Fn {
	case ir.Select:
		return b.Select(args[0], args[1], args[2])
	case ir.And:
		return b.And(args[0], args[1])
	case ir.Or:
		return b.Or(args[0], args[1])
	case ir.Xor:
		return b.Xor(args[0], args[1])
	case ir.Not:
		return b.Not(args[0])
	case ir.Equal, ir.Less, ir.LessEqual:
		return compare(b, t.Fn, arg(0).Elem, args[0], args[1])
	case ir.Convert:
		return convert(b, t.Elem, arg(0).Elem, args[0])
	case Steps:
		return b.Round(saturated(b, arg(2).Elem, arg(1), arg(2), args))
	case ir.Quantize:
		steps := b.RoundToInt(saturated(b, t.Elem, arg(1), arg(2), args))
		if isConstant(arg(2), 0) {
			return steps
		}
		return b.AddI32(steps, args[2])
	case ir.Dequantize:
		q := args[0]
		if !isConstant(arg(2), 0) {
			q = b.SubI32(q, args[2])
		}
		return b.Mul(b.ToFloat(q), args[1])
	case ir.Div, ir.Rem, ir.Mod:
		if t.Elem.IsInteger() {
			return integers{b, t.Elem.Storage()}.divide(t.Fn, args[0], args[1], arg(1))
		}
	case ir.ShiftLeft, ir.ShiftRight:
		return integers{b, t.Elem.Storage()}.shift(t.Fn, args[0], args[1], arg(1))
	case ir.Min, ir.Max:
		for i := range 2 {
			if limit := arg(i); t.Elem.IsFloat() && limit.Kind == ir.ConstTerm && !math.IsNaN(limit.Value) {
				if t.Fn == ir.Min {
					return b.AtMost(args[1-i], args[i])
				}
				return b.AtLeast(args[1-i], args[i])
			}
		}
	}
	if t.Elem.IsFloat() {
		return applyFloat(b, t.Fn, args...)
	}
	return applyInteger(b, t.Fn, t.Elem, args...)
}

// Combine applies a reduction's function: Add, Mul, Min or Max.
func Combine(b *vec.Builder, fn ir.Fn, elem ir.DType, x, y vec.Vec) vec.Vec {
	if elem.IsFloat() {
		return applyFloat(b, fn, x, y)
	}
	return applyInteger(b, fn, elem, x, y)
}

// Identity is what a reduction gives over no elements.
func Identity(b *vec.Builder, fn ir.Fn, elem ir.DType) vec.Vec {
	least, most := math.Inf(-1), math.Inf(1)
	if !elem.IsFloat() {
		least, most = elem.Storage().Limits()
	}
	return Constant(b, elem, map[ir.Fn]float64{ir.Add: 0, ir.Mul: 1, ir.Min: most, ir.Max: least}[fn])
}

func isConstant(t ir.Term, value float64) bool { return t.Kind == ir.ConstTerm && t.Value == value }

// hasExactReciprocal reports whether dividing by x equals multiplying by 1/x.
func hasExactReciprocal(x float64) bool {
	fraction, exponent := math.Frexp(math.Abs(x))
	return fraction == 0.5 && exponent > -120 && exponent < 120
}

func applyFloat(b *vec.Builder, fn ir.Fn, args ...vec.Vec) vec.Vec {
	switch fn {
	case ir.Add:
		return b.Add(args[0], args[1])
	case ir.Sub:
		return b.Sub(args[0], args[1])
	case ir.Mul:
		return b.Mul(args[0], args[1])
	case ir.Div:
		return b.Div(args[0], args[1])
	case ir.Min:
		return b.Min(args[0], args[1])
	case ir.Max:
		return b.Max(args[0], args[1])
	case ir.Pow:
		return vmath.Pow(b, args[0], args[1])
	case ir.Rem:
		return vmath.Remainder(b, args[0], args[1])
	case ir.Mod:
		return vmath.Modulo(b, args[0], args[1])
	case MulAdd:
		return b.FMA(args[0], args[1], args[2])
	case MulSub:
		return b.FNMA(args[0], args[1], args[2])
	}
	return floatFunctions[fn](b, args[0])
}

func compare(b *vec.Builder, fn ir.Fn, elem ir.DType, x, y vec.Vec) vec.Vec {
	n := integers{b, elem.Storage()}
	switch float := elem.IsFloat(); {
	case fn == ir.Equal && float:
		return b.Equal(x, y)
	case fn == ir.Less && float:
		return b.Less(x, y)
	case float:
		return b.LessEqual(x, y)
	case fn == ir.Equal:
		return n.pick(b.EqualI32, b.EqualI64)(x, y)
	case fn == ir.Less:
		return n.less(x, y)
	}
	return b.Not(n.less(y, x))
}

// saturated takes the arguments of a Quantize. It divides by the scale, and clamps to what the zero point leaves of the range.
func saturated(b *vec.Builder, elem ir.DType, scale, zero ir.Term, args []vec.Vec) vec.Vec {
	x := args[0]
	switch {
	case isConstant(scale, 1):
	case scale.Kind == ir.ConstTerm && hasExactReciprocal(scale.Value):
		x = b.Mul(x, b.Splat(float32(1/scale.Value)))
	default:
		x = b.Div(x, args[1])
	}
	limit := func(value float64) vec.Vec {
		if zero.Kind == ir.ConstTerm {
			return b.Splat(float32(value - zero.Value))
		}
		return b.Sub(b.Splat(float32(value)), b.ToFloat(args[2]))
	}
	least, most := elem.Storage().Limits()
	return b.AtMost(b.AboveOr(x, limit(least)), limit(most))
}

// roundHalf adds and subtracts the power of two at which a float32 has the spacing that a
// float16 has at x.
func roundHalf(b *vec.Builder, x vec.Vec) vec.Vec {
	power := b.Clamp(b.And(x, b.SplatBits(0x7f800000)), b.Splat(0x1p-14), b.Splat(0x1p15))
	shifter := b.AddI32(power, b.SplatI32(13<<23))
	magnitude := b.Sub(b.Add(b.Abs(x), shifter), shifter)
	magnitude = b.Select(b.Greater(magnitude, b.Splat(65504)), b.SplatBits(0x7f800000), magnitude)
	return b.Or(magnitude, b.And(x, b.SplatBits(1<<31)))
}

var functionCosts = map[ir.Fn]int{
	ir.Div: 7, ir.Sqrt: 10, ir.Quantize: 9, Steps: 9, ir.Dequantize: 3, ir.RoundHalf: 8, ir.Min: 2, ir.Max: 2,
	ir.Exp: 19, ir.Sigmoid: 16, ir.Tanh: 16, ir.Erf: 20, Gelu: 22, GeluTanh: 20, ir.Log: 22,
	ir.Tan: 40, ir.Asin: 38, ir.Acos: 40, ir.Sinh: 36, ir.Cosh: 26, ir.Asinh: 60, ir.Acosh: 54, ir.Atanh: 46,
	ir.Softplus: 36, ir.Sin: 26, ir.Cos: 26, ir.Atan: 26, ir.Pow: 70, Root: 13, RaisedExp: 11, Lower: 4, ir.Scramble: 10,
	ir.Rem: 40, ir.Mod: 44,
}

// Cost estimates the instructions that a term takes for one vector. Two run in a cycle.
func Cost(t ir.Term) int {
	if t.Kind == ir.ConstTerm {
		return 0
	}
	cost := max(functionCosts[t.Fn], 1)
	if Divides(t.Fn, t.Elem) {
		cost = 30
	}
	switch {
	case IsLong(t.Elem) && cost > 2: // twice the registers, and twice the terms of a series
		return 4 * cost
	case IsLong(t.Elem):
		return 2 * cost
	}
	return cost
}

// ExprCost is the sum of Cost over an expression.
func ExprCost(e ir.Expr) int {
	total := 0
	for i, t := range e.Terms {
		if t.Fn == ir.Pow && IsRoot(e.Terms, i) {
			t.Fn = Root
		}
		if t.Fn == ir.Quantize && isConstant(e.Terms[t.Args[1]], 1) {
			total -= functionCosts[ir.Div] - 1
		}
		total += Cost(t)
	}
	return total
}
