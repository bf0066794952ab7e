package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/kernel/separable"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Separable fuses a depthwise convolution with the pointwise one that alone reads it, where
// the image between them is too large for the cache, and the weights are not.
func Separable(p *ir.Program) {
	cache := target.AVX2.SecondCacheBytes
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		pointwise, ok := imageProduct(n, contract.Conv)
		if !ok || 4*n.Inputs[1].Count().Nominal() > cache/8 {
			return nil
		}
		x := n.Inputs[0]
		middle := soleProducer(x)
		depthwise, ok := imageProduct(middle.Node, contract.Depthwise)
		if !ok || middle.Elem != ir.Float32 || dim.AtMost(middle.Count().Times(4), dim.Of(cache/2)) {
			return nil
		}
		if !isSameImage(x, middle) || x.Shape[3] != dim.One || x.Shape[4] != dim.One {
			return nil
		}
		op := &separable.Op{Depthwise: *depthwise, Pointwise: *pointwise}
		fused := b.NewNode(op, slices.Concat(middle.Node.Inputs, n.Inputs[1:]), n.Output().Type)
		b.Append(fused)
		return ir.One(ir.Inherit(fused.Output(), middle.Node, n))
	})
}

// Expansions adds to a Separable the convolution that makes its image, where that is far
// too large for the cache.
func Expansions(p *ir.Program) {
	cache := target.AVX2.SecondCacheBytes
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		pair, ok := n.Op.(*separable.Op)
		if !ok || n.Inputs[0].Uses != 1 {
			return nil
		}
		op := &separable.Expanded{Separable: *pair}
		image := unwindow(n.Inputs[0], op)
		if image == nil || dim.AtMost(image.Count().Times(4), dim.Of(2*cache)) {
			return nil
		}
		expansion, ok := imageProduct(image.Node, contract.Conv)
		if !ok || image.Elem != ir.Float32 || image.Shape[3] != dim.One || 4*image.Node.Inputs[1].Count().Nominal() > cache/8 {
			return nil
		}
		// Without a stride, each call makes more lines again, which only a much wider image repays.
		const leastWidening = 3
		if depth := image.Node.Inputs[1].Count().Nominal() / image.Shape[4].Nominal(); op.Strides[0] == 1 && image.Shape[4].Nominal() < leastWidening*depth {
			return nil
		}
		op.Expansion = *expansion
		fused := b.NewNode(op, slices.Concat(image.Node.Inputs, n.Inputs[1:]), n.Output().Type)
		b.Append(fused)
		return ir.One(ir.Inherit(fused.Output(), image.Node, n))
	})
}

// unwindow returns the image, which nothing else reads, of a depthwise convolution's windows. It
// sets their steps and padding in op. It returns nil unless those are constant, and the padding is zeros.
func unwindow(windows *ir.Value, op *separable.Expanded) *ir.Value {
	padded, view := ir.SplitView(windows)
	if padded.Rank() != 4 || windows.Rank() != 8 || padded.Shape[0] != windows.Shape[0] || padded.Shape[3] != windows.Shape[3] ||
		slices.ContainsFunc(view.Start, func(start dim.Dim) bool { return start != dim.Zero }) {
		return nil
	}
	var steps []int
	for axis, from := range []int{0, 1, 2, 3, -1, -1, 1, 2} {
		step, fixed := view.Axes[axis].Step.Const()
		if windows.Shape[axis] == dim.One {
			step = 1
		} else if !fixed || step < 1 || from < 0 || view.Axes[axis].From != from {
			return nil
		}
		steps = append(steps, step)
	}
	op.Strides, op.Dilations, op.Before, op.After = steps[1:3], steps[6:], []int{0, 0}, []int{0, 0}
	image := soleProducer(padded)
	if steps[0] != 1 || steps[3] != 1 || !isSameImage(padded, image) {
		return nil
	}
	pad, isPadded := ir.OpOf[*ir.Pad](image)
	if !isPadded {
		return image
	}
	before, fixedBefore := dim.Consts(pad.Before)
	after, fixedAfter := dim.Consts(pad.After)
	fill, known := image.Node.Inputs[1].Splat()
	if !fixedBefore || !fixedAfter || !known || fill != 0 || image.Rank() != 4 || before[0]+after[0]+before[3]+after[3] > 0 {
		return nil
	}
	op.Before, op.After = before[1:3], after[1:3]
	inner := image.Node.Inputs[0]
	image = soleProducer(inner)
	if !isSameImage(inner, image) {
		return nil
	}
	return image
}

// isSameImage reports whether v, an alias of an image with its channels last, has the same pixels in the same order.
func isSameImage(v, image *ir.Value) bool {
	return image.Rank() > 3 && slices.Equal(v.Shape[:3], image.Shape[:3]) && v.Count() == image.Count() && ir.IsDense(v.Shape, ir.StridesOf(v))
}

// imageProduct returns n's operation if it is a two-dimensional float32 convolution of this
// kind, with constant weights.
func imageProduct(n *ir.Node, kind contract.Kind) (*contract.Product, bool) {
	if n == nil {
		return nil, false
	}
	op, ok := n.Op.(*contract.Product)
	return op, ok && op.Kind == kind && n.Output().Rank() == 5 && n.Inputs[0].Elem == ir.Float32 && n.Inputs[1].IsConstant()
}

// soleProducer follows v back through the views and reshapes that need no copy and have no other
// reader. What it returns has a node only if nothing else reads it either.
func soleProducer(v *ir.Value) *ir.Value {
	for v.Uses == 1 && v.Node != nil && ir.IsAlias(v.Node.Op) && !ir.NeedsCopy(v.Node) {
		v = v.Node.Inputs[0]
	}
	if v.Uses != 1 {
		return &ir.Value{Type: v.Type}
	}
	return v
}
