package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// State is an output that a stream feeds back to an input.
type State struct {
	Input, Output *kernel.Buffer
	// Start is the shape of the zeros that a stream starts with. A size that is not constant is
	// that of an axis of Plan.Boundary: of another input or, if nothing settles it, its own.
	Start []dim.Dim
	// Unsettled lists the axes whose start nothing settles. A stream must then be given its first state.
	Unsettled []int
	// Axis is the axis along which a stream appends in place, or -1.
	Axis int
	// Where there is such an axis, the input and the output each lie as if it had the size
	// of a symbol, their capacity. That and Plan.Appends are set before the first step.
	InputCapacity, OutputCapacity dim.Dim
}

// Extent returns the operand that covers all of a buffer's memory, the gaps in a state included.
func (p *Plan) Extent(b *kernel.Buffer) kernel.Operand {
	shape := b.Shape
	for _, state := range p.States {
		if state.Axis >= 0 && b.Kind == kernel.Input && b.Place == state.Input.Place {
			shape = ir.WithDim(shape, state.Axis, state.InputCapacity)
		} else if state.Axis >= 0 && b == state.Output {
			shape = ir.WithDim(shape, state.Axis, state.OutputCapacity)
		}
	}
	return kernel.Operand{Type: ir.TypeOf(b.Elem, shape...), Buffer: b, Strides: ir.RowMajor(shape)}
}

// port returns where an input or output lies.
func (p *planner) port(b *kernel.Buffer) kernel.Operand {
	o := p.Extent(b)
	o.Shape = b.Shape
	return o
}

// allowAppending gives capacities to a state whose output is its input with more joined on,
// if the inputs' shapes tell how much.
func (p *planner) allowAppending(state *State) {
	param, result := p.Program.Body.Params[state.Input.Place], p.Program.Body.Results[state.Output.Place]
	concat, ok := ir.OpOf[*ir.Concat](result)
	if !ok || result.Node.Inputs[0] != param || param.Shape[concat.Axis].IsConst() ||
		!slices.Equal(ir.WithDim(param.Shape, concat.Axis, result.Shape[concat.Axis]), result.Shape) ||
		bindings(p.Program.Body)(result.Shape...) > 0 {
		return
	}
	if p.Appends == dim.Zero {
		p.Appends = p.Program.NewSize()
	}
	state.Axis, state.InputCapacity, state.OutputCapacity = concat.Axis, p.Program.NewSize(), p.Program.NewSize()
}

// copyPart copies an input of a Concat to its place, where a stream may have it already.
func (p *planner) copyPart(dst, src kernel.Operand) {
	for _, state := range p.States {
		if state.Axis >= 0 && samePlace(src, p.port(state.Input)) && samePlace(dst, p.port(state.Output)) {
			p.add(&If{Cond: dim.Equal(p.Appends, dim.Zero), Then: p.block(func() { p.copy(dst, src) })})
			return
		}
	}
	p.copy(dst, src)
}

// findStates describes the program's states, before any step is planned.
func (p *planner) findStates() {
	program := p.Program
	if len(program.States) == 0 {
		return
	}
	first := func(ports []ir.Port, index int) (at int) {
		for _, port := range ports[:index] {
			at += port.Width()
		}
		return at
	}
	for _, pair := range program.States {
		p.States = append(p.States, State{Input: p.Inputs[first(program.Inputs, pair.Input)], Output: p.Outputs[first(program.Outputs, pair.Output)], Axis: -1})
	}
	p.findStarts()
	for k := range p.States {
		p.allowAppending(&p.States[k])
	}
}
