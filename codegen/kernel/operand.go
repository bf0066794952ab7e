// Package kernel is the contract between the planner, which decides where values lie, and
// the kernel families in its sub-folders, which turn nodes into launches of vector code.
package kernel

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Buffer is a piece of memory. Elements are aligned to their size; nothing more is promised.
type Buffer struct {
	Kind  BufferKind
	Elem  ir.DType
	Shape []dim.Dim  // their product is the number of elements
	Data  *ir.Tensor // of a Constant
	// Place is a byte offset for a Static buffer and for a Constant in the weights (a
	// constant of strings has none), and an index for the other kinds.
	Place int
}

// BufferKind tells where a Buffer lives.
type BufferKind uint8

// The kinds of buffer.
const (
	Static   BufferKind = iota // in the run's arena
	Slot                       // in a block that grows on demand, shared with buffers of other lifetimes
	TextSlot                   // like a Slot, for strings
	Constant                   // in the weights; read-only
	Input                      // a parameter of the program, in the caller's memory; read-only
	Output                     // a result of the program, in the caller's memory
	Stacked                    // a batch's rows (place 0) or their products (place 1)
)

// Operand is where a value lies: an element is at Offset plus the sum of its indices
// times Strides, all counted in elements. A stride may be 0, negative or not constant,
// and means nothing along an axis of size 1.
type Operand struct {
	ir.Type
	Buffer  *Buffer
	Offset  dim.Dim
	Strides []dim.Dim
}

// RowMajor returns the operand that covers a buffer in row-major order.
func RowMajor(buffer *Buffer) Operand {
	return Operand{Type: ir.TypeOf(buffer.Elem, buffer.Shape...), Buffer: buffer, Strides: ir.RowMajor(buffer.Shape)}
}

// View returns a view of the operand.
func (o Operand) View(view *ir.View, shape []dim.Dim) Operand {
	offset, strides := view.Apply(o.Strides)
	return Operand{ir.TypeOf(o.Elem, shape...), o.Buffer, o.Offset.Add(offset), strides}
}

// Slice returns count positions along an axis from start on.
func (o Operand) Slice(axis int, start, count dim.Dim) Operand {
	o.Offset, o.Shape = o.Offset.Add(start.Mul(o.Strides[axis])), ir.WithDim(o.Shape, axis, count)
	return o
}

// IsDense reports whether the operand is in row-major order without gaps.
func (o Operand) IsDense() bool { return ir.IsDense(o.Shape, o.Strides) }

// Known returns the elements of a constant operand in row-major order, or nil for any
// other. It makes a copy unless the operand is a whole buffer.
func (o Operand) Known() *ir.Tensor {
	shape, static := dim.Consts(o.Shape)
	strides, fixed := dim.Consts(o.Strides)
	offset, placed := o.Offset.Const()
	if o.Buffer.Kind != Constant || !static || !fixed || !placed {
		return nil
	}
	if count, _ := o.StaticCount(); o.IsDense() && count == o.Buffer.Data.Len() {
		return o.Buffer.Data.Reshaped(shape...)
	}
	return o.Buffer.Data.Strided(offset, strides, shape)
}

// Weights returns an operand for constant data, such as packed weights. Equal data is stored once.
func Weights(data *ir.Tensor) Operand {
	return RowMajor(&Buffer{Kind: Constant, Elem: data.Elem.Storage(), Shape: dim.List(data.Shape...), Data: data})
}

// Temp returns an operand for memory that the launches of one node share. It starts as garbage.
func Temp(elem ir.DType, shape ...dim.Dim) Operand {
	buffer := &Buffer{Kind: Slot, Elem: elem, Shape: shape}
	if _, static := dim.Consts(shape); elem == ir.String {
		buffer.Kind = TextSlot
	} else if static {
		buffer.Kind = Static
	}
	return RowMajor(buffer)
}
