package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// ShortLine is the most pixels in a line that leave much of a register tile idle.
const ShortLine = 4

// hasLinesKeptShort reports whether short lines of long sums would be one axis of rows, but for gaps
// in the result or the epilogue's inputs, such as the border of the next convolution.
func (p *problem) hasLinesKeptShort() bool {
	const leastDepth = 256
	last := len(p.outer) - 1
	if last < 1 || !p.packed || !dim.AtMost(p.outer[last].size, dim.Of(ShortLine)) || p.typicalDepth() < leastDepth {
		return false
	}
	line, row := p.outer[last-1], p.outer[last]
	return !line.moves(second) && !row.moves(second) && line.strides[first] == row.strides[first].Mul(row.size)
}

// mayWaitForEpilogue reports whether a small product, of rows that may be just one, has a very long
// epilogue. A tile of one row would spend as long waiting for that chain of steps as on its sums,
// while a loop of its own has many vectors under way at once.
func (p *problem) mayWaitForEpilogue() bool {
	const leastCost = 30 // an activation function between two quantisations
	const mostWeightWords = 1 << 14
	_, isBatch := sizeOf(p.outer).Symbol()
	weightWords := p.typicalDepth() * float64(p.lane.size.Typical())
	return p.packed && isBatch && weightWords <= mostWeightWords && lanes.ExprCost(p.epilogue) >= leastCost
}

// throughTemporary leaves the sums without gaps, and then applies the epilogue.
func (p *Product) throughTemporary(inputs []kernel.Operand, out kernel.Operand) []*kernel.Launch {
	sums := []kernel.Operand{kernel.Temp(SumType(inputs[first].Elem), out.Shape...)}
	plain := p.WithEpilogue(ir.IdentityExpr(sums[0].Elem)).(*Product)
	return append(plain.launches(inputs[:2], sums),
		loops.Launches(&ir.Map{Expr: p.Epilogue, Shape: out.Shape}, slices.Concat(sums, inputs[2:]), []kernel.Operand{out})...)
}
