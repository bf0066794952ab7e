package vmath

import "github.com/onnxc/onnxc/codegen/vec"

// Remainder is C's fmod, exactly: it has the sign of x.
func Remainder(b *vec.Builder, x, y vec.Vec) vec.Vec {
	if x.IsLong() {
		return withSignOf(b, x, y, longRemainder(b, b.Abs(x), b.Abs(y), true))
	}
	return b.Call(remainder, x, y)
}

// Modulo is the remainder that has the sign of y.
func Modulo(b *vec.Builder, x, y vec.Vec) vec.Vec {
	rest, sign, zero := Remainder(b, x, y), b.Xor(y, b.Abs(y)), b.Zero()
	if x.IsLong() {
		zero = b.SplatF64(0)
	}
	opposed := b.Less(b.Xor(rest, sign), zero)
	return b.Or(b.Abs(b.Select(opposed, b.Add(rest, y), rest)), sign)
}

var remainder = &vec.Func{Name: "vecRemainder", Body: func(b *vec.Builder, args ...vec.Vec) vec.Vec {
	x, y := args[0], args[1]
	return withSignOf(b, x, y, b.ToF32(longRemainder(b, b.ToF64(b.Abs(x)), b.ToF64(b.Abs(y)), false)))
}}

// withSignOf makes the remainder of x and y from that of their magnitudes.
func withSignOf(b *vec.Builder, x, y, size vec.Vec) vec.Vec {
	return b.Select(b.Less(b.Abs(x), b.Abs(y)), x, b.Or(size, b.Xor(x, b.Abs(x))))
}

// longRemainder is that of float64 lanes that are not negative, or NaN if y is infinite. Unless they
// are full, they came from float32. It takes 26 bits of the quotient at a time, and nothing rounds.
func longRemainder(b *vec.Builder, x, y vec.Vec, full bool) vec.Vec {
	rest := b.Var(x)
	b.Over("subtract").DoWhile(func() vec.Cond {
		divisor := y
		for i := 0; full && i < 2; i++ { // A multiple keeps the quotient finite.
			larger := b.Mul(divisor, b.SplatF64(0x1p1000))
			divisor = b.Select(b.Less(larger, b.Abs(rest)), larger, divisor)
		}
		quotient := leading26(b, b.Trunc(b.Div(rest, divisor)))
		if full {
			high := leading26(b, divisor)
			b.Set(rest, b.FNMA(quotient, high, rest))
			b.Set(rest, b.FNMA(quotient, b.Sub(divisor, high), rest))
		} else {
			b.Set(rest, b.FNMA(quotient, divisor, rest))
		}
		// A quotient that was rounded up took too much. The next round does the same with the other sign.
		return b.Any(b.LessEqual(y, b.Abs(rest)))
	})
	return b.Add(rest, b.And(y, b.Less(rest, b.SplatF64(0))))
}
