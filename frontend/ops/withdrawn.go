package ops

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// withdrawnOperators were experimental, and left ONNX at opset 10. Old conversions still hold
// them, and ONNX Runtime still runs them.
var withdrawnOperators = []lowering.Operator{
	{Name: "Affine", Since: 1, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		return n.Add(ScaledBy(n, x, n.Float("alpha", 1)), n.Like(x, n.Float("beta", 0)))
	})},
	{Name: "Crop", Since: 1, Lower: lowerCrop},
	{Name: "DynamicSlice", Since: 1, Lower: lowerSlice},
	{Name: "ImageScaler", Since: 1, Lower: floatFunction(scaledImage)},
	{Name: "ParametricSoftplus", Since: 1, Lower: scaledAround(ir.Softplus)},
	{Name: "Scale", Since: 1, Lower: floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value { return ScaledBy(n, x, n.Float("scale", 1)) })},
	{Name: "ScaledTanh", Since: 1, Lower: scaledAround(ir.Tanh)},
}

// scaledAround lowers alpha * fn(beta * x).
func scaledAround(fn ir.Fn) func(*lowering.Node) {
	return floatFunction(func(n *lowering.Node, x *ir.Value) *ir.Value {
		n.Need("alpha", "beta")
		return ScaledBy(n, n.Apply(fn, ScaledBy(n, x, n.Float("beta", 0))), n.Float("alpha", 0))
	})
}

func scaledImage(n *lowering.Node, x *ir.Value) *ir.Value {
	y := ScaledBy(n, x, n.Float("scale", 1))
	if bias := n.Floats("bias"); len(bias) > 0 {
		return PlusChannelBias(n, y, n.Const(ir.VectorOf(bias...)))
	}
	return y
}

func lowerCrop(n *lowering.Node) {
	n.Need("border")
	x := n.InRank(0, 4)
	border := dim.List(PerAxis(n, "border", 4, 0)...) // left, top, right, bottom
	for i, size := range x.Shape[2:] {
		start := border[1-i]
		length := size.Sub(start).Sub(border[3-i])
		n.Require(n.Facts().LessEqual(dim.Zero, length), "the borders are wider than an axis of size %d", size)
		if len(n.Ints("scale")) > 0 {
			length = dim.Of(PerAxis(n, "scale", 2, 0)[i])
			n.Require(n.Facts().LessEqual(start.Add(length), size), "the crop ends at %d, beyond an axis of size %d", start.Add(length), size)
		}
		x = n.Slice(x, 2+i, start, length)
	}
	n.Out(x)
}

// lowerEarlyMeanVarianceNorm lowers MeanVarianceNormalization as it was before opset 9.
func lowerEarlyMeanVarianceNorm(n *lowering.Node) {
	x := n.In(0)
	axes := append([]int{0}, SpatialAxes(x)...)
	if n.Flag("across_channels") {
		axes = ir.Iota(x.Rank())
	}
	if n.Int("normalize_variance", 1) == 0 {
		n.Out(n.Sub(x, n.Mean(x, axes...)))
		return
	}
	n.Out(withUnitVariance(n, x, axes))
}
