package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir/dim"
)

// inPanels reports whether a factor lies in panels: for each run of panel
// elements along the lane axis, all of its depth.
func (p *problem) inPanels(factor int) bool {
	return p.staged[factor] || factor == second && p.packed && !p.dot && p.lane.moves(second)
}

// pack copies the second factor in the order in which the kernel reads it, and gives the
// axes its new strides. In panels, the lane stride holds only from panel to panel.
func (p *problem) pack(w kernel.Operand) weights.Packed {
	axes := []*axis{&p.lane}
	for i := range slices.Backward(p.outer) {
		axes = slices.Insert(axes, 0, &p.outer[i])
	}
	axes = slices.DeleteFunc(axes, func(a *axis) bool { return !a.moves(second) })

	positions := func(a *axis) []int { return multiples(a.size, a.strides[second], w.Elem.Size()) }
	source := weights.Matrices{From: w.Buffer.Data, Starts: []int{int(w.Offset.Offset())}, Columns: []int{0}, Depth: []int{0}}
	width := 1
	if p.inPanels(second) {
		width, source.Columns, axes = p.panel, positions(&p.lane), axes[:len(axes)-1]
	}
	for _, a := range axes {
		source.Starts = sums(source.Starts, positions(a))
	}
	for _, a := range p.depth {
		source.Depth = sums(source.Depth, a.source)
	}
	if size := w.Elem.Size(); size < 4 {
		source.Depth = sums(source.Depth, multiples(dim.Of(4/size), w.Strides[w.Rank()-1], 1))
	}
	packed := weights.Layout{Width: width, Rounded: p.factors == rounded}.Pack(source)
	p.types[second], p.form = packed.Elem, packed.Form

	stride := dim.Of(packed.LineBytes())
	for i := range slices.Backward(p.depth) {
		a := &p.depth[i]
		a.strides[second], a.source, stride = stride, nil, stride.Mul(a.size)
	}
	stride = dim.Of(packed.PanelBytes())
	if p.inPanels(second) {
		p.lane.strides[second], stride = stride.Div(dim.Of(width)), stride.Times(kernel.CeilDiv(len(source.Columns), width))
	}
	for _, a := range slices.Backward(axes) {
		a.strides[second], stride = stride, stride.Mul(a.size)
	}
	return packed
}
