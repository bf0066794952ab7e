package choose

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// asDequantize returns constant weights as the result of one Dequantize, if they are bytes times a scale,
// whether or not they are spelled so and whatever rearranges them. It returns any others as they are.
func asDequantize(b *ir.Builder, w *ir.Value) *ir.Value {
	if !w.IsConstant() || w.Elem != ir.Float32 {
		return w
	}
	if grid := gridOf(b, w); grid != nil {
		return b.Apply(ir.Dequantize, grid...)
	}
	return w
}

// gridOf returns the bytes, the scales and the zero points behind v, each in its shape, or nil.
func gridOf(b *ir.Builder, v *ir.Value) []*ir.Value {
	if operands, ok := ir.Operands(v, ir.Dequantize); ok && operands[0].Elem.Size() == 1 {
		return slices.Clone(operands)
	}
	if factors, ok := ir.Operands(v, ir.Mul); ok {
		for i, factor := range factors {
			if from, ok := ir.Operands(factor, ir.Convert); ok && (from[0].Elem == ir.Int8 || from[0].Elem == ir.Uint8) {
				return []*ir.Value{from[0], factors[1-i], b.Full(from[0].Elem, 0, v.Shape...)}
			}
		}
	}
	var rearrange func(*ir.Value) *ir.Value
	switch op := v.Node.Op.(type) {
	case *ir.View:
		rearrange = func(x *ir.Value) *ir.Value { return b.View(x, op, v.Shape) }
	case *ir.Reshape:
		rearrange = func(x *ir.Value) *ir.Value { return reshapeRepeatedRows(b, x, v.Shape) }
	default:
		return nil
	}
	grid := gridOf(b, v.Node.Inputs[0])
	for i := range grid {
		grid[i] = rearrange(grid[i])
	}
	return grid
}

// reshapeRepeatedRows is Reshape, which keeps a broadcast along the last axis a broadcast.
func reshapeRepeatedRows(b *ir.Builder, x *ir.Value, shape []dim.Dim) *ir.Value {
	if single := uniform(b, x); single != nil {
		return b.Broadcast(single, shape)
	}
	last := len(shape) - 1
	if _, view := ir.SplitView(x); last < 0 || x.Dim(-1) != shape[last] || view.Axes[x.Rank()-1] != ir.Stay {
		return b.Reshape(x, shape...)
	}
	return b.Broadcast(b.Reshape(b.Index(x, -1, dim.Zero), ir.WithDim(shape, last, dim.One)...), shape)
}
