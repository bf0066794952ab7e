package vmath

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
)

// A multiplication that takes or gives a denormal costs some processors over a hundred cycles.
// So a small exponential is worked on raised, which makes it normal, and is lowered last, by its bits.

const raiseBits = 64

// Raise is the factor between a raised number and the one that it stands for.
const Raise = 1 << raiseBits

// raiseField is what raising adds to the bits of a normal number. As a float32, it is half the
// least normal number, raised.
const raiseField = raiseBits << 23

// lower divides x, which is not negative, by Raise in the lanes where field is raiseField, and leaves
// those where it is 0. Only the latter may hold NaN.
func lower(b *vec.Builder, x, field vec.Vec) vec.Vec {
	// Where the result is denormal, the sum is the greater, and has that result's bits below its exponent.
	return b.SubI32(b.MaxFast(x, b.FMA(x, b.Splat(0.5), field)), field)
}

// Lower is x / Raise, for x that is NaN, or finite and not negative.
func Lower(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.AtMost(x, lower(b, x, b.SplatBits(raiseField))) // the minimum restores a NaN
}

// timesPower is fraction * 2^(n-1), where biased is n + exponentBias and n is from -160 to 128.
// isSmall must be set where n is below -125, and only where it is negative.
func timesPower(b *vec.Builder, fraction, biased, isSmall vec.Vec) vec.Vec {
	field := b.And(isSmall, b.SplatBits(raiseField))
	return lower(b, b.Mul(fraction, b.AddI32(b.ShiftLeft(biased, 23), field)), field)
}

// raisedShift makes the exponent field 0 at expLowest, so that a masked score has a weight of exactly 0.
const raisedShift = 25

var raisedExp = shared("vecRaisedExp", func(b *vec.Builder, x vec.Vec) vec.Vec {
	fraction, biased := expFactors(b, b.AtLeast(x, b.Splat(expLowest)), 1, raiseBits, raisedShift)
	return b.Mul(fraction, b.ShiftLeft(biased, 23))
})

// RaisedExp is exp(x) * Raise, for x that is NaN or at most 0, as in a softmax. It is never denormal,
// and is 0 only where exp(x) rounds to 0.
func RaisedExp(b *vec.Builder, x vec.Vec) vec.Vec { return b.Call(raisedExp, x) }

// RaisedExpEach is RaisedExp of several vectors. It takes each step for all of them before the next,
// so that the processor need not look far ahead to overlap them.
func RaisedExpEach(b *vec.Builder, xs []vec.Vec) []vec.Vec {
	each := func(step func(i int) vec.Vec) []vec.Vec {
		results := make([]vec.Vec, len(xs))
		for i := range results {
			results[i] = step(i)
		}
		return results
	}
	if !b.FusesProducts() {
		return each(func(i int) vec.Vec { return RaisedExp(b, xs[i]) })
	}
	const bias = exponentBias + raisedShift
	x := each(func(i int) vec.Vec { return b.AtLeast(xs[i], b.Splat(expLowest)) })
	biased := each(func(i int) vec.Vec { return b.FMA(x[i], b.Splat(math.Log2E), b.Splat(bias)) })
	x = each(func(i int) vec.Vec { return b.FNMA(b.Sub(biased[i], b.Splat(bias)), b.Splat(math.Ln2), x[i]) })
	terms := expTail.afterOne().scaled(2<<(raiseBits-raisedShift), 1)
	sum := each(func(int) vec.Vec { return b.Splat(terms[len(terms)-1]) })
	for _, term := range slices.Backward(terms[:len(terms)-1]) {
		sum = each(func(i int) vec.Vec { return b.FMA(sum[i], x[i], b.Splat(term)) })
	}
	return each(func(i int) vec.Vec { return b.Mul(sum[i], b.ShiftLeft(biased[i], 23)) })
}
