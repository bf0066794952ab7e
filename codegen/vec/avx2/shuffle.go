package avx2

import (
	"github.com/mmcloughlin/avo/operand"

	"github.com/onnxc/onnxc/codegen/vec/internal/program"
)

// shufflePlan is one instruction on a shuffle's two sources. It has no opcode
// if only the general method will do.
type shufflePlan struct {
	opcode   string
	control  operand.Op
	swapped  bool // the sources change places
	reorders bool // the middle pairs of lanes are exchanged afterwards
}

// laneTable is a shuffle's table, in which lanes 8 to 15 are the second source's.
type laneTable struct {
	from      [8]byte
	oneSource bool
}

// matches reports whether taking each lane i from lane(i) does the shuffle.
func (t laneTable) matches(lane func(i int) int) bool {
	for i, from := range t.from {
		got := lane(i)
		if t.oneSource {
			got %= 8
		}
		if from != program.AnyIndex && int(from) != got {
			return false
		}
	}
	return true
}

// control gathers an immediate from the field that each lane asks for.
func (t laneTable) control(field func(i, from int) int) int {
	control := 0
	for i, from := range t.from {
		if from != program.AnyIndex {
			control |= field(i, int(from))
		}
	}
	return control
}

func (t laneTable) blendMask() int { return t.control(func(i, from int) int { return from / 8 << i }) }

func (t laneTable) singleInstruction() (opcode string, control operand.Op) {
	if c := t.blendMask(); t.matches(func(i int) int { return i + c>>i&1*8 }) {
		return "VBLENDPS", operand.U8(c)
	}
	for half, opcode := range [...]string{"VUNPCKLPS", "VUNPCKHPS"} {
		if t.matches(func(i int) int { return i&4 + 2*half + i%4/2 + i%2*8 }) {
			return opcode, nil
		}
	}
	c := t.control(func(i, from int) int { return from % 4 << (i % 4 * 2) })
	if t.matches(func(i int) int { return i&4 + c>>(i%4*2)&3 + i%4/2*8 }) {
		return "VSHUFPS", operand.U8(c)
	}
	c = t.control(func(i, from int) int { return from / 4 << (i & 4) })
	if t.matches(func(i int) int { return c>>(i&4)&3*4 + i%4 }) {
		return "VPERM2F128", operand.U8(c)
	}
	return "", nil
}

func planShuffle(in *program.Instr) shufflePlan {
	t := laneTable{[8]byte([]byte(in.Table)), in.Args[0] == in.Args[1]}
	if t.oneSource && t.matches(func(int) int { return 0 }) {
		return shufflePlan{opcode: "VBROADCASTSS"}
	}
	for _, plan := range [...]shufflePlan{{}, {swapped: true}, {reorders: true}, {swapped: true, reorders: true}} {
		u := t
		for i, from := range u.from {
			if plan.swapped && !t.oneSource && from != program.AnyIndex {
				u.from[i] ^= 8
			}
		}
		if plan.reorders {
			u.from[2], u.from[3], u.from[4], u.from[5] = u.from[4], u.from[5], u.from[2], u.from[3]
		}
		if plan.opcode, plan.control = u.singleInstruction(); plan.opcode != "" {
			return plan
		}
	}
	return shufflePlan{}
}

func (f *function) shuffle(in *program.Instr) {
	a, b, dst := in.Args[0], in.Args[1], f.y(in.Dst)
	plan := planShuffle(in)
	if plan.swapped {
		a, b = b, a
	}
	switch {
	case plan.opcode == "":
		f.permute(in)
	case plan.opcode == "VBROADCASTSS":
		f.op(plan.opcode, f.x(a), dst)
	case plan.opcode == "VPERM2F128" && plan.control == operand.U8(0x20):
		f.op("VINSERTF128", operand.U8(1), f.x(b), f.y(a), dst)
	case plan.control == nil:
		f.op(plan.opcode, f.y(b), f.y(a), dst)
	default:
		f.op(plan.opcode, plan.control, f.y(b), f.y(a), dst)
	}
	if plan.reorders {
		f.op("VPERMPD", operand.U8(0xd8), dst, dst)
	}
}

// permute does any shuffle, by permuting each source and blending them.
func (f *function) permute(in *program.Instr) {
	a, b, dst, temp := in.Args[0], in.Args[1], f.y(in.Dst), f.y(in.Temp)
	indexes := make([]byte, 32)
	for i := range 8 {
		indexes[4*i] = in.Table[i] % 8
	}
	blend := laneTable{from: [8]byte([]byte(in.Table))}.blendMask()
	if f.same(b, in.Dst) {
		a, b, blend = b, a, blend^0xff
	}
	f.op("VMOVUPS", f.vectorConstant(string(indexes)), temp)
	f.op("VPERMPS", f.y(a), temp, dst)
	if !f.same(a, b) {
		f.op("VPERMPS", f.y(b), temp, temp)
		f.op("VBLENDPS", operand.U8(blend), temp, dst, dst)
	}
}
