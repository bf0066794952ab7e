package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// roundingKey is equal for the weights that are stored once.
type roundingKey struct {
	name    string
	axis    int
	blocked bool
}

// round returns a weight of the layer as integers. Layers that share it get the first one's.
func (q *Quantizer) round(l *Layer, w *weight, blocked bool) *rounded {
	key := roundingKey{w.name, w.axis, blocked}
	if w.twin != nil && !blocked {
		key = roundingKey{w.twin.name, w.twin.axis, false}
	}
	if q.rounded[key] == nil {
		job := rounding{weight: w, inputs: q.inputsOf(l, w), blocked: blocked, limit: math.MaxInt8, floors: q.scaleFloors(l), adjust: q.untiedScales(l)}
		job.pairedTaps, job.oneScale = q.pairedTaps(l), q.hasOneScale(l)
		if q.Options.ReduceRange {
			job.limit = math.MaxInt8 / 2
		}
		q.rounded[key] = job.run()
	}
	return q.rounded[key]
}

// hasOneScale reports whether the layer's channels share a scale. QNN wants that for a MatMul, and
// it lets an accelerator read the same codes along two axes.
func (q *Quantizer) hasOneScale(l *Layer) bool {
	return q.Options.For != "" && slices.ContainsFunc(l.sharers, func(sharer *Layer) bool {
		return readsSameCodes(l, sharer) && (q.Options.For == QNN && sharer.Op == "MatMul" || sharer.weights[0].axis != l.weights[0].axis)
	})
}

func readsSameCodes(a, b *Layer) bool {
	return a.takesBytes() && b.takesBytes() && a.weights[0].name == b.weights[0].name
}

// pairedTaps returns the taps for pairedScale, or 0 if the layer's sums cannot saturate.
func (q *Quantizer) pairedTaps(l *Layer) int {
	w, o := l.weights[0], q.Options
	taps := kernels.ElementCount(w.tensor.Shape[2:])
	isDepthwise := l.kind == convolution && w.depth() == taps && w.channels() == l.node.IntOr("group", 1)
	switch signedBytes := (o.Static || o.Symmetric) && o.For != QNN; {
	case !signedBytes || isDepthwise:
		return 0
	case l.kind == convolution && o.Static:
		return taps
	case l.kind == convolution || l.kind == dense || l.isTied:
		return 1
	}
	return 0
}

// inputsOf returns the moments of what each channel of a weight multiplies.
func (q *Quantizer) inputsOf(l *Layer, w *weight) func(channel int) moments {
	depth := w.depth()
	seen := q.seen[l.tap()]
	if seen == nil || !seen.hasMoments() || l.kind == transposed {
		// Most activations lean to one side. A table's elements are not summed at all.
		guess := moments{make([]float32, depth), slices.Repeat([]float32{1}, depth)}
		if l.kind == convolution || l.kind == dense {
			guess.mean = slices.Repeat([]float32{0.5}, depth)
		}
		return func(int) moments { return guess }
	}
	groups, taps := l.node.IntOr("group", 1), kernels.ElementCount(w.tensor.Shape[2:])
	byChannel := seen.moments()
	all := moments{make([]float32, groups*depth), make([]float32, groups*depth)}
	for k := range all.mean {
		all.mean[k], all.spread[k] = byChannel.mean[k/taps], byChannel.spread[k/taps]
	}
	return func(channel int) moments {
		first, _ := l.inputChannels(channel)
		start := first * taps
		return moments{all.mean[start:][:depth], all.spread[start:][:depth]}
	}
}

// layOut returns rows of bytes, one for each channel, as a tensor with the channels along axis.
func layOut(rows []int8, offset uint8, elem ir.DType, shape []int, axis int) *ir.Tensor {
	t := ir.NewTensor(elem, shape...)
	bytes, channels, inner := t.Bytes(), shape[axis], kernels.ElementCount(shape[axis+1:])
	depth := len(rows) / channels
	for c := range channels {
		at := c * inner
		for run := range slices.Chunk(rows[c*depth:][:depth], inner) {
			for i, code := range run {
				bytes[at+i] = uint8(code) + offset
			}
			at += channels * inner
		}
	}
	return t
}
