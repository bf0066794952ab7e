package x86

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// form is an operation that is one instruction of one or two vectors, the last
// of which may be in memory, and perhaps a mode.
type form struct {
	opcode string
	mode   operand.Op
}

var forms = [program.NumOps]form{
	program.Add:          {opcode: "VADDPS"},
	program.Sub:          {opcode: "VSUBPS"},
	program.Mul:          {opcode: "VMULPS"},
	program.Div:          {opcode: "VDIVPS"},
	program.Sqrt:         {opcode: "VSQRTPS"},
	program.MinFast:      {opcode: "VMINPS"},
	program.MaxFast:      {opcode: "VMAXPS"},
	program.AtMost:       {opcode: "VMINPS"}, // These give their last operand if either is NaN.
	program.AtLeast:      {opcode: "VMAXPS"},
	program.Round:        {"VROUNDPS", operand.U8(8)},
	program.Floor:        {"VROUNDPS", operand.U8(9)},
	program.Ceil:         {"VROUNDPS", operand.U8(10)},
	program.Trunc:        {"VROUNDPS", operand.U8(11)},
	program.CmpEqual:     {"VCMPPS", operand.U8(0)},
	program.CmpLess:      {"VCMPPS", operand.U8(1)},
	program.CmpLessEqual: {"VCMPPS", operand.U8(2)},
	program.CmpNotEqual:  {"VCMPPS", operand.U8(4)},
	program.And:          {opcode: "VANDPS"},
	program.Or:           {opcode: "VORPS"},
	program.Xor:          {opcode: "VXORPS"},
	program.AndNot:       {opcode: "VANDNPS"},
	program.AddI32:       {opcode: "VPADDD"},
	program.SubI32:       {opcode: "VPSUBD"},
	program.MulI32:       {opcode: "VPMULLD"},
	program.MinI32:       {opcode: "VPMINSD"},
	program.MaxI32:       {opcode: "VPMAXSD"},
	program.EqualI32:     {opcode: "VPCMPEQD"},
	program.GreaterI32:   {opcode: "VPCMPGTD"},
	program.ShiftLeftBy:  {opcode: "VPSLLVD"},
	program.ShiftRightBy: {opcode: "VPSRLVD"},
	program.ToFloat:      {opcode: "VCVTDQ2PS"},
	program.TruncToInt:   {opcode: "VCVTTPS2DQ"},
	program.RoundToInt:   {opcode: "VCVTPS2DQ"},
	program.MulPairs:     {opcode: "VPMADDWD"},
	program.AddPairs:     {opcode: "VPADDW"},
	program.SubPairs:     {opcode: "VPSUBW"},
	program.MulBytePairs: {opcode: "VPMADDUBSW"},
	program.MulLow:       {opcode: "VPMULUDQ"},
}

func inMemory(in *program.Instr, arg int) bool {
	switch op := in.Op; {
	case arg >= program.Base:
		return false
	case forms[op].opcode != "":
		return arg == 1 || op.Commutes() || in.Args[1] == 0
	case op == program.FMA || op == program.FNMA:
		return true
	case op == program.Select || op == program.Min || op == program.Max:
		return arg == 1
	case op == program.Offset:
		return in.Scale == 1
	case op == program.If || op == program.Repeat || op == program.IntSelect:
		return arg < 2
	default:
		return twoOperand[op] != ""
	}
}

func needsTemp(in *program.Instr) bool {
	switch in.Op {
	case program.Min, program.Max, program.Gather:
		return true
	case program.DotPairs, program.DotBytes:
		return in.Dst != in.Args[2]
	case program.Store:
		return in.Type != program.F32 || in.Count > 4 && in.Count < 8
	case program.Shuffle:
		return planShuffle(in).opcode == ""
	}
	return false
}

func (f *function) vector(in *program.Instr) {
	if forms[in.Op].opcode != "" {
		f.simple(in)
		return
	}
	a, b := in.Args[0], in.Args[1]
	if in.Op == program.Move {
		f.copyVec(in, a, in.Dst)
		return
	}
	dst := f.v(in.Dst)
	switch in.Op {
	case program.Const:
		f.constant(in)
	case program.SplatInt:
		f.op("VMOVD", f.gp(a).As32(), f.x(in.Dst))
		f.op("VPBROADCASTD", f.x(in.Dst), dst)
	case program.Shuffle:
		f.shuffle(in)
	case program.FMA:
		f.fused(in, "VFMADD")
	case program.FNMA:
		f.fused(in, "VFNMADD")
	case program.Min, program.Max:
		// A NaN in b comes through by itself, and a mask is a NaN.
		f.op(sized(in, "VCMPPS"), operand.U8(3), f.v(a), f.v(a), f.v(in.Temp))
		f.op(sized(in, forms[in.Op-program.Min+program.MinFast].opcode), f.place(in, b), f.v(a), dst)
		f.op("VORPS", f.v(in.Temp), dst, dst)
	case program.Abs:
		f.op("VANDPS", f.splat(1<<31-1), f.v(a), dst)
	case program.Neg:
		f.op("VXORPS", f.splat(1<<31), f.v(a), dst)
	case program.Select:
		f.op("VBLENDVPS", f.v(a), f.place(in, b), f.v(in.Args[2]), dst)
	case program.ShiftLeft:
		f.op(sized(in, "VPSLLD"), operand.U8(in.Imm), f.v(a), dst)
	case program.ShiftRight:
		f.op(sized(in, "VPSRLD"), operand.U8(in.Imm), f.v(a), dst)
	case program.ShiftRightSigned:
		f.op("VPSRAD", operand.U8(in.Imm), f.v(a), dst)
	case program.EvenBytes:
		f.op("VPSLLW", operand.U8(8), f.v(a), dst)
		f.op("VPSRAW", operand.U8(8), dst, dst)
	case program.OddBytes:
		f.op("VPSRAW", operand.U8(8), f.v(a), dst)
	case program.DotPairs, program.DotBytes:
		f.dot(in)
	case program.Extend:
		f.op("VPMOVSXDQ", f.part(a, f.vectorBytes()/2), dst)
	case program.ToDouble:
		f.op("VCVTPS2PD", f.part(a, f.vectorBytes()/2), dst)
	case program.ToSingle:
		f.toSingle(in)
	case program.Load:
		f.load(in)
	case program.LoadMasked:
		f.op("VMASKMOVPS", f.address(in, 0), f.v(a), dst)
	case program.Broadcast:
		f.op(sized(in, "VBROADCASTSS"), f.address(in, 0), dst)
	case program.Gather:
		f.gather(in)
	case program.Store:
		f.store(in)
	case program.StoreLane:
		f.op("VEXTRACTPS", operand.U8(in.Imm), f.x(a), f.address(in, 0))
	case program.Prefetch:
		f.op("PREFETCHT0", f.address(in, 0))
	default:
		panic(fmt.Sprintf("x86: no instructions for operation %d", in.Op))
	}
}

func (f *function) simple(in *program.Instr) {
	a, b := in.Args[0], in.Args[1]
	// The encoding is shorter with one of the first eight registers last.
	if in.Op.Commutes() && (!f.inRegister(a) || f.inRegister(b) && f.Places[b].Number >= 8) {
		a, b = b, a
	}
	operands := make([]operand.Op, 0, 4)
	if mode := forms[in.Op].mode; mode != nil {
		operands = append(operands, mode)
	}
	if b != 0 {
		operands = append(operands, f.place(in, b))
	}
	opcode := forms[in.Op].opcode
	if opcode == "VROUNDPS" && f.machine.Masks {
		opcode = "VRNDSCALEPS"
	}
	f.op(sized(in, opcode), append(operands, f.place(in, a), f.v(in.Dst))...)
}

func (f *function) copyVec(in *program.Instr, from, to program.Reg) {
	if f.same(from, to) {
		return
	}
	source := f.place(in, from)
	if element, ok := source.(spreadOperand); ok {
		f.op("VBROADCASTSS", element.Mem, f.v(to))
		return
	}
	f.op("VMOVUPS", source, f.place(in, to))
}

func (f *function) constant(in *program.Instr) {
	switch dst := f.v(in.Dst); {
	case !in.IsSplat() && in.Table[8:] == in.Table[:len(in.Table)-8]:
		f.op("VBROADCASTSD", f.longConstant(in.Table[:8]), dst)
	case !in.IsSplat():
		f.op("VMOVUPS", f.vectorConstant(in.Table), dst)
	case in.Lane(0) == 0:
		f.op("VXORPS", reg.X0, reg.X0, f.x(in.Dst))
	default:
		f.op("VBROADCASTSS", f.laneConstant(in.Lane(0)), dst)
	}
}

// fused picks the form of multiply-add that overwrites the right operand.
func (f *function) fused(in *program.Instr, prefix string) {
	a, b, c, dst := in.Args[0], in.Args[1], in.Args[2], f.v(in.Dst)
	if !f.inRegister(a) || f.same(b, in.Dst) {
		a, b = b, a
	}
	switch {
	case f.same(c, in.Dst):
		f.op(sized(in, prefix+"231PS"), f.place(in, b), f.v(a), dst)
	case f.same(a, in.Dst) && f.inRegister(b):
		f.op(sized(in, prefix+"213PS"), f.place(in, c), f.v(b), dst)
	case f.same(a, in.Dst):
		f.op(sized(in, prefix+"132PS"), f.place(in, b), f.v(c), dst)
	case f.inRegister(b):
		f.copyVec(in, c, in.Dst)
		f.op(sized(in, prefix+"231PS"), f.v(b), f.v(a), dst)
	default:
		f.copyVec(in, b, in.Dst)
		f.op(sized(in, prefix+"213PS"), f.v(c), f.v(a), dst)
	}
}
