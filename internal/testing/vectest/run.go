// Package vectest runs kernels in tests, by interpreting them for any machine.
package vectest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Machines are those on which to test a description, unless it uses a feature.
var Machines = []target.Machine{target.AVX2, target.NEON, target.Portable, target.AVX512}

// MachinesFor returns Machines, or every tier if one of the kernels uses a feature.
func MachinesFor(kernels ...vec.Kernel) []target.Machine {
	if slices.ContainsFunc(kernels, func(k vec.Kernel) bool { return k.Uses != 0 }) {
		return target.Machines
	}
	return Machines
}

// Buffer is the memory behind a pointer parameter.
type Buffer struct {
	Bytes []byte
	Start int // where in Bytes the pointer points
}

// Element is a type that kernels can address.
type Element interface {
	~bool | ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// Slice is a Buffer that shares the memory of s.
func Slice[T Element](s []T) Buffer { return SliceAt(s, 0) }

// SliceAt is Slice with the pointer at element i.
func SliceAt[T Element](s []T, i int) Buffer {
	size := int(unsafe.Sizeof(s[0]))
	return Buffer{unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*size), i * size}
}

// Run calls the kernel as the machine would. It fails on an access that is out
// of bounds or not aligned to its element, and on a loop that does not end.
func Run(k vec.Kernel, m target.Machine, pointers []Buffer, ints ...int) error {
	return Prepare(k, m).Run(pointers, ints...)
}

// Prepared is a kernel described once, to be run many times.
type Prepared struct {
	machine target.Machine
	program *program.Program
	jumps   []int // by instruction: the other end of its block
}

// Prepare runs the kernel's description.
func Prepare(k vec.Kernel, m target.Machine) *Prepared {
	p := k.Build(k.ServedBy(m))
	return &Prepared{m, p, jumpsOf(p)}
}

func jumpsOf(p *program.Program) []int {
	jumps := make([]int, len(p.Code))
	var open []int
	for at := range p.Code {
		switch op := p.Code[at].Op; op {
		case program.If, program.Loop:
			open = append(open, at)
		case program.Else, program.End, program.Repeat:
			start := open[len(open)-1]
			open = open[:len(open)-1]
			jumps[start], jumps[at] = at, start
			if op == program.Else {
				open = append(open, at)
			}
		}
	}
	return jumps
}

// Run is like the function Run.
func (k *Prepared) Run(pointers []Buffer, ints ...int) (err error) {
	p := k.program
	if len(pointers) != p.Pointers || len(ints) != p.Ints {
		return fmt.Errorf("%s takes %d pointers and %d ints, not %d and %d", p.Name, p.Pointers, p.Ints, len(pointers), len(ints))
	}
	local := make([]byte, p.LocalBytes)
	for i := range local {
		local[i] = 0xff
	}
	f := frame{program: p, jumps: k.jumps, ints: ints, values: make([]value, len(p.Classes))}
	f.buffers = append(append(f.buffers, pointers...), Buffer{Bytes: local})
	defer func() {
		switch r := recover().(type) {
		case nil:
		case fault:
			err = fmt.Errorf("%s on %s: %s", p.Name, k.machine.Name, r)
		default:
			panic(r)
		}
	}()
	f.run()
	return nil
}

// fault is the panic that ends a run.
type fault string

type lanes [target.MaxLanes]uint32

type value struct {
	n      int64 // an integer, or a pointer's offset
	buffer int
	lanes  lanes
}

type frame struct {
	program *program.Program
	jumps   []int
	buffers []Buffer
	ints    []int
	params  [3]lanes
	values  []value
	callees map[*program.Program]*frame
}

const (
	maxTrips = 1 << 27
	// arbitrary stands for results that the builder leaves open. It is a NaN.
	arbitrary = 0x7fc0dead
)

func (f *frame) run() lanes {
	trips := 0
	for at := 0; at < len(f.program.Code); at++ {
		in := &f.program.Code[at]
		switch in.Op {
		case program.End, program.Loop, program.Prefetch:
		case program.If:
			if !f.holds(in) {
				at = f.jumps[at]
			}
		case program.Else:
			at = f.jumps[at]
		case program.Repeat:
			if f.holds(in) {
				at = f.jumps[at]
			}
			trips++
			if trips > maxTrips {
				panic(fault("a loop does not end"))
			}
		case program.Return:
			return f.values[in.Args[0]].lanes
		case program.Call:
			f.values[in.Dst].lanes = f.call(in)
		case program.Move:
			f.values[in.Dst] = f.values[in.Args[0]]
		default:
			switch {
			case in.Op < program.Const:
				f.scalar(in)
			case in.Long:
				f.longVector(in)
			default:
				f.vector(in)
			}
		}
	}
	return lanes{}
}

func (f *frame) call(in *program.Instr) lanes {
	callee := f.callees[in.Callee]
	if callee == nil {
		callee = &frame{program: in.Callee, jumps: jumpsOf(in.Callee), values: make([]value, len(in.Callee.Classes))}
		if f.callees == nil {
			f.callees = map[*program.Program]*frame{}
		}
		f.callees[in.Callee] = callee
	}
	for i := range callee.params {
		callee.params[i] = f.values[in.Args[i]].lanes
	}
	return callee.run()
}

func (f *frame) operands(in *program.Instr) (a, b int64) {
	if in.Args[1] == 0 {
		return f.values[in.Args[0]].n, in.Imm
	}
	return f.values[in.Args[0]].n, f.values[in.Args[1]].n
}

func (f *frame) holds(in *program.Instr) bool { return in.Relation.Holds(f.operands(in)) }

func (f *frame) scalar(in *program.Instr) {
	a, b := f.operands(in)
	dst, first := &f.values[in.Dst], &f.values[in.Args[0]]
	switch in.Op {
	case program.Arg:
		switch i := int(in.Imm); f.program.Classes[in.Dst] {
		case program.Ptr:
			dst.buffer, dst.n = i, int64(f.buffers[i].Start)
		case program.Int:
			dst.n = int64(f.ints[i-f.program.Pointers])
		default:
			dst.lanes = f.params[i]
		}
	case program.Local:
		dst.buffer, dst.n = f.program.Pointers, in.Imm
	case program.Offset:
		dst.buffer, dst.n = first.buffer, a+b*int64(in.Scale)
	case program.IntConst:
		dst.n = in.Imm
	case program.IntSelect:
		if f.holds(in) {
			*dst = f.values[in.Args[2]]
		} else {
			*dst = f.values[in.Args[3]]
		}
	case program.IntLoad:
		dst.n = readInt(in.Type, f.memory(in, 0))
	case program.IntStore:
		writeInt(f.memory(in, 0), a)
	case program.AnyLane:
		dst.n = 0
		for _, lane := range first.lanes[:f.program.Lanes] {
			dst.n |= int64(lane >> 31)
		}
	case program.IntDiv:
		if b <= 0 {
			panic(fault(fmt.Sprintf("division by %d", b)))
		}
		dst.n = a / b
		if a < 0 {
			dst.n = arbitrary
		}
	case program.IntShl, program.IntShr:
		dst.n = in.Op.Fold(a, b&63)
	default:
		dst.n = in.Op.Fold(a, b)
	}
}

// memory is element i from the instruction's address.
func (f *frame) memory(in *program.Instr, i int) []byte {
	base, size := &f.values[in.Args[program.Base]], int64(in.Type.Size())
	bytes := f.buffers[base.buffer].Bytes
	at := base.n + int64(in.Offset) + int64(i)*size
	if inside := at >= 0 && at+size <= int64(len(bytes)); !inside || at%size != 0 {
		verb, name, problem := "load", fmt.Sprintf("p%d", base.buffer), "out of bounds"
		if in.Op.Stores() {
			verb = "store"
		}
		if base.buffer == f.program.Pointers {
			name = "local memory"
		}
		if inside {
			problem = "not aligned"
		}
		panic(fault(fmt.Sprintf("%s of %d bytes at byte %d of %s, which has %d, is %s", verb, size, at, name, len(bytes), problem)))
	}
	return bytes[at : at+size]
}

func readInt(t program.Type, bytes []byte) int64 {
	var word [8]byte
	spare := 64 - 8*copy(word[:], bytes)
	n := int64(binary.LittleEndian.Uint64(word[:]))
	if t == program.U8 || t == program.U16 {
		return n
	}
	return n << spare >> spare
}

func writeInt(bytes []byte, n int64) {
	for i := range bytes {
		bytes[i] = byte(n >> (8 * i))
	}
}
