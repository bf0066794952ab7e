package choose

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/winograd"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A product of bytes multiplies the activations as they are stored, a = x + zero, by weights
// that have been moved into the range of an int8, s = w - offset. The epilogue corrects that:
//
//	sum(x * w) = sum(a * s) + offset * sum(a) - zero * sum(w)
//
// Padding holds the zero point. int32 arithmetic wraps, so the result is exact if it fits.

// quad is the bytes that a lane multiplies at a time.
const quad = 4

// chooseBytes returns what builds the contraction n on bytes, and its cycles, which are
// infinite if there is no such form.
func (q quantisedLowering) chooseBytes(b *ir.Builder, n *ir.Node) (emit func() *ir.Value, cycles float64) {
	x, w := n.Inputs[0], n.Inputs[1]
	if x.IsConstant() || integerLimit(w) > math.MaxInt16 || n.Output().Count() == dim.Zero || w.Count() == dim.Zero {
		return nil, math.Inf(1)
	}
	a, zero := storedBytes(b, x)
	if a == nil || isShifted(a) {
		return nil, math.Inf(1)
	}
	if conv, ok := n.Op.(*ir.Conv); ok {
		return q.bytesConv(b, n, conv, a, zero)
	}
	return q.bytesMatMul(b, n, a, zero)
}

// storedBytes returns the uint8 values behind v, and the int32 scalar by which they exceed its
// integers; or nil if there are none.
func storedBytes(b *ir.Builder, v *ir.Value) (bytes, zero *ir.Value) {
	if inner := rearranged(v); inner != nil {
		bytes, zero = storedBytes(b, inner)
		if bytes == nil {
			return nil, nil
		}
		return rearrangeOrPadLike(b, v, bytes, b.Cast(zero, ir.Uint8)), zero
	}
	bytes, zero = v, b.Scalar(ir.Int32, 0)
	var least, most float64 // of the zero point
	if terms := difference(v); terms != nil {
		bytes, zero = terms[0], uniform(b, terms[1])
		least, most = integerRange(terms[1])
	}
	if narrow := widened(bytes); narrow != nil {
		bytes = narrow
	}
	elem := bytes.Elem.Storage()
	if zero == nil || elem != ir.Uint8 && elem != ir.Int8 {
		return nil, nil
	}
	if low, high := elem.Limits(); least < low || most > high {
		return nil, nil
	}
	bytes, zero = b.Retype(bytes, elem), b.Cast(zero, ir.Int32)
	if elem == ir.Int8 {
		bytes, zero = b.ToUnsigned(bytes), b.Add(zero, b.Like(zero, 128))
	}
	return bytes, zero
}

// byteWeights is constant weights, moved into the range of an int8.
type byteWeights struct {
	moved *ir.Value
	// These have a number for each sum. offsets is nil if no weight has to move.
	offsets, totals *ir.Value
}

// toByteWeights takes the integer weights of the contraction n, with the depth of each sum as
// their last axes. It reports false if the weights of some sum may span more than a byte.
func toByteWeights(b *ir.Builder, n *ir.Node, w *ir.Value, depthAxes int) (byteWeights, bool) {
	integers := w.Folded()
	if integers == nil {
		return byteWeights{}, false
	}
	sums := integers.Shape[:len(integers.Shape)-depthAxes]
	depth, _ := dim.Product(w.Shape[len(sums):]...).Const()
	bounds := integers.Bounds()
	if bounds.Most-bounds.Least > math.MaxUint8 && !hasZeroPointPerSum(b, n) && !sumsSpanBytes(integers, depth) {
		return byteWeights{}, false
	}
	parts := ir.Derive(fmt.Sprint("bytes ", depth), []*ir.Tensor{integers}, func(inputs []*ir.Tensor) []*ir.Tensor {
		moved, offsets, totals := ir.NewTensor(ir.Int8, integers.Shape...), ir.NewTensor(ir.Int32, sums...), ir.NewTensor(ir.Int32, sums...)
		for i := range totals.Len() {
			column, into := ir.Data[int16](inputs[0])[i*depth:][:depth], ir.Data[int8](moved)[i*depth:]
			offset, total := int32(weights.ByteBias(int(slices.Min(column)), int(slices.Max(column)))), int32(0)
			for k, weight := range column {
				into[k], total = int8(int32(weight)-offset), total+int32(weight)
			}
			ir.Data[int32](offsets)[i], ir.Data[int32](totals)[i] = offset, total
		}
		return []*ir.Tensor{moved, offsets, totals}
	})
	result := byteWeights{moved: b.Const(parts[0]), totals: b.Const(parts[2])}
	if !bounds.Within(ir.Int8) {
		result.offsets = b.Const(parts[1])
	}
	return result, true
}

// sumsSpanBytes reports whether each run of depth weights is known to span no more than a byte.
func sumsSpanBytes(integers *ir.Tensor, depth int) bool {
	if integers.IsSealed() {
		return false
	}
	for column := range slices.Chunk(ir.Data[int16](integers), depth) {
		if int(slices.Max(column))-int(slices.Min(column)) > math.MaxUint8 {
			return false
		}
	}
	return true
}

// hasZeroPointPerSum reports whether the weights of the contraction n are bytes less a zero point
// that is the same throughout each sum. They then span no more than a byte, whatever their values.
func hasZeroPointPerSum(b *ir.Builder, n *ir.Node) bool {
	w := n.Inputs[1]
	source, view := ir.SplitView(w)
	terms := difference(source)
	if terms == nil {
		return false
	}
	least, most := integerRange(terms[0])
	return most-least <= math.MaxUint8 && alongSums(b, n, b.View(terms[1], view, w.Shape)) != nil
}

// correct turns sums of the stored bytes into those of the integers. shape makes a number
// for each sum broadcast against them, and activations returns the sums of the bytes alone.
func (w byteWeights) correct(b *ir.Builder, sums, zero *ir.Value, shape func(*ir.Value) *ir.Value, activations func() *ir.Value) *ir.Value {
	if w.offsets != nil {
		sums = b.Add(sums, b.Mul(activations(), shape(w.offsets)))
	}
	if zero.IsSplat(0) {
		return sums
	}
	return b.Sub(sums, shape(b.Mul(w.totals, zero)))
}

// ifMoved returns what the offsets multiply. Sealed weights mostly turn out to need none, and
// a run then puts zeros in its place.
func (w byteWeights) ifMoved(b *ir.Builder, compute func(*ir.Builder) *ir.Value) *ir.Value {
	if !w.offsets.IsSealed() {
		return compute(b)
	}
	greatest := b.Reshape(b.Reduce(ir.Max, b.Apply(ir.Abs, w.offsets), ir.Iota(w.offsets.Rank())...))
	branches := b.Branch(b.Apply(ir.Less, b.Like(greatest, 0), greatest))
	moved, unmoved := branches.Arms[0], branches.Arms[1]
	sums := compute(moved)
	moved.Region.Results, unmoved.Region.Results = []*ir.Value{sums}, []*ir.Value{unmoved.Full(sums.Elem, 0, sums.Shape...)}
	return branches.Join()[0]
}

func (q quantisedLowering) bytesMatMul(b *ir.Builder, n *ir.Node, a, zero *ir.Value) (emit func() *ir.Value, cycles float64) {
	rank := a.Rank()
	a, y := withoutBatchRepeats(b, a, integersAs(b, n.Inputs[1], ir.Int16))
	w, ok := toByteWeights(b, n, b.MoveAxis(y, rank-1, rank-2), 1)
	if !ok {
		return nil, math.Inf(1)
	}
	form, cycles := q.choose([]productForm{wordsMatMul(b, a, b.MoveAxis(w.moved, rank-1, rank-2), quad)})
	return func() *ir.Value {
		return w.correct(b, form.emit(b), zero,
			func(v *ir.Value) *ir.Value { return b.Unsqueeze(v, rank-2) },
			func() *ir.Value { return b.Reduce(ir.Add, b.Cast(a, ir.Int32), rank-1) })
	}, cycles
}

func (q quantisedLowering) bytesConv(b *ir.Builder, n *ir.Node, conv *ir.Conv, a, zero *ir.Value) (emit func() *ir.Value, cycles float64) {
	integers, shape := integersAs(b, n.Inputs[1], ir.Int16), n.Output().Shape
	w, ok := toByteWeights(b, n, integers, integers.Rank()-1)
	if !ok || w.offsets != nil && conv.Groups > 1 {
		return nil, math.Inf(1)
	}
	form, cycles := q.choose([]productForm{wordsConv(b, a, w.moved, conv, shape, quad)})
	product := func() *ir.Value { return form.emit(b) }
	// Processors without dot products may do better by Winograd's algorithm.
	if depth, _ := depthOf(n).Const(); integers.Shape[1].Offset()%quad == 0 && winograd.FitsInt32(depth) {
		_, direct := q.choosePaired(b, n)
		if inPatches, fewer := q.winograd(b, n, a, w.moved); fewer < direct {
			product = inPatches
		}
	}
	windowSums := func(b *ir.Builder) *ir.Value {
		sums := b.Reduce(ir.Add, b.Cast(a, ir.Int32), 1)
		for i := range conv.Strides {
			sums = b.Windows(sums, 2+i, shape[2+i], dim.Of(conv.Strides[i]), integers.Shape[2+i], dim.Of(conv.Dilations[i]))
		}
		taps := ir.Iota(sums.Rank())[len(shape):]
		return b.Squeeze(b.Reduce(ir.Add, sums, taps...), taps...)
	}
	activations := func() *ir.Value { return w.ifMoved(b, windowSums) }
	return func() *ir.Value {
		return w.correct(b, product(), zero, func(v *ir.Value) *ir.Value { return b.Along(v, 1, len(shape)) }, activations)
	}, cycles
}
