package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// pad copies the interior, unless its producer wrote it in place, and fills the borders.
func (p *planner) pad(n *ir.Node, op *ir.Pad, inputs []kernel.Operand) {
	whole := p.outputs(n)[0]
	p.copy(parts(n, whole)[0], inputs[0])
	value, known := n.Inputs[1].Splat()
	edges := borders(whole, op, n.Inputs[0].Shape)
	if known && p.vector && lanes.Holds(whole.Elem) {
		p.fill(whole, edges, value)
		return
	}
	for _, border := range edges {
		scalar := inputs[1]
		scalar.Shape, scalar.Strides = border.Shape, make([]dim.Dim, border.Rank())
		p.copy(border, scalar)
	}
}

// fill writes a constant to the borders of a tensor, in one launch.
func (p *planner) fill(whole kernel.Operand, borders []kernel.Operand, value float64) {
	constant := ir.Expr{Terms: []ir.Term{{Kind: ir.ConstTerm, Elem: whole.Elem, Value: value}}, Results: []int{0}}
	for i, border := range borders {
		borders[i].Shape, borders[i].Strides = ir.ShapeAndStrides(ir.MergeAxes(ir.AxesOf(border.Shape, border.Strides)), 0)
	}
	ps := newParameters(append([]kernel.Operand{whole}, borders...), nil)
	var fills []*kernel.Launch
	for _, border := range ps.hideOperands(borders) {
		// Filling is bound by memory, so where some size is a parameter anyway, one kernel serves any long run.
		if last := border.Rank() - 1; len(ps.symbols) > 0 && last >= 0 && border.Shape[last].IsConst() && border.Shape[last].Offset() >= target.MaxLanes {
			border.Shape[last] = ps.addWithin(border.Shape[last], 0, largestSize)
		}
		fills = append(fills, loops.Launches(&ir.Map{Expr: constant, Shape: border.Shape}, nil, []kernel.Operand{border})...)
	}
	if len(fills) > 1 {
		fills = []*kernel.Launch{kernel.Join("fillBorders", "fills the borders of a padded tensor.", fills)}
	}
	p.launch(ps, fills)
}

// borders returns the parts of a padded tensor that surround its interior. Two of equal
// width along one axis make one operand.
func borders(rest kernel.Operand, op *ir.Pad, interior []dim.Dim) []kernel.Operand {
	var all []kernel.Operand
	for axis, size := range interior {
		end := op.Before[axis].Add(size)
		before, after := rest.Slice(axis, dim.Zero, op.Before[axis]), rest.Slice(axis, end, op.After[axis])
		if op.Before[axis] == op.After[axis] {
			before.Shape = slices.Insert(slices.Clone(before.Shape), axis, dim.Of(2))
			before.Strides = slices.Insert(slices.Clone(before.Strides), axis, end.Mul(rest.Strides[axis]))
			all = append(all, before)
		} else {
			all = append(all, before, after)
		}
		rest = rest.Slice(axis, op.Before[axis], size)
	}
	return slices.DeleteFunc(all, func(o kernel.Operand) bool { return o.Count() == dim.Zero })
}
