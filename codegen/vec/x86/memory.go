package x86

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

var widening = [...]string{
	program.F32: "VMOVUPS", program.U8: "VPMOVZXBD", program.I8: "VPMOVSXBD", program.U16: "VPMOVZXWD",
	program.I16: "VPMOVSXWD", program.F16: "VCVTPH2PS", program.U8Pair: "VPMOVZXBW", program.I8Pair: "VPMOVSXBW",
}

// By size in bytes: moves of the low part of a register, and of any part.
var (
	lowMoves = [...]string{4: "VMOVSS", 8: "VMOVSD", 16: "VMOVUPS"}
	inserts  = [...]string{1: "VPINSRB", 2: "VPINSRW", 4: "VPINSRD"}
	extracts = [...]string{1: "VPEXTRB", 2: "VPEXTRW", 4: "VPEXTRD"}
)

// load leaves counts of 32-bit elements above four to the builder's masked loads.
func (f *function) load(in *program.Instr) {
	if in.Count == 8 {
		f.op(widening[in.Type], f.address(in, 0), f.v(in.Dst))
		return
	}
	dst := f.x(in.Dst)
	for at, size := range assembly.Pieces(int(in.Count) * in.Type.Size()) {
		if at == 0 && size >= 4 {
			f.op(lowMoves[size], f.address(in, 0), dst)
			continue
		}
		if at == 0 {
			f.op("VXORPS", dst, dst, dst)
		}
		f.op(inserts[size], operand.U8(at/size), f.address(in, at), dst, dst)
	}
	if in.Type != program.F32 {
		f.op(widening[in.Type], dst, f.v(in.Dst))
	}
}

func (f *function) store(in *program.Instr) {
	a, bytes := in.Args[0], int(in.Count)*in.Type.Size()
	switch {
	case in.Type != program.F32:
		f.narrow(in)
		f.storeBytes(in, f.x(in.Temp), 0, bytes)
	case bytes == 32:
		f.op("VMOVUPS", f.v(a), f.address(in, 0))
	default:
		f.storeBytes(in, f.x(a), 0, min(bytes, 16))
		if bytes > 16 {
			f.op("VEXTRACTF128", operand.U8(1), f.v(a), f.x(in.Temp))
			f.storeBytes(in, f.x(in.Temp), 16, bytes-16)
		}
	}
}

// narrow packs a store's elements into its spare register.
func (f *function) narrow(in *program.Instr) {
	a, packed := in.Args[0], f.x(in.Temp)
	if in.Type == program.F16 {
		f.op("VCVTPS2PH", operand.U8(0), f.v(a), packed)
		return
	}
	high := f.x(a)
	if in.Count > 4 {
		high = packed
		f.op("VEXTRACTI128", operand.U8(1), f.v(a), high)
	}
	if in.Type == program.U16 {
		f.op("VPACKUSDW", high, f.x(a), packed)
		return
	}
	f.op("VPACKSSDW", high, f.x(a), packed)
	switch in.Type {
	case program.U8:
		f.op("VPACKUSWB", packed, packed, packed)
	case program.I8:
		f.op("VPACKSSWB", packed, packed, packed)
	}
}

func (f *function) storeBytes(in *program.Instr, from reg.Register, offset, bytes int) {
	for at, size := range assembly.Pieces(bytes) {
		if at == 0 && size >= 4 {
			f.op(lowMoves[size], from, f.address(in, offset))
		} else {
			f.op(extracts[size], operand.U8(at/size), from, f.address(in, offset+at))
		}
	}
}

// gather uses plain loads, which beat VGATHERDPS on AMD processors and on
// Intel's with current microcode.
func (f *function) gather(in *program.Instr) {
	element, insert := f.address(in, 0), "VINSERTF128"
	element.Index, element.Scale = scratch, 4
	if f.machine.Masks {
		insert = "VINSERTF32X4"
	}
	// A load would wait for a store that crosses cache lines.
	index := func(lane int) operand.Mem {
		return operand.Mem{Base: reg.RBP, Disp: f.vectorBytes()*f.VecSlots + f.LocalBytes + 4*lane - alignedBias}
	}
	f.op("VMOVUPS", f.v(in.Args[0]), index(0))
	for lane := range f.Lanes {
		four := f.x(in.Temp)
		if lane < 4 {
			four = f.x(in.Dst)
		}
		f.op("MOVLQSX", index(lane), scratch)
		if lane%4 == 0 {
			f.op("VMOVSS", element, four)
		} else {
			f.op("VINSERTPS", operand.U8(lane%4<<4), element, four, four)
		}
		if lane > 4 && lane%4 == 3 {
			f.op(insert, operand.U8(lane/4), four, f.v(in.Dst), f.v(in.Dst))
		}
	}
}
