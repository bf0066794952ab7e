package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

// The files named double*.go have the functions for float64, which the exported ones use for a long
// vector. Their polynomials are mostly Taylor series, cut where the next term is below 2^-55.

// series is coefficients from the constant term up.
type series []float64

func seriesOf(terms int, coefficient func(k float64) float64) series {
	s := make(series, terms)
	for k := range s {
		s[k] = coefficient(float64(k))
	}
	return s
}

func factorial(n float64) float64 {
	product := 1.0
	for ; n > 1; n-- {
		product *= n
	}
	return product
}

func alternating(k float64) float64 { return 1 - 2*math.Mod(k, 2) }

func (s series) at(b *vec.Builder, x vec.Vec) vec.Vec {
	sum := b.SplatF64(s[len(s)-1])
	for i := len(s) - 2; i >= 0; i-- {
		sum = b.FMA(sum, x, b.SplatF64(s[i]))
	}
	return sum
}

func longSign(b *vec.Builder, x vec.Vec) vec.Vec { return b.And(x, b.SplatI64(math.MinInt64)) }

// leading26 keeps 26 significant bits, so that its product with another, or with what it leaves, is exact.
func leading26(b *vec.Builder, x vec.Vec) vec.Vec { return b.And(x, b.SplatI64(-1<<27)) }

const (
	// longBias is roundingBias for a float64.
	longBias = 3 << 51
	// ln2High has few enough bits for an exact product with any exponent.
	ln2High, ln2Low = 0x1.62e42ffp-1, math.Ln2 - 0x1.62e42ffp-1
)

var (
	// exp(r) = 1 + r + r² P(r) for |r| <= ln(2)/2.
	expSeries = seriesOf(12, func(k float64) float64 { return 1 / factorial(k+2) })
	// 2 atanh(s) = 2s + s³ P(s²) for |s| <= 3-2√2.
	atanhSeries = seriesOf(11, func(k float64) float64 { return 2 / (2*k + 3) })
	// erf(x) = x P(x²) for |x| <= 1.
	erfSeries = seriesOf(18, func(k float64) float64 { return 2 / math.SqrtPi * alternating(k) / (factorial(k) * (2*k + 1)) })
)

// reduceExponent gives x, which is within ±1400, as n ln(2) + high + low.
func reduceExponent(b *vec.Builder, x vec.Vec) (n, high, low vec.Vec) {
	n = b.Sub(b.FMA(x, b.SplatF64(math.Log2E), b.SplatF64(longBias)), b.SplatF64(longBias))
	return n, b.FNMA(n, b.SplatF64(ln2High), x), b.Mul(n, b.SplatF64(-ln2Low))
}

// powerOfTwo is 2^n for a whole n from -1022 to 1023.
func powerOfTwo(b *vec.Builder, n vec.Vec) vec.Vec {
	return b.ShiftLeft(b.Add(n, b.SplatF64(longBias+1023)), 52)
}

// timesPowerOfTwo is x * 2^n for a whole n within ±2000. It overflows and underflows as that does.
func timesPowerOfTwo(b *vec.Builder, x, n vec.Vec) vec.Vec {
	half := b.Sub(b.FMA(n, b.SplatF64(0.5), b.SplatF64(longBias)), b.SplatF64(longBias))
	return b.Mul(b.Mul(x, powerOfTwo(b, half)), powerOfTwo(b, b.Sub(n, half)))
}

// expParts gives exp(x) as 2^n (1+rest).
func expParts(b *vec.Builder, x vec.Vec) (n, rest vec.Vec) {
	n, high, low := reduceExponent(b, x)
	r := b.Add(high, low)
	return n, b.FMA(b.Mul(r, r), expSeries.at(b, r), r)
}

// withinExponents holds x just beyond where exp becomes 0 or infinite.
func withinExponents(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.Clamp(x, b.SplatF64(-760), b.SplatF64(760))
}

func longExp(b *vec.Builder, x vec.Vec) vec.Vec {
	n, rest := expParts(b, withinExponents(b, x))
	return timesPowerOfTwo(b, b.Add(rest, b.SplatF64(1)), n)
}

// expMinusOne is exp(x) - 1 for x from 0 to 700.
func expMinusOne(b *vec.Builder, x vec.Vec) vec.Vec {
	n, rest := expParts(b, x)
	power := powerOfTwo(b, n)
	return b.FMA(rest, power, b.Sub(power, b.SplatF64(1)))
}

func longSigmoid(b *vec.Builder, x vec.Vec) vec.Vec {
	e, one := longExp(b, b.Neg(b.Abs(x))), b.SplatF64(1)
	return b.Div(b.Select(b.Less(x, b.SplatF64(0)), e, one), b.Add(e, one))
}

func longTanh(b *vec.Builder, x vec.Vec) vec.Vec {
	size := b.AtMost(b.Abs(x), b.SplatF64(20))
	t := expMinusOne(b, b.Add(size, size))
	return b.Or(b.Div(t, b.Add(t, b.SplatF64(2))), longSign(b, x))
}

// halfExp gives exp(x)/2 for x >= 0, without overflowing before it does, and exp(x) - 1 for x up to 40.
func halfExp(b *vec.Builder, x vec.Vec) (half, minusOne vec.Vec) {
	one := b.SplatF64(1)
	n, rest := expParts(b, withinExponents(b, x))
	power := powerOfTwo(b, n)
	return timesPowerOfTwo(b, b.Add(rest, one), b.Sub(n, one)), b.FMA(rest, power, b.Sub(power, one))
}

func longSinh(b *vec.Builder, x vec.Vec) vec.Vec {
	half, t := halfExp(b, b.Abs(x))
	small := b.Mul(b.Add(t, b.Div(t, b.Add(t, b.SplatF64(1)))), b.SplatF64(0.5))
	return b.Or(b.Select(b.Less(b.Abs(x), b.SplatF64(40)), small, half), longSign(b, x))
}

func longCosh(b *vec.Builder, x vec.Vec) vec.Vec {
	half, _ := halfExp(b, b.Abs(x))
	return b.Add(half, b.Div(b.SplatF64(0.25), half))
}

func longSoftplus(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.Add(b.AtLeast(x, b.SplatF64(0)), longLogOnePlus(b, longExp(b, b.Neg(b.Abs(x)))))
}

func longErf(b *vec.Builder, x vec.Vec) vec.Vec {
	size, one := b.AtMost(b.Abs(x), b.SplatF64(6)), b.SplatF64(1)
	z := b.Mul(size, size)
	t := b.Div(b.Sub(size, b.SplatF64(3)), b.Add(size, b.SplatF64(3)))
	n, rest := expParts(b, b.Neg(z))
	far := b.FNMA(b.Mul(b.Add(rest, one), powerOfTwo(b, n)), scaledErfc.at(b, t), one)
	return b.Or(b.Select(b.Less(size, one), b.Mul(size, erfSeries.at(b, z)), far), longSign(b, x))
}
