package ops

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var quantizeOperators = []lowering.Operator{
	{Name: "ConvInteger", Since: 10, Lower: func(n *lowering.Node) { n.Out(integerConv(n, n.In(0), n.Optional(2), n.In(1), n.Optional(3))) }},
	{Name: "DequantizeLinear", Since: 10, Lower: LowerDequantize},
	{Name: "DynamicQuantizeLinear", Since: 11, Lower: func(n *lowering.Node) { n.Out(n.QuantizeToRange(n.In(0))) }},
	{Name: "MatMulInteger", Since: 10, Lower: func(n *lowering.Node) { n.Out(IntegerMatMul(n, n.In(0), n.Optional(2), n.In(1), n.Optional(3))) }},
	{Name: "QLinearConv", Since: 10, Lower: func(n *lowering.Node) { n.Out(QuantizedConv(n, n.In(0))) }},
	{Name: "QLinearMatMul", Since: 10, Lower: lowerQLinearMatMul},
	{Name: "QuantizeLinear", Since: 10, Lower: LowerQuantize},
}

// LowerQuantize lowers QuantizeLinear, in either domain.
func LowerQuantize(n *lowering.Node) {
	elem, zero := n.DType("output_dtype", ir.Uint8), n.Optional(2)
	if zero == nil {
		zero = n.Scalar(elem, 0)
	} else if n.Int("output_dtype", 0) != 0 && elem != zero.Elem {
		ir.Failf("attribute \"output_dtype\" is %v, but the zero point is %v", elem, zero.Elem)
	}
	precision, saturate := n.DType("precision", ir.Float32), n.Int("saturate", 1) != 0
	n.Out(onGrid(n, n.In(0), n.In(1), zero, func(n *lowering.Node, x, scale, zero *ir.Value) *ir.Value {
		x, scale = n.Cast(x, ir.Float32), n.Cast(scale, ir.Float32)
		if precision.IsNarrow() && precision.IsFloat() {
			quotient := n.Div(roundedTo(n, x, precision, false), roundedTo(n, scale, precision, false))
			x, scale = n.Cast(roundedTo(n, quotient, precision, false), ir.Float32), n.Like(scale, 1)
		}
		if zero.Elem.IsFloat() {
			return roundedTo(n, n.Add(n.Div(x, scale), zero), zero.Elem, saturate)
		}
		return Quantized(n, x, scale, zero)
	}))
}

// Quantized rounds float32 values to the integer type of zero.
func Quantized(n *lowering.Node, x, scale, zero *ir.Value) *ir.Value {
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

// LowerDequantize lowers DequantizeLinear, in either domain.
func LowerDequantize(n *lowering.Node) {
	q, scale := n.In(0), n.In(1)
	y := onGrid(n, q, scale, ZeroPoint(n, 2, q.Elem), Dequantized)
	n.Out(n.Cast(y, n.DType("output_dtype", scale.Elem)))
}

// Dequantized returns (q - zero) * scale as float32.
func Dequantized(n *lowering.Node, q, scale, zero *ir.Value) *ir.Value {
	scale = n.Cast(scale, ir.Float32)
	if q.Elem.IsFloat() {
		return n.Mul(n.Cast(n.Sub(q, zero), ir.Float32), scale)
	}
	return n.Apply(ir.Dequantize, q, scale, zero)
}

// ZeroPoint returns an optional input that is zero by default.
func ZeroPoint(n *lowering.Node, i int, elem ir.DType) *ir.Value {
	if n.Has(i) {
		return n.In(i)
	}
	return n.Scalar(elem, 0)
}

// onGrid calls apply with a scale and a zero point that broadcast against x, whether
// they hold for the whole tensor, for each position along an axis, or for each block of them.
func onGrid(n *lowering.Node, x, scale, zero *ir.Value, apply func(n *lowering.Node, x, scale, zero *ir.Value) *ir.Value) *ir.Value {
	axis, block := n.Int("axis", 1), n.Int("block_size", 0)
	if block < 0 || block > dim.MaxSize {
		ir.Failf("attribute \"block_size\" is %d, which is out of range", block)
	}
	if block > 0 && scale.Count() != dim.One {
		return OnBlocks(n, x, scale, zero, ir.Axis(axis, x.Rank()), dim.Of(block), apply)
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
	return apply(n, x, spread(scale), spread(zero))
}

// OnBlocks is onGrid for blocks along an axis, of which the last may be short.
func OnBlocks(n *lowering.Node, x, scale, zero *ir.Value, axis int, block dim.Dim, apply func(n *lowering.Node, x, scale, zero *ir.Value) *ir.Value) *ir.Value {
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
	y := apply(n, n.SplitAxis(whole, axis, blocks, block), spread(scale, "the scale"), spread(zero, "the zero point"))
	return n.Slice(n.Flatten(y, axis, axis+2), axis, dim.Zero, size)
}

// lessZeroPoint widens q, to int32 if it holds integers, and subtracts zero unless that is nil.
// A vector of zero points runs along the given axis.
func lessZeroPoint(n *lowering.Node, q, zero *ir.Value, axis int) *ir.Value {
	wide := ir.Int32
	if q.Elem.IsFloat() {
		wide = ir.Float32
	}
	if zero == nil {
		return n.Cast(q, wide)
	}
	return n.Sub(n.Cast(q, wide), n.Broadcast(scalarOrAlong(n, n.Cast(zero, wide), axis, q.Rank()), q.Shape))
}

// scalarOrAlong makes a single number a scalar, and lays a vector along an axis of a tensor with this rank.
func scalarOrAlong(n *lowering.Node, v *ir.Value, axis, rank int) *ir.Value {
	switch {
	case v.Count() == dim.One:
		return n.Reshape(v)
	case v.Rank() == 1:
		return n.Along(v, axis, rank)
	}
	return v
}

// IntegerMatMul multiplies quantised matrices, whose zero points may be nil, exactly.
func IntegerMatMul(n *lowering.Node, a, aZero, b, bZero *ir.Value) *ir.Value {
	a, b = lessZeroPoint(n, a, aZero, -2), lessZeroPoint(n, b, bZero, -1)
	if a.Elem != b.Elem {
		a, b = n.Cast(a, ir.Float32), n.Cast(b, ir.Float32)
	}
	return n.MatMul(a, b)
}

// integerConv convolves quantised tensors, whose zero points may be nil, exactly.
func integerConv(n *lowering.Node, x, xZero, w, wZero *ir.Value) *ir.Value {
	return Convolve(n, lessZeroPoint(n, x, xZero, 1), lessZeroPoint(n, w, wZero, 0))
}

// Requantized puts sums of products, in units of sumScale, on the grid of scale and zero.
func Requantized(n *lowering.Node, sums, sumScale, scale, zero *ir.Value) *ir.Value {
	factor := n.Div(sumScale, scalarOrAlong(n, n.Cast(scale, ir.Float32), -2, sums.Rank()))
	steps := n.Mul(n.Cast(sums, ir.Float32), n.Broadcast(factor, sums.Shape))
	zero = scalarOrAlong(n, zero, -2, sums.Rank())
	if zero.Elem.IsFloat() {
		return roundedTo(n, n.Add(steps, zero), zero.Elem, true)
	}
	return Quantized(n, steps, n.Like(steps, 1), zero)
}

// ProductScale returns the unit of a matrix product whose operands have scales by row and by column.
func ProductScale(n *lowering.Node, a, b *ir.Value) *ir.Value {
	return n.Mul(scalarOrAlong(n, n.Cast(a, ir.Float32), 0, 2), scalarOrAlong(n, n.Cast(b, ir.Float32), 0, 1))
}

func lowerQLinearMatMul(n *lowering.Node) {
	sums := IntegerMatMul(n, n.In(0), n.Optional(2), n.In(3), n.Optional(5))
	n.Out(Requantized(n, sums, ProductScale(n, n.In(1), n.In(4)), n.In(6), n.In(7)))
}

// QuantizedConv is QLinearConv on x in place of the first input.
func QuantizedConv(n *lowering.Node, x *ir.Value) *ir.Value {
	sums := PlusChannelBias(n, integerConv(n, x, n.Optional(2), n.In(3), n.Optional(5)), n.Optional(8))
	return Requantized(n, sums, n.Mul(n.Reshape(n.In(1)), scalarOrAlong(n, n.In(4), 1, sums.Rank())), n.In(6), n.In(7))
}

// roundedTo rounds x to a narrow floating-point type.
func roundedTo(n *lowering.Node, x *ir.Value, elem ir.DType, saturate bool) *ir.Value {
	return n.Call(library.NarrowFloats, ir.TypeOf(elem, x.Shape...), []*ir.Value{x}, ir.IntParam(int(elem)), ir.BoolParam(saturate))
}
