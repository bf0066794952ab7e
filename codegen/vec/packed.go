package vec

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// The operations here read a lane as a pair of 16-bit halves, or as four bytes.

// DotPairs adds MulPairs(x, y) to the int32 lanes of the variable acc.
func (b *Builder) DotPairs(acc, x, y Vec) {
	switch {
	case !b.FusesPairs():
		b.assign(acc.reg, instr(program.AddI32, acc, b.MulPairs(x, y)))
		return
	case b.Family == target.X86:
		b.assign(acc.reg, instr(program.DotPairs, x, y, acc))
		return
	}
	// Low halves go first and high halves after, once for all the products of a factor.
	order := b.constant(func(i int) uint32 { return uint32(0x05040100 + 0x01010101*(8*i%(4*b.Lanes)+8*i/(4*b.Lanes)*2)) })
	b.assign(acc.reg, instr(program.MulAddHalves, b.apply(program.LookupBytes, x, order), b.apply(program.LookupBytes, y, order), acc))
}

// MulPairs is x.low*y.low + x.high*y.high over each lane's signed 16-bit halves, as an int32.
func (b *Builder) MulPairs(x, y Vec) Vec { return b.apply(program.MulPairs, x, y) }

// AddPairs adds each 16-bit half separately, wrapping.
func (b *Builder) AddPairs(x, y Vec) Vec { return b.apply(program.AddPairs, x, y) }

// SubPairs subtracts each 16-bit half separately, wrapping.
func (b *Builder) SubPairs(x, y Vec) Vec { return b.apply(program.SubPairs, x, y) }

// FusesPairs reports whether DotPairs adds as it multiplies, and so needs no register for a product.
func (b *Builder) FusesPairs() bool { return b.Dots || b.Family == target.Arm }

// SignedDots reports whether DotBytes reads both factors as signed.
func (b *Builder) SignedDots() bool { return b.Family == target.Arm }

// DotBytes adds the four products of the bytes of x and y to the int32 lanes of the variable acc.
// Those of y are signed, and those of x are so if SignedDots. The machine must have Dots.
func (b *Builder) DotBytes(acc, x, y Vec) {
	b.require(b.Dots, "the machine has no dot products")
	op := program.DotBytes
	if b.SignedDots() {
		op = program.DotSignedBytes
	}
	b.assign(acc.reg, instr(op, x, y, acc))
}

// DotBlocks multiplies matrices of bytes. Each half of x is a row and each half of y a column, and lane
// 2*row+column of the variable acc gets their eight products. y is signed. The machine must have Blocks.
func (b *Builder) DotBlocks(acc, x, y Vec, xIsSigned bool) {
	b.require(b.Blocks, "the machine has no matrix multiplies")
	op := program.DotBlocks
	if xIsSigned {
		op = program.DotSignedBlocks
	}
	b.assign(acc.reg, instr(op, x, y, acc))
}

// MulBytePairs gives each 16-bit half the sum of its two products of an unsigned byte of x and
// a signed one of y. That saturates, so the caller must know that it fits. Only x86 has it.
func (b *Builder) MulBytePairs(x, y Vec) Vec {
	b.require(b.Family == target.X86, "the machine cannot multiply pairs of bytes")
	return b.apply(program.MulBytePairs, x, y)
}

// SignedBytes widens bytes 0 and 2 of each lane to its halves or, if odd, bytes 1 and 3.
func (b *Builder) SignedBytes(x Vec, odd bool) Vec {
	if odd {
		return b.apply(program.OddBytes, x)
	}
	return b.apply(program.EvenBytes, x)
}

// UnsignedBytes is SignedBytes for bytes without a sign.
func (b *Builder) UnsignedBytes(x Vec, odd bool) Vec {
	if odd {
		x = b.ShiftRight(x, 8)
	}
	return b.And(x, b.SplatBits(0x00ff00ff))
}
