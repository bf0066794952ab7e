package weights

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// minNarrowWeights is the fewest floats for which a smaller form is worth a conversion at each load.
const minNarrowWeights = 1024

// Form is a way to hold some weights exactly in memory.
type Form struct {
	Elem vec.Type
	Bias int // of bytes: what is added to each
}

// Load reads weights as lanes of float32, or of pairs of int16.
func (f Form) Load(b *vec.Builder, p vec.Ptr, count vec.Int) vec.Vec {
	v := b.LoadAs(f.Elem, p, count)
	switch {
	case f.Elem == vec.I8Pair && f.Bias != 0:
		return b.SubPairs(v, b.SplatBits(uint32(uint16(-f.Bias))*0x10001))
	case f.Elem == vec.I8 && f.Bias != 0:
		return b.ToFloat(b.AddI32(v, b.SplatI32(int32(f.Bias))))
	case f.Elem == vec.I8:
		return b.ToFloat(v)
	}
	return v
}

// NarrowFloats returns values in the smallest form that changes none of them.
func NarrowFloats(values []float32) (*ir.Tensor, Form) {
	if len(values) >= minNarrowWeights {
		if bytes, bias, exact := toBytes(values); exact {
			return ir.VectorOf(bytes...), Form{vec.I8, bias}
		}
		if halves, exact := toHalves(values); exact {
			return ir.VectorOf(halves...), Form{Elem: vec.F16}
		}
	}
	return ir.VectorOf(values...), Form{Elem: vec.F32}
}

// NarrowPairs is NarrowFloats for the integers of a paired product.
func NarrowPairs(values []int16) (*ir.Tensor, Form) {
	if bytes, bias, exact := toBytes(values); exact {
		return ir.VectorOf(bytes...), Form{vec.I8Pair, bias}
	}
	return ir.VectorOf(values...), Form{Elem: vec.I32}
}

// toBytes encodes values as bytes plus a bias, if they are whole numbers that span no more.
func toBytes[T int16 | float32](values []T) (bytes []int8, bias int, exact bool) {
	least, most := 0, 0
	for _, v := range values {
		if f := float64(v); !(math.Abs(f) <= math.MaxUint8) || f != math.Trunc(f) {
			return nil, 0, false
		}
		least, most = min(least, int(v)), max(most, int(v))
	}
	if most-least > math.MaxUint8 {
		return nil, 0, false
	}
	bias = min(least-math.MinInt8, 0) + max(most-math.MaxInt8, 0)
	bytes = make([]int8, len(values))
	for i, v := range values {
		bytes[i] = int8(int(v) - bias)
	}
	return bytes, bias, true
}

// toHalves encodes values as float16, if that changes none of them.
func toHalves(values []float32) (halves []uint16, exact bool) {
	const droppedBits = 1<<13 - 1
	if slices.ContainsFunc(values, func(v float32) bool { return math.Float32bits(v)&droppedBits != 0 }) {
		return nil, false
	}
	halves = make([]uint16, len(values))
	for i, v := range values {
		halves[i] = kernels.FloatBits(float64(v), kernels.Float16, false)
		if kernels.FloatFromBits(halves[i], kernels.Float16) != v {
			return nil, false
		}
	}
	return halves, true
}
