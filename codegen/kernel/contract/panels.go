package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
)

// PanelWidth returns how many columns of a constant second factor Launches would interleave
// for these operands. Of their buffers it needs only the kind.
func (p *Product) PanelWidth(inputs []kernel.Operand, output kernel.Operand) int {
	sums := newProblem(slices.Concat(inputs[:2], []kernel.Operand{output}, inputs[2:]), p.Depth, p.Epilogue)
	if sums.chooseTile(); !sums.inPanels(second) {
		return 1
	}
	return sums.width
}
