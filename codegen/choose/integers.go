package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// The functions here see the integers behind a factor of a quantised product: an int32
// value itself, or what a Dequantize multiplies by its scale. They look through views,
// reshapes and padding with zeros.

// rearranged returns the value whose elements v's node only moves or pads with zeros, or nil.
func rearranged(v *ir.Value) *ir.Value {
	if v.Node == nil {
		return nil
	}
	switch v.Node.Op.(type) {
	case *ir.View, *ir.Reshape:
		return v.Node.Inputs[0]
	case *ir.Pad:
		if v.Node.Inputs[1].IsSplat(0) {
			return v.Node.Inputs[0]
		}
	}
	return nil
}

// rearrangeOrPadLike does to x what the node of v, which rearranged accepts, does to its input.
func rearrangeOrPadLike(b *ir.Builder, v, x, fill *ir.Value) *ir.Value {
	switch op := v.Node.Op.(type) {
	case *ir.View:
		return b.View(x, op, v.Shape)
	case *ir.Pad:
		return b.Emit1(op, ir.TypeOf(x.Elem, v.Shape...), x, fill)
	}
	return b.Emit1(v.Node.Op, ir.TypeOf(x.Elem, v.Shape...), x)
}

// difference returns the two integers whose difference is the integers behind v, or nil.
func difference(v *ir.Value) []*ir.Value {
	if operands, ok := ir.Operands(v, ir.Dequantize); ok {
		return []*ir.Value{operands[0], operands[2]}
	}
	if operands, ok := ir.Operands(v, ir.Sub); ok && v.Elem == ir.Int32 {
		return operands
	}
	return nil
}

// widened returns the narrower integers that an int32 value is converted from, or nil.
func widened(v *ir.Value) *ir.Value {
	if from, ok := ir.Operands(v, ir.Convert); ok && v.Elem == ir.Int32 && from[0].Elem.IsInteger() && from[0].Elem.Size() < 4 {
		return from[0]
	}
	return nil
}

// integerRange bounds the integers behind v. The range includes 0.
func integerRange(v *ir.Value) (least, most float64) {
	if inner := rearranged(v); inner != nil {
		return integerRange(inner)
	}
	if inner := widened(v); inner != nil {
		return integerRange(inner)
	}
	if terms := difference(v); terms != nil {
		least, most = integerRange(terms[0])
		if zero, ok := terms[1].Splat(); ok {
			return min(least-zero, 0), max(most-zero, 0)
		}
		low, high := integerRange(terms[1])
		return least - high, most - low
	}
	if !v.Elem.IsInteger() {
		return math.Inf(-1), math.Inf(1)
	}
	if known, ok := ir.OpOf[*ir.Const](v); ok && known.Tensor.Len() <= 1<<16 {
		bounds := known.Tensor.Bounds()
		return min(bounds.Least, 0), max(bounds.Most, 0)
	}
	return v.Elem.Limits()
}

// integerLimit bounds the size of the integers behind v.
func integerLimit(v *ir.Value) float64 {
	least, most := integerRange(v)
	return max(-least, most)
}

// integersAs returns the integers behind v as another type, which must hold them.
func integersAs(b *ir.Builder, v *ir.Value, elem ir.DType) *ir.Value {
	if inner := rearranged(v); inner != nil {
		return rearrangeOrPadLike(b, v, integersAs(b, inner, elem), b.Scalar(elem, 0))
	}
	if inner := widened(v); inner != nil {
		return integersAs(b, inner, elem)
	}
	terms := difference(v)
	switch {
	case terms == nil:
		return storedIfConstant(b, b.Cast(v, elem))
	case terms[1].IsSplat(0):
		return integersAs(b, terms[0], elem)
	}
	// Transposing large weights is slow, so they are worked on in the order in which they are stored.
	order := ir.Iota(v.Rank())
	if narrow := widened(terms[0]); narrow != nil {
		terms = []*ir.Value{narrow, terms[1]}
	}
	if source, view := ir.SplitView(terms[0]); source.IsConstant() && source.Rank() == v.Rank() {
		if stored, permutes := view.Permutation(source.Shape, v.Shape); permutes {
			order = stored
		}
	}
	inOrder := func(term *ir.Value) *ir.Value { return integersAs(b, b.Transpose(term, order...), elem) }
	return b.Transpose(storedIfConstant(b, b.Sub(inOrder(terms[0]), inOrder(terms[1]))), ir.Inverse(order)...)
}

// storedIfConstant folds v, if it can, unless it is a view of something stored.
func storedIfConstant(b *ir.Builder, v *ir.Value) *ir.Value {
	source, _ := ir.SplitView(v)
	if _, isStored := ir.OpOf[*ir.Const](source); isStored {
		return v
	}
	if known := v.Folded(); known != nil {
		return b.Const(known)
	}
	return v
}

// scaleOf returns what the integers behind a float value are multiplied by, or nil if it
// is not dequantised. A scale for all of them is a scalar.
func scaleOf(b *ir.Builder, v *ir.Value) *ir.Value {
	if operands, ok := ir.Operands(v, ir.Dequantize); ok {
		if single := uniform(b, operands[1]); single != nil {
			return single
		}
		return operands[1]
	}
	inner := rearranged(v)
	if inner == nil {
		return nil
	}
	scale := scaleOf(b, inner)
	if scale == nil || scale.Rank() == 0 {
		return scale
	}
	if view, ok := v.Node.Op.(*ir.View); ok {
		return b.View(scale, view, v.Shape)
	}
	return nil
}

// uniform returns the scalar that v is a broadcast of, or nil.
func uniform(b *ir.Builder, v *ir.Value) *ir.Value {
	if v == nil {
		return nil
	}
	source, view := ir.SplitView(v)
	if slices.ContainsFunc(view.Axes, func(a ir.ViewAxis) bool { return a != ir.Stay }) {
		return nil
	}
	return b.View(source, &ir.View{Start: view.Start}, nil)
}
