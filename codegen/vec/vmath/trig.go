package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

// Sin is the sine, of any finite x.
func Sin(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, sin, longSin, x) }

// Cos is the cosine, of any finite x.
func Cos(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, cos, longCos, x) }

// Atan is the arctangent.
func Atan(b *vec.Builder, x vec.Vec) vec.Vec { return either(b, atan, longAtan, x) }

var (
	sin = shared("vecSin", func(b *vec.Builder, x vec.Vec) vec.Vec {
		quarters, r := reduceAngle(b, b.Abs(x))
		return b.Xor(sine(b, quarters, r), signOf(b, x))
	})
	cos = shared("vecCos", func(b *vec.Builder, x vec.Vec) vec.Vec {
		quarters, r := reduceAngle(b, b.Abs(x))
		return sine(b, b.AddI32(quarters, b.SplatI32(1)), r)
	})
	atan = shared("vecAtan", func(b *vec.Builder, x vec.Vec) vec.Vec {
		size, one := b.Abs(x), b.Splat(1)
		t := b.Div(b.AtMost(size, one), b.MaxFast(size, one))
		z := b.Mul(t, t)
		y := b.FMA(b.Mul(t, z), atanTail.at(b, z), t)
		return b.Or(b.Select(b.Greater(size, one), b.Sub(b.Splat(math.Pi/2), y), y), signOf(b, x))
	})
)

// sine is sin(quarters*π/2 + r), of which integer only the low two bits count.
func sine(b *vec.Builder, quarters, r vec.Vec) vec.Vec {
	z := b.Mul(r, r)
	isOdd := b.LessI32(b.ShiftLeft(quarters, 31), b.Zero())
	y := b.Select(isOdd, cosTail.afterOne().at(b, z), b.FMA(b.Mul(r, z), sinTail.at(b, z), r))
	return b.Xor(y, signOf(b, b.ShiftLeft(quarters, 30)))
}

// reduceAngle takes whole quarter turns off x >= 0.
func reduceAngle(b *vec.Builder, x vec.Vec) (quarters, r vec.Vec) {
	const first, second = 0x1.921fb6p0, -0x1.777a5cp-25
	limit, parts := float32(1e5), []float32{first, second, math.Pi/2 - first - second}
	if !b.FusesProducts() {
		const first, second, third = 0x1.922p0, -0x1.2aep-18, -0x1.deap-31
		limit, parts = 6000, []float32{first, second, third, math.Pi/2 - first - second - third}
	}
	quarters = b.Var(b.FMA(x, b.Splat(2/math.Pi), b.Splat(roundingBias)))
	n := b.Sub(quarters, b.Splat(roundingBias))
	r = b.Var(x)
	for _, part := range parts {
		b.Set(r, b.FNMA(n, b.Splat(part), r))
	}
	isLarge := b.Greater(x, b.Splat(limit))
	b.If(b.Any(isLarge), func() {
		turn := fractionOfTurn(b, b.Var(x)) // A variable, so that none of this leaves the branch.
		rest := b.Mul(b.ToFloat(b.ShiftLeft(turn, 2)), b.Splat(math.Pi/2/(1<<32)))
		b.Set(r, b.Select(isLarge, b.Add(rest, b.Sub(x, x)), r)) // Infinity gives NaN.
		b.Set(quarters, b.Select(isLarge, b.ShiftRight(b.AddI32(turn, b.SplatI32(1<<29)), 30), quarters))
	})
	return b.Value(quarters), b.Value(r)
}

// inverseTurn is 1/(2π), with the binary point after the first word.
var inverseTurn = [...]uint32{0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410}

// fractionOfTurn is x/(2π) modulo 1, in units of 2^-32, for x >= 1. With x as
// m * 2^e, only the 64 bits of 1/(2π) that follow the first e matter.
func fractionOfTurn(b *vec.Builder, x vec.Vec) vec.Vec {
	m := b.Or(b.And(x, b.SplatI32(1<<23-1)), b.SplatI32(1<<23))
	start := b.SubI32(b.ShiftRight(x, 23), b.SplatI32(127+23-32))
	var words [3]vec.Vec
	for i := range words {
		words[i] = b.SplatBits(inverseTurn[i])
		for skipped := 1; skipped+len(words) <= len(inverseTurn); skipped++ {
			words[i] = b.Select(b.GreaterI32(start, b.SplatI32(int32(32*skipped-1))), b.SplatBits(inverseTurn[i+skipped]), words[i])
		}
	}
	window := func(i int) vec.Vec {
		left, right := b.And(start, b.SplatI32(31)), b.AndNot(b.SplatI32(31), start)
		return b.Or(b.ShiftLeftBy(words[i], left), b.ShiftRightBy(b.ShiftRight(words[i+1], 1), right))
	}
	carry := b.Mul(b.Mul(b.ToFloat(m), b.ToFloat(b.ShiftRight(window(1), 1))), b.Splat(0x1p-31))
	return b.AddI32(b.MulI32(m, window(0)), b.RoundToInt(carry))
}
