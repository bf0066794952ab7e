package quantize

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// This file has the layers that compute in float32, from weights that are stored in fewer bits.

// widened adds the nodes that make float32 of a stored weight.
func (w *writer) widened(l *Layer, wt *weight) string {
	switch {
	case w.inHalves():
		return w.widenedHalves(l, wt)
	case !w.inBlocks(l):
		return w.widenedBytes(l, wt)
	case l.kind != dense:
		return w.widenedBlocks(l, wt)
	case wt.axis == 0:
		return w.apply("Transpose", w.blockedMatrix(l, wt, 1))
	}
	return w.blockedMatrix(l, wt, 1)
}

// inHalves reports whether weights that no integer product reads are float16. Accelerators cannot cast bytes.
func (q *Quantizer) inHalves() bool { return q.Options.To == Float16 || q.Options.For != "" }

func (w *writer) float16Weight(l *Layer, wt *weight) string {
	return w.storeWeight(wt, "float16", func(stored *weight) *ir.Tensor { return w.halved(l, stored) })
}

// float16Scales stores the scales of float16Weight like byteScales. It returns "" if there are none.
func (w *writer) float16Scales(wt *weight, unitAxes int) string {
	scales := wt.halfScales()
	if scales == nil {
		return ""
	}
	return w.store(purpose{wt.name, "power" + strings.Repeat("_1", unitAxes), wt.axis}, func() *ir.Tensor {
		return ir.TensorOf(scales, channelShape(wt.channels(), unitAxes)...)
	})
}

func (w *writer) widenedHalves(l *Layer, wt *weight) string {
	values := w.cast(w.float16Weight(l, wt), ir.Float32)
	if scales := w.float16Scales(wt, len(wt.tensor.Shape)-wt.axis-1); scales != "" {
		return w.compute(wt.name+"_widened", "Mul", []string{values, scales})
	}
	return values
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
	elem, zero := ir.Int8, uint8(0)
	if l.lends || len(l.sharers) > 1 || wt.twin != nil { // as an integer product may store it
		elem, zero = w.Options.byteType()
	}
	codes := w.centred(w.byteWeight(l, wt, elem), zero)
	return w.compute(wt.name+"_widened", "Mul", []string{codes, w.byteScales(l, wt, len(wt.tensor.Shape)-wt.axis-1)})
}

// centred returns bytes as float32, less their zero point.
func (w *writer) centred(bytes string, zero uint8) string {
	codes := w.cast(bytes, ir.Float32)
	if zero == 0 {
		return codes
	}
	return w.apply("Sub", codes, w.number(ir.Float32, float64(zero)))
}

// inBlocks reports whether a layer gets 4 bits. Unless it is dense or a table, its channels must
// be rows, and it must be large: a small layer, such as a first or a depthwise convolution, has
// much of a model's error and little of its size.
func (q *Quantizer) inBlocks(l *Layer) bool {
	const leastDepth, leastCount = 4 * blockSize, 1 << 15
	switch w := l.weights[0]; {
	case q.Options.To != Int4:
		return false
	case l.kind == dense:
		return w.depth() >= blockSize
	case l.kind == table: // one of waves encodes positions
		return w.depth() >= blockSize && !l.lends && !w.isFixedBasis()
	}
	return l.kind != transposed && !slices.ContainsFunc(l.weights, func(wt *weight) bool {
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
		if w.roundsBlocks {
			x = w.roundedInBlocks(x, l.weights[0].depth())
		}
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
