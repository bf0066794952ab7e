package wasm

import (
	"math/bits"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// mostOffset bounds the offset within an instruction. That is added without wrapping, so the base must not have strayed
// below zero. Go keeps nothing under 12 KB, so one that is this close to a real address has not.
const mostOffset = 8 << 10

// address pushes the base of an access, and returns the offset for its instruction.
func (f *function) address(in *program.Instr) (offset int) {
	f.get(in.Args[program.Base])
	if in.Offset >= 0 && in.Offset <= mostOffset {
		return int(in.Offset)
	}
	f.int32(in.Offset)
	f.op(i32Add)
	return 0
}

// access appends a load or store, which promises no alignment.
func (f *function) access(op opcode, offset int) {
	f.op(op)
	f.code = append(append(f.code, 0), unsigned(offset)...)
}

func (f *function) accessLane(op opcode, offset, lane int) {
	f.access(op, offset)
	f.code = append(f.code, byte(lane))
}

// scale multiplies the i32 on the stack by a power of two.
func (f *function) scale(size int) {
	if size > 1 {
		f.shift(i32Shl, bits.TrailingZeros(uint(size)))
	}
}

func (f *function) memory(in *program.Instr) {
	switch in.Op {
	case program.Load:
		f.load(in)
	case program.Broadcast:
		splat := v128Load32Splat
		if in.Long {
			splat = v128Load64Splat
		}
		f.access(splat, f.address(in))
	case program.Gather:
		f.gather(in)
	case program.Store:
		f.store(in)
	case program.StoreLane:
		offset := f.address(in)
		f.get(in.Args[0])
		f.accessLane(v128Store32Lane, offset, int(in.Imm))
	case program.Prefetch:
	default:
		panic("wasm: there are no masked accesses")
	}
}

// piece is a power of two of bytes, at a multiple of that in a vector.
type piece struct{ at, size int }

// piecesOf divides the first bytes of a vector, which are fewer than all.
func piecesOf(bytes int) (pieces []piece) {
	for size := 8; size > 0; size /= 2 {
		if bytes&size != 0 {
			pieces = append(pieces, piece{bytes &^ (2*size - 1), size})
		}
	}
	return pieces
}

var (
	// These are by size.
	zeroingLoads = map[int]opcode{4: v128Load32Zero, 8: v128Load64Zero}
	laneLoads    = map[int]opcode{1: v128Load8Lane, 2: v128Load16Lane, 4: v128Load32Lane}
	laneStores   = map[int]opcode{1: v128Store8Lane, 2: v128Store16Lane, 4: v128Store32Lane, 8: v128Store64Lane}

	// A widening load reads four elements. For fewer, the widenings follow a plain one.
	wideningLoads = map[program.Type]opcode{
		program.F32: v128Load, program.U16: v128Load16x4U, program.I16: v128Load16x4S, program.F16: v128Load16x4S,
		program.U8Pair: v128Load8x8U, program.I8Pair: v128Load8x8S,
	}
	widenings = map[program.Type][]opcode{
		program.U8: {i16x8ExtendLowU, i32x4ExtendLowU}, program.I8: {i16x8ExtendLowS, i32x4ExtendLowS},
		program.U16: {i32x4ExtendLowU}, program.I16: {i32x4ExtendLowS}, program.F16: {i32x4ExtendLowS},
		program.U8Pair: {i16x8ExtendLowU}, program.I8Pair: {i16x8ExtendLowS},
	}
	narrowings = map[program.Type][]opcode{
		program.U8: {i16x8NarrowS, i8x16NarrowU}, program.I8: {i16x8NarrowS, i8x16NarrowS},
		program.U16: {i16x8NarrowU}, program.I16: {i16x8NarrowS}, program.F16: {i16x8NarrowU},
	}
)

func (f *function) load(in *program.Instr) {
	if whole, ok := wideningLoads[in.Type]; ok && int(in.Count) == f.Lanes {
		f.access(whole, f.address(in))
	} else {
		f.loadBytes(in, int(in.Count)*in.Type.Size())
		f.op(widenings[in.Type]...)
	}
	if in.Type == program.F16 {
		f.widenFloat16()
	}
}

// loadBytes reads the first bytes of a vector, and zeroes the rest. A lane's load takes its address
// from under the vector, so all the addresses are pushed first.
func (f *function) loadBytes(in *program.Instr, bytes int) {
	pieces, offset := piecesOf(bytes), 0
	for range pieces {
		offset = f.address(in)
	}
	if first, ok := zeroingLoads[pieces[0].size]; ok {
		f.access(first, offset)
		pieces = pieces[1:]
	} else {
		f.splat(0)
	}
	for _, p := range pieces {
		f.accessLane(laneLoads[p.size], offset+p.at, p.at/p.size)
	}
}

func (f *function) gather(in *program.Instr) {
	for _, lane := range slices.Backward([]int{0, 1, 2, 3}) {
		f.get(in.Args[program.Base])
		f.int32(in.Offset)
		f.get(in.Args[0])
		f.index(i32x4ExtractLane, lane)
		f.scale(4)
		f.op(i32Add, i32Add)
	}
	f.access(v128Load32Zero, 0)
	for lane := 1; lane < f.Lanes; lane++ {
		f.accessLane(v128Load32Lane, 0, lane)
	}
}

func (f *function) store(in *program.Instr) {
	value, bytes := f.locals[in.Args[0]], int(in.Count)*in.Type.Size()
	if in.Type == program.F16 {
		f.narrowToFloat16(value)
		f.index(localSet, firstTemp)
		value = firstTemp
	}
	for _, narrow := range narrowings[in.Type] {
		f.index(localGet, value)
		f.index(localGet, value)
		f.op(narrow)
		f.index(localSet, firstTemp)
		value = firstTemp
	}
	if bytes == 4*f.Lanes {
		offset := f.address(in)
		f.index(localGet, value)
		f.access(v128Store, offset)
		return
	}
	for _, p := range piecesOf(bytes) {
		offset := f.address(in)
		f.index(localGet, value)
		f.accessLane(laneStores[p.size], offset+p.at, p.at/p.size)
	}
}
