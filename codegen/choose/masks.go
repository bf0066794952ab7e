package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/attention"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Masks has attention compute a mask that comes from a number for each query and one for each
// key, as causal and windowed masks do. The mask is then never stored.
func Masks(p *ir.Program) {
	const factors = 3 // queries, keys and values come before the masks
	const mostTerms, mostDepth = 24, 6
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
			if !m.isMatrix(mask) || !m.comesFromVectors(mask, mostDepth) {
				return m.Input(mask)
			}
			computes = true
			return m.compute(mask)
		})
		if !computes || len(m.Terms) > len(op.Score.Terms)+mostTerms {
			return nil
		}
		fused := *op
		fused.Score = m.Expr(score)
		return b.Emit(&fused, slices.Concat(n.Inputs[:factors], m.Inputs[1:]), n.Output().Type)
	})
}

type maskBuilder struct {
	ir.ExprBuilder
	b       *ir.Builder
	rowAxis int
}

// isMatrix reports whether v varies with both the query and the key.
func (m *maskBuilder) isMatrix(v *ir.Value) bool {
	_, view := ir.SplitView(v)
	varies := func(axis int) bool { return view.Axes[axis] != ir.Stay && v.Shape[axis] != dim.One }
	return varies(m.rowAxis) && varies(v.Rank()-1)
}

// operands returns the elementwise Map that v is a view of, and its inputs in the same view.
func (m *maskBuilder) operands(v *ir.Value) (*ir.Map, []*ir.Value) {
	source, view := ir.SplitView(v)
	producer, ok := ir.MapOf(source)
	if !ok || len(producer.Axes) > 0 || producer.Expr.Widest() > 4 {
		return nil, nil
	}
	var inputs []*ir.Value
	for _, input := range source.Node.Inputs {
		inputs = append(inputs, m.b.View(input, view, v.Shape))
	}
	return producer, inputs
}

func (m *maskBuilder) comesFromVectors(v *ir.Value, depth int) bool {
	if !m.isMatrix(v) {
		return true
	}
	producer, inputs := m.operands(v)
	return producer != nil && depth > 0 && !slices.ContainsFunc(inputs, func(input *ir.Value) bool { return !m.comesFromVectors(input, depth-1) })
}

func (m *maskBuilder) compute(v *ir.Value) int {
	if !m.isMatrix(v) {
		return m.Input(v)
	}
	producer, inputs := m.operands(v)
	return m.Splice(producer.Expr, func(i int) int { return m.compute(inputs[i]) })
}
