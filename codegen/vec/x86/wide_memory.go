package x86

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// maskedMoves has, by the size of an element, the move whose mask has a bit for each.
var maskedMoves = [...]string{1: "VMOVDQU8", 2: "VMOVDQU16", 4: "VMOVUPS"}

// plainMoves has, by bytes, the moves that need no mask. A load can take what they have
// stored without waiting for the cache, which is not so after a masked store.
var plainMoves = map[int]string{4: "VMOVSS", 8: "VMOVSD", 16: "VMOVUPS", 32: "VMOVUPS", 64: "VMOVUPS"}

// accessMask returns the register that selects the elements of a load or store, given which
// argument has the bits if they are known only at run time.
func (f *function) accessMask(in *program.Instr, bits program.Reg) reg.Register {
	if in.Op == program.Load || in.Op == program.Store {
		return f.mask(uint16(1<<int(in.Count) - 1))
	}
	f.op("KMOVW", f.gp(bits).As32(), scratchMask)
	return scratchMask
}

func (f *function) wideLoad(in *program.Instr) {
	size := in.Type.Size()
	if int(in.Count) == f.Lanes {
		f.op(widening[in.Type], f.address(in, 0), f.v(in.Dst))
		return
	}
	elements := f.part(in.Dst, f.Lanes*size)
	if bytes := int(in.Count) * size; plainMoves[bytes] != "" {
		f.op(plainMoves[bytes], f.address(in, 0), f.part(in.Dst, bytes))
	} else {
		f.op(maskedMoves[size]+".Z", f.address(in, 0), f.accessMask(in, in.Args[0]), elements)
	}
	if in.Type != program.F32 {
		f.op(widening[in.Type], elements, f.v(in.Dst))
	}
}

var narrowing = [...]string{program.U8: "VPMOVUSDB", program.I8: "VPMOVSDB", program.U16: "VPMOVUSDW", program.I16: "VPMOVSDW"}

func (f *function) wideStore(in *program.Instr) {
	from, size := in.Args[0], in.Type.Size()
	if in.Type == program.U8 || in.Type == program.U16 { // the instruction reads its lanes as unsigned
		f.op("VPMAXSD", f.splat(0), f.v(from), f.v(in.Temp))
		from = in.Temp
	}
	switch in.Type {
	case program.F32:
	case program.F16:
		f.op("VCVTPS2PH", operand.U8(0), f.v(from), f.part(in.Temp, f.Lanes*size))
		from = in.Temp
	default:
		f.op(narrowing[in.Type], f.v(from), f.part(in.Temp, f.Lanes*size))
		from = in.Temp
	}
	if bytes := int(in.Count) * size; plainMoves[bytes] != "" {
		f.op(plainMoves[bytes], f.part(from, bytes), f.address(in, 0))
		return
	}
	f.op(maskedMoves[size], f.part(from, f.Lanes*size), f.accessMask(in, in.Args[1]), f.address(in, 0))
}
