package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// layerUnit adds a layer for QNN. A table, or a product's first factor, must have the type of the
// result, so those weights have 16 bits like any other constant.
func (w *writer) layerUnit(l *Layer, n *onnx.Node) {
	if l.takesBytes() {
		w.addRounded(l.node, w.staticLayer(l, n))
	} else {
		w.unit(l.node, n)
	}
}

// unit adds n, a copy of source, with its operands and results on their grids.
func (w *writer) unit(source, n *onnx.Node) {
	for _, i := range unitOperands(n) {
		switch x := n.Inputs[i]; {
		case w.constants[x] == nil:
			n.Inputs[i] = w.throughGrid(x)
		case is(n, "MatMul", "Gemm") && i == 1:
			n.Inputs[i] = w.storedOnGrid(x, gridOf(w.constants[x], ir.Uint8))
		default:
			n.Inputs[i] = w.storedOnGrid(x, w.grids[x])
		}
	}
	if isNormalization(n) {
		g := gridOf(w.constants[n.Inputs[1]], ir.Uint8)
		n.Inputs[1] = w.storedOnGrid(n.Inputs[1], g)
		if bias := n.Input(2); bias != "" {
			n.Inputs[2] = w.integerBias(bias, w.constants[bias], w.grids[source.Inputs[0]].scale, scalar(ir.Float32, float64(g.scale)))
		}
	}
	w.addRounded(source, n)
}

// storedOnGrid returns a constant, widened from its codes.
func (w *writer) storedOnGrid(name string, g grid) string {
	operands := w.once(purpose{source: name, form: "on " + g.elem.String()}, func() []string {
		codes := w.store(purpose{source: name, form: g.elem.String()}, func() *ir.Tensor { return g.codes(w.constants[name]) })
		return append([]string{codes}, w.gridOperands(name, g)...)
	})
	return w.compute(name+"_widened", "DequantizeLinear", operands)
}

// unitResult is the purpose of the operands that widen a unit's result.
func unitResult(name string) purpose { return purpose{source: name, form: "unit"} }

// addRounded adds n, a copy of source, so that nothing but a QuantizeLinear reads its results.
// Their names go to the rounded values.
func (w *writer) addRounded(source, n *onnx.Node) {
	results := n.Outputs
	n.Outputs = slices.Clone(results)
	w.add(n)
	for i, y := range results {
		n.Outputs[i] = w.names.Fresh(y + "_exact")
		operands := w.quantized(n.Outputs[i], w.grids[source.Outputs[i]])
		w.made[unitResult(y)], w.made[purpose{source: y, form: "static"}] = operands, operands
		w.define([]string{y}, "DequantizeLinear", operands)
	}
}

// leaveUnits gives a node that computes in floating point its own view of each unit's result that it reads.
func (w *writer) leaveUnits(n *onnx.Node) {
	for i, x := range n.Inputs {
		if w.made[unitResult(x)] == nil || !readsElements(n) {
			continue
		}
		n.Inputs[i] = w.throughGrid(x)
		if is(n, "Conv", "ConvTranspose", "Gemm") { // ONNX Runtime would round the weights of a layer that it finds between two grids
			n.Inputs[i] = w.apply("Max", n.Inputs[i], w.number(ir.Float32, -math.MaxFloat32))
		}
	}
}
