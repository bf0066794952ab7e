package contrib

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// quantizedOperators are the com.microsoft operators that ONNX Runtime's quantisers write.
var quantizedOperators = []lowering.Operator{
	{Name: "DequantizeLinear", Since: 1, Lower: ops.LowerDequantize},
	{Name: "DynamicQuantizeLSTM", Since: 1, Lower: lowerDynamicQuantizeLSTM},
	{Name: "DynamicQuantizeMatMul", Since: 1, Lower: func(n *lowering.Node) {
		a, scale, zero := n.QuantizeToRange(n.In(0))
		n.Out(ops.PlusBias(n, scaledProduct(n, a, scale, zero, n.In(1), n.In(2), n.Optional(3)), withoutLeadingOnes(n, n.Optional(4))))
	}},
	{Name: "GatherBlockQuantized", Since: 1, Lower: lowerGatherBlockQuantized},
	{Name: "MatMulBnb4", Since: 1, Lower: lowerMatMulBnb4},
	{Name: "MatMulIntegerToFloat", Since: 1, Lower: func(n *lowering.Node) {
		y := scaledProduct(n, n.In(0), n.In(2), n.Optional(4), n.In(1), n.In(3), n.Optional(5))
		n.Out(n.Cast(ops.PlusBias(n, y, withoutLeadingOnes(n, n.Optional(6))), n.In(2).Elem))
	}},
	{Name: "MatMulNBits", Since: 1, Lower: lowerMatMulNBits},
	{Name: "NhwcMaxPool", Since: 1, Lower: func(n *lowering.Node) {
		x := n.MoveAxis(n.In(0), -1, 1)
		n.Out(n.MoveAxis(ops.Pool(n, ir.Max, x, ops.LeastOf(n, x), ops.PoolingOver(n, x)), 1, -1))
	}},
	{Name: "QEmbedLayerNormalization", Since: 1, Lower: lowerQuantizedEmbedLayerNorm},
	{Name: "QGemm", Since: 1, Lower: lowerQGemm},
	{Name: "QLinearAdd", Since: 1, Lower: lowerQLinearAdd},
	{Name: "QLinearAveragePool", Since: 1, Lower: throughReals(func(n *lowering.Node, x *ir.Value) *ir.Value { return channelsFirst(n, x, ops.AveragePool) })},
	{Name: "QLinearConcat", Since: 1, Lower: lowerQLinearConcat},
	{Name: "QLinearConv", Since: 1, Lower: func(n *lowering.Node) { n.Out(channelsFirst(n, n.In(0), ops.QuantizedConv)) }},
	{Name: "QLinearGlobalAveragePool", Since: 1, Lower: throughReals(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return channelsFirst(n, x, func(n *lowering.Node, x *ir.Value) *ir.Value { return n.Mean(x, ops.SpatialAxes(x)...) })
	})},
	{Name: "QLinearLeakyRelu", Since: 1, Lower: throughReals(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return ops.LeakyOf(n, x, n.Like(x, n.Float("alpha", 0.01)))
	})},
	{Name: "QLinearMul", Since: 1, Lower: func(n *lowering.Node) { outOnGrid(n, n.Mul(realInput(n, 0), realInput(n, 3)), 6, n.In(0).Elem) }},
	{Name: "QLinearReduceMean", Since: 1, Lower: throughReals(func(n *lowering.Node, x *ir.Value) *ir.Value { return overAxes(n, x, n.Mean) })},
	{Name: "QLinearSigmoid", Since: 1, Lower: throughReals(func(n *lowering.Node, x *ir.Value) *ir.Value { return n.Apply(ir.Sigmoid, x) })},
	{Name: "QLinearSoftmax", Since: 1, Lower: throughReals(func(n *lowering.Node, x *ir.Value) *ir.Value {
		n.Need("opset")
		axis := n.Axis("axis", -1, x.Rank())
		if n.Int("opset", 0) >= 13 {
			return n.Softmax(x, axis)
		}
		return n.Reshape(n.Softmax(n.Flatten(x, axis, x.Rank()), axis), x.Shape...)
	})},
	{Name: "QLinearWhere", Since: 1, Lower: func(n *lowering.Node) {
		outOnGrid(n, n.Apply(ir.Select, n.In(0), realInput(n, 1), realInput(n, 4)), 7, n.In(1).Elem)
	}},
	{Name: "QuantizeLinear", Since: 1, Lower: ops.LowerQuantize},
}

// realInput dequantises input i by the scale and zero point that follow it.
func realInput(n *lowering.Node, i int) *ir.Value {
	return ops.Dequantized(n, n.In(i), n.Reshape(n.In(i+1)), n.Reshape(ops.ZeroPoint(n, i+2, n.In(i).Elem)))
}

// outOnGrid quantises the output by the scale in input i and the zero point that follows it.
func outOnGrid(n *lowering.Node, y *ir.Value, i int, elem ir.DType) {
	n.Out(ops.Quantized(n, y, n.Reshape(n.In(i)), n.Reshape(ops.ZeroPoint(n, i+1, elem))))
}

// throughReals lowers an operator that dequantises its one operand, applies f and quantises.
func throughReals(f func(n *lowering.Node, x *ir.Value) *ir.Value) func(*lowering.Node) {
	return func(n *lowering.Node) { outOnGrid(n, f(n, realInput(n, 0)), 3, n.In(0).Elem) }
}

// channelsFirst applies f, which wants the channels second, whatever "channels_last" says of x.
func channelsFirst(n *lowering.Node, x *ir.Value, f func(*lowering.Node, *ir.Value) *ir.Value) *ir.Value {
	if n.Flag("channels_last") {
		return n.MoveAxis(f(n, n.MoveAxis(x, -1, 1)), 1, -1)
	}
	return f(n, x)
}

// lowerQLinearAdd adds in steps of the output's scale, as ONNX Runtime does, so that no element is divided.
func lowerQLinearAdd(n *lowering.Node) {
	unit := n.Cast(n.Reshape(n.In(6)), ir.Float32)
	steps := func(i int) *ir.Value {
		ratio := n.Div(n.Cast(n.Reshape(n.In(i+1)), ir.Float32), unit)
		return ops.Dequantized(n, n.In(i), ratio, n.Reshape(ops.ZeroPoint(n, i+2, n.In(i).Elem)))
	}
	n.Out(ops.Quantized(n, n.Add(steps(0), steps(3)), n.Like(unit, 1), n.Reshape(ops.ZeroPoint(n, 7, n.In(0).Elem))))
}

func lowerQLinearConcat(n *lowering.Node) {
	n.Need("axis")
	var parts []*ir.Value
	for i := 2; i < max(len(n.Inputs), 3); i += 3 {
		parts = append(parts, ops.Quantized(n, realInput(n, i), n.Reshape(n.In(0)), n.Reshape(n.In(1))))
	}
	n.Out(n.Concat(n.Int("axis", 0), parts...))
}

// scaledProduct multiplies quantised matrices and gives float32. Both scales broadcast against the sums, like the
// operands of the Mul nodes that ONNX Runtime has fused: either may be the weights', and a vector runs along the columns.
func scaledProduct(n *lowering.Node, a, aScale, aZero, b, bScale, bZero *ir.Value) *ir.Value {
	sums := n.Cast(ops.IntegerMatMul(n, a, aZero, b, bZero), ir.Float32)
	scale := n.Mul(withoutLeadingOnes(n, n.Cast(aScale, ir.Float32)), withoutLeadingOnes(n, n.Cast(bScale, ir.Float32)))
	return n.Mul(sums, n.Broadcast(scale, sums.Shape))
}

// withoutLeadingOnes drops the leading axes of size 1 from an operand, which may be nil. A fused
// node's result does not take its rank from them.
func withoutLeadingOnes(n *lowering.Node, v *ir.Value) *ir.Value {
	for v != nil && v.Rank() > 0 && v.Shape[0] == dim.One {
		v = n.Squeeze(v, 0)
	}
	return v
}

func lowerQGemm(n *lowering.Node) {
	a, b := ops.TransposedIf(n, "transA", n.InRank(0, 2)), ops.TransposedIf(n, "transB", n.InRank(3, 2))
	sums := ops.PlusBias(n, ops.IntegerMatMul(n, a, n.Optional(2), b, n.Optional(5)), n.Optional(6))
	unit := ops.ProductScale(n, ops.ScaledBy(n, n.In(1), n.Float("alpha", 1)), n.In(4))
	if n.Has(7) {
		n.Out(ops.Requantized(n, sums, unit, n.In(7), ops.ZeroPoint(n, 8, a.Elem)))
	} else {
		n.IgnoreInputs(8) // without a scale, the output is not quantised
		n.Out(n.Mul(n.Cast(sums, ir.Float32), n.Broadcast(unit, sums.Shape)))
	}
}

func lowerQuantizedEmbedLayerNorm(n *lowering.Node) {
	const toScale, toZeroPoint = 6, 11 // from a table's place among the inputs
	n.IgnoreInputs(4+toScale, 4+toZeroPoint)
	embedAndNormalize(n, nil, func(input int, ids *ir.Value) *ir.Value {
		q := n.In(input)
		if ids != nil {
			q = n.Gather(n.InRank(input, 2), 0, ids)
		}
		return ops.Dequantized(n, q, n.Reshape(n.In(input+toScale)), n.Reshape(n.In(input+toZeroPoint)))
	})
}

func lowerDynamicQuantizeLSTM(n *lowering.Node) {
	w, r := n.InRank(1, 3), n.InRank(2, 3)
	// byColumn shapes a scale or zero point, for each direction or also each column, like its weights.
	byColumn := func(i int) *ir.Value {
		v := n.In(i)
		if v.Rank() == 2 {
			return n.Unsqueeze(v, 1)
		}
		return n.Along(v, 0, 3)
	}
	ops.LowerRecurrent(n, ir.LSTM, ops.RecurrentWeights{
		Recurrence:     n.Transpose(ops.Dequantized(n, r, byColumn(10), byColumn(11)), 0, 2, 1),
		QuantizeHidden: true,
		Project: func(rows *ir.Value, directions, width dim.Dim) *ir.Value {
			stacked := n.Flatten(n.Transpose(n.Conform(w, []dim.Dim{directions, rows.Dim(-1), width}, "W"), 1, 0, 2), 1, 3)
			columns := func(i int) *ir.Value {
				return n.Flatten(n.Broadcast(byColumn(i), []dim.Dim{directions, dim.One, width}), 0, 3)
			}
			q, scale, zero := n.QuantizeToRange(rows)
			return scaledProduct(n, q, scale, zero, stacked, columns(8), columns(9))
		},
	})
}

// packedBits returns the "bits" attribute, and how many such elements a byte holds.
func packedBits(n *lowering.Node) (bits int, perByte dim.Dim) {
	bits = n.Int("bits", 4)
	if !slices.Contains([]int{2, 4, 8}, bits) {
		ir.Failf("attribute \"bits\" is %d, but must be 2, 4 or 8", bits)
	}
	return bits, dim.Of(8 / bits)
}

func lowerMatMulNBits(n *lowering.Node) {
	if n.Flag("weight_prepacked") {
		lowering.Refusef("the weights are packed for a GPU; build the model for the CPU")
	}
	const inBytes = 4 // the other levels permit 16 bits, which would be no faster
	level := n.Int("accuracy_level", 0)
	x, depth, columns, block := n.In(0), n.PositiveAttr("K", 0), n.PositiveAttr("N", 0), n.PositiveAttr("block_size", 0)
	bits, perByte := packedBits(n)
	if x.Rank() == 0 || block.Mod(perByte) != dim.Zero || n.In(1).Elem != ir.Uint8 {
		ir.Failf("cannot multiply %v by %v in blocks of %v", x.Type, n.In(1).Type, block)
	}
	x = n.Conform(x, ir.WithDim(x.Shape, x.Rank()-1, depth), "by attribute \"K\", the first operand")
	blocks := depth.CeilDiv(block)
	packed := n.Reshape(n.In(1), columns, blocks, block.Div(perByte))
	scales := n.Reshape(n.Cast(n.In(2), ir.Float32), columns, blocks)
	zeros := n.Full(ir.Float32, float64(int(1)<<(bits-1)), columns, blocks)
	if given := n.Optional(3); given != nil && given.Elem.IsFloat() {
		zeros = n.Reshape(n.Cast(given, ir.Float32), columns, blocks)
	} else if given != nil {
		zeros = n.Cast(n.Slice(n.Unpack(n.Reshape(given, columns, blocks.CeilDiv(perByte)), bits), 1, dim.Zero, blocks), ir.Float32)
	}
	rows := n.Cast(x, ir.Float32)
	var y *ir.Value
	if n.Has(4) { // each row of the weights names its block
		groups := n.Slice(n.Reshape(n.In(4), n.In(4).Count()), 0, dim.Zero, n.Facts().Min(depth, n.In(4).Count()))
		elements := n.Slice(n.Flatten(n.Cast(n.Unpack(packed, bits), ir.Float32), 1, 3), 1, dim.Zero, depth)
		y = n.MatMul(rows, n.Transpose(n.Mul(n.Sub(elements, n.Gather(zeros, 1, groups)), n.Gather(scales, 1, groups)), 1, 0))
	} else {
		op := &ir.BlockMatMul{Bits: bits, RoundsRows: level == inBytes && block.Mod(dim.Of(ir.RoundedBlock)) == dim.Zero}
		y = n.Emit1(op, ir.TypeOf(ir.Float32, ir.WithDim(x.Shape, x.Rank()-1, columns)...), rows, packed, scales, zeros)
	}
	n.Out(n.Cast(ops.PlusBias(n, y, n.Optional(5)), x.Elem))
}

func lowerGatherBlockQuantized(n *lowering.Node) {
	data, indices, scales, zeros := n.In(0), n.In(1), n.In(2), n.Optional(3)
	gatherAxis, axis := n.Axis("gather_axis", 0, data.Rank()), n.Axis("quantize_axis", 1, data.Rank())
	block := n.PositiveAttr("block_size", 128)
	bits, _ := packedBits(n)
	// Picking rows first keeps the table narrow.
	picksFirst := gatherAxis != axis && (data.Elem != ir.Uint8 || gatherAxis < data.Rank()-1)
	pick := func(v *ir.Value) *ir.Value {
		if picksFirst {
			return n.Gather(v, gatherAxis, indices)
		}
		return v
	}
	if picksFirst && axis > gatherAxis {
		axis += indices.Rank() - 1
	}
	data, scales = pick(data), pick(scales)
	switch {
	case data.Elem == ir.Uint8 && zeros == nil:
		data, zeros = n.Unpack(data, bits), n.Like(data, float64(int(1)<<(bits-1)))
	case data.Elem == ir.Uint8:
		data, zeros = n.Unpack(data, bits), n.Unpack(pick(zeros), bits)
		zeros = n.Slice(zeros, -1, dim.Zero, n.Facts().Min(scales.Dim(-1), zeros.Dim(-1)))
	case zeros == nil:
		zeros = n.Like(data, 0)
	default:
		zeros = pick(zeros)
	}
	y := ops.OnBlocks(n, data, scales, zeros, axis, block, ops.Dequantized)
	if !picksFirst {
		y = n.Gather(y, gatherAxis, indices)
	}
	n.Out(n.Cast(y, scales.Elem))
}
