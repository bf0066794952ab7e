package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

var (
	// sin(r) = r + r³ P(r²) and cos(r) = P(r²) for |r| <= π/4.
	sinSeries = seriesOf(8, func(k float64) float64 { return -alternating(k) / factorial(2*k+3) })
	cosSeries = seriesOf(9, func(k float64) float64 { return alternating(k) / factorial(2*k) })
	// atan(t) = t + t³ P(t²) for |t| <= tan(π/8).
	atanSeries = seriesOf(19, func(k float64) float64 { return -alternating(k) / (2*k + 3) })
)

func longSin(b *vec.Builder, x vec.Vec) vec.Vec {
	quarters, r := reduceLongAngle(b, b.Abs(x))
	return b.Xor(longSine(b, quarters, r), longSign(b, x))
}

func longCos(b *vec.Builder, x vec.Vec) vec.Vec {
	quarters, r := reduceLongAngle(b, b.Abs(x))
	return longSine(b, b.AddI64(quarters, b.SplatI64(1)), r)
}

func longTan(b *vec.Builder, x vec.Vec) vec.Vec {
	quarters, r := reduceLongAngle(b, b.Abs(x))
	return b.Xor(b.Div(longSine(b, quarters, r), longSine(b, b.AddI64(quarters, b.SplatI64(1)), r)), longSign(b, x))
}

// longSine is sine for a float64.
func longSine(b *vec.Builder, quarters, r vec.Vec) vec.Vec {
	z := b.Mul(r, r)
	isOdd := b.LessI64(b.ShiftLeft(quarters, 63), b.SplatI64(0))
	y := b.Select(isOdd, cosSeries.at(b, z), b.FMA(b.Mul(r, z), sinSeries.at(b, z), r))
	return b.Xor(y, longSign(b, b.ShiftLeft(quarters, 62)))
}

// reduceLongAngle takes whole quarter turns off x >= 0.
func reduceLongAngle(b *vec.Builder, x vec.Vec) (quarters, r vec.Vec) {
	// These have 33 bits, so their products with up to 2^20 quarters are exact.
	const first, second = 0x1.921fb544p0, 0x1.0b4611a6p-34
	bias := b.SplatF64(longBias)
	quarters = b.Var(b.FMA(x, b.SplatF64(2/math.Pi), bias))
	n := b.Sub(quarters, bias)
	r = b.Var(x)
	for _, part := range []float64{first, second, math.Pi/2 - first - second} {
		b.Set(r, b.FNMA(n, b.SplatF64(part), r))
	}
	isLarge := b.Greater(x, b.SplatF64(1<<20))
	b.If(b.Any(isLarge), func() {
		high, low := quartersOfLarge(b, b.Var(x)) // A variable, so that none of this leaves the branch.
		whole := b.Round(high)
		b.Set(r, b.Select(isLarge, b.Mul(b.Add(b.Sub(high, whole), low), b.SplatF64(math.Pi/2)), r))
		b.Set(quarters, b.Select(isLarge, b.Add(whole, bias), quarters))
	})
	return b.Value(quarters), b.Value(r)
}

// quartersOfLarge is 2x/π modulo 4, as a sum of two. It multiplies each half of x's bits by each
// digit of 2/π, which is exact, as is the remainder of such a product. Infinity gives NaN.
func quartersOfLarge(b *vec.Builder, x vec.Vec) (high, low vec.Vec) {
	digits := b.Local(4 * len(twoOverPi))
	for i, digit := range twoOverPi {
		b.StoreInt(vec.I32, digits.At(4*i), vec.Const(digit))
	}
	remainder := func(x vec.Vec) vec.Vec { return b.FNMA(b.Round(b.Mul(x, b.SplatF64(0.25))), b.SplatF64(4), x) }
	high, low = b.Var(b.SplatF64(0)), b.Var(b.SplatF64(0))
	b.Over("reduceAngle").For(vec.Const(0), vec.Const(len(twoOverPi)), 1, func(i vec.Int) {
		b.Set(x, b.Mul(x, b.SplatF64(0x1p-24)))
		b.Set(x, b.AndNot(x, b.Less(x, b.SplatF64(0x1p-200)))) // before it is denormal, and slow
		digit, upper := b.ToF64(b.ToFloat(b.Broadcast(digits.Index(i, 4)))), leading26(b, x)
		for _, half := range []vec.Vec{upper, b.Sub(x, upper)} {
			term := remainder(b.Mul(half, digit))
			sum := b.Add(high, term)
			taken := b.Sub(sum, high)
			b.Set(low, b.Add(low, b.Add(b.Sub(high, b.Sub(sum, taken)), b.Sub(term, taken))))
			b.Set(high, remainder(sum))
		}
	})
	return b.Value(high), b.Value(low)
}

// longAngleOf is the arctangent of rise/run, neither of which is negative.
func longAngleOf(b *vec.Builder, rise, run vec.Vec) vec.Vec {
	steep := b.Greater(rise, run)
	rise, run = b.Select(steep, run, rise), b.Select(steep, rise, run)
	// Beyond π/8, the angle is measured from π/4.
	turned := b.Greater(rise, b.Mul(run, b.SplatF64(math.Sqrt2-1)))
	t := b.Div(b.Sub(rise, b.And(run, turned)), b.Add(run, b.And(rise, turned)))
	z := b.Mul(t, t)
	y := b.Add(b.FMA(b.Mul(t, z), atanSeries.at(b, z), t), b.And(b.SplatF64(math.Pi/4), turned))
	return b.Select(steep, b.Sub(b.SplatF64(math.Pi/2), y), y)
}

func longOtherSide(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.Sqrt(b.Mul(b.Sub(b.SplatF64(1), x), b.Add(b.SplatF64(1), x)))
}

func longAtan(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.Or(longAngleOf(b, b.Abs(x), b.SplatF64(1)), longSign(b, x))
}

func longAsin(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.Or(longAngleOf(b, b.Abs(x), longOtherSide(b, x)), longSign(b, x))
}

func longAcos(b *vec.Builder, x vec.Vec) vec.Vec {
	angle := longAngleOf(b, longOtherSide(b, x), b.Abs(x))
	return b.Select(b.Less(x, b.SplatF64(0)), b.Sub(b.SplatF64(math.Pi), angle), angle)
}
