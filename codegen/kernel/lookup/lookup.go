// Package lookup generates the kernel that picks rows of a constant table which is not stored
// as row-major float32: an embedding of 16-bit numbers, or one that a matrix product has packed.
package lookup

import (
	"fmt"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Op picks rows of a constant float32 matrix by a vector of int32 indices, all of them in
// range and none negative. A product that has the same table and layout shares the weights.
type Op struct {
	// These are a weights.Layout. Rounded rows are finite, and of an even size.
	Panel   int
	Rounded bool
}

// The places of the operands in a launch.
const (
	stored = iota
	indices
	output
	scales
)

// Name implements ir.Op.
func (*Op) Name() string { return "lookup" }

// Expand implements ir.Composite.
func (*Op) Expand(b *ir.Builder, _ *ir.Node, inputs []*ir.Value) []*ir.Value {
	return []*ir.Value{b.Gather(inputs[0], 0, inputs[1])}
}

// RowForm returns the narrowest form that holds a table exactly, where no product reads it.
func RowForm(table *ir.Tensor) weights.Form { return weights.Narrowest(table, vec.F16, vec.BF16) }

func (op *Op) pack(table *ir.Tensor) weights.Packed {
	if op.Panel > 1 || op.Rounded {
		return weights.Layout{Width: op.Panel, Rounded: op.Rounded}.PackMatrix(weights.RowsOf(table))
	}
	format := weights.Format{Form: RowForm(table), Width: 1, Word: 1, Lines: table.Shape[1]}
	return weights.Packed{Format: format, Data: format.Store(table)}
}

// Launches implements kernel.Generator.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	packed := op.pack(inputs[0].Known())
	operands := []kernel.Operand{kernel.Weights(packed.Data), inputs[1], outputs[0]}
	if op.Rounded {
		operands = append(operands, kernel.Weights(packed.Scales))
	}
	f, indexStride, strides := packed.Format, inputs[1].Strides[0], outputs[0].Strides
	return []*kernel.Launch{{
		Name:        "lookup",
		Doc:         fmt.Sprintf("picks rows of %d numbers from a table.", f.Lines*f.Word),
		Operands:    operands,
		Shares:      inputs[1].Dim(0),
		ShareCycles: dim.Of(100 + f.Lines*f.Width/2),
		Traits:      vec.Traits{PrefersAVX2: true},
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			width, step := vec.Const(f.Width), args.Dim(strides[1]).Times(4)
			b.Over("rows").For(first, end, 1, func(i vec.Int) {
				row := b.LoadInt(vec.I32, args.Operand(indices).Index(i.Mul(args.Dim(indexStride)), 4))
				from := args.Operand(stored).Index(row.Div(width), f.PanelBytes()).Index(row.Mod(width), f.Elem.Size())
				to := args.Operand(output).Index(i.Mul(args.Dim(strides[0])), 4)
				b.Over("columns").ForLanes(vec.Const(f.Lines), func(line, count vec.Int) {
					store := func(column vec.Int, v vec.Vec) { b.StoreStrided(vec.F32, to.Add(column.Mul(step)), step, v, count) }
					words := f.Decode(b, b.LoadStrided(f.Elem, from.Index(line, f.LineBytes()), vec.Const(f.LineBytes()), count))
					if !op.Rounded {
						store(line, words)
						return
					}
					scale := b.Broadcast(args.Operand(scales).Index(row, 4))
					store(line, b.Mul(multiply.HalfOf(b, words, false), scale))
					store(line.Plus(f.Lines), b.Mul(multiply.HalfOf(b, words, true), scale))
				})
			})
		},
	}}
}
