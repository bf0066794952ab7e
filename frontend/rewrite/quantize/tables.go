package quantize

import (
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// table adds an embedding. It picks rows first, so that no runtime widens the whole table.
func (w *writer) table(l *Layer, n *onnx.Node) {
	wt, indices, y := l.weights[0], n.Inputs[1], n.Outputs[0]
	pick := func(stored string) string { return w.computeAs(n, "Gather", []string{stored, indices}) }
	scale := func(rows, scales string) {
		w.compute(y, "Mul", []string{rows, w.compute(y+"_scale", "Gather", []string{scales, indices})})
	}
	switch {
	case w.inHalves():
		rows := w.cast(pick(w.float16Weight(l, wt)), ir.Float32)
		if scales := w.float16Scales(wt, 1); scales != "" {
			scale(rows, scales)
		}
	case w.inBlocks(l.Owner()):
		w.blockedRows(l, w.cast(pick(w.nibbles(l)), ir.Float32), indices, y)
	default:
		elem, zero := w.Options.byteType() // as a product that is tied to the table stores it
		scale(w.centred(pick(w.byteWeight(l, wt, elem)), zero), w.byteScales(l, wt, 1))
	}
	w.finish(n)
}

// Gather takes no 4-bit type. So a block of a table is 16 bytes, whose low halves are its
// first 16 elements and whose high halves are the rest.
const halfBlock = blockSize / 2

func (w *writer) nibbles(l *Layer) string {
	wt := l.weights[0]
	return w.store(purpose{wt.name, "nibbles", 0}, func() *ir.Tensor {
		r := w.round(l, wt, true)
		t := ir.NewTensor(ir.Uint8, r.channels, r.blocks(), halfBlock)
		for c := range r.channels {
			packed := t.Bytes()[c*r.blocks()*halfBlock:]
			for k, code := range r.codes[c*r.depth:][:r.depth] {
				packed[k/blockSize*halfBlock+k%halfBlock] |= uint8(code) << (k % blockSize / halfBlock * 4)
			}
		}
		return t
	})
}

// blockedRows widens the bytes that were picked from nibbles, which are float32 by now.
func (w *writer) blockedRows(l *Layer, bytes, indices, y string) {
	wt := l.weights[0]
	r := w.round(l, wt, true)
	op := func(op string, inputs ...string) string { return w.compute(y+"_"+op, op, inputs) }
	number := func(x float64) string { return w.constant(y+"_factor", scalar(ir.Float32, x)) }
	sizes := func(values ...int) string { return w.constant(y+"_sizes", intVector(values...)) }
	scales := w.store(purpose{wt.name, "row_scale", 0}, func() *ir.Tensor { return ir.TensorOf(r.scales, r.channels, r.blocks(), 1) })
	zeros := w.store(purpose{wt.name, "row_zero", 0}, func() *ir.Tensor { return ir.TensorOf(r.zeros, r.channels, r.blocks(), 1) })

	high := op("Floor", op("Mul", bytes, number(1.0/16)))
	low := op("Sub", bytes, op("Mul", high, number(16)))
	codes := w.compute(y+"_codes", "Concat", []string{low, high}, onnx.IntAttr("axis", -1))
	blocks := op("Mul", op("Sub", codes, w.cast(op("Gather", zeros, indices), ir.Float32)), op("Gather", scales, indices))
	width := r.blocks() * blockSize
	rows := op("Reshape", blocks, w.compute(y+"_shape", "Concat", []string{op("Shape", indices), sizes(width)}, onnx.IntAttr("axis", 0)))
	if width != r.depth {
		op("Slice", rows, sizes(0), sizes(r.depth), sizes(-1))
	}
}
