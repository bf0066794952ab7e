package wasm

import (
	"encoding/binary"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// A kernel's parameters, and the vectors for the steps within one instruction. Registers get the locals after these.
const (
	argumentsLocal = iota
	memoryLocal
	firstTemp
	secondTemp
	fixedLocals
)

// function encodes a kernel. An Int is an i64, as Go's int is here, and a Ptr an i32.
type function struct {
	*program.Program
	locals []int // by register
	code   []byte
	fences int // so far
}

// encode returns the body of a kernel's function.
func encode(p *program.Program) []byte {
	f := &function{Program: p}
	ranges := program.Ranges(p.Code, len(p.Classes))
	counts, fences := f.assignLocals(ranges), planFences(p, ranges)
	f.code = list([][]byte{
		{fixedLocals - firstTemp, v128},
		append(unsigned(counts[program.Int]), i64), append(unsigned(counts[program.Ptr]), i32), append(unsigned(counts[program.Vec]), v128),
	})
	for i := range p.Code {
		in := &p.Code[i]
		if vectors := fences[i]; vectors != nil {
			f.fence(in, vectors)
		}
		switch {
		case in.Op < program.Const:
			f.scalar(in)
		case in.Op <= program.Prefetch && in.Op != program.Const && in.Op != program.SplatInt:
			f.memory(in)
		default:
			f.vector(in)
		}
		if in.Dst != 0 {
			f.index(localSet, f.locals[in.Dst])
		}
	}
	f.op(end)
	return f.code
}

// assignLocals lets registers that are not live together share a local, and counts the locals of each class.
// The engine allocates real registers, but its time and stack grow with the number of locals.
func (f *function) assignLocals(ranges []program.Range) (counts [program.Vec + 1]int) {
	f.locals = make([]int, len(f.Classes))
	ending := make([][]program.Reg, len(f.Code))
	var free [len(counts)][]int
	for at := range f.Code {
		if r := f.Code[at].Dst; r != 0 && ranges[r].Start == at {
			class := f.Classes[r]
			if last := len(free[class]) - 1; last >= 0 {
				f.locals[r], free[class] = free[class][last], free[class][:last]
			} else {
				f.locals[r] = counts[class]
				counts[class]++
			}
			ending[ranges[r].End] = append(ending[ranges[r].End], r)
		}
		for _, r := range ending[at] {
			free[f.Classes[r]] = append(free[f.Classes[r]], f.locals[r])
		}
	}
	for r, class := range f.Classes {
		f.locals[r] += fixedLocals
		for _, earlier := range counts[:class] {
			f.locals[r] += earlier
		}
	}
	return counts
}

// op appends instructions that have no immediates.
func (f *function) op(ops ...opcode) {
	for _, op := range ops {
		if prefix := op >> 16; prefix != 0 {
			f.code = binary.AppendUvarint(append(f.code, byte(prefix)), uint64(uint16(op)))
		} else {
			f.code = append(f.code, byte(op))
		}
	}
}

// index appends an instruction whose immediate is a local, a lane, a label or a type.
func (f *function) index(op opcode, n int) {
	f.op(op)
	f.code = binary.AppendUvarint(f.code, uint64(n))
}

func (f *function) get(registers ...program.Reg) {
	for _, r := range registers {
		f.index(localGet, f.locals[r])
	}
}

func (f *function) int32(n int32) { f.code = appendSigned(append(f.code, byte(i32Const)), int64(n)) }
func (f *function) int64(n int64) { f.code = appendSigned(append(f.code, byte(i64Const)), n) }

// with applies an instruction to the vector on the stack, and one with these bits in every lane.
func (f *function) with(op opcode, bits uint32) {
	f.splat(bits)
	f.op(op)
}

func (f *function) splat(bits uint32) {
	f.op(v128Const)
	f.code = append(f.code, slices.Repeat(binary.LittleEndian.AppendUint32(nil, bits), 4)...)
}

func (f *function) shift(op opcode, bits int) {
	f.int32(int32(bits))
	f.op(op)
}
