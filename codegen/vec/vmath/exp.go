package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

// Beyond these, exp is 0 or infinity.
const expLowest, expHighest = -104.7, 89

// exponentBias rounds to an integer n and leaves in the low bits the exponent
// field of 2^(n-1). That can be made for n = 128, so overflow is exact.
const exponentBias = roundingBias + 126

// expFactors gives exp(sign*x) * 2^scale as a fraction times 2^(n-1), and n as biased by exponentBias.
// The power takes 2^shift of that scale, and the fraction the rest.
func expFactors(b *vec.Builder, x vec.Vec, sign float32, scale, shift int) (fraction, biased vec.Vec) {
	bias := float32(exponentBias + shift)
	biased = b.FMA(x, b.Splat(sign*math.Log2E), b.Splat(bias))
	n := b.Sub(biased, b.Splat(bias))
	if !b.FusesProducts() {
		const short = 0x1.62ep-1
		x = b.FNMA(n, b.Splat(sign*(math.Ln2-short)), b.FNMA(n, b.Splat(sign*short), x))
	} else {
		x = b.FNMA(n, b.Splat(sign*math.Ln2), x)
	}
	return expTail.afterOne().scaled(math.Ldexp(2, scale-shift), float64(sign)).at(b, x), biased
}

// logistic is 1 / (1 + exp(-x)). Both sides of the quotient are scaled down, so that the
// exponential overflows just where the result rounds to 0.
func logistic(b *vec.Builder, x vec.Vec) vec.Vec {
	const scale, one = -22, 0x1p-22
	const lowest, saturated = -104.2, 30
	fraction, biased := expFactors(b, b.Clamp(x, b.Splat(lowest), b.Splat(saturated)), -1, scale, scale)
	return b.Div(b.Splat(one), b.FMA(fraction, b.ShiftLeft(biased, 23), b.Splat(one)))
}

var (
	exp = shared("vecExp", func(b *vec.Builder, x vec.Vec) vec.Vec {
		fraction, biased := expFactors(b, b.Clamp(x, b.Splat(expLowest), b.Splat(expHighest)), 1, 0, 0)
		return timesPower(b, fraction, biased, b.Less(x, b.Splat(-1)))
	})
	sigmoid = shared("vecSigmoid", logistic)
	tanh    = shared("vecTanh", func(b *vec.Builder, x vec.Vec) vec.Vec { return tanhOverX.saturating(b, x, 9, 1) })
	erf     = shared("vecErf", func(b *vec.Builder, x vec.Vec) vec.Vec { return erfOverX.saturating(b, x, 3.9, 1) })
	gelu    = shared("vecGelu", func(b *vec.Builder, x vec.Vec) vec.Vec {
		halfErf := ratio{erfOverX.upper.scaled(0.5/math.Sqrt2, 0.5), erfOverX.lower.scaled(1, 0.5)}
		return b.Mul(x, b.Add(halfErf.saturating(b, x, 3.9*math.Sqrt2, 0.5), b.Splat(0.5)))
	})
	geluTanh = shared("vecGeluTanh", func(b *vec.Builder, x vec.Vec) vec.Vec {
		const slope = 2 * math.Sqrt2 / math.SqrtPi // (1 + tanh(u)) / 2 is sigmoid(2u).
		const lowest, saturated = -expHighest, 30  // The formula's own tanh is -1 long before.
		u := b.Mul(x, polynomial{slope, slope * 0.044715}.at(b, b.Mul(x, x)))
		fraction, biased := expFactors(b, b.Clamp(u, b.Splat(lowest), b.Splat(saturated)), -1, 0, 0)
		return b.Div(x, b.FMA(fraction, b.ShiftLeft(biased, 23), b.Splat(1)))
	})
	softplus = shared("vecSoftplus", func(b *vec.Builder, x vec.Vec) vec.Vec {
		raised := RaisedExp(b, b.Or(x, b.SplatBits(1<<31)))
		e := b.Mul(b.MaxFast(raised, b.Splat(1)), b.Splat(1.0/Raise)) // any less makes no difference to the polynomial
		return b.Add(Lower(b, b.Mul(raised, log1pOverX.at(b, e))), b.MaxFast(x, b.Zero()))
	})
)

// Exp is e to the power x.
func Exp(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, exp, longExp, x) }

// Sigmoid is 1 / (1 + exp(-x)).
func Sigmoid(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, sigmoid, longSigmoid, x) }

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
