package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// MergeTwins makes one Map of two that reduce the rows of one tensor, such as to a minimum and a
// maximum, so that it is read once. The second may also read the first's result.
func MergeTwins(p *ir.Program) {
	p.Sweep()
	twins, results := map[*ir.Node]*ir.Node{}, map[*ir.Node]*ir.Value{}
	findTwins(p.Body, twins)
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		twin := twins[n]
		if twin == nil {
			return ir.One(results[n])
		}
		m, x := n.Op.(*ir.Map), n.Inputs[0]
		var e ir.ExprBuilder
		first := e.Splice(m.Expr, func(int) int { return e.Input(x) })
		second := e.Splice(twin.Op.(*ir.Map).Expr, func(i int) int {
			if twin.Inputs[i] == n.Output() {
				return first
			}
			return e.Input(x)
		})
		if first == second || readsRowTwice(e.Terms, e.Inputs, m.Shape, n.Output().Shape) {
			return nil
		}
		expr := ir.Expr{Terms: e.Terms, Results: []int{first, second}}
		both := b.NewNode(&ir.Map{Expr: expr, Shape: m.Shape, Axes: m.Axes}, e.Inputs, n.Output().Type, twin.Output().Type)
		b.Append(both)
		results[twin] = both.Outputs[1]
		return ir.One(ir.Inherit(both.Outputs[0], n, twin))
	})
}

// findTwins pairs Maps within each region, under the first of each pair.
func findTwins(r *ir.Region, twins map[*ir.Node]*ir.Node) {
	single := map[*ir.Value]*ir.Node{} // by the tensor that it reduces
	for _, n := range r.Nodes {
		for _, inner := range n.Regions {
			findTwins(inner, twins)
		}
		m, ok := n.Op.(*ir.Map)
		if !ok || len(n.Outputs) != 1 || len(n.Inputs) == 0 || slices.Equal(m.Shape, n.Output().Shape) {
			continue
		}
		x := n.Inputs[0]
		if first := single[x]; first != nil && areTwins(first, n) {
			twins[first] = n
			delete(single, x)
		} else if len(n.Inputs) == 1 && slices.Equal(x.Shape, m.Shape) {
			single[x] = n
		}
	}
}

func areTwins(first, second *ir.Node) bool {
	m, other := first.Op.(*ir.Map), second.Op.(*ir.Map)
	return slices.Equal(m.Shape, other.Shape) && slices.Equal(m.Axes, other.Axes) && len(m.Expr.Terms)+len(other.Expr.Terms) <= maxFusedTerms &&
		!slices.ContainsFunc(second.Inputs[1:], func(v *ir.Value) bool { return v != first.Output() })
}
