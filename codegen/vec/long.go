package vec

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// This file lays long vectors out in registers, and long_arithmetic.go has the operations that
// only they have. A long vector takes two registers, each with half of its lanes; on a one-lane
// machine it takes one of a class of its own.

// IsLong reports whether v's lanes have 64 bits.
func (v Vec) IsLong() bool { return v.high != 0 }

// part is one register of a long vector, as a vector of 32-bit words.
func (v Vec) part(i int) Vec { return Vec{reg: [...]program.Reg{v.reg, v.high}[i]} }

func (b *Builder) parts() int { return min(b.Lanes, 2) }

func (b *Builder) longClass() program.Class {
	if b.Lanes == 1 {
		return program.Long
	}
	return program.Vec
}

// inParts makes a long vector, a register at a time.
func (b *Builder) inParts(part func(i int) Vec) Vec {
	first := part(0).reg
	if b.Lanes == 1 {
		return Vec{first, first}
	}
	return Vec{first, part(1).reg}
}

func longInstr(op program.Op, parts ...Vec) program.Instr {
	in := instr(op, parts...)
	in.Long = true
	return in
}

// onPart is the instruction that applies op to one part of some long vectors.
func (b *Builder) onPart(i int, op program.Op, args ...Vec) program.Instr {
	parts := make([]Vec, len(args))
	for k, arg := range args {
		b.require(arg.IsLong(), "an operation on long vectors is given a short one")
		parts[k] = arg.part(i)
	}
	return longInstr(op, parts...)
}

func (b *Builder) pureLong(in program.Instr) Vec { return Vec{reg: b.pure(b.longClass(), in)} }

func (b *Builder) applyLong(op program.Op, args ...Vec) Vec {
	return b.inParts(func(i int) Vec { return b.pureLong(b.onPart(i, op, args...)) })
}

// applyFloat is an operation on float32 lanes, or on float64 ones if the vectors are long.
func (b *Builder) applyFloat(op program.Op, args ...Vec) Vec {
	if args[0].IsLong() {
		return b.applyLong(op, args...)
	}
	return b.apply(op, args...)
}

// applyBits is an operation that only moves bits. If any vector is long, it extends the others.
func (b *Builder) applyBits(op program.Op, args ...Vec) Vec {
	if !slices.ContainsFunc(args, Vec.IsLong) {
		return b.apply(op, args...)
	}
	for i, arg := range args {
		if op != program.Select || i > 0 || b.Lanes > 1 {
			args[i] = b.Extend(arg)
		}
	}
	if op == program.Select && b.Lanes == 1 {
		return b.inParts(func(int) Vec { return b.pureLong(longInstr(op, args[0], args[1].part(0), args[2].part(0))) })
	}
	return b.applyLong(op, args...)
}

// mask compares vectors of either length, and gives a short mask.
func (b *Builder) mask(op program.Op, x, y Vec) Vec {
	switch {
	case !x.IsLong():
		return b.apply(op, x, y)
	case b.Lanes == 1:
		return Vec{reg: b.pure(program.Vec, b.onPart(0, op, x, y))}
	}
	long := b.applyLong(op, x, y)
	short := b.Shorten(long)
	b.extended[short.reg] = long
	return short
}

// SplatF64 is a constant in every lane of a long vector.
func (b *Builder) SplatF64(x float64) Vec { return b.SplatI64(int64(math.Float64bits(x))) }

// SplatI64 is a constant in every lane of a long vector.
func (b *Builder) SplatI64(x int64) Vec {
	table := slices.Repeat(binary.LittleEndian.AppendUint64(nil, uint64(x)), b.Lanes/b.parts())
	return b.inParts(func(int) Vec { return b.pureLong(program.Instr{Op: program.Const, Long: true, Table: string(table)}) })
}

// Extend makes int32 lanes int64, and so keeps a mask a mask. It leaves a long vector as it is.
func (b *Builder) Extend(x Vec) Vec {
	if x.IsLong() {
		return x
	}
	if long, ok := b.extended[x.reg]; ok {
		return long
	}
	if bits, ok := b.splats[x.reg]; ok {
		return b.SplatI64(int64(int32(bits)))
	}
	return b.lengthen(program.Extend, x)
}

// ToF64 converts float32 lanes to float64.
func (b *Builder) ToF64(x Vec) Vec { return b.lengthen(program.ToDouble, x) }

func (b *Builder) lengthen(op program.Op, x Vec) Vec {
	return b.inParts(func(i int) Vec { return b.pureLong(longInstr(op, b.rotate(x, i*b.Lanes/2))) })
}

// Shorten keeps the low 32 bits of each lane of a long vector.
func (b *Builder) Shorten(x Vec) Vec {
	if b.Lanes == 1 {
		return Vec{reg: b.pure(program.Vec, b.onPart(0, program.Shorten, x))}
	}
	b.require(x.IsLong(), "a short vector cannot be shortened")
	even, _ := b.Deinterleave(x.part(0), x.part(1))
	return even
}

// ToF32 rounds float64 lanes to float32.
func (b *Builder) ToF32(x Vec) Vec {
	rounded := b.inParts(func(i int) Vec { return Vec{reg: b.pure(program.Vec, b.onPart(i, program.ToSingle, x))} })
	if b.Lanes == 1 {
		return rounded.part(0)
	}
	low, _ := b.exchange(rounded.part(0), rounded.part(1), b.Lanes/2)
	return low
}

// shuffleLong makes each register of the result from the up to four that it needs.
func (b *Builder) shuffleLong(x, y Vec, from func(lane int) int) Vec {
	if b.Lanes == 1 {
		return b.Value([]Vec{x, y}[max(from(0), 0)])
	}
	registers := []Vec{x.part(0), x.part(1), y.part(0), y.part(1)}
	return b.inParts(func(i int) Vec {
		// Each word of the result is some word of one of the sources.
		var sources []Vec
		owners, words := slices.Repeat([]int{-1}, b.Lanes), slices.Repeat([]int{-1}, b.Lanes)
		for word := range words {
			if lane := from(i*b.Lanes/2 + word/2); lane >= 0 {
				source := registers[2*lane/b.Lanes]
				if !slices.Contains(sources, source) {
					sources = append(sources, source)
				}
				owners[word], words[word] = slices.Index(sources, source), 2*lane%b.Lanes+word%2
			}
		}
		sources = append(sources, registers...)
		fromPair := func(pair int) Vec {
			return b.shuffleBy(sources[2*pair], sources[2*pair+1], func(word int) int {
				if owners[word] < 0 || owners[word]/2 != pair {
					return -1
				}
				return words[word] + owners[word]%2*b.Lanes
			})
		}
		return b.shuffleBy(fromPair(0), fromPair(1), func(word int) int { return word + max(owners[word], 0)/2*b.Lanes })
	})
}

func isLong(t Type) bool { return t.Size() == 8 }

// zeroOf is the zero that is as long as a lane with an element of this type.
func (b *Builder) zeroOf(t Type) Vec {
	if isLong(t) {
		return b.SplatI64(0)
	}
	return b.Zero()
}

func (b *Builder) accessLong(op program.Op, t Type, p Ptr) program.Instr {
	in := b.access(op, t, p)
	in.Long, in.Count = true, 1
	return in
}

// wordsOf returns how many 32-bit words n elements have from the start of a part on.
func (b *Builder) wordsOf(n Int, part int) Int { return n.Times(2).Plus(-part * b.Lanes) }

func (b *Builder) loadLong(t Type, p Ptr, n Int) Vec {
	if b.Lanes > 1 {
		return b.inParts(func(i int) Vec { return b.LoadN(p.At(4*i*b.Lanes), b.wordsOf(n, i)) })
	}
	load := func() Vec {
		return b.inParts(func(int) Vec { return Vec{reg: b.define(program.Long, b.accessLong(program.Load, t, p))} })
	}
	if holds, _ := n.Gt(Const(0)).Known(); holds {
		return load()
	}
	v := b.Var(b.zeroOf(t))
	b.If(n.Gt(Const(0)), func() { b.Set(v, load()) })
	return b.Value(v)
}

func (b *Builder) storeLong(t Type, p Ptr, v Vec, n Int) {
	b.require(v.IsLong(), "a short vector is stored as 64-bit elements")
	if b.Lanes > 1 {
		for i := range b.parts() {
			b.StoreN(p.At(4*i*b.Lanes), v.part(i), b.wordsOf(n, i))
		}
		return
	}
	b.If(n.Gt(Const(0)), func() {
		in := b.accessLong(program.Store, t, p)
		in.Args[0] = v.reg
		b.emit(in)
	})
}

func (b *Builder) broadcastLong(t Type, p Ptr) Vec {
	if b.Lanes == 1 {
		return b.loadLong(t, p, b.All())
	}
	reg := b.define(program.Vec, b.accessLong(program.Broadcast, t, p))
	return Vec{reg, reg}
}
