package vmath

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
)

// Beyond these, exp is 0 or infinity.
const expLowest, expHighest = -87.5, 89

// exponentBias rounds to an integer n and leaves in the low bits the exponent
// field of 2^(n-1). That can be made for n = 128, and is 0 for n = -126, so
// overflow is exact and no result is denormal.
const exponentBias = roundingBias + 126

// expFactors gives two factors of exp(sign*x), for sign*x already within range.
func expFactors(b *vec.Builder, x vec.Vec, sign float32) (fraction, power vec.Vec) {
	biased := b.FMA(x, b.Splat(sign*math.Log2E), b.Splat(exponentBias))
	n := b.Sub(biased, b.Splat(exponentBias))
	if b.Lanes == 1 {
		const short = 0x1.62ep-1
		x = b.FNMA(n, b.Splat(sign*(math.Ln2-short)), b.FNMA(n, b.Splat(sign*short), x))
	} else {
		x = b.FNMA(n, b.Splat(sign*math.Ln2), x)
	}
	return expTail.afterOne().scaled(2, float64(sign)).at(b, x), b.ShiftLeft(biased, 23)
}

// overOnePlusExpNeg is y / (1 + exp(-x)). A NaN x gives NaN.
func overOnePlusExpNeg(b *vec.Builder, y, x vec.Vec) vec.Vec {
	fraction, power := expFactors(b, b.Clamp(x, b.Splat(-expHighest), b.Splat(-expLowest)), -1)
	return b.Div(y, b.FMA(fraction, power, b.Splat(1)))
}

var (
	exp = shared("vecExp", func(b *vec.Builder, x vec.Vec) vec.Vec {
		return b.Mul(expFactors(b, b.Clamp(x, b.Splat(expLowest), b.Splat(expHighest)), 1))
	})
	sigmoid = shared("vecSigmoid", func(b *vec.Builder, x vec.Vec) vec.Vec { return overOnePlusExpNeg(b, b.Splat(1), x) })
	silu    = shared("vecSilu", func(b *vec.Builder, x vec.Vec) vec.Vec { return overOnePlusExpNeg(b, x, x) })
	tanh    = shared("vecTanh", func(b *vec.Builder, x vec.Vec) vec.Vec { return tanhOverX.saturating(b, x, 9, 1) })
	erf     = shared("vecErf", func(b *vec.Builder, x vec.Vec) vec.Vec { return erfOverX.saturating(b, x, 3.9, 1) })
	gelu    = shared("vecGelu", func(b *vec.Builder, x vec.Vec) vec.Vec {
		halfErf := ratio{erfOverX.upper.scaled(0.5/math.Sqrt2, 0.5), erfOverX.lower.scaled(1, 0.5)}
		return b.Mul(x, b.Add(halfErf.saturating(b, x, 3.9*math.Sqrt2, 0.5), b.Splat(0.5)))
	})
	geluTanh = shared("vecGeluTanh", func(b *vec.Builder, x vec.Vec) vec.Vec {
		const slope = 2 * math.Sqrt2 / math.SqrtPi // (1 + tanh(u)) / 2 is sigmoid(2u).
		return overOnePlusExpNeg(b, x, b.Mul(x, polynomial{slope, slope * 0.044715}.at(b, b.Mul(x, x))))
	})
	softplus = shared("vecSoftplus", func(b *vec.Builder, x vec.Vec) vec.Vec {
		e := ExpNonPositive(b, b.Or(x, b.SplatBits(1<<31)))
		return b.FMA(e, log1pOverX.at(b, e), b.MaxFast(x, b.Zero()))
	})
)

// Exp is e to the power x. Results below 2e-38 may be 0.
func Exp(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, exp, longExp, x) }

// ExpNonPositive is a slightly faster Exp for x that is NaN or at most 0, as in a softmax.
func ExpNonPositive(b *vec.Builder, x vec.Vec) vec.Vec {
	if b.Lanes == 1 {
		return Exp(b, x)
	}
	return b.Mul(expFactors(b, b.AtLeast(x, b.Splat(expLowest)), 1))
}

// ExpNonPositiveEach is ExpNonPositive of several vectors. It takes each step for all of
// them before the next, so that the processor need not look far ahead to overlap them.
func ExpNonPositiveEach(b *vec.Builder, xs []vec.Vec) []vec.Vec {
	each := func(step func(i int) vec.Vec) []vec.Vec {
		results := make([]vec.Vec, len(xs))
		for i := range results {
			results[i] = step(i)
		}
		return results
	}
	if b.Lanes == 1 {
		return each(func(i int) vec.Vec { return Exp(b, xs[i]) })
	}
	x := each(func(i int) vec.Vec { return b.AtLeast(xs[i], b.Splat(expLowest)) })
	biased := each(func(i int) vec.Vec { return b.FMA(x[i], b.Splat(math.Log2E), b.Splat(exponentBias)) })
	x = each(func(i int) vec.Vec { return b.FNMA(b.Sub(biased[i], b.Splat(exponentBias)), b.Splat(math.Ln2), x[i]) })
	terms := expTail.afterOne().scaled(2, 1)
	sum := each(func(int) vec.Vec { return b.Splat(terms[len(terms)-1]) })
	for _, term := range slices.Backward(terms[:len(terms)-1]) {
		sum = each(func(i int) vec.Vec { return b.FMA(sum[i], x[i], b.Splat(term)) })
	}
	return each(func(i int) vec.Vec { return b.Mul(sum[i], b.ShiftLeft(biased[i], 23)) })
}

// Sigmoid is 1 / (1 + exp(-x)).
func Sigmoid(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, sigmoid, longSigmoid, x) }

// Silu is x * Sigmoid(x), at the cost of Sigmoid alone.
func Silu(b *vec.Builder, x vec.Vec) vec.Vec { return b.Call(silu, x) }

// Tanh is the hyperbolic tangent.
func Tanh(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, tanh, longTanh, x) }

// Erf is the error function.
func Erf(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, erf, longErf, x) }

// Gelu is x * (1 + erf(x/√2)) / 2.
func Gelu(b *vec.Builder, x vec.Vec) vec.Vec { return b.Call(gelu, x) }

// GeluTanh is x * (1 + tanh(√(2/π) * (x + 0.044715x³))) / 2.
func GeluTanh(b *vec.Builder, x vec.Vec) vec.Vec { return b.Call(geluTanh, x) }

// Softplus is log(1 + exp(x)), without overflow.
func Softplus(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, softplus, longSoftplus, x) }
