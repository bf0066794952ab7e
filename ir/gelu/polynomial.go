package gelu

import (
	"math"

	"github.com/onnxc/onnxc/ir"
)

// polynomial holds the coefficient of x^i * gate^j at [i][j].
type polynomial [4][2]float64

// combine applies Add, Mul, Div or Pow. It reports false if the result is no polynomial.
func combine(fn ir.Fn, p, q polynomial) (polynomial, bool) {
	number := q[0][0]
	switch {
	case fn == ir.Add:
		return p.plus(1, q), true
	case fn == ir.Mul:
		return p.times(q)
	case q != polynomial{0: {number}}:
		return p, false
	case fn == ir.Div:
		return polynomial{}.plus(1/number, p), true
	}
	square, ok := p.times(p)
	if !ok || number != 3 {
		return square, ok && number == 2
	}
	return square.times(p)
}

// plus returns p + scale*q.
func (p polynomial) plus(scale float64, q polynomial) polynomial {
	for i := range p {
		for j := range p[i] {
			p[i][j] += float64(scale * q[i][j])
		}
	}
	return p
}

// times returns the product, or false if its degree is too high.
func (p polynomial) times(q polynomial) (product polynomial, ok bool) {
	const gates, terms = len(p[0]), len(p) * len(p[0])
	for a := range terms {
		for b := range terms {
			term := float64(p[a/gates][a%gates] * q[b/gates][b%gates])
			if term == 0 {
				continue
			}
			i, j := a/gates+b/gates, a%gates+b%gates
			if i >= len(p) || j >= gates {
				return product, false
			}
			product[i][j] += term
		}
	}
	return product, true
}

// distance returns the greatest difference of a coefficient from the wanted one, relative to that.
func (p polynomial) distance(want polynomial) (greatest float64) {
	for i := range p {
		for j, got := range p[i] {
			if got != want[i][j] {
				greatest = max(greatest, math.Abs(got/want[i][j]-1))
			}
		}
	}
	return greatest
}
