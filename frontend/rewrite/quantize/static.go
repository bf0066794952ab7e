package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// staticLayer returns n with a DequantizeLinear before each input, which is the QDQ form.
func (w *writer) staticLayer(l *Layer, n *onnx.Node) *onnx.Node {
	wt, inputScale := l.weights[0], w.grids[n.Inputs[0]].scale
	var scales *ir.Tensor
	if w.hasOneScale(l) {
		first := l.sharers[slices.IndexFunc(l.sharers, func(sharer *Layer) bool { return readsSameCodes(l, sharer) })]
		g := grid{ir.Int8, w.round(first, first.weights[0], false).scales[0], 0}
		operands := append([]string{w.byteWeight(first, first.weights[0], ir.Int8)}, w.gridOperands(wt.name, g)...)
		n.Inputs[1], scales = w.compute(wt.name+"_widened", "DequantizeLinear", operands), scalar(ir.Float32, float64(g.scale))
	} else {
		zeros := w.store(purpose{wt.name, "zero", wt.axis}, func() *ir.Tensor { return ir.NewTensor(ir.Int8, wt.channels()) })
		operands := []string{w.byteWeight(l, wt, ir.Int8), w.byteScales(l, wt, 0), zeros}
		n.Inputs[1] = w.compute(wt.name+"_widened", "DequantizeLinear", operands, onnx.IntAttr("axis", wt.axis))
		scales = ir.VectorOf(w.round(l, wt, false).scales...)
	}
	n.Inputs[0] = w.throughGrid(n.Inputs[0])
	if w.hasIntegerBias(l) {
		n.Inputs[2] = w.integerBias(n.Inputs[2], l.bias, inputScale, scales)
	}
	return n
}

// gridOperands stores the scale and the zero point of a value's grid.
func (w *writer) gridOperands(x string, g grid) []string {
	return []string{w.constant(x+"_scale", scalar(ir.Float32, float64(g.scale))), w.constant(x+"_zero", scalar(g.elem, float64(g.zero)))}
}

// quantized adds a QuantizeLinear, and returns the operands of its DequantizeLinear.
func (w *writer) quantized(x string, g grid) []string {
	operands := w.gridOperands(x, g)
	return append([]string{w.compute(x+"_quantized", "QuantizeLinear", append([]string{x}, operands...))}, operands...)
}

// throughGrid returns x rounded to its grid. Runtimes want a DequantizeLinear for each reader.
func (w *writer) throughGrid(x string) string {
	operands := w.once(purpose{source: x, form: "static"}, func() []string { return w.quantized(x, w.grids[x]) })
	return w.compute(x+"_rounded", "DequantizeLinear", operands)
}

// largestBias leaves half of an int32 for the sum of products.
const largestBias = 1 << 30

func (q *Quantizer) hasIntegerBias(l *Layer) bool {
	return q.Options.Static && !q.Options.Symmetric && l.bias != nil && allFinite(ir.Data[float32](l.bias)) && l.node.FloatOr("alpha", 1) == 1 && l.node.FloatOr("beta", 1) == 1
}

// scaleFloors returns the least weight scales with which a static layer's bias fits an int32, or
// nil. They matter for a channel that training has switched off. Runtimes round a float32 bias alike.
func (q *Quantizer) scaleFloors(l *Layer) []float32 {
	g, hasRange := q.grids[l.node.Input(0)]
	if !hasRange || l.bias == nil || !allFinite(ir.Data[float32](l.bias)) {
		return nil
	}
	floors := make([]float32, l.bias.Len())
	for c := range floors {
		floors[c] = float32(min(math.Abs(l.bias.Float(c))/float64(g.scale)/(largestBias/2), math.MaxFloat32))
	}
	return floors
}

// integerBias returns a bias, widened from int32 in units of the sums that it is added to; or its
// own name if it does not fit. weightScales is a scalar, or has one for each element.
func (w *writer) integerBias(name string, bias *ir.Tensor, inputScale float32, weightScales *ir.Tensor) string {
	codes, scales := ir.NewTensor(ir.Int32, bias.Shape...), ir.NewTensor(ir.Float32, weightScales.Shape...)
	for c, weightScale := range ir.Data[float32](weightScales) {
		scales.SetFloat(c, float64(inputScale*weightScale))
	}
	for c := range bias.Len() {
		code := math.RoundToEven(bias.Float(c) / scales.Float(c%scales.Len()))
		if !(math.Abs(code) <= largestBias) { // the scales may be another layer's, which shares the weights
			return name
		}
		codes.SetFloat(c, code)
	}
	operands := []string{w.constant(name+"_int32", codes), w.constant(name+"_scale", scales)}
	return w.compute(name+"_widened", "DequantizeLinear", operands, onnx.IntAttr("axis", 0))
}
