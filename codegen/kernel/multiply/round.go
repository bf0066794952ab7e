package multiply

import (
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
)

// These round the rows of a product to pairs of int16, as package weights does its columns.

// LeastSquares is what each partial sum of a row's squares starts at. It keeps those sums from being
// denormal, and outweighs squares that underflow. So a row is scaled as if its norm were at least about 1e-17.
const LeastSquares = 0x1p-120

// Scales returns, for sums of rows' squares, the scale of each row and what to multiply it by.
// The scale is not finite if the sum is not.
func Scales(b *vec.Builder, squares vec.Vec) (scales, inverses vec.Vec) {
	scales = b.Mul(b.Sqrt(squares), b.Splat(1.0/weights.RowNorm))
	return scales, b.Div(b.Splat(1), scales)
}

// IsNotFinite holds if a stored scale is NaN or infinite. Its row must then be multiplied in float32.
func IsNotFinite(b *vec.Builder, scale vec.Ptr) vec.Cond {
	exponent := vec.Const(0x7f800000)
	return b.LoadInt(vec.I32, scale).And(exponent).Eq(exponent)
}

// RoundPair returns the words that hold two floats, times inverse, as the nearest int16.
func RoundPair(b *vec.Builder, even, odd, inverse vec.Vec) vec.Vec {
	return RoundApart(b, even, inverse, odd, inverse)
}

// RoundApart is RoundPair with an inverse for each float.
func RoundApart(b *vec.Builder, even, evenInverse, odd, oddInverse vec.Vec) vec.Vec {
	// Adding this leaves the nearest whole number in the low bits.
	const shifter = 0x1.8p23
	low, high := b.FMA(even, evenInverse, b.Splat(shifter)), b.FMA(odd, oddInverse, b.Splat(shifter))
	return b.Or(b.And(low, b.SplatBits(0xffff)), b.ShiftLeft(high, 16))
}

// HalfOf returns the even or the odd int16 of each word, as a float.
func HalfOf(b *vec.Builder, words vec.Vec, odd bool) vec.Vec {
	if !odd {
		words = b.ShiftLeft(words, 16)
	}
	return b.ToFloat(b.ShiftRightSigned(words, 16))
}

// RoundingCycles estimates the rounding of a row with AVX2.
func RoundingCycles(elements int) int { return 10 + elements/5 }
