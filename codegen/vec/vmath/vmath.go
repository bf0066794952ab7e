// Package vmath has the elementary functions, written against the vector
// builder. docs/numerics.md gives their error bounds.
//
// Not every machine fuses a multiply-add, so wherever a product must be
// exact it is given factors that are short enough.
package vmath

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
)

var infinity = float32(math.Inf(1))

// shared makes a function that one-lane kernels call instead of repeating.
func shared(name string, body func(b *vec.Builder, x vec.Vec) vec.Vec) *vec.Func {
	return &vec.Func{Name: name, Body: func(b *vec.Builder, args ...vec.Vec) vec.Vec { return body(b, args[0]) }}
}

// either applies a function for float32 or, to a long vector, its like for float64.
func either(b *vec.Builder, short *vec.Func, long func(*vec.Builder, vec.Vec) vec.Vec, x vec.Vec) vec.Vec {
	if x.IsLong() {
		return long(b, x)
	}
	return b.Call(short, x)
}

// polynomial is coefficients from the constant term up.
type polynomial []float32

func (p polynomial) at(b *vec.Builder, x vec.Vec) vec.Vec {
	sum := b.Splat(p[len(p)-1])
	for i := len(p) - 2; i >= 0; i-- {
		sum = b.FMA(sum, x, b.Splat(p[i]))
	}
	return sum
}

// scaled is the polynomial outer * p(inner * x).
func (p polynomial) scaled(outer, inner float64) polynomial {
	q := make(polynomial, len(p))
	for i, c := range p {
		q[i] = float32(outer * float64(c))
		outer *= inner
	}
	return q
}

// afterOne is the polynomial 1 + x * p(x).
func (p polynomial) afterOne() polynomial { return append(polynomial{1}, p...) }

// ratio is one polynomial over another.
type ratio struct{ upper, lower polynomial }

// saturating is the odd function x * r(x²), which reaches ±height by ±reach and
// stays there. Past reach r is held, so that the product overshoots and is cut.
func (r ratio) saturating(b *vec.Builder, x vec.Vec, reach, height float32) vec.Vec {
	z := b.MinFast(b.Mul(x, x), b.Splat(reach*reach))
	y := b.Div(b.Mul(x, r.upper.at(b, z)), r.lower.at(b, z))
	return b.Clamp(y, b.Splat(-height), b.Splat(height))
}

func signOf(b *vec.Builder, x vec.Vec) vec.Vec { return b.And(x, b.SplatBits(1<<31)) }

// roundingBias, added to a small float32, rounds it to an integer that is then
// also the sum's low bits.
const roundingBias = 3 << 22
