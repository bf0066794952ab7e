package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

// The functions here are made of the others, by identities that lose no digits.

// Tan is the tangent, of any finite x.
func Tan(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, tan, longTan, x) }

// Asin is the arcsine.
func Asin(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, asin, longAsin, x) }

// Acos is the arccosine.
func Acos(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, acos, longAcos, x) }

// Sinh is the hyperbolic sine.
func Sinh(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, sinh, longSinh, x) }

// Cosh is the hyperbolic cosine.
func Cosh(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, cosh, longCosh, x) }

// Asinh is the inverse hyperbolic sine.
func Asinh(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, asinh, longAsinh, x) }

// Acosh is the inverse hyperbolic cosine.
func Acosh(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, acosh, longAcosh, x) }

// Atanh is the inverse hyperbolic tangent.
func Atanh(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, atanh, longAtanh, x) }

var (
	tan = shared("vecTan", func(b *vec.Builder, x vec.Vec) vec.Vec {
		quarters, r := reduceAngle(b, b.Abs(x))
		return b.Xor(b.Div(sine(b, quarters, r), sine(b, b.AddI32(quarters, b.SplatI32(1)), r)), signOf(b, x))
	})
	asin = shared("vecAsin", func(b *vec.Builder, x vec.Vec) vec.Vec {
		return b.Or(angleOf(b, b.Abs(x), otherSide(b, x)), signOf(b, x))
	})
	acos = shared("vecAcos", func(b *vec.Builder, x vec.Vec) vec.Vec {
		angle := angleOf(b, otherSide(b, x), b.Abs(x))
		return b.Select(b.Less(x, b.Zero()), b.Sub(b.Splat(math.Pi), angle), angle)
	})
	sinh = shared("vecSinh", func(b *vec.Builder, x vec.Vec) vec.Vec {
		size, z := b.Abs(x), b.Mul(x, x)
		series := polynomial{1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800}
		y := b.Select(b.Less(size, b.Splat(1.25)), b.FMA(b.Mul(size, z), series.at(b, z), size), b.Sub(halfExponentials(b, size)))
		return b.Or(y, signOf(b, x))
	})
	cosh  = shared("vecCosh", func(b *vec.Builder, x vec.Vec) vec.Vec { return b.Add(halfExponentials(b, b.Abs(x))) })
	asinh = shared("vecAsinh", func(b *vec.Builder, x vec.Vec) vec.Vec {
		size, z, one := b.Abs(x), b.Mul(x, x), b.Splat(1)
		return b.Or(logOfDouble(b, size, b.Add(size, b.Div(z, b.Add(one, b.Sqrt(b.Add(z, one)))))), signOf(b, x))
	})
	acosh = shared("vecAcosh", func(b *vec.Builder, x vec.Vec) vec.Vec {
		above := b.Sub(x, b.Splat(1))
		y := logOfDouble(b, x, b.Add(above, b.Sqrt(b.Mul(above, b.Add(x, b.Splat(1))))))
		return b.Or(y, b.Less(above, b.Zero())) // A mask is a NaN.
	})
	atanh = shared("vecAtanh", func(b *vec.Builder, x vec.Vec) vec.Vec {
		size := b.Abs(x)
		y := logOnePlus(b, b.Div(b.Add(size, size), b.Sub(b.Splat(1), size)))
		return b.Or(b.Mul(y, b.Splat(0.5)), signOf(b, x))
	})
)

// otherSide is √(1-x²), which is NaN beyond ±1.
func otherSide(b *vec.Builder, x vec.Vec) vec.Vec {
	return b.Sqrt(b.Mul(b.Sub(b.Splat(1), x), b.Add(b.Splat(1), x)))
}

// angleOf is the arctangent of rise/run, neither of which is negative.
func angleOf(b *vec.Builder, rise, run vec.Vec) vec.Vec {
	steep := b.Greater(rise, run)
	t := b.Div(b.Select(steep, run, rise), b.Select(steep, rise, run))
	z := b.Mul(t, t)
	y := b.FMA(b.Mul(t, z), atanTail.at(b, z), t)
	return b.Select(steep, b.Sub(b.Splat(math.Pi/2), y), y)
}

// halfExponentials gives exp(x)/2 and exp(-x)/2 for x >= 0, without overflowing before the first does.
func halfExponentials(b *vec.Builder, x vec.Vec) (rising, falling vec.Vec) {
	large := b.Greater(x, b.Splat(80))
	e := Exp(b, b.Sub(x, b.And(large, b.Splat(2))))
	return b.Mul(e, b.Select(large, b.Splat(math.E*math.E/2), b.Splat(0.5))), b.Div(b.Splat(0.5), e)
}

// logOnePlus is log(1+x), also for tiny x: it adds back what the sum rounds away.
func logOnePlus(b *vec.Builder, x vec.Vec) vec.Vec {
	sum := b.Add(x, b.Splat(1))
	lost := b.Div(b.Sub(x, b.Sub(sum, b.Splat(1))), sum)
	return b.Add(Log(b, sum), b.And(lost, b.Less(x, b.Splat(1<<23))))
}

// logOfDouble is log(1+excess), or log(2x) where x is so large that they are equal.
func logOfDouble(b *vec.Builder, x, excess vec.Vec) vec.Vec {
	large := b.Greater(x, b.Splat(1<<26))
	return b.Add(logOnePlus(b, b.Select(large, x, excess)), b.And(large, b.Splat(math.Ln2)))
}
