package lanes

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// convert is kernels.Convert or ConvertBool, but not between uint64 and floats.
func convert(b *vec.Builder, to, from ir.DType, x vec.Vec) vec.Vec {
	switch to, from = to.Storage(), from.Storage(); {
	case to == from:
		return x
	case from == ir.Bool:
		return b.And(x, Constant(b, to, 1))
	case to == ir.Float64 && from == ir.Float32:
		return b.ToF64(x)
	case to == ir.Float32 && from == ir.Float64:
		return b.ToF32(x)
	case to.IsFloat():
		return integerToFloat(b, to, from, x)
	case from.IsFloat():
		return floatToInteger(b, to, from, x)
	}
	return betweenIntegers(b, to, from, x)
}

func betweenIntegers(b *vec.Builder, to, from ir.DType, x vec.Vec) vec.Vec {
	switch {
	case IsLong(to) && from == ir.Uint32:
		return b.And(b.Extend(x), b.SplatI64(math.MaxUint32))
	case IsLong(to):
		return b.Extend(x)
	case IsLong(from):
		x = b.Shorten(x)
	}
	least, most := to.Limits()
	if low, high := from.Limits(); least <= low && high <= most {
		return x
	}
	return integers{b, to}.wrap(x)
}

func integerToFloat(b *vec.Builder, to, from ir.DType, x vec.Vec) vec.Vec {
	if Holds(to) && Holds(from) {
		return b.ToFloat(x)
	}
	x = betweenIntegers(b, ir.Int64, from, x)
	if to == ir.Float32 && from == ir.Int64 {
		// So as to round only once, the bits that a float64 may lose become one that it keeps.
		lost := b.SplatI64(1<<11 - 1)
		sticky := b.AndNot(b.Or(x, b.AddI64(b.And(x, lost), lost)), lost)
		x = b.Select(b.EqualI64(b.ShiftRight(b.AddI64(x, b.SplatI64(1<<53)), 54), b.SplatI64(0)), x, sticky)
	}
	return convert(b, to, ir.Float64, b.I64ToF64(x))
}

func floatToInteger(b *vec.Builder, to, from ir.DType, x vec.Vec) vec.Vec {
	if Holds(to) && Holds(from) {
		fits := b.Less(b.Abs(x), b.Splat(1<<31))
		return integers{b, to}.wrap(b.Select(fits, b.TruncToInt(x), b.SplatI32(math.MinInt32)))
	}
	limit := 0x1p63
	if Holds(to) {
		limit = 0x1p31
	}
	anySize := func() vec.Vec {
		within := b.Select(b.Less(b.Abs(x), Constant(b, from, limit)), x, Constant(b, from, -limit))
		return b.TruncToI64(convert(b, ir.Float64, from, within))
	}
	if from == ir.Float64 || b.ConvertsLongs() {
		return betweenIntegers(b, to, ir.Int64, anySize())
	}
	// Most numbers fit an int32, which takes far fewer instructions.
	whole := b.Var(b.Extend(b.TruncToInt(x)))
	b.If(b.Any(b.Not(b.Less(b.Abs(x), b.Splat(1<<31)))), func() { b.Set(whole, anySize()) })
	return betweenIntegers(b, to, ir.Int64, b.Value(whole))
}
