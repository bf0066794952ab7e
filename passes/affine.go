package passes

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// FoldAffine folds the constant scales that follow a convolution or matrix product, one
// for each output channel, into its weights, and merges the constant shifts. That absorbs
// a BatchNormalization.
func FoldAffine(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Elementwise)
		if !ok || op.Fn != ir.Mul && op.Fn != ir.Add || !n.Output().Elem.IsFloat() {
			return nil
		}
		x, constant := ir.ConstantLast(n.Inputs)
		product, shift := x, (*ir.Value)(nil)
		if terms, ok := ir.Operands(x, ir.Add); ok && x.Uses == 1 {
			product, shift = ir.ConstantLast(terms)
		}
		axis, ok := channelAxis(product)
		if !ok || product.Uses != 1 || counts(product.Node) || op.Fn == ir.Add && shift == nil {
			return nil
		}
		constant = b.PerChannel(constant, axis)
		if constant == nil {
			return nil
		}
		if shift != nil {
			shift = b.PerChannel(shift, axis)
			if shift == nil {
				return nil
			}
			shift = b.Along(b.Apply(op.Fn, shift, constant), axis, product.Rank())
		}
		if op.Fn == ir.Mul {
			unscaled := product.Node
			product = scaleWeights(b, unscaled, constant)
			if product == nil {
				return nil
			}
			ir.Inherit(product, unscaled, n)
		}
		if shift == nil {
			return ir.One(product)
		}
		return ir.One(b.Add(product, shift))
	})
}

// counts reports whether a product's weights are integers, as when it counts the pixels of a
// mask. Its sums are then exact, and a comparison may rely on that.
func counts(product *ir.Node) bool {
	source, _ := ir.SplitView(product.Inputs[1])
	stored, ok := ir.OpOf[*ir.Const](source)
	return ok && stored.Tensor.Bounds().Integral
}

// channelAxis returns the output axis that the weights of a Conv or a MatMul run along.
func channelAxis(v *ir.Value) (int, bool) {
	if _, ok := ir.OpOf[*ir.Conv](v); ok {
		return 1, true
	}
	_, ok := ir.OpOf[*ir.MatMul](v)
	return v.Rank() - 1, ok
}

// maxCopiedBytes is the size up to which shared weights are worth storing again, scaled.
const maxCopiedBytes = 64 << 10

// scaleWeights returns the product n with its output channels scaled, or nil. Weights that
// are large and shared, or are to stay narrow, are left alone.
func scaleWeights(b *ir.Builder, n *ir.Node, scales *ir.Value) *ir.Value {
	weights := n.Inputs[1]
	source, view := ir.SplitView(weights)
	stored, ok := ir.OpOf[*ir.Const](source)
	shared := source.Uses > 1 || weights.Uses > 1
	if !ok || stored.Tensor.Elem.IsNarrow() || shared && byteCount(source) > maxCopiedBytes {
		return nil
	}
	_, isConv := n.Op.(*ir.Conv)
	axis, compact := weights.Rank()-1, weights.Shape
	if isConv {
		axis = 0
	}
	for j, a := range view.Axes {
		if a == ir.Stay {
			compact = ir.WithDim(compact, j, dim.One)
		}
	}
	scaled := b.Mul(b.View(source, view, compact), b.Along(scales, axis, weights.Rank())).Folded()
	if scaled == nil || !b.AdmitsFinite(scaled) {
		return nil
	}
	return b.Emit1(n.Op, n.Output().Type, n.Inputs[0], b.Broadcast(b.Const(scaled), weights.Shape))
}
