package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Custom calls the user's function on dense inputs, and sets Symbols from the shapes of its
// results. Those stay in the frame until the next Custom.
type Custom struct {
	*ir.Custom
	Inputs  []kernel.Operand
	Results []ir.Type
	Symbols []dim.Dim
}

// Collect copies a result of the last Custom to a dense operand.
type Collect struct {
	Result int
	Dst    kernel.Operand
}

func (*Custom) isAction()  {}
func (*Collect) isAction() {}

func (p *planner) custom(n *ir.Node, op *ir.Custom, inputs []kernel.Operand) {
	call := &Custom{Custom: op, Symbols: slices.Clone(n.Defines)}
	for _, input := range inputs {
		call.Inputs = append(call.Inputs, p.dense(input))
	}
	for _, v := range n.Outputs {
		call.Results = append(call.Results, v.Type)
	}
	p.add(call)
	for i, output := range p.outputs(n) {
		p.add(&Collect{i, output})
	}
}
