package kernel

import "github.com/onnxc/onnxc/ir"

// Stackable is a product that treats each row of its first input by itself, so that the rows of
// several runs can be stacked and multiplied at once. The output's last axis has the columns,
// and its other axes the rows.
type Stackable interface {
	Generator
	ir.Anchor
	// Stack reports whether these operands are rows times one constant matrix.
	Stack(inputs []Operand, output Operand) (Stacking, bool)
}

// Stacking is how to multiply stacked rows.
type Stacking struct {
	// Op has no epilogue.
	Op Generator
	// Depth is the number of last axes of the first input that make up a row.
	Depth int
	// Sum is the type of the results before the epilogue.
	Sum ir.DType
	// Inputs returns Op's inputs, given the rows along one axis.
	Inputs func(rows Operand) []Operand
}
