package quantize

import (
	"math"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// byteType returns the type of 8-bit weights, and their zero point. Those of a dynamic model are
// unsigned unless asked otherwise, because ONNX Runtime's products of uint8 by int8 saturate
// on processors without VNNI.
func (o Options) byteType() (elem ir.DType, zero uint8) {
	if o.To == Int8 && !o.Static && !o.Symmetric && !o.ReduceRange {
		return ir.Uint8, 128
	}
	return ir.Int8, 0
}

// suitsDynamic reports whether a layer's input is worth scaling in each run. That takes two
// passes over it, which a convolution with short sums does not repay.
func suitsDynamic(l *Layer) bool {
	const leastConvDepth, leastConvChannels, mostDepth = 64, 128, math.MaxInt32 / (math.MaxUint8 * math.MaxUint8)
	depth := l.weights[0].depth()
	wideConv := l.kind == convolution && depth >= leastConvDepth && l.weights[0].channels() >= leastConvChannels && l.node.IntOr("group", 1) == 1
	return depth <= mostDepth && (l.kind == dense || wideConv)
}

// dynamicLayer adds a product of integers, on an input that is scaled to its range in each run.
func (w *writer) dynamicLayer(l *Layer, n *onnx.Node) {
	wt, y := l.weights[0], n.Outputs[0]
	unitAxes := len(wt.tensor.Shape) - 2
	elem, zeroPoint := w.Options.byteType()
	multiply := func(op, x, weights string, attrs []*onnx.Attr) string {
		scaled := w.once(purpose{source: x, form: "dynamic"}, func() []string {
			outputs := []string{w.names.Fresh(x + "_quantized"), w.names.Fresh(x + "_scale"), w.names.Fresh(x + "_zero")}
			w.define(outputs, "DynamicQuantizeLinear", []string{x})
			return outputs
		})
		zero := w.constant(wt.name+"_zero", scalar(elem, float64(zeroPoint)))
		scales := w.compute(y+"_scale", "Mul", []string{scaled[1], w.byteScales(l, wt, unitAxes)})
		sums := w.computeAs(n, op, []string{scaled[0], weights, scaled[2], zero}, attrs...)
		return w.compute(y+"_product", "Mul", []string{w.cast(sums, ir.Float32), scales})
	}
	if l.kind == dense {
		w.asMatMul(n, func(x string) string { return multiply("MatMulInteger", x, w.byteColumns(l, wt), nil) })
		return
	}
	sums := multiply("ConvInteger", n.Inputs[0], w.byteWeight(l, wt, elem), n.Attrs)
	switch shape := channelShape(wt.channels(), unitAxes); {
	case l.bias != nil:
		w.compute(y, "Add", []string{sums, w.constant(n.Inputs[2], l.bias.Reshaped(shape...))})
	case n.Input(2) != "":
		w.compute(y, "Add", []string{sums, w.reshape(n.Inputs[2], shape...)})
	}
	w.finish(n)
}

// byteColumns returns a dense layer's weight as bytes, with a column for each channel.
func (w *writer) byteColumns(l *Layer, wt *weight) string {
	elem, zero := w.Options.byteType()
	switch {
	case wt.axis == 1:
		return w.byteWeight(l, wt, elem)
	case wt.twin != nil:
		return w.compute(wt.name+"_columns", "Transpose", []string{w.byteWeight(l, wt, elem)})
	}
	return w.store(purpose{wt.name, "columns", 0}, func() *ir.Tensor {
		return layOut(w.round(l, wt, false).codes, zero, elem, []int{wt.depth(), wt.channels()}, 1)
	})
}
