package quantize

import (
	"math"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// staticLayer adds n with a DequantizeLinear before each input, which is the QDQ form.
func (w *writer) staticLayer(l *Layer, n *onnx.Node) {
	wt, inputScale := l.weights[0], w.grids[n.Inputs[0]].scale
	zeros := w.store(purpose{wt.name, "zero", wt.axis}, func() *ir.Tensor { return ir.NewTensor(ir.Int8, wt.channels()) })
	operands := []string{w.byteWeight(l, wt, ir.Int8), w.byteScales(l, wt, 0), zeros}
	n.Inputs[0] = w.throughGrid(n.Inputs[0])
	n.Inputs[1] = w.compute(wt.name+"_widened", "DequantizeLinear", operands, onnx.IntAttr("axis", wt.axis))
	if codes, scales := w.wholeBias(l, inputScale); codes != nil {
		bias := n.Inputs[2]
		operands := []string{w.constant(bias+"_int32", codes), w.constant(bias+"_scale", scales)}
		n.Inputs[2] = w.compute(bias+"_widened", "DequantizeLinear", operands, onnx.IntAttr("axis", 0))
	}
	w.add(n)
}

// throughGrid returns x rounded to its grid. Runtimes want a DequantizeLinear for each reader.
func (w *writer) throughGrid(x string) string {
	operands := w.once(purpose{source: x, form: "static"}, func() []string {
		g := w.grids[x]
		scale, zero := w.constant(x+"_scale", scalar(ir.Float32, float64(g.scale))), w.constant(x+"_zero", scalar(g.elem, float64(g.zero)))
		return []string{w.compute(x+"_quantized", "QuantizeLinear", []string{x, scale, zero}), scale, zero}
	})
	return w.compute(x+"_rounded", "DequantizeLinear", operands)
}

// largestBias leaves half of an int32 for the sum of products.
const largestBias = 1 << 30

func (q *Quantizer) hasWholeBias(l *Layer) bool {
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

// wholeBias returns the bias in units of the layer's sums, and those units; or nil if it stays float32.
func (q *Quantizer) wholeBias(l *Layer, inputScale float32) (codes, scales *ir.Tensor) {
	if !q.hasWholeBias(l) {
		return nil, nil
	}
	codes, scales = ir.NewTensor(ir.Int32, l.bias.Len()), ir.NewTensor(ir.Float32, l.bias.Len())
	for c, weightScale := range q.round(l, l.weights[0], false).scales {
		scales.SetFloat(c, float64(inputScale*weightScale))
		code := math.RoundToEven(l.bias.Float(c) / scales.Float(c))
		if !(math.Abs(code) <= largestBias) { // the scales are another layer's, which shares the weights
			return nil, nil
		}
		codes.SetFloat(c, code)
	}
	return codes, scales
}
