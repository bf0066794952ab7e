package weights

import (
	"fmt"
	"math"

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
	return f.Decode(b, b.LoadAs(f.Elem, p, count))
}

// Decode is what Load does once it has read elements of type Elem.
func (f Form) Decode(b *vec.Builder, v vec.Vec) vec.Vec {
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

// Narrowest returns the first of the offered forms that changes no element of t, or else the
// full one: F32 for float32, and I32 for the int16 of a paired product.
func Narrowest(t *ir.Tensor, offered ...vec.Type) Form {
	bounds := t.Bounds()
	least, most := min(bounds.Least, 0), max(bounds.Most, 0)
	for _, elem := range offered {
		switch {
		case (elem == vec.I8 || elem == vec.I8Pair) && bounds.Integral && most-least <= math.MaxUint8:
			return Form{elem, ByteBias(int(least), int(most))}
		case elem == vec.U8 && bounds.Within(ir.Uint8), elem == vec.F16 && bounds.Float16, elem == vec.BF16 && bounds.BFloat16:
			return Form{Elem: elem}
		}
	}
	if t.Elem == ir.Int16 {
		return Form{Elem: vec.I32}
	}
	return Form{Elem: vec.F32}
}

// ForProduct returns the narrowest form in which a matrix product can read its panels.
func ForProduct(t *ir.Tensor) Form {
	switch {
	case t.Elem == ir.Int16:
		return Narrowest(t, vec.I8Pair)
	case t.Len() < minNarrowWeights:
		return Form{Elem: vec.F32}
	}
	return Narrowest(t, vec.I8, vec.F16)
}

// ByteBias returns the least amount whose subtraction brings a range that spans no more than
// a byte into that of an int8.
func ByteBias(least, most int) int { return min(least-math.MinInt8, 0) + max(most-math.MaxInt8, 0) }

// Store returns t in a form that Narrowest has chosen for it.
func (f Form) Store(t *ir.Tensor) *ir.Tensor {
	if f.Elem == vec.F32 || f.Elem == vec.I32 {
		return t
	}
	return t.Derive(fmt.Sprint("narrow ", f), f.encode).Reshaped(t.Shape...)
}

func (f Form) encode(t *ir.Tensor) *ir.Tensor {
	if f.Elem == vec.I8Pair {
		return converted(ir.Data[int16](t), func(v int16) int8 { return int8(int(v) - f.Bias) })
	}
	values := ir.Data[float32](t)
	switch f.Elem {
	case vec.I8:
		return converted(values, func(v float32) int8 { return int8(int(v) - f.Bias) })
	case vec.U8:
		return converted(values, func(v float32) uint8 { return uint8(v) })
	case vec.BF16:
		return converted(values, func(v float32) uint16 { return uint16(math.Float32bits(v) >> 16) })
	}
	return converted(values, func(v float32) uint16 { return kernels.FloatBits(float64(v), kernels.Float16, false) })
}

func converted[From, To ir.Element](values []From, convert func(From) To) *ir.Tensor {
	results := make([]To, len(values))
	for i, v := range values {
		results[i] = convert(v)
	}
	return ir.VectorOf(results...)
}
