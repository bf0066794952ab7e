package frontend

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var quantizeOperators = []operator{
	{"ConvInteger", 10, func(n *node) { n.out(n.integerConv(n.in(0), n.optional(2), n.in(1), n.optional(3))) }},
	{"DequantizeLinear", 10, lowerDequantize},
	{"DynamicQuantizeLinear", 11, func(n *node) { n.out(n.quantizeToRange(n.in(0))) }},
	{"MatMulInteger", 10, func(n *node) { n.out(n.integerMatMul(n.in(0), n.optional(2), n.in(1), n.optional(3))) }},
	{"QLinearConv", 10, func(n *node) { n.out(n.quantizedConv(n.in(0))) }},
	{"QLinearMatMul", 10, lowerQLinearMatMul},
	{"QuantizeLinear", 10, lowerQuantize},
}

func lowerQuantize(n *node) {
	elem, zero := n.dtype("output_dtype", ir.Uint8), n.optional(2)
	if zero == nil {
		zero = n.Scalar(elem, 0)
	} else if n.int("output_dtype", 0) != 0 && elem != zero.Elem {
		ir.Failf("attribute \"output_dtype\" is %v, but the zero point is %v", elem, zero.Elem)
	}
	precision, saturate := n.dtype("precision", ir.Float32), n.int("saturate", 1) != 0
	n.out(n.onGrid(n.in(0), n.in(1), zero, func(x, scale, zero *ir.Value) *ir.Value {
		x, scale = n.Cast(x, ir.Float32), n.Cast(scale, ir.Float32)
		if precision.IsNarrow() && precision.IsFloat() {
			quotient := n.Div(n.roundedTo(x, precision, false), n.roundedTo(scale, precision, false))
			x, scale = n.Cast(n.roundedTo(quotient, precision, false), ir.Float32), n.Like(scale, 1)
		}
		if zero.Elem.IsFloat() {
			return n.roundedTo(n.Add(n.Div(x, scale), zero), zero.Elem, saturate)
		}
		return n.quantized(x, scale, zero)
	}))
}

// quantized rounds float32 values to the integer type of zero.
func (n *node) quantized(x, scale, zero *ir.Value) *ir.Value {
	elem := zero.Elem
	least, most := elem.Limits()
	clamp := func(v *ir.Value) *ir.Value {
		return n.Apply(ir.Min, n.Apply(ir.Max, v, n.Like(v, least)), n.Like(v, most))
	}
	if elem == ir.Int32 {
		steps := n.Cast(n.Apply(ir.Round, n.Div(x, scale)), ir.Float64)
		return n.Cast(clamp(n.Add(steps, n.Cast(zero, ir.Float64))), elem)
	}
	q := n.Apply(ir.Quantize, x, n.Cast(scale, ir.Float32), zero)
	if elem.IsNarrow() {
		return clamp(q)
	}
	return q
}

func lowerDequantize(n *node) {
	q, scale := n.in(0), n.in(1)
	y := n.onGrid(q, scale, n.zeroPoint(2, q.Elem), n.dequantized)
	n.out(n.Cast(y, n.dtype("output_dtype", scale.Elem)))
}

// dequantized returns (q - zero) * scale as float32.
func (n *node) dequantized(q, scale, zero *ir.Value) *ir.Value {
	scale = n.Cast(scale, ir.Float32)
	if q.Elem.IsFloat() {
		return n.Mul(n.Cast(n.Sub(q, zero), ir.Float32), scale)
	}
	return n.Apply(ir.Dequantize, q, scale, zero)
}

// zeroPoint returns an optional input that is zero by default.
func (n *node) zeroPoint(i int, elem ir.DType) *ir.Value {
	if n.has(i) {
		return n.in(i)
	}
	return n.Scalar(elem, 0)
}

// onGrid calls apply with a scale and a zero point that broadcast against x, whether
// they hold for the whole tensor, for each position along an axis, or for each block of them.
func (n *node) onGrid(x, scale, zero *ir.Value, apply func(x, scale, zero *ir.Value) *ir.Value) *ir.Value {
	axis, block := n.int("axis", 1), n.int("block_size", 0)
	if block < 0 || block > dim.MaxSize {
		ir.Failf("attribute \"block_size\" is %d, which is out of range", block)
	}
	if block > 0 && scale.Count() != dim.One {
		return n.onBlocks(x, scale, zero, ir.Axis(axis, x.Rank()), dim.Of(block), apply)
	}
	spread := func(v *ir.Value) *ir.Value {
		if v.Count() == dim.One {
			return n.Reshape(v)
		}
		if v.Rank() != 1 {
			ir.Failf("without a block size, a scale or zero point must be a scalar or a vector, not of shape %v", v.Shape)
		}
		if x.Rank() == 1 {
			axis = 0
		}
		return n.Broadcast(n.Along(v, axis, x.Rank()), x.Shape)
	}
	return apply(x, spread(scale), spread(zero))
}

// onBlocks is onGrid for blocks along an axis, of which the last may be short.
func (n *node) onBlocks(x, scale, zero *ir.Value, axis int, block dim.Dim, apply func(x, scale, zero *ir.Value) *ir.Value) *ir.Value {
	size := x.Shape[axis]
	blocks := size.CeilDiv(block)
	spread := func(v *ir.Value, what string) *ir.Value {
		if v.Rank() == 0 {
			return v
		}
		return n.Unsqueeze(n.Conform(v, ir.WithDim(x.Shape, axis, blocks), what), axis+1)
	}
	none := make([]dim.Dim, x.Rank())
	whole := n.Pad(x, n.Like(x, 0), none, ir.WithDim(none, axis, blocks.Mul(block).Sub(size)))
	y := apply(n.SplitAxis(whole, axis, blocks, block), spread(scale, "the scale"), spread(zero, "the zero point"))
	return n.Slice(n.Flatten(y, axis, axis+2), axis, dim.Zero, size)
}

// quantizeToRange quantises x to uint8 on a grid that spans its values and zero.
func (n *node) quantizeToRange(x *ir.Value) (q, scale, zero *ir.Value) {
	x = n.Cast(x, ir.Float32)
	extreme := func(fn ir.Fn) *ir.Value {
		return n.Apply(fn, n.Reshape(n.Reduce(fn, x, ir.Iota(x.Rank())...)), n.Like(x, 0))
	}
	least, most := extreme(ir.Min), extreme(ir.Max)
	scale = n.Apply(ir.Select, n.Apply(ir.Equal, least, most), n.Like(x, 1), n.Div(n.Sub(most, least), n.Like(x, 255)))
	zero = n.Apply(ir.Quantize, n.Apply(ir.Neg, least), scale, n.Scalar(ir.Uint8, 0))
	return n.Apply(ir.Quantize, x, scale, zero), scale, zero
}

// lessZeroPoint widens q, to int32 if it holds integers, and subtracts zero unless that is nil.
// A vector of zero points runs along the given axis.
func (n *node) lessZeroPoint(q, zero *ir.Value, axis int) *ir.Value {
	wide := ir.Int32
	if q.Elem.IsFloat() {
		wide = ir.Float32
	}
	if zero == nil {
		return n.Cast(q, wide)
	}
	return n.Sub(n.Cast(q, wide), n.Broadcast(n.scalarOrAlong(n.Cast(zero, wide), axis, q.Rank()), q.Shape))
}

// scalarOrAlong makes a single number a scalar, and lays a vector along an axis of a tensor with this rank.
func (n *node) scalarOrAlong(v *ir.Value, axis, rank int) *ir.Value {
	switch {
	case v.Count() == dim.One:
		return n.Reshape(v)
	case v.Rank() == 1:
		return n.Along(v, axis, rank)
	}
	return v
}

// integerMatMul multiplies quantised matrices, whose zero points may be nil, exactly.
func (n *node) integerMatMul(a, aZero, b, bZero *ir.Value) *ir.Value {
	a, b = n.lessZeroPoint(a, aZero, -2), n.lessZeroPoint(b, bZero, -1)
	if a.Elem != b.Elem {
		a, b = n.Cast(a, ir.Float32), n.Cast(b, ir.Float32)
	}
	return n.MatMul(a, b)
}

// integerConv convolves quantised tensors, whose zero points may be nil, exactly.
func (n *node) integerConv(x, xZero, w, wZero *ir.Value) *ir.Value {
	return n.convolve(n.lessZeroPoint(x, xZero, 1), n.lessZeroPoint(w, wZero, 0))
}

// requantized puts sums of products, in units of sumScale, on the grid of scale and zero.
func (n *node) requantized(sums, sumScale, scale, zero *ir.Value) *ir.Value {
	factor := n.Div(sumScale, n.scalarOrAlong(n.Cast(scale, ir.Float32), -2, sums.Rank()))
	steps := n.Mul(n.Cast(sums, ir.Float32), n.Broadcast(factor, sums.Shape))
	zero = n.scalarOrAlong(zero, -2, sums.Rank())
	if zero.Elem.IsFloat() {
		return n.roundedTo(n.Add(steps, zero), zero.Elem, true)
	}
	return n.quantized(steps, n.Like(steps, 1), zero)
}

// productScale returns the unit of a matrix product whose operands have scales by row and by column.
func (n *node) productScale(a, b *ir.Value) *ir.Value {
	return n.Mul(n.scalarOrAlong(n.Cast(a, ir.Float32), 0, 2), n.scalarOrAlong(n.Cast(b, ir.Float32), 0, 1))
}

func lowerQLinearMatMul(n *node) {
	sums := n.integerMatMul(n.in(0), n.optional(2), n.in(3), n.optional(5))
	n.out(n.requantized(sums, n.productScale(n.in(1), n.in(4)), n.in(6), n.in(7)))
}

// quantizedConv is QLinearConv on x in place of the first input.
func (n *node) quantizedConv(x *ir.Value) *ir.Value {
	sums := n.plusChannelBias(n.integerConv(x, n.optional(2), n.in(3), n.optional(5)), n.optional(8))
	return n.requantized(sums, n.Mul(n.Reshape(n.in(1)), n.scalarOrAlong(n.in(4), 1, sums.Rank())), n.in(6), n.in(7))
}

// roundedTo rounds x to a narrow floating-point type.
func (n *node) roundedTo(x *ir.Value, elem ir.DType, saturate bool) *ir.Value {
	return n.Call("NarrowFloats", ir.TypeOf(elem, x.Shape...), []*ir.Value{x}, ir.IntParam(int(elem)), ir.BoolParam(saturate))
}
