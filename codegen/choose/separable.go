package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Separable fuses a depthwise convolution with the pointwise one that alone reads it, where
// the image between them is too large for the cache, and the weights are not.
func Separable(p *ir.Program) {
	cache := target.AVX2.SecondCacheBytes
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		pointwise, ok := imageProduct(n, convLabel)
		if !ok || 4*n.Inputs[1].Count().Nominal() > cache/8 {
			return nil
		}
		x := n.Inputs[0]
		middle := soleProducer(x)
		depthwise, ok := imageProduct(middle.Node, depthwiseLabel)
		if !ok || middle.Elem != ir.Float32 || dim.AtMost(middle.Count().Times(4), dim.Of(cache/2)) {
			return nil
		}
		sameImage := slices.Equal(x.Shape[:3], middle.Shape[:3]) && x.Shape[3] == dim.One && x.Shape[4] == dim.One
		if !sameImage || x.Count() != middle.Count() || !ir.IsDense(x.Shape, ir.StridesOf(x)) {
			return nil
		}
		op := &contract.Separable{Depthwise: *depthwise, Pointwise: *pointwise}
		fused := b.NewNode(op, slices.Concat(middle.Node.Inputs, n.Inputs[1:]), n.Output().Type)
		b.Append(fused)
		return ir.One(ir.Inherit(fused.Output(), middle.Node, n))
	})
}

// imageProduct returns n's operation if it is a two-dimensional float32 convolution of this
// kind, with constant weights.
func imageProduct(n *ir.Node, label string) (*contract.Product, bool) {
	if n == nil {
		return nil, false
	}
	op, ok := n.Op.(*contract.Product)
	return op, ok && op.Label == label && n.Output().Rank() == 5 && n.Inputs[0].Elem == ir.Float32 && n.Inputs[1].IsConstant()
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
