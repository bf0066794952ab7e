package contract

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// minNarrowWeights is the fewest floats for which a smaller form is worth a conversion at each load.
const minNarrowWeights = 1024

// storage is a form in memory that holds some weights exactly.
type storage struct {
	elem vec.Type
	bias int // of bytes: what is added to each
}

// load reads weights as lanes of float32, or of pairs of int16.
func (s storage) load(b *vec.Builder, p vec.Ptr, count vec.Int) vec.Vec {
	v := b.LoadAs(s.elem, p, count)
	switch {
	case s.elem == vec.I8Pair && s.bias != 0:
		return b.SubPairs(v, b.SplatBits(uint32(uint16(-s.bias))*0x10001))
	case s.elem == vec.I8 && s.bias != 0:
		return b.ToFloat(b.AddI32(v, b.SplatI32(int32(s.bias))))
	case s.elem == vec.I8:
		return b.ToFloat(v)
	}
	return v
}

// narrowFloats returns values in the smallest form that changes none of them.
func narrowFloats(values []float32) (*ir.Tensor, storage) {
	if len(values) >= minNarrowWeights {
		if bytes, bias, exact := toBytes(values); exact {
			return ir.VectorOf(bytes...), storage{vec.I8, bias}
		}
		if halves, exact := toHalves(values); exact {
			return ir.VectorOf(halves...), storage{elem: vec.F16}
		}
	}
	return ir.VectorOf(values...), storage{elem: vec.F32}
}

// narrowPairs is narrowFloats for the integers of a paired product.
func narrowPairs(values []int16) (*ir.Tensor, storage) {
	if bytes, bias, exact := toBytes(values); exact {
		return ir.VectorOf(bytes...), storage{vec.I8Pair, bias}
	}
	return ir.VectorOf(values...), storage{elem: vec.I32}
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
