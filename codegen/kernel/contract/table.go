package contract

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// TableLayout returns how the product stores weights that are a table, [columns, depth], once it is Tied.
func (p *Product) TableLayout(table *ir.Tensor) weights.Layout {
	return weights.Layout{Width: PanelFor(table.Shape[0]), Rounded: p.Rounded}
}

// MatrixOf returns the weights of a Product's node, if they are one stored matrix with its columns along the lanes.
func MatrixOf(product *ir.Node) (weights.Matrices, bool) {
	w := product.Inputs[second]
	source, view := ir.SplitView(w)
	stored, isStored := ir.OpOf[*ir.Const](source)
	if !isStored {
		return weights.Matrices{}, false
	}
	operand, lane := kernel.Weights(stored.Tensor).View(view, w.Shape), product.Output().Rank()-1
	if lane < 0 || !isPackable(operand) || dim.Product(w.Shape[:lane]...) != dim.One || product.Inputs[first].Shape[lane] != dim.One {
		return weights.Matrices{}, false
	}
	positions := func(axis int) []int { return multiples(w.Shape[axis], operand.Strides[axis], 1) }
	m := weights.Matrices{From: stored.Tensor, Starts: []int{int(operand.Offset.Offset())}, Columns: positions(lane), Depth: []int{0}}
	for axis := lane + 1; axis < w.Rank(); axis++ {
		m.Depth = sums(m.Depth, positions(axis))
	}
	return m, true
}
