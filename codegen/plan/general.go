package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir/dim"
)

// General is the plan of an ir.General. It shares the other's kernels, weights and memory.
type General struct {
	Unless dim.Dim
	// Inputs and Outputs are the same ports as the other's. No state is appended to in place,
	// but one that has an Axis is read with its InputCapacity.
	Inputs, Outputs []*kernel.Buffer
	Steps           []*Step
}

// Boundary returns the inputs with the shapes that a run accepts.
func (p *Plan) Boundary() []*kernel.Buffer {
	if p.General != nil {
		return p.General.Inputs
	}
	return p.Inputs
}

// AllSteps returns the usual steps, followed by the general ones.
func (p *Plan) AllSteps() []*Step {
	if p.General != nil {
		return slices.Concat(p.Steps, p.General.Steps)
	}
	return p.Steps
}
