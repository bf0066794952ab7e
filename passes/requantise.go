package passes

import (
	"math"

	"github.com/onnxc/onnxc/ir"
)

// Requantise shortens the way from a layer's sums to its bytes. A clamp that saturation repeats is dropped.
// Where noise already moves a result by a step now and then, the division by the scale becomes a
// multiplication, and joins any other by a constant.
func Requantise(p *ir.Program) {
	noise := roundings{noisy: map[*ir.Value]bool{}}
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		noise.noteNoise(n)
		if len(n.Outputs) != 1 || n.Output().IsConstant() || n.Output().Elem.Storage() != n.Output().Elem {
			return nil
		}
		operands, ok := ir.Operands(n.Output(), ir.Quantize)
		if !ok || operands[0].Elem != ir.Float32 {
			return nil
		}
		scale, hasScale := operands[1].Splat()
		zero, hasZero := operands[2].Splat()
		if !hasScale || !hasZero || !(scale > 1e-20 && scale < 1e20) {
			return nil
		}
		least, most := n.Output().Elem.Limits()
		x, divisor := unclamped(operands[0], (least-zero+0.25)*scale, (most-zero-0.25)*scale), operands[1]
		if noise.noisy[operands[0]] && isCalibrated(scale) {
			x, divisor = scaled(b, x, 1/scale), b.Like(x, 1)
		}
		if x == operands[0] {
			return nil
		}
		bytes := b.Apply(ir.Quantize, x, divisor, operands[2])
		noise.noisy[bytes] = noise.noisy[n.Output()]
		return ir.One(bytes)
	})
}

// isCalibrated reports whether a scale has many digits. One that has few may divide whole sums into exact ties.
func isCalibrated(scale float64) bool {
	fraction, _ := math.Frexp(scale)
	return fraction*(1<<12) != math.Round(fraction*(1<<12))
}

// unclamped returns x from before the limits that are at most low, or at least high.
func unclamped(x *ir.Value, low, high float64) *ir.Value {
	for _, fn := range []ir.Fn{ir.Min, ir.Max} {
		if operands, ok := ir.Operands(x, fn); ok {
			inner, constant := ir.ConstantLast(operands)
			if limit, known := constant.Splat(); known && (fn == ir.Max && limit <= low || fn == ir.Min && limit >= high) {
				return unclamped(inner, low, high)
			}
		}
	}
	return x
}

// scaled returns x times a positive factor, which it moves into x's own constants if that saves a step.
func scaled(b *ir.Builder, x *ir.Value, factor float64) *ir.Value {
	if !absorbsFactor(x, maxAbsorbingDepth) {
		return b.Mul(x, b.Like(x, factor))
	}
	fn, operands := x.Node.Op.(*ir.Elementwise).Fn, x.Node.Inputs
	if fn == ir.Dequantize {
		return b.Apply(fn, operands[0], scaledConstant(b, operands[1], factor), operands[2])
	}
	first, second := ir.ConstantLast(operands)
	switch {
	case fn == ir.Mul && isOrdinary(second):
		return b.Mul(first, scaledConstant(b, second, factor))
	case fn == ir.Mul && absorbsFactor(first, maxAbsorbingDepth):
		return b.Mul(scaled(b, first, factor), second)
	case fn == ir.Mul:
		return b.Mul(first, scaled(b, second, factor))
	case isOrdinary(second):
		return b.Apply(fn, scaled(b, first, factor), scaledConstant(b, second, factor))
	}
	return b.Apply(fn, scaled(b, first, factor), scaled(b, second, factor))
}

const maxAbsorbingDepth = 4

// absorbsFactor reports whether x has constants that a factor can join.
func absorbsFactor(x *ir.Value, depth int) bool {
	op, ok := ir.OpOf[*ir.Elementwise](x)
	if !ok || depth == 0 || x.IsConstant() {
		return false
	}
	if op.Fn == ir.Dequantize { // each reader dequantises for itself
		return isOrdinary(x.Node.Inputs[1])
	}
	if x.Uses != 1 || len(x.Node.Inputs) != 2 {
		return false
	}
	first, second := ir.ConstantLast(x.Node.Inputs)
	switch op.Fn {
	case ir.Mul:
		return isOrdinary(second) || absorbsFactor(first, depth-1) || absorbsFactor(second, depth-1)
	case ir.Add, ir.Max, ir.Min:
		return absorbsFactor(first, depth-1) && (isOrdinary(second) || absorbsFactor(second, depth-1))
	}
	return false
}

// isOrdinary reports whether v is a broadcast of a small constant, whose elements are far from the ends of float32's range.
func isOrdinary(v *ir.Value) bool {
	const mostElements = 1 << 16
	source, _ := ir.SplitView(v)
	if source.Count().Nominal() > mostElements || source.Elem != ir.Float32 {
		return false
	}
	known := source.Constant()
	if known == nil {
		return false
	}
	for _, x := range ir.Data[float32](known) {
		if size := math.Abs(float64(x)); size != 0 && !(size > 1e-15 && size < 1e15) {
			return false
		}
	}
	return true
}

func scaledConstant(b *ir.Builder, v *ir.Value, factor float64) *ir.Value {
	source, view := ir.SplitView(v)
	known := source.Constant()
	product := ir.NewTensor(ir.Float32, known.Shape...)
	for i := range product.Len() {
		product.SetFloat(i, known.Float(i)*factor)
	}
	return b.View(b.Const(product), view, v.Shape)
}
