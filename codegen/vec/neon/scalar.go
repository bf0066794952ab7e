package neon

import (
	"fmt"
	"strconv"

	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

var conditions = [...]string{
	program.Equal: "EQ", program.NotEqual: "NE", program.Less: "LT", program.GreaterEqual: "GE",
	program.Greater: "GT", program.LessEqual: "LE", program.Below: "LO", program.NotBelow: "HS",
}

var integerOps = [program.NumOps]string{
	program.IntSub: "SUB", program.IntMul: "MUL", program.IntDiv: "UDIV", program.IntAnd: "AND",
	program.IntShl: "LSL", program.IntShr: "ASR",
}

var integerMoves = [...]string{
	program.U8: "MOVBU", program.I8: "MOVB", program.U16: "MOVHU", program.I16: "MOVH", program.I32: "MOVW", program.I64: "MOVD",
}

func (f *function) control(in *program.Instr) {
	var closing string
	if in.Op != program.If && in.Op != program.Loop {
		closing, f.open = f.open[len(f.open)-1], f.open[:len(f.open)-1]
	}
	opening := func(name string) string {
		f.labels++
		f.open = append(f.open, name+strconv.Itoa(f.labels))
		return f.open[len(f.open)-1]
	}
	label := func(name string) { f.body.WriteString("\n" + name + ":\n") }
	switch in.Op {
	case program.If:
		f.branch(in, in.Relation.Not(), opening("skip"))
	case program.Else:
		f.op("B %s", opening("end"))
		label(closing)
	case program.End:
		label(closing)
	case program.Loop:
		label(opening(in.Table))
	case program.Repeat:
		f.branch(in, in.Relation, closing)
	}
}

func (f *function) branch(in *program.Instr, relation program.Relation, label string) {
	if in.Args[1] == 0 && in.Imm == 0 && relation <= program.NotEqual {
		f.op("%s %v, %s", [...]string{"CBZ", "CBNZ"}[relation], f.gp(in.Args[0]), label)
		return
	}
	f.op("CMP %s, %v", f.second(in), f.gp(in.Args[0]))
	f.op("B%s %s", conditions[relation], label)
}

// second is an integer operation's second operand. The assembler finds a way
// with any constant, through R27 if it must.
func (f *function) second(in *program.Instr) string {
	if in.Args[1] == 0 {
		return fmt.Sprint("$", in.Imm)
	}
	return f.gp(in.Args[1]).String()
}

func (f *function) addConstant(dst, src gpr, n int64) {
	if n < 0 {
		f.op("SUB $%d, %v, %v", -n, src, dst)
	} else {
		f.op("ADD $%d, %v, %v", n, src, dst)
	}
}

func (f *function) scalar(in *program.Instr) {
	dst, a, constant := f.gp(in.Dst), f.gp(in.Args[0]), in.Args[1] == 0
	switch op := in.Op; {
	case op == program.Arg:
		f.op("MOVD %s+%d(FP), %v", assembly.ParamName(f.Program, int(in.Imm)), 8*in.Imm, dst)
	case op == program.Local:
		f.addConstant(dst, stack, f.localStart()+in.Imm)
	case op == program.IntConst:
		f.op("MOVD $%d, %v", in.Imm, dst)
	case (op == program.Offset || op == program.IntAdd) && constant:
		f.addConstant(dst, a, in.Imm)
	case op == program.Offset || op == program.IntAdd:
		f.op("ADD %s%s, %v, %v", f.second(in), [...]string{2: "<<1", 4: "<<2", 8: "<<3"}[in.Scale], a, dst)
	case op == program.IntMul && constant:
		f.op("MOVD $%d, %v", in.Imm, scratch)
		f.op("MUL %v, %v, %v", scratch, a, dst)
	case op == program.IntDiv && constant:
		reciprocal, shift := assembly.Reciprocal(in.Imm)
		f.op("MOVD $%#x, %v", reciprocal, scratch)
		f.op("UMULH %v, %v, %v", scratch, a, dst)
		f.op("LSR $%d, %v", shift, dst)
	case op == program.IntSelect:
		f.op("CMP %s, %v", f.second(in), a)
		f.op("CSEL %s, %v, %v, %v", conditions[in.Relation], f.gp(in.Args[2]), f.gp(in.Args[3]), dst)
	case op == program.IntLoad:
		f.op("%s %v, %v", integerMoves[in.Type], f.reach(f.address(in), in.Type.Size()), dst)
	case op == program.IntStore:
		f.op("%s %v, %v", integerMoves[in.Type], a, f.reach(f.address(in), in.Type.Size()))
	case op == program.AnyLane:
		f.encode(maxAcross, f.v(in.Temp), f.v(in.Args[0]), 0)
		f.laneToInt(dst, f.v(in.Temp), 0)
	default:
		f.op("%s %s, %v, %v", integerOps[op], f.second(in), a, dst)
	}
}

func (f *function) laneToInt(dst gpr, v, lane uint32) {
	f.word(0x4e042c00|lane<<19|v<<5|uint32(dst), "smov %s, v%d.s[%d]", dst.standard(), v, lane)
}
