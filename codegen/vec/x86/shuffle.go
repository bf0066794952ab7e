package x86

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// shufflePlan is one instruction on a shuffle's two sources. It has no opcode
// if only the general method will do.
type shufflePlan struct {
	opcode   string
	control  operand.Op
	swapped  bool // the sources change places
	reorders bool // the middle pairs of lanes are exchanged afterwards
}

// laneTable is a shuffle's table, in which the second source's lanes follow the first's.
type laneTable struct {
	from      []byte
	oneSource bool
}

func tableOf(in *program.Instr) laneTable {
	return laneTable{[]byte(in.Table), in.Args[0] == in.Args[1]}
}

// swapped is the table for the sources in the other order.
func (t laneTable) swapped() laneTable {
	t.from = slices.Clone(t.from)
	for i, from := range t.from {
		if !t.oneSource && from != program.AnyIndex {
			t.from[i] ^= byte(len(t.from))
		}
	}
	return t
}

// indexes is the table as a vector of int32, modulo some count of lanes.
func (t laneTable) indexes(lanes int) string {
	words := make([]byte, 4*len(t.from))
	for i, from := range t.from {
		words[4*i] = from % byte(lanes)
	}
	return string(words)
}

func (t laneTable) spreadsFirstLane() bool {
	return t.oneSource && t.matches(func(int) int { return 0 })
}

// matches reports whether taking each lane i from lane(i) does the shuffle.
func (t laneTable) matches(lane func(i int) int) bool {
	for i, from := range t.from {
		got := lane(i)
		if t.oneSource {
			got %= len(t.from)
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

func (t laneTable) blendMask() int {
	return t.control(func(i, from int) int { return from / len(t.from) << i })
}

// withinFours finds an instruction that moves lanes alike within each group of four.
func (t laneTable) withinFours() (opcode string, control operand.Op) {
	second := len(t.from)
	for half, opcode := range [...]string{"VUNPCKLPS", "VUNPCKHPS"} {
		if t.matches(func(i int) int { return i&^3 + 2*half + i%4/2 + i%2*second }) {
			return opcode, nil
		}
	}
	c := t.control(func(i, from int) int { return from % 4 << (i % 4 * 2) })
	if t.matches(func(i int) int { return i&^3 + c>>(i%4*2)&3 + i%4/2*second }) {
		return "VSHUFPS", operand.U8(c)
	}
	return "", nil
}

func (t laneTable) singleInstruction() (opcode string, control operand.Op) {
	if c := t.blendMask(); t.matches(func(i int) int { return i + c>>i&1*8 }) {
		return "VBLENDPS", operand.U8(c)
	}
	if opcode, control := t.withinFours(); opcode != "" {
		return opcode, control
	}
	c := t.control(func(i, from int) int { return from / 4 << (i & 4) })
	if t.matches(func(i int) int { return c>>(i&4)&3*4 + i%4 }) {
		return "VPERM2F128", operand.U8(c)
	}
	return "", nil
}

func planShuffle(in *program.Instr) shufflePlan {
	if tableOf(in).spreadsFirstLane() {
		return shufflePlan{opcode: "VBROADCASTSS"}
	}
	for _, plan := range [...]shufflePlan{{}, {swapped: true}, {reorders: true}, {swapped: true, reorders: true}} {
		t := tableOf(in)
		if plan.swapped {
			t = t.swapped()
		}
		if plan.reorders {
			t.from[2], t.from[3], t.from[4], t.from[5] = t.from[4], t.from[5], t.from[2], t.from[3]
		}
		plan.opcode, plan.control = t.singleInstruction()
		if plan.opcode != "" {
			return plan
		}
	}
	return shufflePlan{}
}

func (f *function) shuffle(in *program.Instr) {
	a, b, dst := in.Args[0], in.Args[1], f.v(in.Dst)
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
		f.op("VINSERTF128", operand.U8(1), f.x(b), f.v(a), dst)
	case plan.control == nil:
		f.op(plan.opcode, f.v(b), f.v(a), dst)
	default:
		f.op(plan.opcode, plan.control, f.v(b), f.v(a), dst)
	}
	if plan.reorders {
		f.op("VPERMPD", operand.U8(0xd8), dst, dst)
	}
}

// permute does any shuffle, by permuting each source and blending them.
func (f *function) permute(in *program.Instr) {
	a, b, dst, temp := in.Args[0], in.Args[1], f.v(in.Dst), f.v(in.Temp)
	blend := tableOf(in).blendMask()
	if f.same(b, in.Dst) {
		a, b, blend = b, a, blend^0xff
	}
	f.op("VMOVUPS", f.vectorConstant(tableOf(in).indexes(f.Lanes)), temp)
	f.op("VPERMPS", f.v(a), temp, dst)
	if !f.same(a, b) {
		f.op("VPERMPS", f.v(b), temp, temp)
		f.op("VBLENDPS", operand.U8(blend), temp, dst, dst)
	}
}
