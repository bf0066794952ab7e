package neon

import (
	"fmt"
	"math/bits"

	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

type address struct {
	base   gpr
	offset int64
}

func (a address) String() string { return fmt.Sprintf("%d(%v)", a.offset, a.base) }

func (a address) standard() string {
	if a.offset == 0 {
		return "[" + a.base.standard() + "]"
	}
	return fmt.Sprintf("[%s, #%d]", a.base.standard(), a.offset)
}

func (a address) isScaled(size int) bool {
	return a.offset >= 0 && a.offset%int64(size) == 0 && a.offset/int64(size) < 4096
}

func (f *function) address(in *program.Instr) address {
	return address{f.gp(in.Args[program.Base]), int64(in.Offset)}
}

// exact gives a register that holds the address.
func (f *function) exact(a address) gpr {
	if a.offset == 0 {
		return a.base
	}
	f.addConstant(scratch, a.base, a.offset)
	return scratch
}

// reach gives an address that one instruction can access with that size.
func (f *function) reach(a address, size int) address {
	if a.isScaled(size) || a.offset >= -256 && a.offset < 256 {
		return a
	}
	return address{base: f.exact(a)}
}

// direction is the bit that tells a load from a store.
type direction uint32

const (
	store direction = 0
	load  direction = 1 << 22
)

func (d direction) String() string {
	if d == load {
		return "ld"
	}
	return "st"
}

const sizeLetters = "bhsdq"

// transfer moves the low bytes of a register. A load zeroes the rest.
func (f *function) transfer(way direction, size int, v uint32, a address) {
	a = f.reach(a, size)
	if opcode := [...]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}[size]; opcode != "" {
		if way == load {
			f.op("%s %v, F%d", opcode, a, v)
		} else {
			f.op("%s F%d, %v", opcode, v, a)
		}
		return
	}
	log := uint32(bits.TrailingZeros(uint(size)))
	encoding := 0x3c000000 | log<<30 | uint32(way) | uint32(a.base)<<5 | v
	if a.isScaled(size) {
		f.word(encoding|1<<24|uint32(a.offset)>>log<<10, "%vr %c%d, %s", way, sizeLetters[log], v, a.standard())
	} else {
		f.word(encoding|uint32(a.offset)&511<<12, "%vur %c%d, %s", way, sizeLetters[log], v, a.standard())
	}
}

// transferLane moves 1, 2 or 4 bytes at some byte of a register.
func (f *function) transferLane(way direction, size int, v, at uint32, a address) {
	base, log := f.exact(a), uint32(size/2)
	f.word(0x0d000000|uint32(way)|at>>3<<30|log<<14|at&7<<10|uint32(base)<<5|v,
		"%v1 {v%d.%c}[%d], [%s]", way, v, sizeLetters[log], at>>log, base.standard())
}

func (f *function) transferElements(way direction, v uint32, in *program.Instr) {
	for at, size := range assembly.Pieces(int(in.Count) * in.Type.Size()) {
		a := f.address(in)
		a.offset += int64(at)
		if at == 0 {
			f.transfer(way, size, v, a)
		} else {
			f.transferLane(way, size, v, uint32(at), a)
		}
	}
}

var (
	widenU8   = form{0x2f08a400, "uxtl v%[1]d.8h, v%[2]d.8b"}
	widenI8   = form{0x0f08a400, "sxtl v%[1]d.8h, v%[2]d.8b"}
	widenU16  = form{0x2f10a400, "uxtl v%[1]d.4s, v%[2]d.4h"}
	widenI16  = form{0x0f10a400, "sxtl v%[1]d.4s, v%[2]d.4h"}
	narrowI16 = form{0x0e614800, "sqxtn v%[1]d.4h, v%[2]d.4s"}

	widening = [...][]form{
		program.U8: {widenU8, widenU16}, program.I8: {widenI8, widenI16},
		program.U16: {widenU16}, program.I16: {widenI16},
		program.U8Pair: {widenU8}, program.I8Pair: {widenI8},
		program.F16: {{0x0e217800, "fcvtl v%[1]d.4s, v%[2]d.4h"}},
	}
	narrowing = [...][]form{
		program.U8:  {narrowI16, {0x2e212800, "sqxtun v%[1]d.8b, v%[2]d.8h"}},
		program.I8:  {narrowI16, {0x0e214800, "sqxtn v%[1]d.8b, v%[2]d.8h"}},
		program.U16: {{0x2e612800, "sqxtun v%[1]d.4h, v%[2]d.4s"}},
		program.I16: {narrowI16},
		program.F16: {{0x0e216800, "fcvtn v%[1]d.4h, v%[2]d.4s"}},
	}
)

func (f *function) memory(in *program.Instr) {
	d, a, temp := f.v(in.Dst), f.v(in.Args[0]), f.v(in.Temp)
	switch in.Op {
	case program.Load:
		f.transferElements(load, d, in)
		for _, step := range widening[in.Type] {
			f.encode(step, d, d, 0)
		}
	case program.Store:
		for _, step := range narrowing[in.Type] {
			f.encode(step, temp, a, 0)
			a = temp
		}
		f.transferElements(store, a, in)
	case program.Broadcast:
		base := f.exact(f.address(in))
		f.word(0x4d40c800|uint32(base)<<5|d, "ld1r {v%d.4s}, [%s]", d, base.standard())
	case program.StoreLane:
		f.transferLane(store, 4, a, 4*uint32(in.Imm), f.address(in))
	case program.Gather:
		table := f.address(in)
		for lane := range uint32(4) {
			f.laneToInt(scratch, a, lane)
			f.op("ADD %v<<2, %v, %v", scratch, table.base, scratch)
			f.transferLane(load, 4, temp, 4*lane, address{scratch, table.offset})
		}
		f.copyVec(d, temp)
	case program.Prefetch:
		at := f.address(in)
		if !at.isScaled(8) {
			at = address{base: f.exact(at)}
		}
		f.word(0xf9800000|uint32(at.offset)/8<<10|uint32(at.base)<<5, "prfm pldl1keep, %s", at.standard())
	}
}
