package quantize

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// byteType returns the type of 8-bit weights, and their zero point. Those of a dynamic model are
// unsigned unless asked otherwise, which spares them the wider steps of pairedScale.
func (o Options) byteType() (elem ir.DType, zero uint8) {
	if o.To == Int8 && !o.Static && !o.Symmetric && !o.ReduceRange {
		return ir.Uint8, 128
	}
	return ir.Int8, 0
}

// suitsDynamic reports whether a layer's input is worth scaling in each run. That takes two
// passes over it and a dozen nodes, which a small layer or a convolution with short sums does not repay.
func suitsDynamic(l *Layer) bool {
	const leastWeights, leastConvDepth, leastConvChannels, mostDepth = 1536, 64, 128, math.MaxInt32 / (math.MaxUint8 * math.MaxUint8)
	depth := l.weights[0].depth()
	wideConv := l.kind == convolution && depth >= leastConvDepth && l.weights[0].channels() >= leastConvChannels &&
		l.node.IntOr("group", 1) == 1 && !strings.HasPrefix(l.node.TextOr("auto_pad", ""), "SAME")
	return depth <= mostDepth && l.Weights() >= leastWeights && (l.kind == dense || wideConv)
}

// scaledRows is a value as (bytes + offset) * scale, with an offset and a scale for each row.
// DynamicQuantizeLinear has one range for all rows, by which a row's answer would depend on its batch.
type scaledRows struct{ bytes, offset, scale string }

// scaleRows spreads x over the bytes. The rows lie along axes, and take their ranges from spanned.
func (w *writer) scaleRows(x, spanned string, axes ...int) []string {
	const leastRange = 1e-30 // so that a row of zeros has a scale to divide by
	op := w.apply
	least := op("Min", w.reduce("ReduceMin", spanned, axes...), w.number(ir.Float32, 0))
	most := op("Max", w.reduce("ReduceMax", spanned, axes...), w.number(ir.Float32, leastRange))
	scale := op("Mul", op("Sub", most, least), w.number(ir.Float32, 1.0/math.MaxUint8))
	inverse := op("Reciprocal", scale)
	offset := op("Round", op("Mul", least, inverse)) // whole, so that zero stays exact
	bytes := op("QuantizeLinear", op("Sub", op("Mul", x, inverse), offset), w.number(ir.Float32, 1), w.number(ir.Uint8, 0))
	return []string{bytes, offset, scale}
}

// matrixRows scales each row of a product's first factor.
func (w *writer) matrixRows(x string) scaledRows {
	made := w.once(purpose{source: x, form: "rows"}, func() []string { return w.scaleRows(x, x, -1) })
	return scaledRows{made[0], made[1], made[2]}
}

// batchItems scales each item of a convolution's input, padded first, since the byte for zero
// differs between them. If the model may drop a NaN or an infinity, that must not reach other
// windows, so it is left out of the range.
func (w *writer) batchItems(x string, rank int, pads []int64) scaledRows {
	made := w.once(purpose{source: x, form: fmt.Sprint("items", pads)}, func() []string {
		padded := x
		if slices.ContainsFunc(pads, func(pad int64) bool { return pad != 0 }) {
			none, half := []int64{0, 0}, len(pads)/2
			padded = w.compute("padded", "Pad", []string{x, w.constant("pads", ir.VectorOf(slices.Concat(none, pads[:half], none, pads[half:])...))})
		}
		spanned := x
		if w.flow.droppable[x] {
			spanned = w.finite(x)
		}
		return w.scaleRows(padded, spanned, ir.Iota(rank)[1:]...)
	})
	return scaledRows{made[0], made[1], made[2]}
}

// integerProduct adds MatMulInteger or ConvInteger, and what brings its sums back to float32.
func (w *writer) integerProduct(l *Layer, n *onnx.Node, op string, x scaledRows, weights string, attrs ...*onnx.Attr) string {
	wt := l.weights[0]
	unitAxes := len(wt.tensor.Shape) - 2
	elem, zero := w.Options.byteType()
	totals := w.store(purpose{wt.name, "total", wt.axis}, func() *ir.Tensor {
		return ir.TensorOf(w.round(l, wt, false).totals(), channelShape(wt.channels(), unitAxes)...)
	})
	sums := w.computeAs(n, op, []string{x.bytes, weights, w.number(ir.Uint8, 0), w.number(elem, float64(zero))}, attrs...)
	floats := w.compute(stepName, "Cast", []string{sums}, onnx.IntAttr("to", int(ir.Float32)))
	centred := w.apply("Add", floats, w.apply("Mul", x.offset, totals))
	return w.apply("Mul", w.apply("Mul", centred, w.byteScales(l, wt, unitAxes)), x.scale)
}

// dynamicLayer adds a product of integers, on an input whose rows are scaled to their ranges in each run.
func (w *writer) dynamicLayer(l *Layer, n *onnx.Node) {
	wt, y := l.weights[0], n.Outputs[0]
	if l.kind == dense {
		w.asMatMul(n, func(x string) string {
			return w.integerProduct(l, n, "MatMulInteger", w.matrixRows(x), w.byteColumns(l, wt))
		})
		return
	}
	var pads []int64
	if a := n.Attr("pads"); a != nil {
		pads = a.Ints
	}
	attrs := slices.DeleteFunc(n.Attrs, func(a *onnx.Attr) bool { return a.Name == "pads" })
	elem, _ := w.Options.byteType()
	rank := len(wt.tensor.Shape)
	sums := w.integerProduct(l, n, "ConvInteger", w.batchItems(n.Inputs[0], rank, pads), w.byteWeight(l, wt, elem), attrs...)
	switch shape := channelShape(wt.channels(), rank-2); {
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
	case wt.twin != nil || l.Owner().lends:
		return w.compute(wt.name+"_columns", "Transpose", []string{w.byteWeight(l, wt, elem)})
	}
	return w.store(purpose{wt.name, "columns", 0}, func() *ir.Tensor {
		return layOut(w.round(l, wt, false).codes, zero, elem, []int{wt.depth(), wt.channels()}, 1)
	})
}
