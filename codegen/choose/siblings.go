package choose

import (
	"reflect"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/kernel/lowbit"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Siblings merges the matrix products of one input by constant weights, such as the query, key
// and value projections, if they end alike. The input is then read, or prepared, once, and
// threads share one launch.
func Siblings(p *ir.Program) {
	p.Sweep()
	families := map[*ir.Node][]*ir.Node{}
	findFamilies(p.Body, families)
	parts := map[*ir.Node]*ir.Value{}
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if family := families[n]; len(family) > 1 {
			for i, part := range mergeProducts(b, family) {
				parts[family[i]] = part
			}
		}
		return ir.One(parts[n])
	})
}

// findFamilies lists the siblings of each region, under the first of them.
func findFamilies(r *ir.Region, families map[*ir.Node][]*ir.Node) {
	firsts := map[*ir.Value][]*ir.Node{} // by the input that they multiply
	for _, n := range r.Nodes {
		for _, inner := range n.Regions {
			findFamilies(inner, families)
		}
		if _, ok := columnAxes(n); !ok {
			continue
		}
		x, first := n.Inputs[0], n
		if i := slices.IndexFunc(firsts[x], func(other *ir.Node) bool { return areSiblings(other, n) }); i >= 0 {
			first = firsts[x][i]
		} else {
			firsts[x] = append(firsts[x], n)
		}
		families[first] = append(families[first], n)
	}
}

// columnAxes returns the axis that runs over the result's columns in each input of n after the
// first, if n is a matrix product in which all of those are constant.
func columnAxes(n *ir.Node) ([]int, bool) {
	var axes []int
	switch op := n.Op.(type) {
	case *contract.Product:
		if op.Kind != contract.MatMul && op.Kind != contract.IntegerMatMul || n.Inputs[0].Dim(n.Output().Rank()-1) != dim.One {
			return nil, false
		}
		axes = []int{n.Output().Rank() - 1}
	case *lowbit.Product:
		axes = []int{0, 0, 0}
	default:
		return nil, false
	}
	for len(axes) < len(n.Inputs)-1 {
		axes = append(axes, n.Output().Rank()-1)
	}
	// Each part starts a cache line, and weights that something else reads are not stored again.
	columns, fixed := n.Output().Dim(-1).Const()
	ok := fixed && columns%target.PanelColumns == 0 && soleProducer(n.Inputs[1]).Node != nil
	for _, v := range n.Inputs[1:] {
		source, _ := ir.SplitView(v)
		ok = ok && source.IsConstant()
	}
	return axes, ok
}

func areSiblings(x, y *ir.Node) bool {
	return reflect.DeepEqual(x.Op, y.Op) &&
		slices.Equal(x.Output().Shape[:x.Output().Rank()-1], y.Output().Shape[:y.Output().Rank()-1])
}

// mergeProducts adds one product for a family, and returns each member's columns of it; or nil.
func mergeProducts(b *ir.Builder, family []*ir.Node) []*ir.Value {
	first, columns := family[0], dim.Zero
	for _, n := range family {
		columns = columns.Add(n.Output().Dim(-1))
	}
	axes, _ := columnAxes(first)
	inputs := []*ir.Value{first.Inputs[0]}
	for i, axis := range axes {
		var pieces []*ir.Value
		for _, n := range family {
			pieces = append(pieces, withoutBroadcast(b, n.Inputs[1+i], axis))
			if !slices.Equal(ir.WithDim(pieces[0].Shape, axis, dim.One), ir.WithDim(pieces[len(pieces)-1].Shape, axis, dim.One)) {
				return nil
			}
		}
		joined := b.Concat(axis, pieces...).Folded()
		if joined == nil {
			return nil
		}
		inputs = append(inputs, b.Broadcast(b.Const(joined), ir.WithDim(first.Inputs[1+i].Shape, axis, columns)))
	}
	last := first.Output().Rank() - 1
	merged := b.NewNode(first.Op, inputs, ir.TypeOf(first.Output().Elem, ir.WithDim(first.Output().Shape, last, columns)...))
	b.Append(merged)
	ir.Inherit(merged.Output(), family...)
	var parts []*ir.Value
	start := dim.Zero
	for _, n := range family {
		parts = append(parts, b.Slice(merged.Output(), last, start, n.Output().Dim(-1)))
		start = start.Add(n.Output().Dim(-1))
	}
	return parts
}

// withoutBroadcast gives size 1 to the axes along which v repeats, but for one.
func withoutBroadcast(b *ir.Builder, v *ir.Value, keep int) *ir.Value {
	source, view := ir.SplitView(v)
	shape := slices.Clone(v.Shape)
	for axis, a := range view.Axes {
		if a == ir.Stay && axis != keep {
			shape[axis] = dim.One
		}
	}
	return b.View(source, view, shape)
}
