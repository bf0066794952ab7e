package contrib

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// codebooks gives the value of each 4-bit code in bitsandbytes' formats, FP4 and NF4.
var codebooks = [][]float32{
	{0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25, 0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25},
	{
		-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0,
		0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1,
	},
}

// lowerMatMulBnb4 lowers a product by a matrix of codes, two to a byte with the high half first.
// Its blocks, each with a scale, run on from one column into the next.
func lowerMatMulBnb4(n *lowering.Node) {
	n.Ignore("training_mode") // says only what a backward pass may keep
	n.Need("quant_type")
	x, depth, columns, block := n.In(0), n.PositiveAttr("K", 0), n.PositiveAttr("N", 0), n.PositiveAttr("block_size", 0)
	format := n.Int("quant_type", 0)
	if format < 0 || format >= len(codebooks) || n.In(1).Elem != ir.Uint8 {
		ir.Failf("the weights are %v with \"quant_type\" %d, but must be uint8 with 0 (FP4) or 1 (NF4)", n.In(1).Elem, format)
	}
	var byByte []float32
	for packed := range 256 {
		byByte = append(byByte, codebooks[format][packed>>4], codebooks[format][packed&15])
	}
	count := depth.Mul(columns)
	packed, scales := n.Reshape(n.In(1), count.CeilDiv(dim.Of(2))), n.Reshape(n.Cast(n.In(2), ir.Float32), count.CeilDiv(block), dim.One)
	everyWeight := func(v *ir.Value) *ir.Value {
		return n.Reshape(n.Slice(n.Flatten(v, 0, 2), 0, dim.Zero, count), columns, depth)
	}
	values := n.Gather(n.Const(ir.TensorOf(byByte, 256, 2)), 0, n.Cast(packed, ir.Int32))
	weights := n.Mul(everyWeight(values), everyWeight(n.Broadcast(scales, ir.WithDim(scales.Shape, 1, block))))
	if n.Int("transB", 1) != 0 {
		weights = n.Transpose(weights, 1, 0)
	}
	n.Out(n.Cast(n.MatMul(n.Cast(x, ir.Float32), weights), x.Elem))
}
