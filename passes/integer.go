package passes

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// maxExactFloat bounds the integers that float32 holds exactly.
	maxExactFloat = 1 << 24
	// minPairedWeights is the fewest weights for which the integer tile beats the float
	// ones, which have more forms to choose from.
	minPairedWeights = 1 << 13
)

// lowerIntegerProducts gives vector kernels to the matrix products and convolutions of
// quantised tensors, whether the model spells them in integers or dequantises first.
//
// Large ones multiply 16-bit pairs, with the zero points already taken off, into 32-bit
// sums, which cannot saturate. Small ones run in float32 where that is provably exact.
func lowerIntegerProducts(p *ir.Program) {
	asFloats := map[*ir.Value]*ir.Value{} // the products that ran in float32
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		switch op := n.Op.(type) {
		case *ir.MatMul, *ir.Conv:
		case *ir.Elementwise:
			if op.Fn == ir.Convert && n.Output().Elem == ir.Float32 {
				return one(asFloats[n.Inputs[0]])
			}
			return nil
		default:
			return nil
		}
		switch out := n.Output(); {
		case out.IsConstant():
		case out.Elem == ir.Int32:
			sums := integerProduct(b, n)
			if sums != nil && sums.Elem == ir.Float32 {
				floats := sums
				sums = b.Cast(floats, ir.Int32)
				asFloats[sums] = floats
			}
			return one(sums)
		case out.Elem == ir.Float32 && suitsPairs(n):
			return one(dequantisedProduct(b, n))
		}
		return nil
	})
}

// depthOf returns the axes of a product's second input that it sums over.
func depthOf(n *ir.Node) []int {
	if _, ok := n.Op.(*ir.Conv); ok {
		return ir.Iota(n.Inputs[1].Rank())[1:]
	}
	return []int{n.Inputs[1].Rank() - 2}
}

// suitsPairs reports whether a product has enough constant weights, channels and filters
// to fill the integer tile.
func suitsPairs(n *ir.Node) bool {
	w := n.Inputs[1]
	channels, filters := w.Dim(-2), w.Dim(-1)
	if conv, ok := n.Op.(*ir.Conv); ok {
		channels, filters = w.Shape[1], w.Shape[0].Div(dim.Of(conv.Groups))
	}
	source, _ := ir.SplitView(w)
	return source.IsConstant() && source.Count().Nominal() >= minPairedWeights && channels.Nominal() >= 3 && filters.Nominal() >= 8
}

// integerProduct returns the sums of the int32 product n, as int32 or float32, or nil.
func integerProduct(b *ir.Builder, n *ir.Node) *ir.Value {
	x, w := n.Inputs[0], n.Inputs[1]
	left, right := magnitudeBound(x), magnitudeBound(w)
	if max(left, right) > math.MaxInt16 {
		return nil
	}
	terms, fixed := dim.Product(ir.Pick(w.Shape, depthOf(n))...).Const()
	if fixed && left*right*float64(terms) <= maxExactFloat && !suitsPairs(n) {
		floats := ir.TypeOf(ir.Float32, n.Output().Shape...)
		return b.Emit1(n.Op, floats, converted(b, x, ir.Float32), converted(b, w, ir.Float32))
	}
	return pairedProduct(b, n, x, w)
}

// magnitudeBound returns a bound on the absolute values of an integer tensor.
func magnitudeBound(v *ir.Value) float64 {
	if x, ok := v.Splat(); ok {
		return math.Abs(x)
	}
	if v.Elem.Size() <= 2 && v.Elem.IsInteger() {
		least, most := v.Elem.Limits()
		return max(-least, most)
	}
	if v.Node == nil {
		return math.Inf(1)
	}
	inputs := v.Node.Inputs
	switch op := v.Node.Op.(type) {
	case *ir.Const:
		bound := 0.0
		for i := range op.Tensor.Len() {
			bound = max(bound, math.Abs(op.Tensor.Float(i)))
		}
		return bound
	case *ir.View, *ir.Reshape:
		return magnitudeBound(inputs[0])
	case *ir.Pad:
		return max(magnitudeBound(inputs[0]), magnitudeBound(inputs[1]))
	case *ir.Elementwise:
		if op.Fn == ir.Convert && inputs[0].Elem.IsInteger() {
			return magnitudeBound(inputs[0])
		}
		if op.Fn == ir.Sub && isWidened(inputs[0]) && isWidened(inputs[1]) {
			return magnitudeBound(inputs[0]) + magnitudeBound(inputs[1])
		}
	}
	return math.Inf(1)
}

// isWidened reports whether v is a view of a constant or of a conversion.
func isWidened(v *ir.Value) bool {
	source, _ := ir.SplitView(v)
	_, isConst := ir.OpOf[*ir.Const](source)
	_, isConversion := ir.Operands(source, ir.Convert)
	return isConst || isConversion
}

// converted returns v in another type that holds its values. The conversion comes before
// any padding and broadcasting, so that it can fuse with what makes v.
func converted(b *ir.Builder, v *ir.Value, elem ir.DType) *ir.Value {
	source, view := ir.SplitView(v)
	if pad, ok := ir.OpOf[*ir.Pad](source); ok {
		inputs := source.Node.Inputs
		padded := b.Emit1(pad, ir.TypeOf(elem, source.Shape...), converted(b, inputs[0], elem), b.Cast(inputs[1], elem))
		return b.View(padded, view, v.Shape)
	}
	compact := slices.Clone(v.Shape)
	for axis, a := range view.Axes {
		if a == ir.Stay {
			compact[axis] = dim.One
		}
	}
	distinct := b.Cast(b.View(source, view, compact), elem)
	if known := distinct.Constant(); known != nil {
		distinct = b.Const(known)
	}
	return b.Broadcast(distinct, v.Shape)
}

// pairedProduct is the product n of int32 factors x and w, whose values fit 16 bits.
func pairedProduct(b *ir.Builder, n *ir.Node, x, w *ir.Value) *ir.Value {
	x, w = converted(b, x, ir.Int16), converted(b, w, ir.Int16)
	if conv, ok := n.Op.(*ir.Conv); ok {
		groups := dim.Of(conv.Groups)
		if padded := evened(b, w, 1); padded != w && conv.Groups == 1 {
			x, w = evened(b, x, 1), padded
		} else if padded != w {
			x, w = b.Flatten(evened(b, b.SplitAxis(x, 1, groups, w.Shape[1]), 2), 1, 3), padded
		}
		return inPairs(b, convForms(b, channelsLast(b, x), w, conv, n.Output().Shape)[0]).emit(b)
	}
	swap := func(v *ir.Value) *ir.Value { return b.MoveAxis(v, -1, -2) }
	restore := func(v *ir.Value) *ir.Value { return v }
	if source, _ := ir.SplitView(x); source.IsConstant() {
		x, w, restore = swap(w), swap(x), swap
	}
	w = withoutRepeats(b, w, func(int) bool { return true })
	x, w = b.Dense(evened(b, x, x.Rank()-1), 1), evened(b, w, w.Rank()-2)
	form := productForm{label: "matmul", x: b.Unsqueeze(x, -2), w: b.Unsqueeze(swap(w), -3), depth: 1, restore: restore}
	return inPairs(b, form).emit(b)
}

// evened adds a zero to an axis of odd size.
func evened(b *ir.Builder, v *ir.Value, axis int) *ir.Value {
	size := v.Shape[axis]
	return extend(b, v, ir.WithDim(make([]dim.Dim, v.Rank()), axis, size.CeilDiv(dim.Of(2)).Times(2).Sub(size)))
}

// inPairs splits the first depth axis of a form, along which x is contiguous, into pairs.
func inPairs(b *ir.Builder, f productForm) productForm {
	axis := f.x.Rank() - f.depth
	split := func(v *ir.Value) *ir.Value {
		return b.MoveAxis(b.SplitAxis(v, axis, v.Shape[axis].Div(dim.Of(2)), dim.Of(2)), axis+1, -1)
	}
	f.label, f.x, f.w, f.depth = f.label+"Integer", split(f.x), split(f.w), f.depth+1
	if !f.w.IsConstant() { // a vector then holds a pair for each of several columns
		f.w = b.MoveAxis(b.Dense(b.MoveAxis(f.w, axis-1, -2), 2), -2, axis-1)
	}
	return f
}

// dequantisedProduct takes the scales out of a product of dequantised tensors, or returns nil.
func dequantisedProduct(b *ir.Builder, n *ir.Node) *ir.Value {
	x, xScale := quantisedParts(b, n.Inputs[0])
	w, wScale := quantisedParts(b, n.Inputs[1])
	if x == nil || w == nil {
		return nil
	}
	// A scale that varies along the depth cannot be taken out.
	xScale, wScale = uniformAlong(b, xScale, ir.Iota(xScale.Rank())), uniformAlong(b, wScale, depthOf(n))
	terms := dim.Product(ir.Pick(w.Shape, depthOf(n))...).Nominal()
	if xScale == nil || wScale == nil || magnitudeBound(x)*magnitudeBound(w)*float64(terms) > math.MaxInt32 {
		return nil
	}
	if _, ok := n.Op.(*ir.Conv); ok {
		wScale = b.MoveAxis(wScale, 0, 1)
	}
	return b.Mul(b.Cast(pairedProduct(b, n, x, w), ir.Float32), b.Mul(xScale, wScale))
}

// quantisedParts returns int32 steps and scales whose product is v, or nils.
func quantisedParts(b *ir.Builder, v *ir.Value) (steps, scales *ir.Value) {
	if operands, ok := ir.Operands(v, ir.Dequantize); ok && operands[0].Elem.Size() == 1 {
		return b.Sub(b.Cast(operands[0], ir.Int32), converted(b, operands[2], ir.Int32)), operands[1]
	}
	if v.Node == nil || len(v.Node.Inputs) == 0 {
		return nil, nil
	}
	switch v.Node.Op.(type) {
	case *ir.View, *ir.Reshape, *ir.Pad:
		if steps, scales = quantisedParts(b, v.Node.Inputs[0]); steps == nil {
			return nil, nil
		}
	default:
		return nil, nil
	}
	if view, ok := v.Node.Op.(*ir.View); ok {
		return b.View(steps, view, v.Shape), b.View(scales, view, v.Shape)
	}
	if scales = uniformAlong(b, scales, ir.Iota(scales.Rank())); scales == nil {
		return nil, nil
	}
	scales, inputs := b.Broadcast(b.Reshape(scales), v.Shape), []*ir.Value{steps}
	if _, ok := v.Node.Op.(*ir.Pad); ok {
		if !isSplat(v.Node.Inputs[1], 0) {
			return nil, nil
		}
		inputs = append(inputs, b.Like(steps, 0))
	}
	return b.Emit1(v.Node.Op, ir.TypeOf(ir.Int32, v.Shape...), inputs...), scales
}

// uniformAlong returns v with size 1 along some axes, if it is broadcast along them, or nil.
func uniformAlong(b *ir.Builder, v *ir.Value, axes []int) *ir.Value {
	source, view := ir.SplitView(v)
	shape := slices.Clone(v.Shape)
	for _, axis := range axes {
		if view.Axes[axis] != ir.Stay && shape[axis] != dim.One {
			return nil
		}
		shape[axis] = dim.One
	}
	return b.View(source, view, shape)
}
