package kernel

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Generator is an operation that runs as vector code.
type Generator interface {
	ir.Op
	// Launches returns what computes the node, in order. Inputs may have any strides,
	// unless they come from an ir.Dense. Outputs are row-major but may have gaps, even
	// along the last axis, and overlap no input. Any size that is not constant may be 0.
	Launches(inputs, outputs []Operand) []*Launch
}

// IsGenerator reports whether op is a Generator.
func IsGenerator(op ir.Op) bool {
	_, ok := op.(Generator)
	return ok
}

// Launch is one call of a vector kernel, cut into shares that may run in any order, on any
// thread, and in any grouping without changing a bit of the result.
//
// The kernel's parameters are a pointer to the first element of each operand; one to the
// worker's scratch memory, if it has any; Ints; and the range of shares to do, never empty.
type Launch struct {
	Name     string // a Go identifier that means something in a profile; the planner makes it unique
	Doc      string
	Operands []Operand
	Shares   dim.Dim
	// ShareCycles estimates the processor cycles of one share with AVX2. It decides on
	// threads, and on how many shares go into a call: keep it under about 200,000.
	ShareCycles dim.Dim
	Scratch     dim.Dim // bytes for each worker, aligned to 64; it starts as garbage in every call
	// Rounds, unless it is 0, is how many times the launch runs, each after the last has
	// ended. The planner then sets Round to the symbol that counts them from 0.
	Rounds, Round dim.Dim
	vec.Traits
	Body func(b *vec.Builder, args Args)

	surveyed *survey
}

// survey is what describing a kernel for every machine shows.
type survey struct {
	round   dim.Dim // the launch's, which is set late
	ints    []dim.Dim
	outline vec.Outline
}

// mostInts bounds the dims that a kernel may ask for.
const mostInts = 1 << 16

// survey describes the kernel, once, and notes the dims that it asks for.
func (l *Launch) survey() *survey {
	if l.surveyed == nil || l.surveyed.round != l.Round {
		s := &survey{round: l.Round}
		s.outline = l.kernel(&s.ints, mostInts).Outline()
		s.outline.Code = s.outline.Code.With(uint32(len(s.ints)))
		l.surveyed = s
	}
	return l.surveyed
}

// Ints returns the run-time integers that the kernel takes: the dims that Body asks for, on any machine.
func (l *Launch) Ints() []dim.Dim { return slices.Clip(l.survey().ints) }

// Outline is that of the launch's kernel.
func (l *Launch) Outline() vec.Outline { return l.survey().outline }

// IsSingle reports whether the launch has exactly one share. Its kernel then takes no range.
func (l *Launch) IsSingle() bool { return l.Shares == dim.One }

// Kernel returns the launch's kernel.
func (l *Launch) Kernel() vec.Kernel {
	ints := l.Ints()
	return l.kernel(&ints, len(ints))
}

// kernel returns the kernel with room for so many ints. Its body adds to them any that they lack.
func (l *Launch) kernel(ints *[]dim.Dim, room int) vec.Kernel {
	// The kernel outlives the launch's operands, which may hold large constants.
	shared := Args{operands: len(l.Operands), ints: ints, room: room, end: vec.Const(1), round: l.Round}
	body, single := l.Body, l.IsSingle()
	k := vec.Kernel{Name: l.Name, Doc: l.Doc, Pointers: shared.operands, Ints: room, Traits: l.Traits, Body: func(b *vec.Builder) {
		args := shared
		args.b = b
		if !single {
			args.first, args.end = b.Int(room), b.Int(room+1)
		}
		body(b, args)
	}}
	if l.Scratch != dim.Zero {
		k.Pointers++
	}
	if !single {
		k.Ints += 2
	}
	return k
}

// Args gives a kernel's body its parameters.
type Args struct {
	b            *vec.Builder
	operands     int
	ints         *[]dim.Dim
	room         int // for ints
	firstOperand int // where the body's own start, in a joined launch
	first, end   vec.Int
	round        dim.Dim
}

// Operand points to the first element of one of the launch's operands.
func (a Args) Operand(i int) vec.Ptr { return a.b.Pointer(a.firstOperand + i) }

// Scratch points to the worker's scratch memory.
func (a Args) Scratch() vec.Ptr { return a.b.Pointer(a.operands) }

// Shares returns the range of shares to do.
func (a Args) Shares() (first, end vec.Int) { return a.first, a.end }

// Round returns the number of the round.
func (a Args) Round() vec.Int { return a.Dim(a.round) }

// Dim returns the value of any dim. The caller works it out, unless it is a multiple of one that the
// kernel has asked for before, so the code does not depend on how sizes and strides come about.
func (a Args) Dim(d dim.Dim) vec.Int {
	if n, ok := d.Const(); ok {
		return vec.Const(n)
	}
	lead := d.Terms()[0]
	for i, known := range *a.ints {
		other := known.Terms()[0]
		if factor := lead.Coef / other.Coef; slices.Equal(lead.Atoms, other.Atoms) && known.Mul(dim.Of(factor)) == d {
			return a.b.Int(i).Times(int(factor))
		}
	}
	if len(*a.ints) == a.room {
		panic(fmt.Sprintf("kernel: %v is not among the launch's ints", d))
	}
	*a.ints = append(*a.ints, d)
	return a.b.Int(len(*a.ints) - 1)
}

// WorthWidening reports whether a kernel should have a version for AVX-512, given its estimated
// cycles without and with. A small gain would not repay the code.
func WorthWidening(narrow, wide float64) bool {
	const leastCycles, leastGain = 100, 1.15
	return narrow >= leastCycles && narrow >= leastGain*wide
}
