package lowbit

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
)

// Stack implements kernel.Stackable.
func (p *Product) Stack(inputs []kernel.Operand, _ kernel.Operand) (kernel.Stacking, bool) {
	weights := inputs[1 : len(inputs)+1-p.Epilogue.InputCount()]
	return kernel.Stacking{Depth: 1, Sum: ir.Float32, Inputs: func(rows kernel.Operand) []kernel.Operand {
		return slices.Concat([]kernel.Operand{rows}, weights)
	}}, true
}
