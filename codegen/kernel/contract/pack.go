package contract

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// inPanels reports whether a factor lies in panels: for each run of panel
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
	axes := []*axis{&p.lane}
	for i := range slices.Backward(p.outer) {
		axes = slices.Insert(axes, 0, &p.outer[i])
	}
	axes = slices.DeleteFunc(axes, func(a *axis) bool { return !a.moves(second) })

	width, columns := 1, []int{0}
	if p.inPanels(second) {
		width, columns = p.panel, multiples(p.lane.size, p.lane.strides[second], size)
		axes = axes[:len(axes)-1]
	}
	starts := []int{int(w.Offset.Offset())}
	for _, a := range axes {
		starts = sums(starts, multiples(a.size, a.strides[second], size))
	}
	data, form := p.gather(w, starts, columns, depth, width)
	p.types[second], p.bias, size = form.Elem, form.Bias, form.Elem.Size()

	stride := dim.Of(width * size)
	for i := range slices.Backward(p.depth) {
		a := &p.depth[i]
		a.strides[second], a.source, stride = stride, nil, stride.Mul(a.size)
	}
	if p.factors == quads {
		stride = stride.Plus(width * size) // for the column sums
	}
	if p.inPanels(second) {
		p.lane.strides[second], stride = stride.Div(dim.Of(width)), stride.Times(ceilDiv(len(columns), width))
	}
	for _, a := range slices.Backward(axes) {
		a.strides[second], stride = stride, stride.Mul(a.size)
	}
	return kernel.Weights(data)
}

// gather returns the weights in panels of some width, and the form that they have there.
func (p *problem) gather(w kernel.Operand, starts, columns, depth []int, width int) (*ir.Tensor, weights.Form) {
	// The elements of a word lie side by side, as if they were neighbouring columns.
	inWords := func(count int) []int { return sums(columns, multiples(dim.Of(count), w.Strides[w.Rank()-1], 1)) }
	if p.factors == quads {
		panels := weights.Panels(w.Buffer.Data, starts, inWords(4), depth, 4*width)
		return panels.Derive(fmt.Sprint("column sums ", len(depth), width), func(panels *ir.Tensor) *ir.Tensor {
			return ir.VectorOf(withColumnSums(ir.Data[int8](panels), len(depth), width)...)
		}), weights.Form{Elem: vec.I32}
	}
	form := weights.Form{Elem: vec.F32}
	if p.factors == pairs {
		columns, width, form.Elem = inWords(2), 2*width, vec.I32
	}
	panels := weights.Panels(w.Buffer.Data, starts, columns, depth, width)
	if p.inPanels(second) {
		form = weights.ForProduct(panels)
	}
	return form.Store(panels), form
}

// PanelWidth returns how many columns of a constant second factor Launches would interleave
// for these operands. Of their buffers it needs only the kind.
func (p *Product) PanelWidth(inputs []kernel.Operand, output kernel.Operand) int {
	sums := p.forecast(inputs, output)
	if !sums.inPanels(second) {
		return 1
	}
	return sums.panel
}

// Panels is PanelWidth for the packed weights themselves, which it needs. It returns nil if they lie in no panels.
func (p *Product) Panels(inputs []kernel.Operand, output kernel.Operand) *ir.Tensor {
	sums := p.forecast(inputs, output)
	if !sums.inPanels(second) {
		return nil
	}
	return sums.pack(inputs[second]).Buffer.Data
}

func (p *Product) forecast(inputs []kernel.Operand, output kernel.Operand) *problem {
	sums := newProblem(slices.Concat(inputs[:2], []kernel.Operand{output}, inputs[2:]), p.Depth, p.Epilogue)
	p.chooseForm(sums)
	return sums
}
