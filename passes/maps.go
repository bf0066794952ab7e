package passes

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// expandComposites spells out what no recogniser has given a kernel, so that it can be fused.
func expandComposites(p *ir.Program) {
	rewriteRepeatedly(p, func(b *ir.Builder, n *ir.Node) []*ir.Value {
		switch op := n.Op.(type) {
		case *ir.Map, *ir.Dense, kernel.Generator, ir.Library:
		case ir.Composite:
			return op.Expand(b, n, n.Inputs)
		}
		return nil
	})
}

// vectorise turns each elementwise node and reduction that vector code can do into a Map.
func vectorise(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		var term ir.Term
		var axes []int
		switch op := n.Op.(type) {
		case *ir.Elementwise:
			elems := make([]ir.DType, len(n.Inputs))
			for i, v := range n.Inputs {
				elems[i] = v.Elem
			}
			if !lanes.Supports(op.Fn, n.Output().Elem, elems...) {
				return nil
			}
			term = ir.Term{Kind: ir.ApplyTerm, Fn: op.Fn}
		case *ir.Reduce:
			if elem := n.Output().Elem; !lanes.Supports(op.Fn, elem, elem, elem) {
				return nil
			}
			term, axes = ir.Term{Kind: ir.ReduceTerm, Fn: op.Fn}, op.Axes
		default:
			return nil
		}
		var e exprBuilder
		for _, v := range n.Inputs {
			term.Args = append(term.Args, e.input(v))
		}
		term.Elem = n.Output().Elem
		return one(e.emitMap(b, e.term(term), n.Inputs[0].Shape, axes, n.Output().Shape))
	})
}

// exprBuilder assembles an expression and the values that it reads, each of them once.
type exprBuilder struct {
	terms  []ir.Term
	inputs []*ir.Value
}

func (e *exprBuilder) term(t ir.Term) int {
	i := slices.IndexFunc(e.terms, func(u ir.Term) bool {
		return t.Kind == u.Kind && t.Elem == u.Elem && t.Fn == u.Fn && t.Input == u.Input &&
			math.Float64bits(t.Value) == math.Float64bits(u.Value) && slices.Equal(t.Args, u.Args)
	})
	if i < 0 {
		i, e.terms = len(e.terms), append(e.terms, t)
	}
	return i
}

// input returns the term that reads v.
func (e *exprBuilder) input(v *ir.Value) int {
	if value, ok := v.Splat(); ok {
		return e.term(ir.Term{Kind: ir.ConstTerm, Elem: v.Elem, Value: value})
	}
	i := slices.IndexFunc(e.inputs, func(w *ir.Value) bool { return sameView(v, w) })
	if i < 0 {
		i, e.inputs = len(e.inputs), append(e.inputs, v)
	}
	return e.term(ir.Term{Kind: ir.InputTerm, Elem: v.Elem, Input: i})
}

func sameView(v, w *ir.Value) bool {
	x, first := ir.SplitView(v)
	y, second := ir.SplitView(w)
	sameAxes := x == y && slices.Equal(v.Shape, w.Shape) && slices.Equal(first.Start, second.Start)
	for j := 0; sameAxes && j < v.Rank(); j++ {
		sameAxes = v.Shape[j] == dim.One || first.Axes[j] == second.Axes[j]
	}
	return sameAxes
}

// splice adds another expression, with input giving the term for each of its inputs, and
// returns the term of its result.
func (e *exprBuilder) splice(other ir.Expr, input func(i int) int) int {
	renamed := make([]int, len(other.Terms))
	for i, t := range other.Terms {
		if t.Kind == ir.InputTerm {
			renamed[i] = input(t.Input)
			continue
		}
		t.Args = ir.Pick(renamed, t.Args)
		renamed[i] = e.term(t)
	}
	return renamed[other.Results[0]]
}

func (e *exprBuilder) expr(result int) ir.Expr {
	return ir.Expr{Terms: e.terms, Results: []int{result}}
}

// emitMap adds the Map that computes one term over shape, with an output of shape out.
func (e *exprBuilder) emitMap(b *ir.Builder, result int, shape []dim.Dim, axes []int, out []dim.Dim) *ir.Value {
	n := b.NewNode(&ir.Map{Expr: e.expr(result), Shape: shape, Axes: axes}, e.inputs, ir.TypeOf(e.terms[result].Elem, out...))
	b.Append(n)
	return n.Output()
}

// mapOf returns the Map that makes v, and nothing else.
func mapOf(v *ir.Value) (*ir.Map, bool) {
	m, ok := ir.OpOf[*ir.Map](v)
	return m, ok && len(v.Node.Outputs) == 1
}
