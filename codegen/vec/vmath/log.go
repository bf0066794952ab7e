package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

// Log is the natural logarithm.
func Log(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, log, longLog, x) }

// Pow is x to the power y, with the special cases of C's powf.
func Pow(b *vec.Builder, x, y vec.Vec) vec.Vec {
	if x.IsLong() {
		return longPow(b, x, y)
	}
	return b.Call(pow, x, y)
}

// Root is Pow(x, 0.5), for a short or a long vector. Unlike the square root, it is +0 for either
// zero and +inf for either infinity.
func Root(b *vec.Builder, x vec.Vec) vec.Vec {
	lowest := b.Splat(-infinity)
	if x.IsLong() {
		lowest = b.SplatF64(math.Inf(-1))
	}
	return b.Abs(b.Select(b.Equal(x, lowest), x, b.Sqrt(x)))
}

// decompose gives x, if positive and finite, as m * 2^e with m within a factor √2 of 1.
func decompose(b *vec.Builder, x vec.Vec) (m, e vec.Vec) {
	// A denormal's bits are the integer x * 2^149.
	denormal := b.Less(x, b.Splat(0x1p-126))
	x = b.Select(denormal, b.ToFloat(x), x)
	e = b.ShiftRightSigned(b.SubI32(x, b.Splat(1/math.Sqrt2)), 23)
	return b.SubI32(x, b.ShiftLeft(e, 23)), b.ToFloat(b.SubI32(e, b.And(denormal, b.SplatI32(149))))
}

var log = shared("vecLog", func(b *vec.Builder, x vec.Vec) vec.Vec {
	m, e := decompose(b, x)
	f := b.Sub(m, b.Splat(1))
	y := b.FMA(e, b.Splat(math.Ln2), b.FMA(b.Mul(f, f), logTail.at(b, f), f))
	y = b.Select(b.Less(x, b.Splat(infinity)), y, x)
	y = b.Or(y, b.Less(x, b.Zero())) // A mask is a NaN.
	return b.Select(b.Equal(x, b.Zero()), b.Splat(-infinity), y)
})

// leading keeps 12 significant bits, so that a product of two is exact.
func leading(b *vec.Builder, x vec.Vec) vec.Vec { return b.And(x, b.SplatBits(0xfffff000)) }

// preciseLog2 gives log2(x) to about 30 bits, as a sum whose first term has 12.
func preciseLog2(b *vec.Builder, x vec.Vec) (high, low vec.Vec) {
	const scale, scaleHigh = 2 * math.Log2E, 0x1.714p1
	m, e := decompose(b, x)
	one := b.Splat(1)
	// log(m) = 2 atanh(s), where s = (m-1) / (m+1).
	above, below := b.Sub(m, one), b.Add(m, one)
	inverse := b.Div(one, below)
	sHigh, belowHigh := leading(b, b.Mul(above, inverse)), leading(b, below)
	belowLow := b.Sub(m, b.Sub(belowHigh, one))
	sLow := b.Mul(b.FNMA(sHigh, belowLow, b.FNMA(sHigh, belowHigh, above)), inverse)
	s := b.Add(sHigh, sLow)
	z := b.Mul(s, s)
	tail := b.FMA(b.Mul(s, z), atanhTail.at(b, z), sLow)
	major := b.Mul(sHigh, b.Splat(scaleHigh))
	minor := b.FMA(tail, b.Splat(scale), b.Mul(sHigh, b.Splat(scale-scaleHigh)))
	high = leading(b, b.Add(b.Add(major, minor), e))
	return high, b.Add(b.Add(b.Sub(e, high), major), minor)
}

// finitePow is x^y for positive x, where both are finite.
func finitePow(b *vec.Builder, x, y vec.Vec) vec.Vec {
	high, low := preciseLog2(b, x)
	yHigh := leading(b, y)
	major, minor := b.Mul(yHigh, high), b.FMA(y, low, b.Mul(b.Sub(y, yHigh), high))
	biased := b.Add(b.Clamp(b.Add(major, minor), b.Splat(-152), b.Splat(128)), b.Splat(exponentBias))
	r := b.Add(b.Sub(major, b.Sub(biased, b.Splat(exponentBias))), minor)
	fraction := exp2Tail.afterOne().scaled(2, 1).at(b, b.Clamp(r, b.Splat(-1), b.Splat(1)))
	return timesPower(b, fraction, biased, b.Less(biased, b.Splat(exponentBias)))
}

var pow = &vec.Func{Name: "vecPow", Body: func(b *vec.Builder, args ...vec.Vec) vec.Vec {
	// An exponent this large is even, and is as good as infinite.
	x, y := args[0], b.Clamp(args[1], b.Splat(-0x1p40), b.Splat(0x1p40))
	size := b.Abs(x)
	isInfinite := b.Equal(size, b.Splat(infinity))
	isExtreme := b.Or(isInfinite, b.Equal(x, b.Zero()))
	extreme := b.And(b.Xor(isInfinite, b.Less(y, b.Zero())), b.Splat(infinity))
	result := b.Select(isExtreme, extreme, finitePow(b, size, y))

	half := b.Mul(y, b.Splat(0.5))
	isFraction := b.NotEqual(b.Round(y), y)
	isOdd := b.AndNot(b.NotEqual(b.Round(half), half), isFraction)
	result = b.Or(result, b.And(isOdd, signOf(b, x)))
	isComplex := b.AndNot(b.And(b.Less(x, b.Zero()), isFraction), isInfinite)
	result = b.Or(result, b.Or(isComplex, b.Or(b.IsNaN(x), b.IsNaN(y))))
	return b.Select(b.Or(b.Equal(x, b.Splat(1)), b.Equal(y, b.Zero())), b.Splat(1), result)
}}
