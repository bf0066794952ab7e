package avx2

import (
	"go/types"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Detect names the generated func() bool that reports whether the processor
// and the operating system can run the kernels.
const Detect = "vecHasAVX2"

func detection() *ir.Function {
	const (
		fmaXSaveAVXF16C = 1<<12 | 1<<27 | 1<<28 | 1<<29 // leaf 1, ECX
		savesYMM        = 1<<1 | 1<<2                   // XCR0
		avx2BMI2        = 1<<5 | 1<<8                   // leaf 7, EBX
	)
	f := &function{out: ir.NewFunction(Detect)}
	results := types.NewTuple(types.NewParam(0, nil, "", types.Typ[types.Bool]))
	f.out.SetSignature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, nil, results, false)))
	f.out.Attributes = attr.NOSPLIT
	result, done := operand.NewParamAddr("ret", 0), operand.LabelRef("done")
	query := func(opcode string, leaf int64) {
		f.op("MOVL", imm(leaf), reg.EAX)
		f.op("XORL", reg.ECX, reg.ECX)
		f.op(opcode)
	}
	require := func(r reg.Register, bits uint32) {
		f.op("NOTL", r)
		f.op("TESTL", operand.U32(bits), r)
		f.op("JNE", done)
	}
	f.op("MOVB", imm(0), result)
	query("CPUID", 0)
	f.op("CMPL", reg.EAX, imm(7))
	f.op("JCS", done)
	query("CPUID", 1)
	require(reg.ECX, fmaXSaveAVXF16C)
	query("XGETBV", 0)
	require(reg.EAX, savesYMM)
	query("CPUID", 7)
	require(reg.EBX, avx2BMI2)
	f.op("MOVB", imm(1), result)
	f.label(string(done))
	f.op("RET")
	return f.out
}
