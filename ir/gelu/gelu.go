// Package gelu recognises 0.5x(1 + erf(x/√2)) and its tanh approximation where they are spelled
// out, among ONNX nodes or the terms of an expression. Exporters order and group the products
// in many ways, so the arithmetic is multiplied out and compared as polynomials.
package gelu

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// Graph shows how values of type V are computed.
type Graph[V comparable] interface {
	// Apply returns the function that makes a value, and its operands; or "" for any other value.
	Apply(v V) (ir.Fn, []V)
	// Number returns the value of a constant that is one number.
	Number(v V) (float64, bool)
}

// Match is a GELU that has been found.
type Match[V comparable] struct {
	X       V
	Gate    V // the result of Erf or Tanh
	Tanh    bool
	Numbers []V // the constants in it
	// Error is the greatest relative difference between a coefficient and the exact one.
	Error float64
}

// MaxError is the Error of constants that have been rounded to float16.
const MaxError = 1e-3

const (
	productDepth    = 3 // how far X and Gate may be from the result
	polynomialDepth = 7 // and any operand
)

// Find returns the GELU whose result is v, within MaxError.
func Find[V comparable](g Graph[V], v V) (Match[V], bool) {
	slope := math.Sqrt(2 / math.Pi)
	nearby := operandsOf(g, v, productDepth)
	for _, gate := range nearby {
		fn, args := g.Apply(gate)
		argument := polynomial{1: {1 / math.Sqrt2}}
		if fn == ir.Tanh {
			argument = polynomial{1: {slope}, 3: {slope * 0.044715}}
		} else if fn != ir.Erf {
			continue
		}
		for _, x := range nearby {
			e := expansion[V]{g, Match[V]{X: x, Gate: gate, Tanh: fn == ir.Tanh}}
			if e.isNear(v, polynomial{1: {0.5, 0.5}}) && e.isNear(args[0], argument) {
				return e.Match, true
			}
		}
	}
	return Match[V]{}, false
}

// operandsOf lists the values that reach v through at most depth sums, products and quotients.
func operandsOf[V comparable](g Graph[V], v V, depth int) []V {
	fn, args := g.Apply(v)
	if depth == 0 || fn != ir.Add && fn != ir.Mul && fn != ir.Div {
		return nil
	}
	operands := slices.Clone(args)
	for _, arg := range args {
		operands = append(operands, operandsOf(g, arg, depth-1)...)
	}
	return operands
}

// expansion multiplies out arithmetic on X, Gate and numbers.
type expansion[V comparable] struct {
	Graph[V]
	Match[V]
}

func (e *expansion[V]) isNear(v V, want polynomial) bool {
	got, ok := e.expand(v, polynomialDepth)
	e.Error = max(e.Error, got.distance(want))
	return ok && e.Error <= MaxError
}

func (e *expansion[V]) expand(v V, depth int) (polynomial, bool) {
	switch number, isNumber := e.Number(v); {
	case v == e.X:
		return polynomial{1: {1}}, true
	case v == e.Gate:
		return polynomial{0: {0, 1}}, true
	case isNumber:
		e.Numbers = append(e.Numbers, v)
		return polynomial{0: {number}}, true
	}
	fn, args := e.Apply(v)
	if depth == 0 || len(args) != 2 || !slices.Contains([]ir.Fn{ir.Add, ir.Mul, ir.Div, ir.Pow}, fn) {
		return polynomial{}, false
	}
	p, ok := e.expand(args[0], depth-1)
	if !ok {
		return p, false
	}
	q, ok := e.expand(args[1], depth-1)
	if !ok {
		return q, false
	}
	return combine(fn, p, q)
}
