// Package neon is the vector builder's back end for arm64.
//
// Go's assembler lacks most vector instructions, so they are encoded here,
// each with its standard spelling in a comment that the tests compare with
// disassemblers. Scalar instructions and plain loads and stores are left to the assembler.
package neon

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/internal/regalloc"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// gpr is a general register. R18 and R27 to R30 are the platform's and Go's.
type gpr uint32

const (
	scratch  gpr = 16 // within one operation
	poolBase gpr = 17
	stack    gpr = 31
)

func (r gpr) String() string {
	if r == stack {
		return "RSP"
	}
	return "R" + strconv.Itoa(int(r))
}

// standard is the register's name in Arm's manual.
func (r gpr) standard() string {
	if r == stack {
		return "sp"
	}
	return "x" + strconv.Itoa(int(r))
}

var registers = regalloc.Target{
	Ints: 24, Vecs: 32, OverwritesAddend: true, NeedsTemp: needsTemp,
	InMemory: func(*program.Instr, int) bool { return false },
}

const poolName = "vecVectors"

// Assembly is the body of a .s file with the kernels, which read assembly.TierVariable.
func Assembly(kernels []vec.Kernel) ([]byte, error) {
	var file bytes.Buffer
	var pool assembly.Pool
	file.WriteString("#include \"textflag.h\"\n")
	for _, k := range kernels {
		assemble(&file, k, &pool)
	}
	pool.Declare(&file, poolName)
	return file.Bytes(), nil
}

// function assembles one version of a kernel. Above the link register its frame has the
// vector slots, the local memory and the integer slots.
type function struct {
	regalloc.Allocation
	pool     *assembly.Pool
	usesPool bool
	body     bytes.Buffer
	labels   int
	open     []string // the label of each open block
}

const frameStart = 16

func (f *function) localStart() int64 { return frameStart + 16*int64(f.VecSlots) }

func (f *function) slot(r program.Reg) address {
	if f.Classes[r] == program.Vec {
		return address{stack, frameStart + 16*int64(f.Places[r].Number)}
	}
	return address{stack, f.localStart() + int64(f.LocalBytes+8*f.Places[r].Number)}
}

// assemble makes one function of a kernel's versions, which the tier chooses among.
func assemble(file *bytes.Buffer, k vec.Kernel, pool *assembly.Pool) {
	var body bytes.Buffer
	frame, labels := 0, 0
	versions := k.Versions([]target.Machine{target.NEON, target.NEONDot, target.NEONI8MM})
	for i, m := range slices.Backward(versions) {
		p := k.Build(m)
		multiplyByElement(p)
		f := function{Allocation: regalloc.Allocate(p, registers), pool: pool, labels: labels}
		f.translate()
		if i < len(versions)-1 {
			fmt.Fprintf(&body, "\n%s:\n", assembly.Label(m))
		}
		if i > 0 {
			fmt.Fprintf(&body, "\tMOVBU ·%s(SB), %v\n\tCMP $%d, %[2]v\n\tBLO %[4]s\n\n\t// %s\n",
				assembly.TierVariable, scratch, m.Tier(), assembly.Label(versions[i-1]), m.Name)
		}
		if f.usesPool {
			fmt.Fprintf(&body, "\tMOVD $%s<>(SB), %v\n", poolName, poolBase)
		}
		body.Write(f.body.Bytes())
		frame, labels = max(frame, 16*f.VecSlots+f.LocalBytes+8*f.IntSlots), f.labels
	}
	if frame > 0 {
		frame = (frame + frameStart + 15) &^ 15
	}
	file.WriteString(assembly.Heading(k.Name, k.Doc, frame, k.Pointers+k.Ints))
	file.Write(body.Bytes())
}

func (f *function) translate() {
	for at := range f.Code {
		switch in := &f.Code[at]; {
		case in.Op.IsControl():
			f.control(in)
		case in.Op == program.Move:
			f.move(in)
		case in.Op >= program.Const:
			f.vector(in)
		default:
			f.scalar(in)
		}
	}
	f.op("RET")
}

// op writes an instruction in Go's syntax.
func (f *function) op(format string, args ...any) { fmt.Fprintf(&f.body, "\t"+format+"\n", args...) }

// word writes an encoded instruction and its standard spelling.
func (f *function) word(encoding uint32, format string, args ...any) {
	fmt.Fprintf(&f.body, "\tWORD $0x%08x // ", encoding)
	fmt.Fprintf(&f.body, format+"\n", args...)
}

func (f *function) gp(r program.Reg) gpr {
	n := gpr(f.Places[r].Number)
	if n >= scratch {
		n += 3
	}
	return n
}

func (f *function) v(r program.Reg) uint32 { return uint32(f.Places[r].Number) }

func (f *function) move(in *program.Instr) {
	from, to := in.Args[0], in.Dst
	isVec := f.Classes[to] == program.Vec
	switch reloads, spills := f.Places[from].Kind == regalloc.Slot, f.Places[to].Kind == regalloc.Slot; {
	case isVec && reloads:
		f.transfer(load, 16, f.v(to), f.slot(from))
	case isVec && spills:
		f.transfer(store, 16, f.v(from), f.slot(to))
	case isVec:
		f.copyVec(f.v(to), f.v(from))
	case reloads:
		f.op("MOVD %v, %v", f.slot(from), f.gp(to))
	case spills:
		f.op("MOVD %v, %v", f.gp(from), f.slot(to))
	case f.gp(from) != f.gp(to):
		f.op("MOVD %v, %v", f.gp(from), f.gp(to))
	}
}
