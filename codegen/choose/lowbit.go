package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lowbit"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/kernels"
)

// minLowBitWeights is the fewest dequantised weights that are worth keeping packed.
const minLowBitWeights = 1 << 14

// LowBit gives products of floats and quantised constant weights a kernel that keeps
// the weights packed, whether they are spelled as MatMulNBits or as a DequantizeLinear.
func LowBit(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		var w blockWeights
		switch op := n.Op.(type) {
		case *ir.BlockMatMul:
			w = blockWeights{op.Bits, op.RoundsRows, n.Inputs[1].Folded(), n.Inputs[2].Folded(), n.Inputs[3].Folded()}
		case *ir.MatMul:
			if !n.Inputs[0].IsConstant() && n.Output().Elem == ir.Float32 {
				w = dequantizedWeights(b, n.Inputs[1])
			}
		}
		if w.packed == nil || w.scales == nil || w.zeros == nil || w.packed.Shape[2]%lowbit.WordBytes != 0 {
			return nil
		}
		x, block := n.Inputs[0], w.packed.Shape[2]*8/w.bits
		if p.Precision == 8 && block%ir.RoundedBlock == 0 {
			w.roundsRows, w.scales = true, inHalves(w.scales)
		}
		rows := b.Flatten(x, 0, x.Rank()-1)
		op := &lowbit.Product{Bits: w.bits, RoundsRows: w.roundsRows, Shared: sharing(p, n), Epilogue: ir.IdentityExpr(ir.Float32)}
		y := b.Emit1(op, ir.TypeOf(ir.Float32, rows.Dim(0), n.Output().Dim(-1)), rows, b.Const(w.packed), b.Const(w.scales), b.Const(w.zeros))
		return ir.One(b.Reshape(y, n.Output().Shape...))
	})
}

// inHalves rounds scales to float16, if that holds each within a 2,048th. They are a fifth of what decoding reads.
func inHalves(scales *ir.Tensor) *ir.Tensor {
	const least, greatest = 0x1p-14, 65504
	if scales.IsSealed() || scales.Elem != ir.Float32 {
		return scales
	}
	halves := make([]float32, scales.Len())
	for i, scale := range ir.Data[float32](scales) {
		if size := math.Abs(float64(scale)); size != 0 && !(size >= least && size <= greatest) {
			return scales
		}
		halves[i] = kernels.RoundFloat(float64(scale), kernels.Float16, false)
	}
	return ir.TensorOf(halves, scales.Shape...)
}

// blockWeights are the constant inputs of an ir.BlockMatMul; nil where not known.
type blockWeights struct {
	bits                  int
	roundsRows            bool
	packed, scales, zeros *ir.Tensor
}

// dequantizedWeights packs the second operand of a MatMul, if it is one matrix that is
// dequantised in blocks along its depth.
func dequantizedWeights(b *ir.Builder, w *ir.Value) blockWeights {
	source, view := ir.SplitView(w)
	batchAxes := w.Rank() - 2
	sizes, static := dim.Consts(w.Shape[batchAxes:])
	if !static || !source.IsConstant() || sizes[0]*sizes[1] < minLowBitWeights {
		return blockWeights{}
	}
	for axis, a := range view.Axes[:batchAxes] {
		if a != ir.Stay && w.Dim(axis) != dim.One {
			return blockWeights{}
		}
	}
	depth, columns := sizes[0], sizes[1]
	byColumn := &ir.View{Start: view.Start, Axes: []ir.ViewAxis{view.Axes[batchAxes+1], view.Axes[batchAxes]}}
	if _, blocked := ir.OpOf[*ir.Reshape](source); !blocked {
		return blockWeights{}
	}
	operands, ok := ir.Operands(source.Node.Inputs[0], ir.Dequantize)
	if !ok || operands[0].Elem.Size() != 1 || operands[0].Rank() != 3 {
		return blockWeights{}
	}
	// A block is the axis along which the scale and the zero point are broadcast.
	_, scaleView := ir.SplitView(operands[1])
	axis := slices.Index(scaleView.Axes[1:], ir.Stay) + 1
	block, _ := operands[0].Dim(axis).Const()
	if axis == 0 || block%16 != 0 || depth%block != 0 {
		return blockWeights{}
	}
	shape := dim.List(columns, depth/block, block)
	operands = slices.Clone(operands)
	for i, operand := range operands {
		operands[i] = withoutCopies(b, b.Reshape(b.View(b.Reshape(operand, source.Shape...), byColumn, dim.List(columns, depth)), shape...), nil)
		if _, seen := ir.SplitView(operands[i]); i > 0 && seen.Axes[2] != ir.Stay {
			return blockWeights{}
		}
	}
	elements := operands[0].Folded()
	if elements == nil {
		return blockWeights{}
	}
	bits, least := narrowestBits(elements)
	zeros := b.Cast(b.Index(operands[2], 2, dim.Zero), ir.Float32)
	return blockWeights{
		bits:   bits,
		packed: packBits(elements, bits, uint8(-least)).Reshaped(columns, depth/block, block*bits/8),
		scales: b.Index(operands[1], 2, dim.Zero).Folded(),
		zeros:  b.Sub(zeros, b.Like(zeros, float64(least))).Folded(),
	}
}

// narrowestBits returns how many bits hold each of some 8-bit integers once least is subtracted.
func narrowestBits(t *ir.Tensor) (bits, least int) {
	bounds := t.Bounds()
	bits = 2
	for int(bounds.Most-bounds.Least) >= 1<<bits {
		bits *= 2
	}
	return bits, int(bounds.Least)
}
