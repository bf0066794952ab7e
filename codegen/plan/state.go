package plan

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// State is an output that a stream feeds back to an input.
type State struct {
	Input, Output *kernel.Buffer
	Once          bool // as in ir.State
	Packed        bool // a stream holds it as engine.PackRows has it
	// Start is the shape of the zeros that a stream starts with. A size that is not constant is
	// that of an axis of Plan.Boundary: of another input or, if nothing settles it, its own.
	Start []dim.Dim
	// Unsettled lists the axes whose start nothing settles. A stream must then be given its first state.
	Unsettled []int
	// Axis is the axis along which steps append, or -1.
	Axis int
	// Where there is such an axis, the input lies as if it had the size of a symbol, its capacity,
	// which is set before the first step. So does the output, where an Extend places it.
	InputCapacity, OutputCapacity dim.Dim
}

// Extend puts the output of a stream's state on top of its input, with room for Length positions.
// That may move the input, so it sets the state's InputCapacity.
type Extend struct {
	State  int
	Length dim.Dim
	// Starts, if set, is a dense int64 vector. Positions from its least element on will be overwritten.
	Starts *kernel.Operand
}

func (*Extend) isAction() {}

// Extent returns the operand that covers all of a buffer's memory, the gaps in a state included.
func (p *Plan) Extent(b *kernel.Buffer) kernel.Operand {
	shape := b.Shape
	if k, ok := p.extended[b]; ok {
		shape = ir.WithDim(shape, p.States[k].Axis, p.States[k].OutputCapacity)
	}
	for _, state := range p.States {
		if state.Axis >= 0 && b.Kind == kernel.Input && b.Place == state.Input.Place {
			shape = ir.WithDim(shape, state.Axis, state.InputCapacity)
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

// findStates describes the program's states, before any step is planned.
func (p *planner) findStates() {
	program := p.Program
	if len(program.States) == 0 {
		return
	}
	p.extended, p.delivered = map[*kernel.Buffer]int{}, map[*ir.Value]*kernel.Buffer{}
	users := program.Users()
	for _, pair := range program.States {
		input, output := ir.FirstValue(program.Inputs, pair.Input), ir.FirstValue(program.Outputs, pair.Output)
		state := State{Input: p.Inputs[input], Output: p.Outputs[output], Once: pair.Once, Axis: -1}
		if !state.Once {
			state.Axis = growthAxis(program.Body.Params[input], program.Body.Results[output])
		}
		if state.Axis >= 0 {
			state.InputCapacity, state.OutputCapacity = program.NewSize(), program.NewSize()
		}
		state.Packed = suitsPacking(state, program.Body.Params[input], program.Body.Results[output], users)
		if (state.Axis >= 0 || state.Once) && p.Appends == dim.Zero {
			p.Appends, p.Settled = program.NewSize(), program.NewSize()
		}
		p.States = append(p.States, state)
	}
	p.findStarts()
}

// growthAxis returns the axis along which next is past with more joined on, or -1. Other
// branches may leave the state alone, or start it afresh.
func growthAxis(past, next *ir.Value) int {
	found := -1
	for _, v := range next.Alternatives() {
		switch axis := v.AppendAxis(past); {
		case axis >= 0 && (found < 0 || found == axis):
			found = axis
		case v != past && v.DependsOn(past):
			return -1
		}
	}
	return found
}
