package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// inPanels reports whether a factor lies in panels: for each run of width
// elements along the lane axis, all of its depth.
func (p *problem) inPanels(factor int) bool {
	return p.staged[factor] || factor == second && p.packed && !p.dot && p.lane.moves(second)
}

// pack copies the second factor in the order in which the kernel reads it, and gives the
// axes its new strides. In panels, the lane stride holds only from panel to panel.
func (p *problem) pack(w kernel.Operand) kernel.Operand {
	size := w.Elem.Size()
	depth := []int{0}
	for _, a := range p.depth {
		depth = sums(depth, a.source)
	}
	axes := []*axis{&p.line, &p.row, &p.lane}
	for i := range slices.Backward(p.outer) {
		axes = slices.Insert(axes, 0, &p.outer[i])
	}
	axes = slices.DeleteFunc(axes, func(a *axis) bool { return !a.moves(second) })

	width, columns := 1, []int{0}
	if p.inPanels(second) {
		width, columns = p.width, multiples(p.lane.size, p.lane.strides[second], size)
		axes = axes[:len(axes)-1]
	}
	starts := []int{int(w.Offset.Offset())}
	for _, a := range axes {
		starts = sums(starts, multiples(a.size, a.strides[second], size))
	}
	var data *ir.Tensor
	form := storage{elem: p.types[second]}
	if p.paired {
		halves := sums(columns, []int{0, int(w.Strides[w.Rank()-1].Offset())})
		values := gatherPanels(ir.Data[int16](w.Buffer.Data), starts, halves, depth, 2*width)
		if data = ir.VectorOf(values...); p.inPanels(second) {
			data, form = narrowPairs(values)
		}
	} else {
		values := gatherPanels(ir.Data[float32](w.Buffer.Data), starts, columns, depth, width)
		if data = ir.VectorOf(values...); p.inPanels(second) {
			data, form = narrowFloats(values)
		}
	}
	p.types[second], p.bias, size = form.elem, form.bias, form.elem.Size()

	stride := dim.Of(width * size)
	for i := range slices.Backward(p.depth) {
		a := &p.depth[i]
		a.strides[second], a.source, stride = stride, nil, stride.Mul(a.size)
	}
	if p.inPanels(second) {
		p.lane.strides[second], stride = dim.Of(len(depth)*size), stride.Times(ceilDiv(len(columns), width))
	}
	for _, a := range slices.Backward(axes) {
		a.strides[second], stride = stride, stride.Mul(a.size)
	}
	return kernel.Weights(data)
}

// gatherPanels returns from[start+column+k] in the order start, panel of columns, k, column.
// The last panel is filled up with zeros.
func gatherPanels[T ir.Element](from []T, starts, columns, depth []int, width int) []T {
	packed := make([]T, len(starts)*ceilDiv(len(columns), width)*width*len(depth))
	at := 0
	for _, start := range starts {
		for panel := range slices.Chunk(columns, width) {
			for _, k := range depth {
				for j, column := range panel {
					packed[at+j] = from[start+column+k]
				}
				at += width
			}
		}
	}
	return packed
}
