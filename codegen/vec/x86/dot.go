package x86

import (
	"fmt"
	"strings"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// dotForms has the name of each VNNI instruction, and its byte in the opcode map 0F38.
var dotForms = map[program.Op]struct {
	name   string
	opcode uint32
}{
	program.DotBytes: {"VPDPBUSD", 0x50},
	program.DotPairs: {"VPDPWSSD", 0x52},
}

func (f *function) dot(in *program.Instr) {
	a, b, c, sum := in.Args[0], in.Args[1], in.Args[2], in.Dst
	if !f.same(c, sum) && (f.same(a, sum) || f.same(b, sum)) {
		sum = in.Temp
	}
	if !f.inRegister(a) {
		a, b = b, a
	}
	f.copyVec(in, c, sum)
	if f.machine.Masks {
		f.op(dotForms[in.Op].name, f.place(in, b), f.v(a), f.v(sum))
	} else {
		f.op(vexDot(in.Op, f.Places[sum].Number, f.Places[a].Number, f.Places[b].Number))
	}
	f.copyVec(in, sum, in.Dst)
}

// vexDot writes AVX-VNNI's form of an instruction on three Y registers as bytes, with its
// spelling in a comment. Go's assembler knows only the EVEX form, which needs AVX-512.
func vexDot(op program.Op, sum, a, b int) string {
	const (
		threeByteVEX = 0xc4
		map0F38      = 0x02
		noIndex      = 0x40
		wide66       = 0x05 // 256 bits, and the prefix 66
	)
	inverted := func(n, bits int) uint32 { return uint32(^n & (1<<bits - 1)) }
	second := inverted(sum>>3, 1)<<7 | noIndex | inverted(b>>3, 1)<<5 | map0F38
	third := inverted(a, 4)<<3 | wide66
	form := dotForms[op]
	return fmt.Sprintf("LONG $0x%08x; BYTE $0x%02x // {vex} %s %%ymm%d,%%ymm%d,%%ymm%d",
		threeByteVEX|second<<8|third<<16|form.opcode<<24, 0xc0|sum&7<<3|b&7, strings.ToLower(form.name), b, a, sum)
}
