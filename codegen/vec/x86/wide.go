package x86

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// The files named wide*.go have the operations that AVX-512 does otherwise than AVX2.

// scratchMask serves within one operation. The others hold constants for a whole kernel.
var (
	scratchMask   = reg.K1
	constantMasks = []reg.Register{reg.K2, reg.K3, reg.K4, reg.K5, reg.K6, reg.K7}
)

// mask returns a register that has these bits.
func (f *function) mask(bits uint16) reg.Register {
	if !slices.Contains(f.heldMasks, bits) && len(f.heldMasks) < len(constantMasks) {
		f.heldMasks = append(f.heldMasks, bits)
	}
	if i := slices.Index(f.heldMasks, bits); i >= 0 {
		return constantMasks[i]
	}
	f.setMask(scratchMask, bits)
	return scratchMask
}

func (f *function) setMask(k reg.Register, bits uint16) {
	f.op("MOVL", imm(int64(bits)), scratch)
	f.op("KMOVW", scratch, k)
}

// setMasksAt inserts what fills the constant masks.
func (f *function) setMasksAt(position int) {
	later := slices.Clone(f.lines[position:])
	f.lines = f.lines[:position]
	for i, bits := range f.heldMasks {
		f.setMask(constantMasks[i], bits)
	}
	f.lines = append(f.lines, later...)
}

func isComparison(op program.Op) bool {
	return op >= program.CmpEqual && op <= program.CmpLessEqual || op == program.EqualI32 || op == program.GreaterI32
}

// fuseComparisons has each Select whose mask serves it alone make the comparison itself, so
// that the mask never leaves its own kind of register.
func fuseComparisons(p *program.Program) {
	ranges := program.Ranges(p.Code, len(p.Classes))
	blockStart := -1
	for at := range p.Code {
		in := &p.Code[at]
		if in.Op.IsControl() {
			blockStart = at
		}
		if in.Op != program.Select {
			continue
		}
		mask := &ranges[in.Args[0]]
		comparison := p.Code[mask.Start]
		x, y := comparison.Args[0], comparison.Args[1]
		if isComparison(comparison.Op) && mask.Uses == 1 && len(mask.Writes) == 1 && mask.Start > blockStart &&
			!ranges[x].WrittenIn(mask.Start, at) && !ranges[y].WrittenIn(mask.Start, at) {
			in.Long = comparison.Long
			in.Op, in.Imm, in.Args = program.CompareSelect, int64(comparison.Op), [6]program.Reg{x, y, in.Args[1], in.Args[2]}
		}
	}
	p.RemoveDead()
}

func inMemoryWide(in *program.Instr, arg int) bool {
	switch in.Op {
	case program.CompareSelect:
		return arg == 1 || arg == 2
	case program.DotBytes:
		return arg == 1
	case program.DotPairs:
		return arg < 2
	}
	return inMemory(in, arg)
}

// spreads reports whether an instruction can broadcast its memory operand.
func spreads(in *program.Instr) bool {
	switch in.Op {
	case program.Move, program.MulPairs, program.AddPairs, program.SubPairs, program.MulBytePairs:
		return false
	}
	return !in.Long
}

func needsTempWide(in *program.Instr) bool {
	switch in.Op {
	case program.DotPairs, program.DotBytes:
		return in.Dst != in.Args[2]
	case program.Gather:
		return true
	case program.Store, program.StoreBits:
		return in.Type != program.F32
	case program.Shuffle:
		return planWideShuffle(in).opcode == ""
	}
	return false
}

// wideVector writes an operation and reports true, unless AVX2's way serves.
func (f *function) wideVector(in *program.Instr) bool {
	a, b := in.Args[0], in.Args[1]
	switch op := in.Op; {
	case isComparison(op):
		f.compareToMask(in, op)
		f.op(sized(in, "VPMOVM2D"), scratchMask, f.v(in.Dst))
	case op == program.CompareSelect:
		f.compareToMask(in, program.Op(in.Imm))
		f.op(sized(in, "VBLENDMPS"), f.place(in, in.Args[2]), f.v(in.Args[3]), scratchMask, f.v(in.Dst))
	case op == program.Select:
		f.op("VPMOVD2M", f.v(a), scratchMask)
		f.op("VBLENDMPS", f.place(in, b), f.v(in.Args[2]), scratchMask, f.v(in.Dst))
	case op == program.Min || op == program.Max:
		// A NaN in b comes through by itself, and one in a stays where it is.
		if f.same(b, in.Dst) {
			a, b = b, a
		}
		const ordered = 7
		f.op(sized(in, "VCMPPS"), operand.U8(ordered), f.v(a), f.v(a), scratchMask)
		f.copyVec(in, a, in.Dst)
		f.op(sized(in, forms[op-program.Min+program.MinFast].opcode), f.place(in, b), f.v(a), scratchMask, f.v(in.Dst))
	case op == program.SplatInt:
		f.op("VPBROADCASTD", f.gp(a).As32(), f.v(in.Dst))
	case op == program.Shuffle:
		f.wideShuffle(in)
	case op == program.Load || op == program.LoadBits:
		f.wideLoad(in)
	case op == program.Store || op == program.StoreBits:
		f.wideStore(in)
	default:
		return false
	}
	return true
}

// compareToMask compares the instruction's first two arguments into scratchMask.
func (f *function) compareToMask(in *program.Instr, comparison program.Op) {
	a, b := in.Args[0], in.Args[1]
	if !f.inRegister(a) {
		a, b = b, a // only a comparison that commutes has it in memory
	}
	operands := []operand.Op{f.place(in, b), f.v(a), scratchMask}
	if mode := forms[comparison].mode; mode != nil {
		operands = slices.Insert(operands, 0, mode)
	}
	f.op(sized(in, forms[comparison].opcode), operands...)
}
