package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

// decomposeLong is decompose for a float64.
func decomposeLong(b *vec.Builder, x vec.Vec) (m, e vec.Vec) {
	denormal := b.Less(x, b.SplatF64(0x1p-1022))
	x = b.Mul(x, b.Select(denormal, b.SplatF64(0x1p54), b.SplatF64(1)))
	least := b.SplatF64(1 / math.Sqrt2)
	shifted := b.AddI64(x, b.SubI64(b.SplatF64(1), least))
	biased := b.Or(b.ShiftRight(shifted, 52), b.SplatF64(0x1p52))
	e = b.Sub(biased, b.Select(denormal, b.SplatF64(0x1p52+1023+54), b.SplatF64(0x1p52+1023)))
	return b.AddI64(b.And(shifted, b.SplatI64(1<<52-1)), least), e
}

func longLog(b *vec.Builder, x vec.Vec) vec.Vec {
	m, e := decomposeLong(b, x)
	// log(1+f) = 2 atanh(s), where s = f / (2+f), and 2s = f - sf.
	f, zero := b.Sub(m, b.SplatF64(1)), b.SplatF64(0)
	s := b.Div(f, b.Add(f, b.SplatF64(2)))
	z := b.Mul(s, s)
	y := b.FNMA(s, b.FNMA(z, atanhSeries.at(b, z), f), b.FMA(e, b.SplatF64(ln2Low), f))
	y = b.Select(b.Less(x, b.SplatF64(math.Inf(1))), b.FMA(e, b.SplatF64(ln2High), y), x)
	y = b.Or(y, b.Less(x, zero)) // A mask is a NaN.
	return b.Select(b.Equal(x, zero), b.SplatF64(math.Inf(-1)), y)
}

// longLogOnePlus is logOnePlus for a float64.
func longLogOnePlus(b *vec.Builder, x vec.Vec) vec.Vec {
	sum := b.Add(x, b.SplatF64(1))
	lost := b.Div(b.Sub(x, b.Sub(sum, b.SplatF64(1))), sum)
	return b.Add(longLog(b, sum), b.And(lost, b.Less(x, b.SplatF64(0x1p52))))
}

// longLogOfDouble is logOfDouble for a float64.
func longLogOfDouble(b *vec.Builder, x, excess vec.Vec) vec.Vec {
	large := b.Greater(x, b.SplatF64(0x1p56))
	return b.Add(longLogOnePlus(b, b.Select(large, x, excess)), b.And(large, b.SplatF64(math.Ln2)))
}

func longAsinh(b *vec.Builder, x vec.Vec) vec.Vec {
	size, z, one := b.Abs(x), b.Mul(x, x), b.SplatF64(1)
	return b.Or(longLogOfDouble(b, size, b.Add(size, b.Div(z, b.Add(one, b.Sqrt(b.Add(z, one)))))), longSign(b, x))
}

func longAcosh(b *vec.Builder, x vec.Vec) vec.Vec {
	above := b.Sub(x, b.SplatF64(1))
	y := longLogOfDouble(b, x, b.Add(above, b.Sqrt(b.Mul(above, b.Add(x, b.SplatF64(1))))))
	return b.Or(y, b.Less(above, b.SplatF64(0)))
}

func longAtanh(b *vec.Builder, x vec.Vec) vec.Vec {
	size := b.Abs(x)
	y := longLogOnePlus(b, b.Div(b.Add(size, size), b.Sub(b.SplatF64(1), size)))
	return b.Or(b.Mul(y, b.SplatF64(0.5)), longSign(b, x))
}

// preciseLog gives log(x) to about 60 bits, as a sum whose first term has 26.
func preciseLog(b *vec.Builder, x vec.Vec) (high, low vec.Vec) {
	m, e := decomposeLong(b, x)
	one := b.SplatF64(1)
	above, below := b.Sub(m, one), b.Add(m, one)
	inverse := b.Div(one, below)
	sHigh, belowHigh := leading26(b, b.Mul(above, inverse)), leading26(b, below)
	belowLow := b.Sub(m, b.Sub(belowHigh, one))
	sLow := b.Mul(b.FNMA(sHigh, belowLow, b.FNMA(sHigh, belowHigh, above)), inverse)
	s := b.Add(sHigh, sLow)
	z := b.Mul(s, s)
	whole, major := b.Mul(e, b.SplatF64(ln2High)), b.Add(sHigh, sHigh)
	minor := b.FMA(b.Mul(s, z), atanhSeries.at(b, z), b.FMA(e, b.SplatF64(ln2Low), b.Add(sLow, sLow)))
	high = leading26(b, b.Add(b.Add(major, minor), whole))
	return high, b.Add(b.Add(b.Sub(whole, high), major), minor)
}

// finiteLongPow is x^y for positive x, where both are finite. Its last sum takes nearly all of
// the rounding, so that small powers of integers are exact.
func finiteLongPow(b *vec.Builder, x, y vec.Vec) vec.Vec {
	high, low := preciseLog(b, x)
	yHigh := leading26(b, y)
	major, minor := b.Mul(yHigh, high), b.FMA(y, low, b.Mul(b.Sub(y, yHigh), high))
	within := withinExponents(b, major)
	minor = b.And(minor, b.Equal(within, major))
	n, rHigh, rLow := reduceExponent(b, within)
	rLow = b.Add(rLow, minor)
	r := b.Add(rHigh, rLow)
	first := b.Add(rHigh, b.SplatF64(1))
	rLow = b.Add(rLow, b.Sub(rHigh, b.Sub(first, b.SplatF64(1))))
	return timesPowerOfTwo(b, b.Add(first, b.FMA(b.Mul(r, r), expSeries.at(b, r), rLow)), n)
}

func longPow(b *vec.Builder, x, y vec.Vec) vec.Vec {
	// An exponent this large is even, and is as good as infinite.
	y = b.Clamp(y, b.SplatF64(-0x1p70), b.SplatF64(0x1p70))
	size, zero, one, infinite := b.Abs(x), b.SplatF64(0), b.SplatF64(1), b.SplatF64(math.Inf(1))
	isInfinite := b.Equal(size, infinite)
	extreme := b.And(b.Xor(isInfinite, b.Less(y, zero)), infinite)
	result := b.Select(b.Or(isInfinite, b.Equal(x, zero)), extreme, finiteLongPow(b, size, y))

	half := b.Mul(y, b.SplatF64(0.5))
	isFraction := b.NotEqual(b.Round(y), y)
	isOdd := b.AndNot(b.NotEqual(b.Round(half), half), isFraction)
	result = b.Or(result, b.And(isOdd, longSign(b, x)))
	isComplex := b.AndNot(b.And(b.Less(x, zero), isFraction), isInfinite)
	result = b.Or(result, b.Or(isComplex, b.Or(b.IsNaN(x), b.IsNaN(y))))
	return b.Select(b.Or(b.Equal(x, one), b.Equal(y, zero)), one, result)
}
