// Package x86 is the vector builder's back end for amd64: AVX2 with FMA, F16C and
// BMI2, and AVX-512 F, VL, BW and DQ, each with and without VNNI.
//
// It uses avo's registers and operands but not its passes, which cannot spill.
package x86

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/internal/regalloc"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// R15 is scratch within one operation, as dynamic linking allows, and BP
// points at the aligned part of the frame.
var (
	integers = []reg.GPPhysical{reg.RAX, reg.RCX, reg.RDX, reg.RBX, reg.RSI, reg.RDI,
		reg.R8, reg.R9, reg.R10, reg.R11, reg.R14, reg.R12, reg.R13}
	scratch = reg.R15
)

// vectorRegister returns a register of 16, 32 or 64 bytes.
func vectorRegister(number, bytes int) reg.Register {
	spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[bytes]
	return reg.Vector.Lookup(reg.Index(number), spec)
}

func registersOf(m target.Machine) regalloc.Target {
	t := regalloc.Target{Ints: len(integers), Vecs: m.Registers, Indexed: true, NeedsTemp: needsTemp, InMemory: inMemory}
	if m.Masks {
		t.NeedsTemp, t.InMemory, t.Spreads = needsTempWide, inMemoryWide, spreads
	}
	return t
}

// pools are a file's constants: whole vectors of each size, and lanes to broadcast.
type pools struct{ vectors, wide, lanes assembly.Pool }

const vectorPool, widePool, lanePool = "vecVectors", "vecWideVectors", "vecLanes"

// Assembly is the body of a .s file with the kernels for some tiers, in ascending order, and
// with the functions that ask the processor what it has. The kernels read assembly.TierVariable.
func Assembly(kernels []vec.Kernel, tiers []target.Machine) ([]byte, error) {
	file := bytes.NewBufferString("#include \"textflag.h\"\n" + queries)
	var constants pools
	for _, k := range kernels {
		assemble(file, k, k.Versions(tiers), &constants)
	}
	constants.vectors.Declare(file, vectorPool)
	constants.wide.Declare(file, widePool)
	constants.lanes.Declare(file, lanePool)
	return file.Bytes(), nil
}

// function assembles one version of a kernel. Its frame has the integer slots, then a
// vector of working space, then (aligned) the vector slots, local memory and a gather's indices.
type function struct {
	regalloc.Allocation
	machine   target.Machine
	lines     []string
	constants *pools
	labels    int
	open      []string // the label of each open block
	working   bool     // the working space is used
	flagsOf   reg.Register
	heldMasks []uint16 // what the mask registers from K2 on hold
}

// alignedBias puts eight vectors of AVX2 within a one-byte displacement of BP.
const alignedBias = 128

// assemble makes one function of a kernel's versions, which the tier chooses among.
func assemble(file *bytes.Buffer, k vec.Kernel, versions []target.Machine, constants *pools) {
	var lines []string
	frame, labels := 0, 0
	for i, m := range slices.Backward(versions) {
		p := k.Build(m)
		if m.Masks {
			fuseComparisons(p)
		}
		f := &function{Allocation: regalloc.Allocate(p, registersOf(m)), machine: m, constants: constants, labels: labels}
		if i < len(versions)-1 {
			f.label(assembly.Label(m))
		}
		if i > 0 {
			f.op("CMPB", operand.NewDataAddr(operand.Symbol{Name: "·" + assembly.TierVariable}, 0), imm(int64(m.Tier())))
			f.op("JCS", operand.LabelRef(assembly.Label(versions[i-1])))
			f.lines = append(f.lines, "\n\t// "+m.Name)
		}
		frame = max(frame, f.body())
		lines, labels = append(lines, f.lines...), f.labels
	}
	file.WriteString(assembly.Heading(k.Name, k.Doc, frame, k.Pointers+k.Ints))
	for _, line := range lines {
		file.WriteString(line + "\n")
	}
}

// body writes the code, and returns the size of its frame.
func (f *function) body() int {
	size := f.vectorBytes()
	aligned := size*f.VecSlots + f.LocalBytes
	if slices.ContainsFunc(f.Code, func(in program.Instr) bool { return in.Op == program.Gather }) {
		aligned += size // for its indices
	}
	if aligned > 0 {
		f.op("LEAQ", operand.Mem{Base: reg.RSP, Disp: 8*f.IntSlots + 2*size - 1}, reg.RBP)
		f.op("ANDQ", imm(int64(-size)), reg.RBP)
		f.op("SUBQ", imm(-alignedBias), reg.RBP)
	}
	start := len(f.lines)
	for at := range f.Code {
		switch in := &f.Code[at]; {
		case in.Op.IsControl():
			f.control(in)
		case in.Op < program.Const && (in.Op != program.Move || f.Classes[in.Dst] != program.Vec):
			f.scalar(in)
		case !f.machine.Masks || !f.wideVector(in):
			f.vector(in)
		}
	}
	f.op("VZEROUPPER")
	f.op("RET")
	f.setMasksAt(start)
	switch {
	case aligned > 0:
		return 8*f.IntSlots + 2*size + aligned
	case f.working:
		return 8*f.IntSlots + size
	}
	return 8 * f.IntSlots
}

func (f *function) vectorBytes() int { return 4 * f.Lanes }

// spreadOperand is memory from which AVX-512 reads one element for all lanes.
type spreadOperand struct{ operand.Mem }

// op appends an instruction, with its destination last.
func (f *function) op(opcode string, operands ...operand.Op) {
	f.flagsOf = nil
	f.lines = append(f.lines, instruction(opcode, operands...))
}

func instruction(opcode string, operands ...operand.Op) string {
	texts := make([]string, len(operands))
	for i, o := range operands {
		if _, ok := o.(spreadOperand); ok {
			opcode += ".BCST"
		}
		texts[i] = strings.Replace(o.Asm(), "$+", "$", 1)
	}
	return strings.TrimSuffix("\t"+opcode+" "+strings.Join(texts, ", "), " ")
}

func imm(n int64) operand.Op { return operand.I64(n) }

func (f *function) newLabel(name string) string {
	f.labels++
	return name + strconv.Itoa(f.labels)
}

func (f *function) label(name string) {
	f.flagsOf = nil
	f.lines = append(f.lines, "\n"+name+":")
}

func (f *function) inRegister(r program.Reg) bool { return f.Places[r].Kind == regalloc.Register }

func (f *function) gp(r program.Reg) reg.GPPhysical { return integers[f.Places[r].Number] }

// v is the whole of a value's register, and x its first 16 bytes.
func (f *function) v(r program.Reg) reg.Register { return f.part(r, f.vectorBytes()) }
func (f *function) x(r program.Reg) reg.Register { return f.part(r, 16) }

// part is the smallest register that has the first bytes of a value.
func (f *function) part(r program.Reg, bytes int) reg.Register {
	return vectorRegister(f.Places[r].Number, max(bytes, 16))
}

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
	case place.Kind == regalloc.Spread:
		return spreadOperand{f.address(in, 0)}
	case place.Kind == regalloc.Origin && isVec && f.machine.Masks && spreads(in) && place.Source.IsSplat():
		return spreadOperand{f.laneConstant(place.Source.Lane(0))}
	case place.Kind == regalloc.Origin && isVec:
		return f.vectorConstant(place.Source.Table)
	case place.Kind == regalloc.Origin:
		return f.param(place.Source)
	case place.Kind == regalloc.Slot && isVec:
		return operand.Mem{Base: reg.RBP, Disp: f.vectorBytes()*place.Number - alignedBias}
	case place.Kind == regalloc.Slot:
		return operand.Mem{Base: reg.RSP, Disp: 8 * place.Number}
	case isVec:
		return f.v(r)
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
	if f.machine.Masks {
		return operand.NewDataAddr(operand.NewStaticSymbol(widePool), f.constants.wide.Offset(table))
	}
	return operand.NewDataAddr(operand.NewStaticSymbol(vectorPool), f.constants.vectors.Offset(table))
}

func (f *function) laneConstant(lane uint32) operand.Mem {
	entry := binary.LittleEndian.AppendUint32(nil, lane)
	return operand.NewDataAddr(operand.NewStaticSymbol(lanePool), f.constants.lanes.Offset(string(entry)))
}

// splat is a memory operand with one value in every lane.
func (f *function) splat(lane uint32) operand.Op {
	if f.machine.Masks {
		return spreadOperand{f.laneConstant(lane)}
	}
	return f.vectorConstant(strings.Repeat(string(binary.LittleEndian.AppendUint32(nil, lane)), f.Lanes))
}
