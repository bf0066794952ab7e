// Package lookup generates the kernel that picks rows of a constant table which is not stored
// as row-major float32: an embedding of 16-bit numbers, or one that a matrix product has packed.
//
// It is part of the compiler's insides, not an API.
package lookup

import (
	"fmt"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Op picks rows of a constant float32 matrix by a vector of int32 indices, all of them in
// range and none negative.
type Op struct {
	// Panel is how many rows are stored interleaved. Where that is the width of the panels in
	// which a product holds the same numbers, the two share them.
	Panel int
}

// Name implements ir.Op.
func (*Op) Name() string { return "lookup" }

// Expand implements ir.Composite.
func (*Op) Expand(b *ir.Builder, _ *ir.Node, inputs []*ir.Value) []*ir.Value {
	return []*ir.Value{b.Gather(inputs[0], 0, inputs[1])}
}

// Form returns the narrowest form in which the kernel can read a table.
func (op *Op) Form(table *ir.Tensor) weights.Form {
	if op.Panel > 1 { // products have no bfloat16
		return weights.Narrowest(table, vec.F16)
	}
	return weights.Narrowest(table, vec.F16, vec.BF16)
}

// stored returns a table as [panels, columns, Panel], in its narrowest form.
func (op *Op) stored(table *ir.Tensor) (*ir.Tensor, vec.Type) {
	rows, columns, form := table.Shape[0], table.Shape[1], op.Form(table)
	source := weights.Matrices{From: table, Starts: []int{0}, Columns: weights.Multiples(rows, columns), Depth: ir.Iota(columns)}
	return form.Store(source.Panels(op.Panel, 1)), form.Elem
}

// Launches implements kernel.Generator.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	table, form := op.stored(inputs[0].Known())
	columns, _ := inputs[0].Dim(1).Const()
	indexStride, strides := inputs[1].Strides[0], outputs[0].Strides
	return []*kernel.Launch{{
		Name:        "lookup",
		Doc:         fmt.Sprintf("picks rows of %d numbers from a table.", columns),
		Operands:    []kernel.Operand{kernel.Weights(table), inputs[1], outputs[0]},
		Shares:      inputs[1].Dim(0),
		ShareCycles: dim.Of(100 + columns*op.Panel/2),
		Traits:      vec.Traits{Narrow: true},
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			size, panel, step := form.Size(), vec.Const(op.Panel), args.Dim(strides[1]).Times(4)
			b.Over("rows").For(first, end, 1, func(i vec.Int) {
				row := b.LoadInt(vec.I32, args.Operand(1).Index(i.Mul(args.Dim(indexStride)), 4))
				src := args.Operand(0).Index(row.Div(panel).Times(op.Panel*columns).Add(row.Mod(panel)), size)
				dst := args.Operand(2).Index(i.Mul(args.Dim(strides[0])), 4)
				b.Over("columns").ForLanes(vec.Const(columns), func(column, count vec.Int) {
					v := b.LoadStrided(form, src.Index(column.Mul(panel), size), panel.Times(size), count)
					b.StoreStrided(vec.F32, dst.Add(column.Mul(step)), step, v, count)
				})
			})
		},
	}}
}
