// Package vec is the vector builder: a kernel is described once, as a Go
// function, and that description is run once per machine to give AVX-512, AVX2,
// NEON and portable Go.
//
//	vec.Kernel{Name: "double", Pointers: 2, Ints: 1, Body: func(b *vec.Builder) {
//		dst, src, n := b.Pointer(0), b.Pointer(1), b.Int(0)
//		b.ForLanes(n, func(i, count vec.Int) {
//			x := b.LoadN(src.Index(i, 4), count)
//			b.StoreN(dst.Index(i, 4), b.Add(x, x), count)
//		})
//	}}
//
// # Values and variables
//
// Operations return values of three kinds, [Int], [Ptr] and [Vec], which never
// change. Only variables do ([Builder.Var], [Builder.IntVar], [Builder.PtrVar]);
// an operation reads what a variable holds at that point. Neither may be used
// after the block (loop body or branch) that made it has ended. Misuse panics.
//
// The builder folds constants, shares repeated computations on values, moves
// them out of loops and drops dead code. It never shares or moves loads. Any
// number of values may be live: beyond the machine's registers they are
// spilled, coldest first. Instructions otherwise stay in the order described.
//
// # Memory
//
// Offsets and strides are in bytes. Elements must be aligned to their own size;
// vectors need no more. A pointer may stray outside its buffer as long as
// nothing is accessed there. Partial accesses touch only their own elements.
//
// Package emit writes kernels out, vectest runs them in tests, and vmath has
// the elementary functions.
package vec

import (
	"fmt"
	"slices"
	"sync"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Kernel describes the Go function
//
//	func Name(p0, p1, ... unsafe.Pointer, e0, e1, ... int)
//
// Body is called any number of times, for any machine and from any goroutine,
// and must describe the same thing each time.
type Kernel struct {
	Name, Doc      string
	Pointers, Ints int
	Traits
	Body func(*Builder)

	taken []uint32 // see Taking
}

// Traits say which machines call a kernel, and which need a version of their own.
type Traits struct {
	// Uses has the features that Body takes advantage of, besides the width of vectors.
	Uses target.Features
	// PrefersAVX2 is set if AVX-512 would gain too little, and runs the AVX2 version. Uses overrides it,
	// since a feature's instructions differ between the two.
	PrefersAVX2 bool
	// Only machines that have all of Needs, and none of Without, call the kernel.
	Needs, Without target.Features
}

// RunsOn reports whether m ever calls the kernel.
func (t Traits) RunsOn(m target.Machine) bool { return m.Has(t.Needs) && m.Features()&t.Without == 0 }

// ServedBy returns the machine whose version of a kernel m runs: the first of its family that is
// like it in all that matters to the kernel.
func (t Traits) ServedBy(m target.Machine) target.Machine {
	matter := t.Uses
	if t.Uses != 0 || !t.PrefersAVX2 {
		matter |= target.Wide
	}
	return target.All[slices.IndexFunc(target.All, func(other target.Machine) bool {
		return other.Family == m.Family && (other.Features()^m.Features())&matter == 0
	})]
}

// Versions returns the machines whose versions serve some tiers, in the order of the tiers.
func (t Traits) Versions(tiers []target.Machine) []target.Machine {
	var versions []target.Machine
	for _, m := range tiers {
		if version := t.ServedBy(m); t.RunsOn(m) && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return versions
}

// Build runs the description for one machine.
func (k Kernel) Build(m target.Machine) *program.Program {
	b := newBuilder(m, &program.Program{Name: k.Name, Doc: k.Doc, Pointers: k.Pointers, Ints: k.Ints})
	k.Body(b)
	p := b.finish()
	if len(k.taken) > 0 {
		takeConstants(p, k.taken)
	}
	return p
}

// Func is a function of one to three Vecs that touches no memory. A one-lane
// machine has one copy per package, which its kernels call; others inline it.
type Func struct {
	Name string // a Go identifier, unique in the generated package
	Body func(b *Builder, args ...Vec) Vec

	once   sync.Once
	shared *program.Program
}

// Call applies f.
func (b *Builder) Call(f *Func, args ...Vec) Vec {
	if b.Lanes > 1 {
		return f.Body(b, args...)
	}
	f.once.Do(func() {
		inner := newBuilder(b.Machine, &program.Program{Name: f.Name, Vecs: len(args)})
		params := make([]Vec, len(args))
		for i := range params {
			params[i] = Vec{reg: inner.pure(program.Vec, program.Instr{Op: program.Arg, Imm: int64(i)})}
		}
		inner.emit(instr(program.Return, f.Body(inner, params...)))
		f.shared = inner.finish()
	})
	in := instr(program.Call, args...)
	in.Callee = f.shared
	return Vec{reg: b.pure(program.Vec, in)}
}

// Pointer is parameter p<i>.
func (b *Builder) Pointer(i int) Ptr {
	b.require(i >= 0 && i < b.program.Pointers, "no such pointer parameter")
	return Ptr{b: b, reg: b.pure(program.Ptr, program.Instr{Op: program.Arg, Imm: int64(i)})}
}

// Int is parameter e<i>.
func (b *Builder) Int(i int) Int {
	b.require(i >= 0 && i < b.program.Ints, "no such integer parameter")
	return Int{b: b, reg: b.pure(program.Int, program.Instr{Op: program.Arg, Imm: int64(b.program.Pointers + i)})}
}

// Local reserves memory on the stack, a few kilobytes at most, for the whole
// call. It starts with arbitrary contents.
func (b *Builder) Local(bytes int) Ptr {
	reg := b.pure(program.Ptr, program.Instr{Op: program.Local, Imm: int64(b.program.LocalBytes)})
	unit := max(4*b.Lanes, 32)
	b.program.LocalBytes += (max(bytes, 1) + unit - 1) &^ (unit - 1)
	return Ptr{b: b, reg: reg}
}

func (b *Builder) require(ok bool, problem string) {
	if !ok {
		panic(fmt.Sprintf("vec: kernel %s for %s: %s", b.program.Name, b.Name, problem))
	}
}
