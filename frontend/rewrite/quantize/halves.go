package quantize

import (
	"math"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

const (
	float16        = kernels.FloatFormat(ir.Float16)
	largestFloat16 = 65504
)

// halved returns a layer's weight as float16: the nearest values, balanced if the data has shown its input.
func (q *Quantizer) halved(l *Layer, w *weight) *ir.Tensor {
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
