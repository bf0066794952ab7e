package quantize

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// This file decides which static activations are quantised. A layer always reads its input
// rounded. A value is *on the grid* if all its other readers do so too, which lets a runtime
// keep it as bytes from one convolution to the next. Every other value stays float32: those
// after the last layer, and those around a transformer's products.

// onlyPicks reports whether each element of n's result is one of its first input's.
func onlyPicks(n *onnx.Node) bool {
	if is(n, "Resize") {
		mode := n.Attr("mode")
		return (mode == nil || mode.String == "nearest") && n.Attr("extrapolation_value") == nil
	}
	return is(n, "MaxPool", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "DepthToSpace", "SpaceToDepth")
}

// combinesBytes reports whether runtimes compute n on bytes, if all its inputs are.
func combinesBytes(n *onnx.Node) bool {
	return is(n, "Add", "Concat", "AveragePool", "GlobalAveragePool")
}

// needsFloats reports whether a node gains nothing from an input in bytes.
func (q *Quantizer) needsFloats(n *onnx.Node) bool {
	isConstant := func(name string) bool { return q.flow.producers[name] == nil }
	return q.layerOf[n] == nil && !onlyPicks(n) && (!combinesBytes(n) || slices.ContainsFunc(n.Inputs, isConstant))
}

// valuesOnGrid returns the values that are on the grid if the chosen layers are quantised.
// With fewer layers, they are fewer.
func (q *Quantizer) valuesOnGrid(choice Choice) map[string]bool {
	onGrid := map[string]bool{}
	if !q.Options.Static || q.Options.For == QNN {
		return onGrid
	}
	exact := map[string]bool{} // read by a layer that stays in float32
	for _, n := range slices.Backward(q.flow.nodes) {
		if l := q.layerOf[n]; l != nil && (!choice[l] || l.borrows) || onlyPicks(n) && exact[n.Outputs[0]] {
			exact[n.Inputs[0]] = true
		}
	}
	offGrid := func(name string) bool { return !onGrid[name] }
	for _, n := range q.flow.nodes {
		var y string
		switch l := q.layerOf[n]; {
		case l != nil:
			if choice[l] && (l.kind == convolution || l.kind == transposed) {
				y = q.flow.activated(n)
			}
		case onlyPicks(n) && onGrid[n.Inputs[0]]:
			y = n.Outputs[0]
		case combinesBytes(n) && !slices.ContainsFunc(n.Inputs, offGrid):
			y = q.flow.activated(n)
		}
		_, hasRange := q.grids[y]
		if q.flow.feeds[y] && !q.flow.escapes[y] && !exact[y] && (hasRange || q.grids == nil) {
			onGrid[y] = true
		}
	}
	return onGrid
}

// gridSource returns the value whose grid name has: itself, unless it is picked from one on the grid.
func (f *flow) gridSource(name string, onGrid map[string]bool) string {
	for n := f.producers[name]; n != nil && onlyPicks(n) && onGrid[n.Inputs[0]]; n = f.producers[name] {
		name = n.Inputs[0]
	}
	return name
}
