package vec

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Key digests code.
type Key [sha256.Size]byte

// With returns a key for the same code and some numbers.
func (k Key) With(numbers ...uint32) Key {
	text := k[:]
	for _, n := range numbers {
		text = binary.LittleEndian.AppendUint32(text, n)
	}
	return sha256.Sum256(text)
}

// Outline is a kernel's code for every machine, with its constants apart.
type Outline struct {
	Code      Key      // equal for kernels that differ only in Name, Doc and Constants
	Constants []uint32 // the distinct values that it puts in every lane of a vector, in order
}

// Key is equal for kernels that differ only in Name and Doc.
func (k Kernel) Key() Key {
	o := k.Outline(target.Machines)
	return o.Code.With(o.Constants...)
}

// Outline runs the description for some machines.
func (k Kernel) Outline(machines []target.Machine) (o Outline) {
	key := []byte{byte(k.Needs), byte(k.Without)}
	versions := k.Versions(machines)
	if versions == nil { // it is never called, but its callers must still compile
		key = (&program.Program{Pointers: k.Pointers, Ints: k.Ints}).AppendKey(key)
	}
	for _, m := range versions {
		p := k.Build(m)
		for at := range p.Code {
			if in := &p.Code[at]; isSplat(in) {
				if !slices.Contains(o.Constants, in.Lane(0)) {
					o.Constants = append(o.Constants, in.Lane(0))
				}
				in.Imm, in.Table = int64(slices.Index(o.Constants, in.Lane(0))), ""
			}
		}
		key = p.AppendKey(key)
	}
	o.Code = sha256.Sum256(key)
	return o
}

// isSplat reports whether an instruction is a constant that could be a parameter. Zero is not: it is cheaper than any other.
func isSplat(in *program.Instr) bool {
	return in.Op == program.Const && !in.Long && in.IsSplat() && in.Lane(0) != 0
}

// Taking returns the kernel with more integer parameters, last, whose low halves replace these of its Constants.
// It then serves every kernel with the same Code that differs in no other.
func (k Kernel) Taking(constants []uint32) Kernel {
	k.Ints, k.taken = k.Ints+len(constants), constants
	return k
}

// takeConstants makes a program read some constants from its last parameters.
func takeConstants(p *program.Program, constants []uint32) {
	var arguments []program.Instr
	for i := range constants {
		arguments = append(arguments, program.Instr{Op: program.Arg, Dst: p.NewReg(program.Int), Imm: int64(p.Pointers + p.Ints - len(constants) + i)})
	}
	for at := range p.Code {
		if in := &p.Code[at]; isSplat(in) && slices.Contains(constants, in.Lane(0)) {
			*in = program.Instr{Op: program.SplatInt, Dst: in.Dst, Args: [6]program.Reg{arguments[slices.Index(constants, in.Lane(0))].Dst}}
		}
	}
	p.Code = append(arguments, p.Code...)
	p.RemoveDead()
}
