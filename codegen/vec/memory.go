package vec

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Type is the form in memory of a lane's element. Its Size method gives bytes.
type Type = program.Type

// Loads widen an element to its lane, and stores narrow it.
const (
	F32    = program.F32 // any 32 bits, unchanged
	I32    = program.I32
	U8     = program.U8 // an int32 lane; stores saturate
	I8     = program.I8
	U16    = program.U16
	I16    = program.I16
	F16    = program.F16    // a float32 lane; stores round to nearest even
	BF16   = program.BF16   // a float32 lane; loads only
	Bool   = program.Bool   // a mask lane, a byte that is 0 or 1 in memory
	U8Pair = program.U8Pair // two bytes, as a lane's 16-bit halves for DotPairs; loads only
	I8Pair = program.I8Pair
	I64    = program.I64 // a lane of a long vector
	F64    = program.F64
)

func (b *Builder) access(op program.Op, t Type, p Ptr) program.Instr {
	b.require(p.reg != 0, "a Ptr was never set")
	if !isImmediate(p.offset) {
		p = Ptr{b: b, reg: p.whole()}
	}
	return program.Instr{Op: op, Type: t, Args: [6]program.Reg{program.Base: p.reg}, Offset: int32(p.offset)}
}

// Load reads a whole vector of 32-bit elements.
func (b *Builder) Load(p Ptr) Vec { return b.load(F32, p, b.Lanes) }

// Store writes a whole vector of 32-bit elements.
func (b *Builder) Store(p Ptr, v Vec) { b.store(F32, p, v, b.Lanes) }

// LoadN reads n 32-bit elements and zeroes the other lanes. Here and below, a
// count above Lanes means Lanes and one below zero means none.
func (b *Builder) LoadN(p Ptr, n Int) Vec { return b.LoadAs(F32, p, n) }

// StoreN writes the first n lanes as 32-bit elements.
func (b *Builder) StoreN(p Ptr, v Vec, n Int) { b.StoreAs(F32, p, v, n) }

// All is the count of a whole vector.
func (b *Builder) All() Int { return Const(b.Lanes) }

// LoadAs reads n elements of type t and zeroes the other lanes.
func (b *Builder) LoadAs(t Type, p Ptr, n Int) Vec {
	if isLong(t) {
		return b.loadLong(t, p, n)
	}
	count, fixed := n.Const()
	if b.Masks && !fixed {
		return b.loadWith(t, func(t Type) program.Instr {
			in := b.access(program.LoadBits, t, p)
			in.Args[0] = b.laneBits(n).reg
			return in
		})
	}
	if b.Family == target.X86 && !b.Masks && t.Size() == 4 && (!fixed || count > 0 && count < b.Lanes && count&(count-1) != 0) {
		in := b.access(program.LoadMasked, F32, p)
		in.Args[0] = b.FirstN(n).reg
		return Vec{reg: b.define(program.Vec, in)}
	}
	if fixed {
		return b.load(t, p, min(count, b.Lanes))
	}
	v := b.Var(b.Zero())
	b.wholeOrPart(n, func() { b.Set(v, b.load(t, p, b.Lanes)) }, func() {
		// One piece for each bit of n, from the last piece to the first.
		for size := 1; size < b.Lanes; size *= 2 {
			b.If(n.And(Const(size)).Ne(Const(0)), func() {
				piece := b.load(t, p.Index(n.And(Const(-2*size)), t.Size()), size)
				if size > 1 {
					piece = b.shuffleBy(piece, v, func(i int) int {
						if i < size {
							return i
						}
						return b.Lanes + i - size
					})
				}
				b.Set(v, piece)
			})
		}
	})
	return b.Value(v)
}

// wholeOrPart runs whole if n >= Lanes, and otherwise part unless n < 0.
func (b *Builder) wholeOrPart(n Int, whole, part func()) {
	switch {
	case b.regs[n.reg].belowLanes:
		part()
	case b.Lanes == 1:
		b.If(n.Gt(Const(0)), whole)
	default:
		b.IfElse(n.Ge(b.All()), whole, func() { b.If(n.Gt(Const(0)), part) })
	}
}

// laneBits has a bit set for each of the first n lanes.
func (b *Builder) laneBits(n Int) Int {
	if !b.regs[n.reg].belowLanes {
		n = n.Min(b.All()).Max(Const(0))
	}
	return Const(1).Shl(n).Plus(-1)
}

func (b *Builder) load(t Type, p Ptr, count int) Vec {
	if count <= 0 {
		return b.Zero()
	}
	return b.loadWith(t, func(t Type) program.Instr {
		in := b.access(program.Load, t, p)
		in.Count = uint8(count)
		return in
	})
}

// loadWith reads any type, given the instruction for those that the back ends know.
func (b *Builder) loadWith(t Type, read func(Type) program.Instr) Vec {
	switch t {
	case Bool:
		return b.GreaterI32(b.loadWith(U8, read), b.Zero())
	case BF16:
		return b.ShiftLeft(b.loadWith(U16, read), 16)
	case I32:
		t = F32
	}
	return Vec{reg: b.define(program.Vec, read(t))}
}

// StoreAs writes the first n lanes as elements of type t.
func (b *Builder) StoreAs(t Type, p Ptr, v Vec, n Int) {
	if isLong(t) {
		b.storeLong(t, p, v, n)
		return
	}
	if t == Bool {
		t, v = U8, b.ShiftRight(v, 31)
	}
	if count, fixed := n.Const(); fixed {
		b.store(t, p, v, min(count, b.Lanes))
		return
	}
	if b.Masks {
		in := b.storing(program.StoreBits, t, p, v)
		in.Args[1] = b.laneBits(n).reg
		b.emit(in)
		return
	}
	// AVX2's masked stores are very slow on AMD processors: store a piece for each bit of n.
	b.wholeOrPart(n, func() { b.store(t, p, v, b.Lanes) }, func() {
		at, rest := b.PtrVar(p), b.Var(v)
		for size := b.Lanes / 2; size > 0; size /= 2 {
			b.If(n.And(Const(size)).Ne(Const(0)), func() {
				b.store(t, at, rest, size)
				if size > 1 {
					b.Advance(at, Const(size*t.Size()))
					b.Set(rest, b.swapLanes(rest, size))
				}
			})
		}
	})
}

func (b *Builder) store(t Type, p Ptr, v Vec, count int) {
	if count > 0 {
		in := b.storing(program.Store, t, p, v)
		in.Count = uint8(count)
		b.emit(in)
	}
}

func (b *Builder) storing(op program.Op, t Type, p Ptr, v Vec) program.Instr {
	b.require(t <= F16, "this type cannot be stored from a vector")
	b.require(v.reg != 0, "a Vec was never set")
	b.require(!v.IsLong(), "a long vector is stored as shorter elements")
	if t == I32 {
		t = F32
	}
	in := b.access(op, t, p)
	in.Args[0] = v.reg
	return in
}

// Broadcast reads one 32-bit element into every lane.
func (b *Builder) Broadcast(p Ptr) Vec {
	if b.Lanes == 1 {
		return b.Load(p)
	}
	return Vec{reg: b.define(program.Vec, b.access(program.Broadcast, F32, p))}
}

// BroadcastAs reads one element of type t into every lane.
func (b *Builder) BroadcastAs(t Type, p Ptr) Vec {
	switch t.Size() {
	case 4:
		return b.Broadcast(p)
	case 8:
		return b.broadcastLong(t, p)
	}
	return b.BroadcastLane(b.load(t, p, 1), 0)
}

// Gather reads for each lane the 32-bit element at p + 4*index. Every lane's
// index, an int32, must be in bounds.
func (b *Builder) Gather(p Ptr, index Vec) Vec {
	in := b.access(program.Gather, F32, p)
	in.Args[0] = index.reg
	return Vec{reg: b.define(program.Vec, in)}
}

// Prefetch hints that p will soon be read. It may be out of bounds.
func (b *Builder) Prefetch(p Ptr) {
	if b.Lanes > 1 {
		b.emit(b.access(program.Prefetch, U8, p))
	}
}
