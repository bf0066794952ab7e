package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// contribQuantizedOperators are the com.microsoft operators that ONNX Runtime's quantisers write.
var contribQuantizedOperators = []operator{
	{"DequantizeLinear", 1, lowerDequantize},
	{"DynamicQuantizeLSTM", 1, lowerDynamicQuantizeLSTM},
	{"DynamicQuantizeMatMul", 1, func(n *node) {
		a, scale, zero := n.quantizeToRange(n.in(0))
		n.out(n.plusBias(n.scaledProduct(a, scale, zero, n.in(1), n.in(2), n.optional(3)), n.optional(4)))
	}},
	{"GatherBlockQuantized", 1, lowerGatherBlockQuantized},
	{"MatMulIntegerToFloat", 1, func(n *node) {
		y := n.scaledProduct(n.in(0), n.in(2), n.optional(4), n.in(1), n.in(3), n.optional(5))
		n.out(n.Cast(n.plusBias(y, n.optional(6)), n.in(2).Elem))
	}},
	{"MatMulNBits", 1, lowerMatMulNBits},
	{"NhwcMaxPool", 1, func(n *node) {
		x := n.MoveAxis(n.in(0), -1, 1)
		n.out(n.MoveAxis(n.pool(ir.Max, x, n.leastOf(x), n.poolingOver(x)), 1, -1))
	}},
	{"QEmbedLayerNormalization", 1, lowerQuantizedEmbedLayerNorm},
	{"QGemm", 1, lowerQGemm},
	{"QLinearAdd", 1, func(n *node) { n.outOnGrid(n.Add(n.realInput(0), n.realInput(3)), 6, n.in(0).Elem) }},
	{"QLinearAveragePool", 1, throughReals(func(n *node, x *ir.Value) *ir.Value { return n.channelsFirst(x, n.averagePool) })},
	{"QLinearConcat", 1, lowerQLinearConcat},
	{"QLinearConv", 1, func(n *node) { n.out(n.channelsFirst(n.in(0), n.quantizedConv)) }},
	{"QLinearGlobalAveragePool", 1, throughReals(func(n *node, x *ir.Value) *ir.Value {
		return n.channelsFirst(x, func(x *ir.Value) *ir.Value { return n.Mean(x, spatialAxes(x)...) })
	})},
	{"QLinearLeakyRelu", 1, throughReals(func(n *node, x *ir.Value) *ir.Value { return n.leakyOf(x, n.Like(x, n.float("alpha", 0.01))) })},
	{"QLinearMul", 1, func(n *node) { n.outOnGrid(n.Mul(n.realInput(0), n.realInput(3)), 6, n.in(0).Elem) }},
	{"QLinearReduceMean", 1, throughReals(func(n *node, x *ir.Value) *ir.Value {
		axes := n.ints("axes", ir.Iota(x.Rank())...)
		if n.int("keepdims", 1) == 0 {
			return n.Squeeze(n.Mean(x, axes...), axes...)
		}
		return n.Mean(x, axes...)
	})},
	{"QLinearSigmoid", 1, throughReals(func(n *node, x *ir.Value) *ir.Value { return n.Apply(ir.Sigmoid, x) })},
	{"QLinearSoftmax", 1, throughReals(func(n *node, x *ir.Value) *ir.Value {
		n.need("opset")
		axis := n.axis("axis", -1, x.Rank())
		if n.int("opset", 0) >= 13 {
			return n.Softmax(x, axis)
		}
		return n.Reshape(n.Softmax(n.Flatten(x, axis, x.Rank()), axis), x.Shape...)
	})},
	{"QLinearWhere", 1, func(n *node) {
		n.outOnGrid(n.Apply(ir.Select, n.in(0), n.realInput(1), n.realInput(4)), 7, n.in(1).Elem)
	}},
	{"QuantizeLinear", 1, lowerQuantize},
}

// realInput dequantises input i by the scale and zero point that follow it.
func (n *node) realInput(i int) *ir.Value {
	return n.dequantized(n.in(i), n.Reshape(n.in(i+1)), n.Reshape(n.zeroPoint(i+2, n.in(i).Elem)))
}

// outOnGrid quantises the output by the scale in input i and the zero point that follows it.
func (n *node) outOnGrid(y *ir.Value, i int, elem ir.DType) {
	n.out(n.quantized(y, n.Reshape(n.in(i)), n.Reshape(n.zeroPoint(i+1, elem))))
}

// throughReals lowers an operator that dequantises its one operand, applies f and quantises.
func throughReals(f func(n *node, x *ir.Value) *ir.Value) func(*node) {
	return func(n *node) { n.outOnGrid(f(n, n.realInput(0)), 3, n.in(0).Elem) }
}

// channelsFirst applies f, which wants the channels second, whatever "channels_last" says of x.
func (n *node) channelsFirst(x *ir.Value, f func(*ir.Value) *ir.Value) *ir.Value {
	if n.flag("channels_last") {
		return n.MoveAxis(f(n.MoveAxis(x, -1, 1)), 1, -1)
	}
	return f(x)
}

func lowerQLinearConcat(n *node) {
	n.need("axis")
	var parts []*ir.Value
	for i := 2; i < max(len(n.inputs), 3); i += 3 {
		parts = append(parts, n.quantized(n.realInput(i), n.Reshape(n.in(0)), n.Reshape(n.in(1))))
	}
	n.out(n.Concat(n.int("axis", 0), parts...))
}

// scaledProduct multiplies quantised matrices and gives float32.
func (n *node) scaledProduct(a, aScale, aZero, b, bScale, bZero *ir.Value) *ir.Value {
	sums := n.Cast(n.integerMatMul(a, aZero, b, bZero), ir.Float32)
	return n.Mul(sums, n.Broadcast(n.productScale(aScale, bScale), sums.Shape))
}

func lowerQGemm(n *node) {
	a, b := n.transposedIf("transA", n.inRank(0, 2)), n.transposedIf("transB", n.inRank(3, 2))
	sums := n.plusBias(n.integerMatMul(a, n.optional(2), b, n.optional(5)), n.optional(6))
	unit := n.productScale(n.scaledBy(n.in(1), n.float("alpha", 1)), n.in(4))
	if n.has(7) {
		n.out(n.requantized(sums, unit, n.in(7), n.zeroPoint(8, a.Elem)))
	} else {
		n.out(n.Mul(n.Cast(sums, ir.Float32), n.Broadcast(unit, sums.Shape)))
	}
}

func lowerQuantizedEmbedLayerNorm(n *node) {
	const toScale, toZeroPoint = 6, 11 // from a table's place among the inputs
	n.embedAndNormalize(nil, func(input int, ids *ir.Value) *ir.Value {
		q := n.in(input)
		if ids != nil {
			q = n.Gather(n.inRank(input, 2), 0, ids)
		}
		return n.dequantized(q, n.Reshape(n.in(input+toScale)), n.Reshape(n.in(input+toZeroPoint)))
	})
}

func lowerDynamicQuantizeLSTM(n *node) {
	w, r := n.inRank(1, 3), n.inRank(2, 3)
	// byColumn shapes a scale or zero point, for each direction or also each column, like its weights.
	byColumn := func(i int) *ir.Value {
		v := n.in(i)
		if v.Rank() == 2 {
			return n.Unsqueeze(v, 1)
		}
		return n.Along(v, 0, 3)
	}
	lowerRecurrent(n, ir.LSTM, recurrentWeights{
		recurrence:     n.Transpose(n.dequantized(r, byColumn(10), byColumn(11)), 0, 2, 1),
		quantizeHidden: true,
		project: func(rows *ir.Value, directions, width dim.Dim) *ir.Value {
			stacked := n.Flatten(n.Transpose(n.Conform(w, []dim.Dim{directions, rows.Dim(-1), width}, "W"), 1, 0, 2), 1, 3)
			columns := func(i int) *ir.Value {
				return n.Flatten(n.Broadcast(byColumn(i), []dim.Dim{directions, dim.One, width}), 0, 3)
			}
			q, scale, zero := n.quantizeToRange(rows)
			return n.scaledProduct(q, scale, zero, stacked, columns(8), columns(9))
		},
	})
}

// packedBits returns the "bits" attribute, and how many such elements a byte holds.
func (n *node) packedBits() (bits int, perByte dim.Dim) {
	bits = n.int("bits", 4)
	if !slices.Contains([]int{2, 4, 8}, bits) {
		ir.Failf("attribute \"bits\" is %d, but must be 2, 4 or 8", bits)
	}
	return bits, dim.Of(8 / bits)
}

func lowerMatMulNBits(n *node) {
	n.ignore("accuracy_level") // permits less precision, which is not used
	x, depth, columns, block := n.in(0), n.positiveAttr("K", 0), n.positiveAttr("N", 0), n.positiveAttr("block_size", 0)
	bits, perByte := n.packedBits()
	if x.Rank() == 0 || block.Mod(perByte) != dim.Zero || n.in(1).Elem != ir.Uint8 {
		ir.Failf("cannot multiply %v by %v in blocks of %v", x.Type, n.in(1).Type, block)
	}
	x = n.Conform(x, ir.WithDim(x.Shape, x.Rank()-1, depth), "by attribute \"K\", the first operand")
	blocks := depth.CeilDiv(block)
	packed := n.Reshape(n.in(1), columns, blocks, block.Div(perByte))
	scales := n.Reshape(n.Cast(n.in(2), ir.Float32), columns, blocks)
	zeros := n.Full(ir.Float32, float64(int(1)<<(bits-1)), columns, blocks)
	if given := n.optional(3); given != nil && given.Elem.IsFloat() {
		zeros = n.Reshape(n.Cast(given, ir.Float32), columns, blocks)
	} else if given != nil {
		zeros = n.Cast(n.Slice(n.Unpack(n.Reshape(given, columns, blocks.CeilDiv(perByte)), bits), 1, dim.Zero, blocks), ir.Float32)
	}
	rows := n.Cast(x, ir.Float32)
	var y *ir.Value
	if n.has(4) { // each row of the weights names its block
		groups := n.Slice(n.Reshape(n.in(4), n.in(4).Count()), 0, dim.Zero, n.Facts().Min(depth, n.in(4).Count()))
		elements := n.Slice(n.Flatten(n.Cast(n.Unpack(packed, bits), ir.Float32), 1, 3), 1, dim.Zero, depth)
		y = n.MatMul(rows, n.Transpose(n.Mul(n.Sub(elements, n.Gather(zeros, 1, groups)), n.Gather(scales, 1, groups)), 1, 0))
	} else {
		y = n.Emit1(&ir.BlockMatMul{Bits: bits}, ir.TypeOf(ir.Float32, ir.WithDim(x.Shape, x.Rank()-1, columns)...), rows, packed, scales, zeros)
	}
	n.out(n.Cast(n.plusBias(y, n.optional(5)), x.Elem))
}

func lowerGatherBlockQuantized(n *node) {
	data, indices, scales, zeros := n.in(0), n.in(1), n.in(2), n.optional(3)
	gatherAxis, axis := n.axis("gather_axis", 0, data.Rank()), n.axis("quantize_axis", 1, data.Rank())
	block := n.positiveAttr("block_size", 128)
	bits, _ := n.packedBits()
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
	y := n.onBlocks(data, scales, zeros, axis, block, n.dequantized)
	if !picksFirst {
		y = n.Gather(y, gatherAxis, indices)
	}
	n.out(n.Cast(y, scales.Elem))
}
