// Package lookup generates the kernel that picks rows of a constant table which is not stored
// as row-major float32: an embedding of 16-bit numbers, or one that a matrix product has packed.
//
// It is part of the compiler's insides, not an API.
package lookup

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/kernels"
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

// Form returns the narrowest of F16, BF16 and F32 that holds all of values exactly.
func Form(values []float32) vec.Type {
	lowBits := uint32(0)
	for _, v := range values {
		if lowBits |= math.Float32bits(v); lowBits&(1<<13-1) != 0 {
			return vec.F32
		}
	}
	switch {
	case !slices.ContainsFunc(values, func(v float32) bool { return kernels.RoundFloat(float64(v), kernels.Float16, false) != v }):
		return vec.F16
	case lowBits&(1<<16-1) == 0:
		return vec.BF16
	}
	return vec.F32
}

// stored returns a table as [panels, columns, Panel], in its narrowest form.
func (op *Op) stored(table *ir.Tensor) (*ir.Tensor, vec.Type) {
	values, form := ir.Data[float32](table), Form(ir.Data[float32](table))
	if form == vec.BF16 && op.Panel > 1 { // products have no such form
		form = vec.F32
	}
	switch form {
	case vec.F16:
		return interleave(values, table.Shape[1], op.Panel, func(v float32) uint16 { return kernels.FloatBits(float64(v), kernels.Float16, false) }), form
	case vec.BF16:
		return interleave(values, table.Shape[1], op.Panel, func(v float32) uint16 { return uint16(math.Float32bits(v) >> 16) }), form
	}
	return interleave(values, table.Shape[1], op.Panel, func(v float32) float32 { return v }), form
}

func interleave[T uint16 | float32](values []float32, columns, panel int, encode func(float32) T) *ir.Tensor {
	rows := len(values) / columns
	stored := make([]T, (rows+panel-1)/panel*panel*columns)
	for row := range rows {
		first := row/panel*panel*columns + row%panel
		for column, v := range values[row*columns:][:columns] {
			stored[first+column*panel] = encode(v)
		}
	}
	return ir.VectorOf(stored...)
}

// Launches implements kernel.Generator.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	table, form := op.stored(inputs[0].Known())
	columns, _ := inputs[0].Dim(1).Const()
	indexStride, strides := inputs[1].Strides[0], outputs[0].Strides
	return []*kernel.Launch{{
		Name:       "lookup",
		Doc:        fmt.Sprintf("picks rows of %d numbers from a table.", columns),
		Operands:   []kernel.Operand{kernel.Weights(table), inputs[1], outputs[0]},
		Tiles:      inputs[1].Dim(0),
		TileCycles: dim.Of(100 + columns*op.Panel/2),
		Traits:     vec.Traits{Narrow: true},
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Tiles()
			size, panel, step := form.Size(), vec.Const(op.Panel), args.Dim(strides[1]).Times(4)
			b.For(first, end, 1, func(i vec.Int) {
				row := b.LoadInt(vec.I32, args.Operand(1).Index(i.Mul(args.Dim(indexStride)), 4))
				src := args.Operand(0).Index(row.Div(panel).Times(op.Panel*columns).Add(row.Mod(panel)), size)
				dst := args.Operand(2).Index(i.Mul(args.Dim(strides[0])), 4)
				b.ForLanes(vec.Const(columns), func(column, count vec.Int) {
					v := b.LoadStrided(form, src.Index(column.Mul(panel), size), panel.Times(size), count)
					b.StoreStrided(vec.F32, dst.Add(column.Mul(step)), step, v, count)
				})
			})
		},
	}}
}
