package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/attention"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Masks has attention compute a mask that comes from a number for each query and one for each
// key, as causal and windowed masks do. The mask is then never stored.
func Masks(p *ir.Program) {
	const factors = 3 // queries, keys and values come before the masks
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*attention.Op)
		if !ok || len(n.Inputs) == factors {
			return nil
		}
		// The output holds the place of input 0, the product.
		m := maskBuilder{b: b, rowAxis: op.RowAxis, ExprBuilder: ir.ExprBuilder{Inputs: []*ir.Value{n.Output()}}}
		computes := false
		score := m.Splice(op.Score, func(i int) int {
			if i == 0 {
				return m.Term(ir.Term{Kind: ir.InputTerm, Elem: ir.Float32})
			}
			mask := n.Inputs[factors+i-1]
			if !m.isMatrix(mask) || !m.comesFromVectors(mask) {
				return m.Input(mask)
			}
			computes = true
			return m.compute(mask)
		})
		if !computes || len(m.Terms) > len(op.Score.Terms)+mostMaskTerms {
			return nil
		}
		fused := *op
		fused.Score = m.Expr(score)
		return b.Emit(&fused, slices.Concat(n.Inputs[:factors], m.Inputs[1:]), n.Output().Type)
	})
}

// mostMaskTerms bounds the work that a mask may bring into the kernel.
const mostMaskTerms = 40

type maskBuilder struct {
	ir.ExprBuilder
	b       *ir.Builder
	rowAxis int
	visits  int
}

// isMatrix reports whether v varies with both the query and the key.
func (m *maskBuilder) isMatrix(v *ir.Value) bool {
	_, view := ir.SplitView(v)
	varies := func(axis int) bool { return view.Axes[axis] != ir.Stay && v.Shape[axis] != dim.One }
	return varies(m.rowAxis) && varies(v.Rank()-1)
}

// operands returns the elementwise work that v is a view of, and its inputs in the same view. Work on
// positions may not be a Map, since those are mostly few.
func (m *maskBuilder) operands(v *ir.Value) (e ir.Expr, inputs []*ir.Value, ok bool) {
	source, view := ir.SplitView(v)
	if producer, isMap := ir.MapOf(source); isMap {
		e, ok = producer.Expr, len(producer.Axes) == 0
	} else if op, isElementwise := ir.OpOf[*ir.Elementwise](source); isElementwise {
		var elems []ir.DType
		for i, input := range source.Node.Inputs {
			e.Terms, elems = append(e.Terms, ir.Term{Kind: ir.InputTerm, Elem: input.Elem, Input: i}), append(elems, input.Elem)
		}
		e.Terms = append(e.Terms, ir.Term{Kind: ir.ApplyTerm, Elem: source.Elem, Fn: op.Fn, Args: ir.Iota(len(elems))})
		e.Results, ok = []int{len(elems)}, lanes.Computes(op.Fn, source.Elem, elems...)
	}
	if !ok {
		return e, nil, false
	}
	for _, input := range source.Node.Inputs {
		inputs = append(inputs, m.b.View(input, view, v.Shape))
	}
	return e, inputs, true
}

func (m *maskBuilder) comesFromVectors(v *ir.Value) bool {
	if !m.isMatrix(v) {
		return true
	}
	if m.visits++; m.visits > mostMaskTerms {
		return false
	}
	_, inputs, ok := m.operands(v)
	return ok && !slices.ContainsFunc(inputs, func(input *ir.Value) bool { return !m.comesFromVectors(input) })
}

func (m *maskBuilder) compute(v *ir.Value) int {
	if !m.isMatrix(v) {
		return m.Input(v)
	}
	e, inputs, _ := m.operands(v)
	return m.Splice(e, func(i int) int { return m.compute(inputs[i]) })
}
