package x86

import (
	"github.com/mmcloughlin/avo/operand"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// wideInstruction is singleInstruction for 16 lanes. A blend's control is its mask.
func (t laneTable) wideInstruction() (opcode string, control operand.Op) {
	if c := t.blendMask(); t.matches(func(i int) int { return i + c>>i&1*16 }) {
		return "VBLENDMPS", operand.U16(c)
	}
	if opcode, control := t.withinFours(); opcode != "" {
		return opcode, control
	}
	c := t.control(func(i, from int) int { return from % 16 / 4 << (i / 4 * 2) })
	if t.matches(func(i int) int { return c>>(i/4*2)&3*4 + i%4 + i/8*16 }) {
		return "VSHUFF32X4", operand.U8(c)
	}
	for shift := 1; shift < 16; shift++ {
		if t.matches(func(i int) int { return i + shift }) {
			return "VALIGND", operand.U8(shift)
		}
	}
	return "", nil
}

func planWideShuffle(in *program.Instr) shufflePlan {
	t := tableOf(in)
	if t.spreadsFirstLane() {
		return shufflePlan{opcode: "VBROADCASTSS"}
	}
	if opcode, control := t.wideInstruction(); opcode != "" {
		return shufflePlan{opcode: opcode, control: control}
	}
	opcode, control := t.swapped().wideInstruction()
	return shufflePlan{opcode: opcode, control: control, swapped: true}
}

func (f *function) wideShuffle(in *program.Instr) {
	a, b, dst := in.Args[0], in.Args[1], f.v(in.Dst)
	plan := planWideShuffle(in)
	if plan.swapped {
		a, b = b, a
	}
	switch {
	case plan.opcode == "":
		f.widePermute(in)
	case plan.opcode == "VBROADCASTSS":
		f.op(plan.opcode, f.x(a), dst)
	case plan.opcode == "VBLENDMPS":
		f.op(plan.opcode, f.v(b), f.v(a), f.mask(uint16(plan.control.(operand.U16))), dst)
	case plan.opcode == "VALIGND": // It has its first lanes last.
		f.op(plan.opcode, plan.control, f.v(a), f.v(b), dst)
	case plan.control == nil:
		f.op(plan.opcode, f.v(b), f.v(a), dst)
	default:
		f.op(plan.opcode, plan.control, f.v(b), f.v(a), dst)
	}
}

// widePermute does any shuffle, by a vector of indices.
func (f *function) widePermute(in *program.Instr) {
	a, b, dst, temp := in.Args[0], in.Args[1], f.v(in.Dst), f.v(in.Temp)
	t := tableOf(in)
	if f.same(b, in.Dst) {
		a, b, t = b, a, t.swapped()
	}
	indexes := f.vectorConstant(t.indexes(2 * f.Lanes))
	switch {
	case f.same(a, b):
		f.op("VMOVUPS", indexes, temp)
		f.op("VPERMPS", f.v(a), temp, dst)
	case f.same(a, in.Dst):
		f.op("VMOVUPS", indexes, temp)
		f.op("VPERMT2PS", f.v(b), temp, dst)
	default:
		f.op("VMOVUPS", indexes, dst)
		f.op("VPERMI2PS", f.v(b), f.v(a), dst)
	}
}
