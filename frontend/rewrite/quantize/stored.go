package quantize

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// This file has the layers that compute in float32, from weights that are stored in fewer bits.

// storedAs adds n, reading each of its weights from widen.
func (w *writer) storedAs(l *Layer, n *onnx.Node, widen func(*Layer, *weight) string) {
	for _, wt := range l.weights {
		n.Inputs[wt.input] = widen(l, wt)
	}
	w.add(n)
}

func (w *writer) float16Weight(l *Layer, wt *weight) string {
	return w.storeWeight(wt, "float16", func(stored *weight) *ir.Tensor { return w.halved(l, stored) })
}

func (w *writer) widenedFloat16(l *Layer, wt *weight) string {
	return w.cast(w.float16Weight(l, wt), ir.Float32)
}

// byteWeight stores a weight as int8, or as the uint8 of byteType.
func (w *writer) byteWeight(l *Layer, wt *weight, elem ir.DType) string {
	offset := uint8(0)
	if elem == ir.Uint8 {
		_, offset = w.Options.byteType()
	}
	return w.storeWeight(wt, elem.String(), func(stored *weight) *ir.Tensor {
		return layOut(w.round(l, wt, false).codes, offset, elem, stored.tensor.Shape, stored.axis)
	})
}

// byteScales stores the scales of byteWeight, with axes of size 1 after the channels.
func (w *writer) byteScales(l *Layer, wt *weight, unitAxes int) string {
	return w.store(purpose{wt.name, "scale" + strings.Repeat("_1", unitAxes), wt.axis}, func() *ir.Tensor {
		return ir.TensorOf(w.round(l, wt, false).scales, channelShape(wt.channels(), unitAxes)...)
	})
}

func channelShape(channels, unitAxes int) []int {
	return append([]int{channels}, slices.Repeat([]int{1}, unitAxes)...)
}

// widenedBytes uses Cast and Mul, which runtimes fold when they load a model. ONNX Runtime
// would run a DequantizeLinear each time.
func (w *writer) widenedBytes(l *Layer, wt *weight) string {
	codes := w.cast(w.byteWeight(l, wt, ir.Int8), ir.Float32)
	return w.compute(wt.name+"_widened", "Mul", []string{codes, w.byteScales(l, wt, len(wt.tensor.Shape)-wt.axis-1)})
}

// suitsBlocks reports whether a layer that is not dense gets 4 bits. Its channels must be rows,
// and it must be large: a small layer, such as a first or a depthwise convolution, has much
// of a model's error and little of its size.
func suitsBlocks(l *Layer) bool {
	const leastDepth, leastCount = 4 * blockSize, 1 << 15
	return l.kind != dense && l.kind != transposed && !slices.ContainsFunc(l.weights, func(wt *weight) bool {
		return kernels.ElementCount(wt.tensor.Shape[wt.axis+1:]) < leastDepth || wt.tensor.Len() < leastCount
	})
}

// blockedMatrix adds the DequantizeLinear of a weight in 4 bits, as a matrix with its channels along axis.
func (w *writer) blockedMatrix(l *Layer, wt *weight, axis int) string {
	r := w.round(l, wt, true)
	shape := func(depth int) []int { return slices.Insert([]int{depth}, axis, r.channels) }
	// Each body has a copy of its own, since ONNX Runtime cannot load a product by an outer graph's blocks.
	part := func(form string, build func() *ir.Tensor) string {
		return w.storeHere(purpose{wt.name, form + [...]string{"_rows", ""}[axis], wt.axis}, build)
	}
	codes := part("uint4", func() *ir.Tensor { return layOut(r.codes, 0, ir.Uint4, shape(r.depth), axis) })
	zeros := part("block_zero", func() *ir.Tensor { return layOut(r.zeros, 0, ir.Uint4, shape(r.blocks()), axis) })
	scales := part("block_scale", func() *ir.Tensor {
		rows := ir.TensorOf(r.scales, r.channels, r.blocks())
		return rows.Strided(0, slices.Insert([]int{1}, axis, r.blocks()), shape(r.blocks()))
	})
	return w.compute(wt.name+"_widened", "DequantizeLinear", []string{codes, scales, zeros}, onnx.IntAttr("axis", 1-axis), onnx.IntAttr("block_size", blockSize))
}

// blockedProduct writes the form that onnxc and ONNX Runtime multiply without widening it first.
func (w *writer) blockedProduct(l *Layer, n *onnx.Node) {
	w.asMatMul(n, func(x string) string {
		return w.computeAs(n, "MatMul", []string{x, w.blockedMatrix(l, l.weights[0], 1)})
	})
}

func (w *writer) widenedBlocks(l *Layer, wt *weight) string {
	shape := wt.tensor.Shape
	rows := &weight{name: wt.name, tensor: wt.tensor}
	if wt.axis > 0 {
		rows.tensor = wt.tensor.Reshaped(kernels.ElementCount(shape[:wt.axis+1]), kernels.ElementCount(shape[wt.axis+1:]))
	}
	return w.reshape(w.blockedMatrix(l, rows, 0), shape...)
}
