package vec

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// AddI64 is x + y, wrapping.
func (b *Builder) AddI64(x, y Vec) Vec { return b.applyLong(program.AddI32, x, y) }

// SubI64 is x - y, wrapping.
func (b *Builder) SubI64(x, y Vec) Vec { return b.applyLong(program.SubI32, x, y) }

// hasLongIntegers reports whether the machine multiplies and orders int64 in one instruction.
func (b *Builder) hasLongIntegers() bool { return b.Masks || b.Lanes == 1 }

// MulI64 is x * y, wrapping.
func (b *Builder) MulI64(x, y Vec) Vec {
	if b.hasLongIntegers() {
		return b.applyLong(program.MulI32, x, y)
	}
	// Each lane's two words get the products of a low word and a high one.
	cross := b.inParts(func(i int) Vec { return b.MulI32(x.part(i), b.swapLanes(y.part(i), 1)) })
	return b.AddI64(b.MulLowWords(x, y), b.ShiftLeft(b.AddI64(cross, b.ShiftRight(cross, 32)), 32))
}

// MulLowWords is the whole product of the low 32 bits of x and of y, read as unsigned.
func (b *Builder) MulLowWords(x, y Vec) Vec { return b.applyLong(program.MulLow, x, y) }

// MinI64 is the lesser.
func (b *Builder) MinI64(x, y Vec) Vec {
	if b.hasLongIntegers() {
		return b.applyLong(program.MinI32, x, y)
	}
	return b.Select(b.LessI64(y, x), y, x)
}

// MaxI64 is the greater.
func (b *Builder) MaxI64(x, y Vec) Vec {
	if b.hasLongIntegers() {
		return b.applyLong(program.MaxI32, x, y)
	}
	return b.Select(b.LessI64(x, y), y, x)
}

// EqualI64 is the mask of x == y.
func (b *Builder) EqualI64(x, y Vec) Vec { return b.mask(program.EqualI32, b.Extend(x), y) }

// LessI64 is the mask of x < y.
func (b *Builder) LessI64(x, y Vec) Vec { return b.mask(program.GreaterI32, b.Extend(y), x) }

// ConvertsLongs reports whether one instruction converts between int64 and float64.
func (b *Builder) ConvertsLongs() bool { return b.Masks || b.Family != target.X86 }

// I64ToF64 converts int64 lanes to the nearest float64.
func (b *Builder) I64ToF64(x Vec) Vec {
	if b.ConvertsLongs() {
		return b.applyLong(program.ToFloat, x)
	}
	// Each word becomes the fraction of a power of two, so that only their sum is rounded.
	low := b.Or(b.And(x, b.SplatI64(1<<32-1)), b.SplatF64(0x1p52))
	high := b.Xor(b.ShiftRight(x, 32), b.SplatF64(0x1p84+0x1p63))
	return b.Add(b.Sub(high, b.SplatF64(0x1p84+0x1p63+0x1p52)), low)
}

// TruncToI64 converts float64 lanes to int64 towards zero. NaN and lanes out of range give arbitrary results.
func (b *Builder) TruncToI64(x Vec) Vec {
	if b.ConvertsLongs() {
		return b.applyLong(program.TruncToInt, x)
	}
	// Added to this, a small integer is the sum's low bits.
	bias := b.SplatF64(0x1.8p52)
	whole := b.Trunc(x)
	high := b.FMA(whole, b.SplatF64(0x1p-32), bias)
	low := b.Add(b.FNMA(b.Sub(high, bias), b.SplatF64(0x1p32), whole), bias)
	return b.AddI64(b.ShiftLeft(high, 32), b.SubI64(low, bias))
}
