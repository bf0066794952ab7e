package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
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
	if x.IsConstant() || wholeLimit(w) > math.MaxInt16 || n.Output().Count() == dim.Zero || w.Count() == dim.Zero {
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
// whole numbers; or nil if there are none.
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
		least, most = wholeRange(terms[1])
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
		bytes, zero = toUnsigned(b, bytes), b.Add(zero, b.Like(zero, 128))
	}
	return bytes, zero
}

// toUnsigned adds 128 to int8 values.
func toUnsigned(b *ir.Builder, v *ir.Value) *ir.Value {
	wide := b.Cast(v, ir.Int32)
	return b.Cast(b.Add(wide, b.Like(wide, 128)), ir.Uint8)
}

// byteWeights is constant weights, moved into the range of an int8.
type byteWeights struct {
	moved *ir.Value
	// These have a number for each sum. offsets is nil if no weight had to move.
	offsets, totals *ir.Value
}

// toByteWeights takes whole weights whose last axes are the depth of each sum. It reports
// false if the weights of some sum span more than a byte.
func toByteWeights(b *ir.Builder, w *ir.Value, depthAxes int) (byteWeights, bool) {
	whole := w.Constant()
	if whole == nil {
		return byteWeights{}, false
	}
	sums := whole.Shape[:len(whole.Shape)-depthAxes]
	moved, offsets, totals := ir.NewTensor(ir.Int8, whole.Shape...), ir.NewTensor(ir.Int32, sums...), ir.NewTensor(ir.Int32, sums...)
	depth, anyMoved := whole.Len()/totals.Len(), false
	for i := range totals.Len() {
		column, into := ir.Data[int16](whole)[i*depth:][:depth], ir.Data[int8](moved)[i*depth:]
		least, most := int32(slices.Min(column)), int32(slices.Max(column))
		if most-least > math.MaxUint8 {
			return byteWeights{}, false
		}
		offset, total := min(least-math.MinInt8, 0)+max(most-math.MaxInt8, 0), int32(0)
		for k, weight := range column {
			into[k], total = int8(int32(weight)-offset), total+int32(weight)
		}
		ir.Data[int32](offsets)[i], ir.Data[int32](totals)[i], anyMoved = offset, total, anyMoved || offset != 0
	}
	result := byteWeights{moved: b.Const(moved), totals: b.Const(totals)}
	if anyMoved {
		result.offsets = b.Const(offsets)
	}
	return result, true
}

// correct turns sums of the stored bytes into those of the whole numbers. shape makes a number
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

func (q quantisedLowering) bytesMatMul(b *ir.Builder, n *ir.Node, a, zero *ir.Value) (emit func() *ir.Value, cycles float64) {
	rank := a.Rank()
	a, y := withoutBatchRepeats(b, a, wholeAs(b, n.Inputs[1], ir.Int16))
	w, ok := toByteWeights(b, b.MoveAxis(y, rank-1, rank-2), 1)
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
	whole, shape := wholeAs(b, n.Inputs[1], ir.Int16), n.Output().Shape
	w, ok := toByteWeights(b, whole, whole.Rank()-1)
	if !ok || w.offsets != nil && conv.Groups > 1 {
		return nil, math.Inf(1)
	}
	form, cycles := q.choose([]productForm{wordsConv(b, a, w.moved, conv, shape, quad)})
	product := func() *ir.Value { return form.emit(b) }
	// Processors without dot products may do better by Winograd's algorithm.
	if depth, _ := depthOf(n).Const(); whole.Shape[1].Offset()%quad == 0 && contract.WholeWinogradFits(depth) {
		_, direct := q.choosePaired(b, n)
		if winograd, fewer := q.winograd(b, n, a, w.moved); fewer < direct {
			product = winograd
		}
	}
	activations := func() *ir.Value {
		sums := b.Reduce(ir.Add, b.Cast(a, ir.Int32), 1)
		for i := range conv.Strides {
			sums = b.Windows(sums, 2+i, shape[2+i], dim.Of(conv.Strides[i]), whole.Shape[2+i], dim.Of(conv.Dilations[i]))
		}
		taps := ir.Iota(sums.Rank())[len(shape):]
		return b.Squeeze(b.Reduce(ir.Add, sums, taps...), taps...)
	}
	return func() *ir.Value {
		return w.correct(b, product(), zero, func(v *ir.Value) *ir.Value { return b.Along(v, 1, len(shape)) }, activations)
	}, cycles
}
