package lanes

import (
	"math"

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
	case ir.BitwiseAnd:
		return b.And(args[0], args[1])
	case ir.BitwiseOr:
		return b.Or(args[0], args[1])
	case ir.BitwiseXor:
		return b.Xor(args[0], args[1])
	case ir.BitwiseNot:
		return n.wrap(b.Not(args[0]))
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

// shift computes a ShiftLeft or ShiftRight of an unsigned type.
func (n integers) shift(fn ir.Fn, x, counts vec.Vec, count ir.Term) vec.Vec {
	byConstant, byLanes := n.ShiftRight, n.ShiftRightBy
	if fn == ir.ShiftLeft {
		byConstant, byLanes = n.ShiftLeft, n.ShiftLeftBy
	}
	width := 8 * n.elem.Size()
	switch {
	case count.Kind == ir.ConstTerm && count.Value < float64(width):
		return n.wrap(byConstant(x, int(count.Value)))
	case IsLong(n.elem):
		for bit := 1; bit < width; bit *= 2 {
			x = n.Select(n.EqualI64(n.And(counts, n.SplatI32(int32(bit))), n.SplatI64(0)), x, byConstant(x, bit))
		}
	default:
		x = n.wrap(byLanes(x, n.And(counts, n.SplatI32(31))))
	}
	return n.And(x, n.less(counts, Constant(n.Builder, n.elem, float64(width))))
}
