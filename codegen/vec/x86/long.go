package x86

import (
	"strings"

	"github.com/mmcloughlin/avo/operand"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// longOpcodes has the instructions for 64-bit lanes whose names follow no rule.
var longOpcodes = map[string]string{
	"VBROADCASTSS": "VBROADCASTSD", "VCVTDQ2PS": "VCVTQQ2PD", "VCVTTPS2DQ": "VCVTTPD2QQ", "VPMULUDQ": "VPMULUDQ",
}

// sized returns an instruction on 32-bit lanes, or its like on 64-bit ones if in is Long.
func sized(in *program.Instr, opcode string) string {
	switch {
	case !in.Long:
		return opcode
	case longOpcodes[opcode] != "":
		return longOpcodes[opcode]
	case strings.HasSuffix(opcode, "PS"):
		return strings.TrimSuffix(opcode, "PS") + "PD"
	}
	return strings.TrimSuffix(opcode, "D") + "Q"
}

func (f *function) toSingle(in *program.Instr) {
	opcode := "VCVTPD2PSY"
	if f.machine.Masks {
		opcode = "VCVTPD2PS"
	}
	f.op(opcode, f.v(in.Args[0]), f.part(in.Dst, f.vectorBytes()/2))
}

// longConstant is eight bytes to broadcast.
func (f *function) longConstant(entry string) operand.Mem {
	return operand.NewDataAddr(operand.NewStaticSymbol(lanePool), f.constants.lanes.Offset(entry))
}
