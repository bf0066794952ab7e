package ir

import (
	"math"

	"github.com/onnxc/onnxc/rt/kernels"
)

// Bounds says which narrower types hold every element of a tensor exactly.
type Bounds struct {
	Integral          bool // all are integers, from Least to Most
	Least, Most       float64
	Float16, BFloat16 bool
}

// Bounds describes the numbers in t or, if it is sealed, any that it may have.
func (t *Tensor) Bounds() Bounds {
	switch {
	case t.IsSealed():
		return t.seal.bounds
	case t.Len() == 0:
		return integerBounds(0, 0)
	}
	switch t.Elem.Storage() {
	case Float32:
		return boundsOfFloats(Data[float32](t))
	case Int8:
		return boundsOfIntegers(Data[int8](t))
	case Uint8:
		return boundsOfIntegers(Data[uint8](t))
	case Int16:
		return boundsOfIntegers(Data[int16](t))
	case Uint16, Int32, Uint32, Int64:
		return boundsOfIntegers(t.Ints())
	}
	return boundsOfType(t.Elem)
}

// Within reports whether all elements are integers that an integer type holds.
func (b Bounds) Within(elem DType) bool {
	least, most := elem.Limits()
	return b.Integral && least <= b.Least && b.Most <= most
}

// integerBounds describes any integers in a range.
func integerBounds(least, most float64) Bounds {
	const float16Digits, bfloat16Digits = 11, 8
	size := max(-least, most)
	return Bounds{true, least, most, size <= 1<<float16Digits, size <= 1<<bfloat16Digits}
}

func boundsOfIntegers[T int8 | uint8 | int16 | int64](values []T) Bounds {
	least, most := values[0], values[0]
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	return integerBounds(float64(least), float64(most))
}

func boundsOfFloats(values []float32) Bounds {
	const lostByFloat16, lostByBFloat16 = 1<<13 - 1, 1<<16 - 1
	b := Bounds{true, math.Inf(1), math.Inf(-1), true, true}
	for _, v := range values {
		x, bits := float64(v), math.Float32bits(v)
		b.Integral = b.Integral && x == math.Trunc(x) && !math.IsInf(x, 0)
		b.Least, b.Most = min(b.Least, x), max(b.Most, x)
		b.BFloat16 = b.BFloat16 && bits&lostByBFloat16 == 0
		b.Float16 = b.Float16 && bits&lostByFloat16 == 0 && (isNormalFloat16(x) || kernels.RoundFloat(x, kernels.Float16, false) == v)
		if !b.Integral && !b.Float16 && !b.BFloat16 {
			return Bounds{}
		}
	}
	return b
}

// isNormalFloat16 reports whether x is of a size at which a float16 has all its bits.
func isNormalFloat16(x float64) bool { return math.Abs(x) >= 0x1p-14 && math.Abs(x) <= 65504 }

func boundsOfType(elem DType) Bounds {
	switch {
	case elem == Bool:
		return integerBounds(0, 1)
	case elem.IsInteger():
		return integerBounds(elem.Limits())
	case elem == BFloat16 || elem == Float8E8M0:
		return Bounds{BFloat16: true}
	}
	return Bounds{Float16: elem.IsFloat() && elem.IsNarrow(), BFloat16: elem.IsFloat() && elem.Bits() <= 8}
}

func (b Bounds) union(c Bounds) Bounds {
	return Bounds{b.Integral && c.Integral, min(b.Least, c.Least), max(b.Most, c.Most), b.Float16 && c.Float16, b.BFloat16 && c.BFloat16}
}

// boundsOfResult returns the bounds of a node's first output, from those of its inputs alone.
func boundsOfResult(n *Node, inputs []*Tensor) Bounds {
	elem := n.Output().Elem.Storage()
	switch op := n.Op.(type) {
	case *View, *Dense, *Gather:
		return inputs[0].Bounds()
	case *Concat, *Pad:
		all := inputs[0].Bounds()
		for _, t := range inputs[1:] {
			all = all.union(t.Bounds())
		}
		return all
	case *Elementwise:
		if exact := exactBounds(op.Fn, inputs); exact.survive(elem) {
			return exact
		}
	}
	return boundsOfType(elem)
}

// exactBounds describes the results of fn, were they neither rounded nor wrapped.
func exactBounds(fn Fn, inputs []*Tensor) Bounds {
	switch fn {
	case Convert:
		return inputs[0].Bounds()
	case RoundHalf:
		return Bounds{Float16: true}
	case Add, Sub:
		x, y := inputs[0].Bounds(), inputs[1].Bounds()
		if fn == Sub {
			y.Least, y.Most = -y.Most, -y.Least
		}
		if x.Integral && y.Integral {
			return integerBounds(x.Least+y.Least, x.Most+y.Most)
		}
	}
	return Bounds{}
}

// survive reports whether the bounds still hold once the numbers are stored as elem.
func (b Bounds) survive(elem DType) bool {
	const float32Digits = 24
	if elem.IsFloat() {
		return !b.Integral || max(-b.Least, b.Most) <= 1<<float32Digits
	}
	return elem.IsInteger() && b.Within(elem)
}
