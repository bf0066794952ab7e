package lanes

import (
	"math"
	"math/bits"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// Divides reports whether fn is a division of integers that lanes can compute. Where the
// divisor is 0 the result is arbitrary, so the caller must look for that itself.
func Divides(fn ir.Fn, elem ir.DType) bool {
	return (fn == ir.Div || fn == ir.Rem || fn == ir.Mod) && elem.IsInteger() && elem != ir.Uint64
}

// divide computes a Div, Rem or Mod by y, which is the value of the term divisor.
func (n integers) divide(fn ir.Fn, x, y vec.Vec, divisor ir.Term) vec.Vec {
	quotient, zero := n.quotient(x, y, divisor), Constant(n.Builder, n.elem, 0)
	rest := n.sub(x, n.mul(quotient, y))
	switch {
	case fn == ir.Div:
		return n.wrap(quotient)
	case fn == ir.Rem || n.elem.IsUnsigned():
		return rest
	}
	opposed := n.Select(n.less(y, zero), n.less(zero, rest), n.less(rest, zero))
	return n.add(rest, n.And(y, opposed))
}

// quotient truncates.
func (n integers) quotient(x, y vec.Vec, divisor ir.Term) vec.Vec {
	if !IsLong(n.elem) { // A float64 has bits enough not to round a quotient to a whole number.
		widen := func(v vec.Vec) vec.Vec { return convert(n.Builder, ir.Float64, n.elem, v) }
		return n.Shorten(n.Add(n.Trunc(n.Div(widen(x), widen(y))), n.SplatF64(3<<51))) // The sum's low bits are the integer.
	}
	zero := n.SplatI64(0)
	magnitude := func(v vec.Vec) vec.Vec { return n.MaxI64(v, n.SubI64(zero, v)) }
	var q vec.Vec
	if divisor.Kind == ir.ConstTerm && divisor.Value != 0 {
		q = n.byReciprocal(magnitude(x), uint64(math.Abs(divisor.Value)))
	} else {
		q = n.byVariable(magnitude(x), magnitude(y))
	}
	return n.Select(n.LessI64(n.Xor(x, y), zero), n.SubI64(zero, q), q)
}

// byVariable divides unsigned numbers up to 2^63. Where converting them takes many instructions,
// those that fit the fraction of a float64 go a short way.
func (n integers) byVariable(x, y vec.Vec) vec.Vec {
	if n.ConvertsLongs() {
		return n.byEstimates(x, y)
	}
	const fractionBits = 52
	power := n.SplatF64(1 << fractionBits) // its neighbours are integers, one apart
	toFloat := func(v vec.Vec) vec.Vec { return n.Sub(n.Or(v, power), power) }
	q := n.Var(n.Xor(n.Add(n.Trunc(n.Div(toFloat(x), toFloat(y))), power), power))
	n.If(n.Any(n.LessI64(n.SplatI64(0), n.ShiftRight(n.Or(x, y), fractionBits))), func() {
		n.Set(q, n.byEstimates(n.Var(x), n.Var(y))) // Variables, so that none of this leaves the branch.
	})
	return n.Value(q)
}

// byEstimates divides unsigned numbers up to 2^63. Each estimate in float64 is a little too
// low, so what is left is never negative, and after two it is less than twice the divisor.
func (n integers) byEstimates(x, y vec.Vec) vec.Vec {
	toFloat := func(v vec.Vec) vec.Vec { return n.Abs(n.I64ToF64(v)) }
	inverse, q := n.Div(n.SplatF64(1-0x1p-50), toFloat(y)), n.SplatI64(1)
	for range 2 {
		estimate := n.TruncToI64(n.Mul(toFloat(x), inverse))
		q, x = n.AddI64(q, estimate), n.SubI64(x, n.MulI64(estimate, y))
	}
	return n.SubI64(q, n.ShiftRight(n.SubI64(x, y), 63))
}

// byReciprocal divides an unsigned number up to 2^63 by a constant.
func (n integers) byReciprocal(x vec.Vec, divisor uint64) vec.Vec {
	shift := bits.Len64(divisor - 1)
	if divisor&(divisor-1) == 0 {
		return n.ShiftRight(x, shift)
	}
	reciprocal, _ := bits.Div64(1<<(shift-1), 0, divisor)
	return n.ShiftRight(n.highProduct(x, reciprocal+1), shift-1)
}

// highProduct is the upper 64 bits of an unsigned product.
func (n integers) highProduct(x vec.Vec, y uint64) vec.Vec {
	xHigh, yHigh, yLow := n.ShiftRight(x, 32), n.SplatI64(int64(y>>32)), n.SplatI64(int64(y))
	first := n.AddI64(n.MulLowWords(xHigh, yLow), n.ShiftRight(n.MulLowWords(x, yLow), 32))
	second := n.AddI64(n.MulLowWords(x, yHigh), n.And(first, n.SplatI64(math.MaxUint32)))
	return n.AddI64(n.MulLowWords(xHigh, yHigh), n.AddI64(n.ShiftRight(first, 32), n.ShiftRight(second, 32)))
}
