package ir

import (
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// BlockMatMul multiplies [batch..., k] float32 rows by a matrix that is quantised in blocks
// along k, and gives [batch..., n]. Its other inputs are:
//
//	packed: [n, blocks, bytes] uint8, with elements of Bits bits from the low end of each byte
//	scales: [n, blocks] float32
//	zeros:  [n, blocks] float32
//
// A weight is (element - zero) * scale. The blocks may hold more than k elements.
type BlockMatMul struct {
	Bits int
	// RoundsRows first rounds each block of a row to a multiple of 1/127 of its largest element,
	// so that the products can be those of bytes. A block is then a multiple of RoundedBlock long.
	RoundsRows bool
}

const (
	// RoundedBlock divides the size of a block whose rows are rounded.
	RoundedBlock = 16
	// LeastRoundedRange stands for the largest element of a block that has only smaller ones.
	LeastRoundedRange = 1e-30
)

// Name implements Op.
func (*BlockMatMul) Name() string { return "blockmatmul" }

// Expand implements Composite.
func (m *BlockMatMul) Expand(b *Builder, _ *Node, inputs []*Value) []*Value {
	x, packed, scales, zeros := inputs[0], inputs[1], inputs[2], inputs[3]
	elements := b.Cast(b.Unpack(packed, m.Bits), Float32)
	if m.RoundsRows {
		x = roundInBlocks(b, x, elements.Shape[1], elements.Shape[2])
	}
	weights := b.Flatten(b.Mul(b.Sub(elements, b.Unsqueeze(zeros, 2)), b.Unsqueeze(scales, 2)), 1, 3)
	return []*Value{b.MatMul(x, b.Transpose(b.Slice(weights, 1, dim.Zero, x.Dim(-1)), 1, 0))}
}

func roundInBlocks(b *Builder, x *Value, blocks, size dim.Dim) *Value {
	last, none := x.Rank()-1, make([]dim.Dim, x.Rank())
	depth := x.Shape[last]
	x = b.SplitAxis(b.Pad(x, b.Like(x, 0), none, WithDim(none, last, blocks.Mul(size).Sub(depth))), last, blocks, size)
	largest := b.Apply(Max, b.Reduce(Max, b.Apply(Abs, x), last+1), b.Like(x, LeastRoundedRange))
	whole := b.Apply(Round, b.Mul(x, b.Div(b.Like(x, 127), largest)))
	return b.Slice(b.Flatten(b.Mul(whole, b.Div(largest, b.Like(x, 127))), last, last+2), last, dim.Zero, depth)
}

// Unpack splits each uint8 of x into elements of 2, 4 or 8 bits, the lowest first, along the last axis.
func (b *Builder) Unpack(x *Value, bits int) *Value {
	if x.Elem != Uint8 || x.Rank() == 0 || bits != 2 && bits != 4 && bits != 8 {
		Failf("%v cannot be unpacked into elements of %d bits; it must be uint8, and they must have 2, 4 or 8", x.Type, bits)
	}
	if bits == 8 {
		return x
	}
	return b.Call(library.Unpack, Type{Uint8, WithDim(x.Shape, x.Rank()-1, x.Dim(-1).Times(8/bits))}, []*Value{x}, IntParam(bits))
}
