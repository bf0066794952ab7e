package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// AsInONNXRuntime returns a model that computes what ONNX Runtime makes of Quantize(choice) by
// default, or nil if that is the same. It rounds the input of each 4-bit product to bytes.
func (q *Quantizer) AsInONNXRuntime(choice Choice) *onnx.Model {
	if !slices.ContainsFunc(q.Layers, func(l *Layer) bool { return choice[l] && l.kind == dense && q.inBlocks(l) }) {
		return nil
	}
	w := q.newWriter(choice)
	w.roundsBlocks = true
	return w.model()
}

// roundedInBlocks returns x with each block of its rows rounded to an int8 about zero.
func (w *writer) roundedInBlocks(x string, depth int) string {
	const leastPeak = 1e-30
	op := w.apply
	sizes := func(values ...int) string { return w.constant(stepName, intVector(values...)) }
	whole := (depth + blockSize - 1) / blockSize * blockSize
	blocks := w.reshape(op("Pad", w.reshape(x, -1, depth), sizes(0, 0, 0, whole-depth)), -1, blockSize)
	peak := op("Max", w.reduce("ReduceMax", op("Abs", blocks), 1), w.number(ir.Float32, leastPeak))
	scale := op("Div", peak, w.number(ir.Float32, math.MaxInt8))
	rounded := op("Mul", op("Round", op("Div", blocks, scale)), scale)
	rows := op("Slice", w.reshape(rounded, -1, whole), sizes(0), sizes(depth), sizes(1))
	return w.compute(stepName, "Reshape", []string{rows, op("Shape", x)}, onnx.IntAttr("allowzero", 1))
}
