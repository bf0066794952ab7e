package ir

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// ExprBuilder assembles an expression and the values that it reads, each of them once.
type ExprBuilder struct {
	Terms  []Term
	Inputs []*Value
}

// Term adds a term, unless there is an equal one, and returns its number.
func (e *ExprBuilder) Term(t Term) int {
	i := slices.IndexFunc(e.Terms, func(u Term) bool {
		return t.Kind == u.Kind && t.Elem == u.Elem && t.Fn == u.Fn && t.Input == u.Input && t.Exact == u.Exact &&
			math.Float64bits(t.Value) == math.Float64bits(u.Value) && slices.Equal(t.Args, u.Args)
	})
	if i < 0 {
		i = len(e.Terms)
		e.Terms = append(e.Terms, t)
	}
	return i
}

// Input returns the term that reads v.
func (e *ExprBuilder) Input(v *Value) int {
	if value, ok := v.Splat(); ok {
		return e.Term(Term{Kind: ConstTerm, Elem: v.Elem, Value: value})
	}
	i := slices.IndexFunc(e.Inputs, func(w *Value) bool { return sameView(v, w) })
	if i < 0 {
		i = len(e.Inputs)
		e.Inputs = append(e.Inputs, v)
	}
	return e.Term(Term{Kind: InputTerm, Elem: v.Elem, Input: i})
}

// sameView reports whether v and w show the same elements of one value in the same places.
func sameView(v, w *Value) bool {
	x, first := SplitView(v)
	y, second := SplitView(w)
	if x != y || !slices.Equal(v.Shape, w.Shape) || !slices.Equal(first.Start, second.Start) {
		return false
	}
	for j, size := range v.Shape {
		if size != dim.One && first.Axes[j] != second.Axes[j] {
			return false
		}
	}
	return true
}

// Splice adds another expression, with input giving the term for each of its inputs, and
// returns the term of its result.
func (e *ExprBuilder) Splice(other Expr, input func(i int) int) int {
	renamed := make([]int, len(other.Terms))
	for i, t := range other.Terms {
		if t.Kind == InputTerm {
			renamed[i] = input(t.Input)
			continue
		}
		t.Args = Pick(renamed, t.Args)
		renamed[i] = e.Term(t)
	}
	return renamed[other.Results[0]]
}

// Expr returns the expression whose result is that term.
func (e *ExprBuilder) Expr(result int) Expr {
	return Expr{Terms: e.Terms, Results: []int{result}}
}

// EmitMap adds the Map that computes one term over shape, with an output of shape out.
func (e *ExprBuilder) EmitMap(b *Builder, result int, shape []dim.Dim, axes []int, out []dim.Dim) *Value {
	n := b.NewNode(&Map{Expr: e.Expr(result), Shape: shape, Axes: axes}, e.Inputs, TypeOf(e.Terms[result].Elem, out...))
	b.Append(n)
	return n.Output()
}

// MapOf returns the Map that makes v, and nothing else.
func MapOf(v *Value) (*Map, bool) {
	m, ok := OpOf[*Map](v)
	return m, ok && len(v.Node.Outputs) == 1
}
