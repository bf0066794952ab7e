package x86

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// query starts one of the functions through which generated Go asks the processor what it has.
func query(name, signature string) *function {
	parsed, err := gotypes.ParseSignature(signature)
	if err != nil {
		panic(err)
	}
	f := &function{out: ir.NewFunction(name)}
	f.out.SetSignature(parsed)
	f.out.Attributes = attr.NOSPLIT
	return f
}

func cpuid() *ir.Function {
	f := query("vecCPUID", "func(leaf, part uint32) (a, b, c uint32)")
	f.op("MOVL", operand.NewParamAddr("leaf", 0), reg.EAX)
	f.op("MOVL", operand.NewParamAddr("part", 4), reg.ECX)
	f.op("CPUID")
	f.op("MOVL", reg.EAX, operand.NewParamAddr("a", 8))
	f.op("MOVL", reg.EBX, operand.NewParamAddr("b", 12))
	f.op("MOVL", reg.ECX, operand.NewParamAddr("c", 16))
	f.op("RET")
	return f.out
}

func xgetbv() *ir.Function {
	f := query("vecXCR0", "func() uint32")
	f.op("XORL", reg.ECX, reg.ECX)
	f.op("XGETBV")
	f.op("MOVL", reg.EAX, operand.NewParamAddr("ret", 0))
	f.op("RET")
	return f.out
}
