package ir

import (
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// InBlocks makes a value in a loop, at most so many positions along an axis at a time, so that what
// block computes on the way stays small. The blocks have one size, and so the last may overlap
// the one before. The planner writes each straight to its place.
func (b *Builder) InBlocks(t Type, axis, most int, block func(b *Builder, start, count dim.Dim) *Value) *Value {
	size := t.Shape[axis]
	blocks := size.CeilDiv(dim.Of(most))
	count := dim.Min(dim.Max(size.CeilDiv(dim.Max(blocks, dim.One)), dim.Zero), dim.Of(most))
	always := b.Scalar(Bool, 1)
	return b.Loop(b.DimScalar(blocks), always, One(b.Full(t.Elem, 0, t.Shape...)),
		func(b *Builder, iteration *Value, done []*Value) (*Value, []*Value, []*Value) {
			start := dim.Max(dim.Min(b.ReadSize(iteration).Mul(count), size.Sub(count)), dim.Zero)
			return always, One(b.Call(library.Overwrite, t, []*Value{done[0], block(b, start, count)}, IntParam(axis), DimParam(start))), nil
		})[0]
}

// Overwritten returns the axis along which n, if it is a step of InBlocks, puts its second input into its first, and where.
func Overwritten(n *Node) (axis int, start dim.Dim, ok bool) {
	call, isCall := n.Op.(*Call)
	if !isCall || call.Func != library.Overwrite {
		return 0, dim.Zero, false
	}
	axis, ok = call.Params[0].Ints[0].Const()
	return axis, call.Params[1].Ints[0], ok
}
