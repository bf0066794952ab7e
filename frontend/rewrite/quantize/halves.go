package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

const (
	float16        = kernels.FloatFormat(ir.Float16)
	largestFloat16 = 65504
)

// halfScales returns a power of two for each channel that brings it to the top of float16's range.
// It is nil if the weights of each channel, and those of each input, reach the normal range as they are.
func (w *weight) halfScales() []float32 {
	const leastNormal, topExponent, leastExponent = 1.0 / (1 << 14), 14, -100
	if w.twin != nil {
		w = w.twin
	}
	channelPeaks, inputPeaks, row := make([]float32, w.channels()), make([]float32, w.depth()), make([]float32, w.depth())
	for c := range channelPeaks {
		channelPeaks[c] = peakOf(w.channel(c, row))
		for k, x := range row {
			inputPeaks[k] = max(inputPeaks[k], x, -x)
		}
	}
	isOutside := func(peak float32) bool { return peak > 0 && peak < leastNormal || peak > largestFloat16 }
	if !slices.ContainsFunc(channelPeaks, isOutside) && !slices.ContainsFunc(inputPeaks, isOutside) {
		return nil
	}
	scales := make([]float32, len(channelPeaks))
	for c, peak := range channelPeaks {
		_, exponent := math.Frexp(float64(peak))
		scales[c] = float32(math.Ldexp(1, max(exponent-topExponent, leastExponent)))
	}
	return scales
}

// halved returns a layer's weight, over its halfScales, as float16: the nearest values, balanced
// if the data has shown its input.
func (q *Quantizer) halved(l *Layer, w *weight) *ir.Tensor {
	if scales := w.halfScales(); scales != nil {
		w = &weight{axis: w.axis, tensor: w.mapChannels(func(channel int, row []float32) {
			for k := range row {
				row[k] /= scales[channel]
			}
		})}
	}
	if q.seen[l.tap()] == nil || l.weights[0].twin != nil {
		t := ir.NewTensor(ir.Float16, w.tensor.Shape...)
		out := ir.Data[float32](t)
		for i, x := range ir.Data[float32](w.tensor) {
			out[i] = kernels.RoundFloat(float64(x), float16, false)
		}
		return t
	}
	inputs, changes, b := q.inputsOf(l, w), make([]int8, w.depth()), balancer{}
	return w.mapChannels(func(channel int, row []float32) {
		b.reset()
		clear(changes)
		seen := inputs(channel)
		for k, x := range row {
			row[k] = b.halve(x, k, seen)
		}
		b.balance(changes)
		for k, change := range changes {
			if change != 0 {
				row[k] = nextHalf(row[k], change)
			}
		}
	}).As(ir.Float16)
}

// nextHalf returns the float16 that is one further from zero than x, or with -1 one nearer.
func nextHalf(x float32, change int8) float32 {
	return kernels.FloatFromBits(kernels.FloatBits(float64(x), float16, false)+uint16(change), float16)
}

// halve returns the float16 nearest to weight k, and notes the one on its other side as a flip.
func (b *balancer) halve(x float32, k int, inputs moments) float32 {
	const reach = 0.2
	nearest := kernels.RoundFloat(float64(x), float16, false)
	b.drift += (nearest - x) * inputs.mean[k]
	if nearest == x {
		return nearest
	}
	change := int8(1)
	if math.Abs(float64(nearest)) > math.Abs(float64(x)) {
		change = -1
	}
	step := nextHalf(nearest, change) - nearest
	if gap := max(0.5-(x-nearest)/step, 0); gap < reach {
		b.offer(flip{int32(k), change, step * inputs.mean[k], 2 * gap * step * step * inputs.spread[k]}, gap/reach)
	}
	return nearest
}
