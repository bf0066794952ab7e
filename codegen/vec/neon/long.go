package neon

import (
	"strings"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

const doubles2 = " v%[1]d.2d, v%[2]d.2d"

var (
	conversions = [program.NumOps]form{
		program.Extend:   {0x0f20a400, "sxtl v%[1]d.2d, v%[2]d.2s"},
		program.ToDouble: {0x0e617800, "fcvtl v%[1]d.2d, v%[2]d.2s"},
		program.ToSingle: {0x0e616800, "fcvtn v%[1]d.2s, v%[2]d.2d"},
	}
	lowWords      = form{0x0ea12800, "xtn v%[1]d.2s, v%[2]d.2d"}
	multiplyWords = form{0x2ea0c000, "umull v%[1]d.2d, v%[2]d.2s, v%[3]d.2s"}
)

// sized returns an instruction on 32-bit lanes, or its like on 64-bit ones if in is Long.
func sized(in *program.Instr, f form) form {
	const sizeBit = 1 << 22 // for floats and integers alike
	if !in.Long || !strings.Contains(f.spelling, ".4s") {
		return f
	}
	return form{f.bits | sizeBit, strings.ReplaceAll(f.spelling, ".4s", ".2d")}
}

// longVector writes a Long operation and reports true, unless it is like the one on 32 bits.
func (f *function) longVector(in *program.Instr) bool {
	d, a, b, temp := f.v(in.Dst), f.v(in.Args[0]), f.v(in.Args[1]), f.v(in.Temp)
	switch shift := uint32(in.Imm); in.Op {
	case program.Extend, program.ToDouble, program.ToSingle:
		f.encode(conversions[in.Op], d, a, 0)
	case program.MulLow:
		f.encode(lowWords, temp, a, 0)
		f.encode(lowWords, d, b, 0)
		f.encode(multiplyWords, d, temp, d)
	case program.ShiftLeft:
		f.word(0x4f405400|shift<<16|a<<5|d, "shl"+doubles2+", #%[3]d", d, a, shift)
	case program.ShiftRight:
		f.word(0x6f000400|(128-shift)<<16|a<<5|d, "ushr"+doubles2+", #%[3]d", d, a, shift)
	case program.Broadcast:
		base := f.exact(f.address(in))
		f.word(0x4d40cc00|uint32(base)<<5|d, "ld1r {v%d.2d}, [%s]", d, base.standard())
	default:
		return false
	}
	return true
}
