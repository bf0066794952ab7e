package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Distances finds the sums of squared differences between each of some points and each of some
// others. They read their operands as a matrix product does, and so get its register tile.
func Distances(p *ir.Program) {
	const fewestPoints, fewestFeatures = 8, 4
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		sum, ok := n.Op.(*ir.Reduce)
		if !ok || sum.Fn != ir.Add || len(sum.Axes) != 1 || !n.Output().Elem.IsFloat() {
			return nil
		}
		x, y := squaredDifference(n.Inputs[0])
		if x == nil {
			return nil
		}
		depth, rows, columns := sum.Axes[0], ownAxis(x, y), ownAxis(y, x)
		if rows > columns { // vectors run along the result's later axis
			x, y, rows, columns = y, x, columns, rows
		}
		if rows < 0 || rows == depth || columns == depth ||
			x.Shape[columns].Nominal() < fewestPoints || x.Shape[depth].Nominal() < fewestFeatures {
			return nil
		}
		batch := slices.DeleteFunc(ir.Iota(x.Rank()), func(axis int) bool { return axis == rows || axis == depth || axis == columns })
		matrices := func(v *ir.Value, down, across int) *ir.Value {
			source, view := ir.SplitView(v)
			order := slices.Concat(batch, []int{down, across})
			return b.View(source, &ir.View{Start: view.Start, Axes: ir.Pick(view.Axes, order)}, ir.Pick(v.Shape, order))
		}
		order := slices.Concat(batch, []int{rows, columns})
		distances := productAlongColumns(b, contract.Product{Kind: contract.Distances}, matrices(x, rows, depth), matrices(y, depth, columns))
		return ir.One(b.Transpose(b.Unsqueeze(distances, -1), ir.Inverse(append(order, depth))...))
	})
}

// squaredDifference returns x and y if v is (x-y)*(x-y).
func squaredDifference(v *ir.Value) (x, y *ir.Value) {
	square, ok := ir.OpOf[*ir.Elementwise](v)
	if !ok || square.Fn != ir.Mul || v.Node.Inputs[0] != v.Node.Inputs[1] {
		return nil, nil
	}
	difference := v.Node.Inputs[0]
	if op, ok := ir.OpOf[*ir.Elementwise](difference); !ok || op.Fn != ir.Sub {
		return nil, nil
	}
	return difference.Node.Inputs[0], difference.Node.Inputs[1]
}

// ownAxis returns the last axis along which x varies and y is repeated, or -1.
func ownAxis(x, y *ir.Value) int {
	_, own := ir.SplitView(x)
	_, other := ir.SplitView(y)
	for axis, size := range slices.Backward(x.Shape) {
		if size != dim.One && own.Axes[axis] != ir.Stay && other.Axes[axis] == ir.Stay {
			return axis
		}
	}
	return -1
}
