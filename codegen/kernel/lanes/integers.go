package lanes

import (
	"math"
	"math/bits"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// integers is the arithmetic of one integer type.
type integers struct {
	*vec.Builder
	elem ir.DType
}

func applyInteger(b *vec.Builder, fn ir.Fn, elem ir.DType, args ...vec.Vec) vec.Vec {
	n, zero := integers{b, elem.Storage()}, Constant(b, elem, 0)
	switch fn {
	case ir.Add:
		return n.wrap(n.add(args[0], args[1]))
	case ir.Sub:
		return n.wrap(n.sub(args[0], args[1]))
	case ir.Mul:
		return n.wrap(n.mul(args[0], args[1]))
	case ir.Min:
		return n.ordered(n.pick(b.MinI32, b.MinI64)(n.ordered(args[0]), n.ordered(args[1])))
	case ir.Max:
		return n.ordered(n.pick(b.MaxI32, b.MaxI64)(n.ordered(args[0]), n.ordered(args[1])))
	case ir.Neg:
		return n.wrap(n.sub(zero, args[0]))
	case ir.Abs:
		if elem.IsUnsigned() {
			return args[0]
		}
		return n.wrap(n.pick(b.MaxI32, b.MaxI64)(args[0], n.sub(zero, args[0])))
	case ir.Scramble:
		fold := func(x vec.Vec, shift int) vec.Vec { return b.Xor(x, b.ShiftRight(x, shift)) }
		x := b.MulI32(fold(args[0], 16), b.SplatBits(0x85ebca6b))
		return fold(b.MulI32(fold(x, 13), b.SplatBits(0xc2b2ae35)), 16)
	}
	panic("lanes: " + string(fn) + " does not apply to " + elem.String())
}

func (n integers) pick(short, long func(x, y vec.Vec) vec.Vec) func(x, y vec.Vec) vec.Vec {
	if IsLong(n.elem) {
		return long
	}
	return short
}

func (n integers) add(x, y vec.Vec) vec.Vec { return n.pick(n.AddI32, n.AddI64)(x, y) }
func (n integers) sub(x, y vec.Vec) vec.Vec { return n.pick(n.SubI32, n.SubI64)(x, y) }
func (n integers) mul(x, y vec.Vec) vec.Vec { return n.pick(n.MulI32, n.MulI64)(x, y) }

func (n integers) less(x, y vec.Vec) vec.Vec {
	return n.pick(n.LessI32, n.LessI64)(n.ordered(x), n.ordered(y))
}

// ordered flips the top bit of an unsigned type that fills its lane, to and from the order of signed lanes.
func (n integers) ordered(x vec.Vec) vec.Vec {
	switch n.elem {
	case ir.Uint32:
		return n.Xor(x, n.SplatI32(math.MinInt32))
	case ir.Uint64:
		return n.Xor(x, n.SplatI64(math.MinInt64))
	}
	return x
}

// wrap reduces lanes to the range of the type.
func (n integers) wrap(x vec.Vec) vec.Vec {
	spare := 32 - 8*n.elem.Size()
	switch {
	case spare <= 0:
		return x
	case n.elem.IsSigned():
		return n.ShiftRightSigned(n.ShiftLeft(x, spare), spare)
	}
	return n.And(x, n.SplatBits(math.MaxUint32>>spare))
}

// divide computes a Div, Rem or Mod by a constant that is not 0.
func (n integers) divide(fn ir.Fn, x vec.Vec, divisor float64) vec.Vec {
	y, zero := Constant(n.Builder, n.elem, divisor), Constant(n.Builder, n.elem, 0)
	quotient := n.quotient(x, divisor)
	rest := n.sub(x, n.mul(quotient, y))
	switch {
	case fn == ir.Div:
		return n.wrap(quotient)
	case fn == ir.Rem || n.elem.IsUnsigned():
		return rest
	case divisor > 0:
		return n.add(rest, n.And(y, n.less(rest, zero)))
	}
	return n.add(rest, n.And(y, n.less(zero, rest)))
}

// quotient truncates.
func (n integers) quotient(x vec.Vec, divisor float64) vec.Vec {
	if !IsLong(n.elem) { // A float64 has bits enough not to round a quotient to a whole number.
		return n.Shorten(n.TruncToI64(n.Div(convert(n.Builder, ir.Float64, n.elem, x), n.SplatF64(divisor))))
	}
	zero, size := n.SplatI64(0), uint64(math.Abs(divisor))
	negative := n.LessI64(x, zero)
	q := n.Select(negative, n.SubI64(zero, x), x)
	if shift := bits.Len64(size - 1); size&(size-1) == 0 {
		q = n.ShiftRight(q, shift)
	} else {
		reciprocal, _ := bits.Div64(1<<(shift-1), 0, size)
		q = n.ShiftRight(n.highProduct(q, reciprocal+1), shift-1)
	}
	if divisor < 0 {
		return n.Select(negative, q, n.SubI64(zero, q))
	}
	return n.Select(negative, n.SubI64(zero, q), q)
}

// highProduct is the upper 64 bits of an unsigned product.
func (n integers) highProduct(x vec.Vec, y uint64) vec.Vec {
	xHigh, yHigh, yLow := n.ShiftRight(x, 32), n.SplatI64(int64(y>>32)), n.SplatI64(int64(y))
	first := n.AddI64(n.MulLowWords(xHigh, yLow), n.ShiftRight(n.MulLowWords(x, yLow), 32))
	second := n.AddI64(n.MulLowWords(x, yHigh), n.And(first, n.SplatI64(math.MaxUint32)))
	return n.AddI64(n.MulLowWords(xHigh, yHigh), n.AddI64(n.ShiftRight(first, 32), n.ShiftRight(second, 32)))
}
