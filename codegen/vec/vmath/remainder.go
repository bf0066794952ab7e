package vmath

import "github.com/onnxc/onnxc/codegen/vec"

// Remainder is C's fmod of float32 lanes, exactly.
func Remainder(b *vec.Builder, x, y vec.Vec) vec.Vec { return b.Call(remainder, x, y) }

var remainder = &vec.Func{Name: "vecRemainder", Body: func(b *vec.Builder, args ...vec.Vec) vec.Vec {
	x, y := args[0], args[1]
	rest, divisor := b.Var(b.ToF64(b.Abs(x))), b.ToF64(b.Abs(y))
	// A float64 holds the product of the divisor and 26 bits of the quotient, and what that leaves.
	b.DoWhile(func() vec.Cond {
		b.Set(rest, b.FNMA(leading26(b, b.Trunc(b.Div(rest, divisor))), divisor, rest))
		return b.Any(b.LessEqual(divisor, b.Abs(rest)))
	})
	// A quotient that was rounded up to a whole number took too much.
	size := b.ToF32(b.Add(rest, b.And(divisor, b.Less(rest, b.SplatF64(0)))))
	return b.Select(b.Less(b.Abs(x), b.Abs(y)), x, b.Or(size, signOf(b, x)))
}}
