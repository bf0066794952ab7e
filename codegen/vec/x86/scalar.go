package x86

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

var conditions = [...]string{
	program.Equal: "EQ", program.NotEqual: "NE", program.Less: "LT", program.GreaterEqual: "GE",
	program.Greater: "GT", program.LessEqual: "LE", program.Below: "CS", program.NotBelow: "CC",
}

var twoOperand = [program.NumOps]string{
	program.IntAdd: "ADDQ", program.IntSub: "SUBQ", program.IntMul: "IMULQ",
	program.IntAnd: "ANDQ",
}

var integerLoads = [...]string{
	program.U8: "MOVBLZX", program.I8: "MOVBQSX", program.U16: "MOVWLZX", program.I16: "MOVWQSX",
	program.I32: "MOVLQSX", program.I64: "MOVQ",
}

func (f *function) control(in *program.Instr) {
	var closing string
	if in.Op != program.If && in.Op != program.Loop {
		closing, f.open = f.open[len(f.open)-1], f.open[:len(f.open)-1]
	}
	opening := func(name string) string {
		f.open = append(f.open, f.newLabel(name))
		return f.open[len(f.open)-1]
	}
	switch in.Op {
	case program.If:
		f.compare(in)
		f.op("J"+conditions[in.Relation.Not()], operand.LabelRef(opening("skip")))
	case program.Else:
		f.op("JMP", operand.LabelRef(opening("end")))
		f.label(closing)
	case program.End:
		f.label(closing)
	case program.Loop:
		f.label(opening(in.Table))
	case program.Repeat:
		f.compare(in)
		f.op("J"+conditions[in.Relation], operand.LabelRef(closing))
	}
}

// second is an integer operation's second operand.
func (f *function) second(in *program.Instr) operand.Op {
	if in.Args[1] == 0 {
		return imm(in.Imm)
	}
	return f.place(in, in.Args[1])
}

func (f *function) compare(in *program.Instr) {
	a := in.Args[0]
	switch {
	case in.Args[1] != 0 || in.Imm != 0 || !f.inRegister(a):
		f.op("CMPQ", f.place(in, a), f.second(in))
	case in.Relation > program.NotEqual || f.flagsOf != f.gp(a):
		f.op("TESTQ", f.gp(a), f.gp(a))
	}
}

func (f *function) copyInt(in *program.Instr, from, to program.Reg) {
	if !f.same(from, to) {
		f.op("MOVQ", f.place(in, from), f.place(in, to))
	}
}

func (f *function) scalar(in *program.Instr) {
	a := in.Args[0]
	if in.Op == program.Move {
		f.copyInt(in, a, in.Dst)
		return
	}
	dst := f.gp(in.Dst)
	switch in.Op {
	case program.Arg:
		f.op("MOVQ", f.param(in), dst)
	case program.Local:
		f.op("LEAQ", operand.Mem{Base: reg.RBP, Disp: f.vectorBytes()*f.VecSlots + int(in.Imm) - alignedBias}, dst)
	case program.IntConst:
		switch {
		case in.Imm == 0:
			f.op("XORL", dst.As32(), dst.As32())
		case in.Imm > 0 && in.Imm <= math.MaxInt32:
			f.op("MOVL", imm(in.Imm), dst.As32())
		default:
			f.op("MOVQ", imm(in.Imm), dst)
		}
	case program.Offset, program.IntAdd:
		f.add(in)
	case program.IntMul:
		f.multiply(in)
	case program.IntDiv:
		f.divide(in)
	case program.IntShl, program.IntShr:
		f.shift(in)
	case program.IntSelect:
		f.compare(in)
		relation, chosen, other := in.Relation, in.Args[2], in.Args[3]
		if f.same(chosen, in.Dst) {
			relation, chosen, other = relation.Not(), other, chosen
		}
		f.copyInt(in, other, in.Dst)
		f.op("CMOVQ"+conditions[relation], f.gp(chosen), dst)
	case program.IntLoad:
		f.op(integerLoads[in.Type], f.address(in, 0), dst)
	case program.IntStore:
		f.op([...]string{1: "MOVB", 2: "MOVW", 4: "MOVL", 8: "MOVQ"}[in.Type.Size()], f.gp(a), f.address(in, 0))
	case program.AnyLane:
		if f.machine.Masks {
			f.op("VPMOVD2M", f.v(a), scratchMask)
			f.op("KMOVW", scratchMask, dst.As32())
		} else {
			f.op("VMOVMSKPS", f.v(a), dst.As32())
		}
	default:
		f.inPlace(in, in.Op)
	}
}

// inPlace emits an operation whose destination is also its first operand.
func (f *function) inPlace(in *program.Instr, op program.Op) {
	dst, a := f.gp(in.Dst), in.Args[0]
	switch {
	case !f.same(in.Args[1], in.Dst) || f.same(a, in.Dst):
		f.copyInt(in, a, in.Dst)
		f.op(twoOperand[op], f.second(in), dst)
	case op == program.IntSub:
		f.op("NEGQ", dst)
		f.op("ADDQ", f.place(in, a), dst)
	default:
		f.op(twoOperand[op], f.place(in, a), dst)
	}
	if op != program.IntMul {
		f.flagsOf = dst
	}
}

func (f *function) add(in *program.Instr) {
	a, b := in.Args[0], in.Args[1]
	scale := max(in.Scale, 1)
	if scale == 1 && (f.same(a, in.Dst) || f.same(b, in.Dst) || !f.inRegister(a) || !f.inRegister(b)) {
		f.inPlace(in, program.IntAdd)
		return
	}
	sum := operand.Mem{Base: f.gp(a), Disp: int(in.Imm)}
	if b != 0 {
		sum.Index, sum.Scale = f.gp(b), scale
	}
	f.op("LEAQ", sum, f.gp(in.Dst))
}

func (f *function) multiply(in *program.Instr) {
	switch a := in.Args[0]; {
	case in.Args[1] != 0:
		f.inPlace(in, program.IntMul)
	case f.inRegister(a) && (in.Imm == 3 || in.Imm == 5 || in.Imm == 9):
		f.op("LEAQ", operand.Mem{Base: f.gp(a), Index: f.gp(a), Scale: uint8(in.Imm - 1)}, f.gp(in.Dst))
	case f.inRegister(a):
		f.op("IMUL3Q", imm(in.Imm), f.gp(a), f.gp(in.Dst))
	default: // go vet takes IMUL3Q of an argument in memory for a 32-bit instruction
		f.copyInt(in, a, in.Dst)
		f.op("IMUL3Q", imm(in.Imm), f.gp(in.Dst), f.gp(in.Dst))
	}
}

func (f *function) shift(in *program.Instr) {
	name := "SHL"
	if in.Op == program.IntShr {
		name = "SAR"
	}
	if in.Args[1] != 0 {
		f.op(name+"XQ", f.gp(in.Args[1]), f.gp(in.Args[0]), f.gp(in.Dst))
		return
	}
	f.copyInt(in, in.Args[0], in.Dst)
	f.op(name+"Q", imm(in.Imm&63), f.gp(in.Dst))
}

// divide borrows the registers that the instructions insist on.
func (f *function) divide(in *program.Instr) {
	dst, dividend := f.gp(in.Dst), f.gp(in.Args[0])
	if in.Args[1] != 0 {
		f.op("MOVQ", reg.RAX, f.workingSpace(0))
		f.op("MOVQ", reg.RDX, f.workingSpace(8))
		f.op("MOVQ", f.gp(in.Args[1]), scratch)
		f.op("MOVQ", dividend, reg.RAX)
		f.op("XORL", reg.EDX, reg.EDX)
		f.op("DIVQ", scratch)
		f.op("MOVQ", f.workingSpace(8), reg.RDX)
		if dst != reg.RAX {
			f.op("MOVQ", reg.RAX, dst)
			f.op("MOVQ", f.workingSpace(0), reg.RAX)
		}
		return
	}
	reciprocal, shift := assembly.Reciprocal(in.Imm)
	f.op("MOVQ", reg.RDX, scratch)
	if dividend == reg.RDX {
		dividend = scratch
	}
	f.op("MOVQ", operand.U64(reciprocal), reg.RDX)
	f.op("MULXQ", dividend, dst, dst)
	if dst != reg.RDX {
		f.op("MOVQ", scratch, reg.RDX)
	}
	f.op("SHRQ", imm(int64(shift)), dst)
}
