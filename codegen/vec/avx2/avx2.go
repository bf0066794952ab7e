// Package avx2 is the vector builder's back end for amd64 with AVX2, FMA, F16C
// and BMI2. It is the compiler's insides, not an API.
//
// It uses avo's instructions, operands and printer but not its passes, which
// cannot spill.
package avx2

import (
	"bytes"
	"go/types"
	"strconv"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/internal/program"
	"github.com/onnxc/onnxc/codegen/vec/internal/regalloc"
)

// R15 is scratch within one operation, as dynamic linking allows, and BP
// points at the aligned part of the frame.
var (
	integers = []reg.GPPhysical{reg.RAX, reg.RCX, reg.RDX, reg.RBX, reg.RSI, reg.RDI,
		reg.R8, reg.R9, reg.R10, reg.R11, reg.R14, reg.R12, reg.R13}
	scratch = reg.R15
	ymm     = []reg.VecPhysical{reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
		reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15}
	xmm = []reg.VecPhysical{reg.X0, reg.X1, reg.X2, reg.X3, reg.X4, reg.X5, reg.X6, reg.X7,
		reg.X8, reg.X9, reg.X10, reg.X11, reg.X12, reg.X13, reg.X14, reg.X15}
)

var target = regalloc.Target{Ints: len(integers), Vecs: len(ymm), Indexed: true, NeedsTemp: needsTemp, InMemory: inMemory}

// pools are a file's constants: whole vectors, and lanes to broadcast.
type pools struct{ vectors, lanes assembly.Pool }

const vectorPool, lanePool = "vecVectors", "vecLanes"

// Assembly is the body of a .s file with the kernels and the function [Detect].
func Assembly(kernels []vec.Kernel) ([]byte, error) {
	file := ir.NewFile()
	file.Includes = []string{"textflag.h"}
	file.AddSection(detection())
	var constants pools
	for _, k := range kernels {
		file.AddSection(assemble(k.Build(vec.AVX2), &constants))
	}
	addPool(file, vectorPool, &constants.vectors)
	addPool(file, lanePool, &constants.lanes)
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	_, body, _ := bytes.Cut(text, []byte("\n\n")) // less avo's own header
	return body, err
}

func addPool(file *ir.File, name string, pool *assembly.Pool) {
	global := ir.NewStaticGlobal(name)
	global.Attributes = attr.RODATA | attr.NOPTR
	for i, word := range pool.Words() {
		global.Data = append(global.Data, ir.NewDatum(8*i, operand.U64(word)))
		global.Size += 8
	}
	if global.Size > 0 {
		file.AddSection(global)
	}
}

// function assembles one kernel. Its frame has the integer slots, then a
// vector of working space, then (aligned) the vector slots and local memory.
type function struct {
	regalloc.Allocation
	out       *ir.Function
	constants *pools
	labels    int
	open      []string // the label of each open block
	working   bool     // the working space is used
	flagsOf   reg.Register
}

// alignedBias puts eight vectors within a one-byte displacement of BP.
const alignedBias = 128

func assemble(p *program.Program, constants *pools) *ir.Function {
	f := &function{Allocation: regalloc.Allocate(p, target), out: ir.NewFunction(p.Name + assembly.Suffix), constants: constants}
	f.out.SetSignature(signature(p))
	aligned := 32*f.VecSlots + p.LocalBytes
	if aligned > 0 {
		f.op("LEAQ", operand.Mem{Base: reg.RSP, Disp: 8*f.IntSlots + 32 + 31}, reg.RBP)
		f.op("ANDQ", imm(-32), reg.RBP)
		f.op("SUBQ", imm(-alignedBias), reg.RBP)
	}
	for at := range f.Code {
		switch in := &f.Code[at]; {
		case in.Op.IsControl():
			f.control(in)
		case in.Op >= program.Const || in.Op == program.Move && f.Classes[in.Dst] == program.Vec:
			f.vector(in)
		default:
			f.scalar(in)
		}
	}
	f.op("VZEROUPPER")
	f.op("RET")
	f.out.LocalSize = 8 * f.IntSlots
	if aligned > 0 {
		f.out.LocalSize += 64 + aligned
	} else if f.working {
		f.out.LocalSize += 32
	}
	if f.out.LocalSize <= assembly.MaxNoSplitFrame {
		f.out.Attributes = attr.NOSPLIT
	}
	return f.out
}

func signature(p *program.Program) *gotypes.Signature {
	params := make([]*types.Var, p.Pointers+p.Ints)
	for i := range params {
		kind := types.Int
		if i < p.Pointers {
			kind = types.UnsafePointer
		}
		params[i] = types.NewParam(0, nil, assembly.ParamName(p, i), types.Typ[kind])
	}
	return gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, types.NewTuple(params...), nil, false))
}

// op appends an instruction, with its destination last.
func (f *function) op(opcode string, operands ...operand.Op) {
	f.flagsOf = nil
	f.out.AddInstruction(&ir.Instruction{Opcode: opcode, Operands: operands})
}

func imm(n int64) operand.Op { return operand.I64(n) }

func (f *function) newLabel(name string) string {
	f.labels++
	return name + strconv.Itoa(f.labels)
}

func (f *function) label(name string) {
	f.flagsOf = nil
	f.out.AddLabel(ir.Label(name))
}

func (f *function) inRegister(r program.Reg) bool { return f.Places[r].Kind == regalloc.Register }

func (f *function) gp(r program.Reg) reg.GPPhysical { return integers[f.Places[r].Number] }
func (f *function) y(r program.Reg) reg.VecPhysical { return ymm[f.Places[r].Number] }
func (f *function) x(r program.Reg) reg.VecPhysical { return xmm[f.Places[r].Number] }

// same reports whether two values of one class are in the same register.
func (f *function) same(a, b program.Reg) bool {
	return a != 0 && b != 0 && f.inRegister(a) && f.Places[a] == f.Places[b]
}

// place is the register or memory that holds one of the instruction's values.
func (f *function) place(in *program.Instr, r program.Reg) operand.Op {
	place, isVec := f.Places[r], f.Classes[r] == program.Vec
	switch {
	case place.Kind == regalloc.Addressed:
		return f.address(in, 0)
	case place.Kind == regalloc.Origin && isVec:
		return f.vectorConstant(place.Source.Table)
	case place.Kind == regalloc.Origin:
		return f.param(place.Source)
	case place.Kind == regalloc.Slot && isVec:
		return operand.Mem{Base: reg.RBP, Disp: 32*place.Number - alignedBias}
	case place.Kind == regalloc.Slot:
		return operand.Mem{Base: reg.RSP, Disp: 8 * place.Number}
	case isVec:
		return f.y(r)
	}
	return f.gp(r)
}

func (f *function) param(arg *program.Instr) operand.Mem {
	return operand.NewParamAddr(assembly.ParamName(f.Program, int(arg.Imm)), 8*int(arg.Imm))
}

func (f *function) address(in *program.Instr, extra int) operand.Mem {
	m := operand.Mem{Base: f.gp(in.Args[program.Base]), Disp: int(in.Offset) + extra}
	if index := in.Args[program.Index]; index != 0 {
		m.Index, m.Scale = f.gp(index), in.Scale
	}
	return m
}

func (f *function) workingSpace(offset int) operand.Mem {
	f.working = true
	return operand.Mem{Base: reg.RSP, Disp: 8*f.IntSlots + offset}
}

func (f *function) vectorConstant(table string) operand.Mem {
	return operand.NewDataAddr(operand.NewStaticSymbol(vectorPool), f.constants.vectors.Offset(table))
}
