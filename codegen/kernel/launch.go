package kernel

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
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
// worker's scratch memory, if it has any; its Call's Ints; and the range of shares to do, never empty.
type Launch struct {
	Name     string // a Go identifier that means something in a profile; the planner makes it unique
	Doc      string
	Operands []Operand
	Shares   dim.Dim
	// ShareCycles estimates the processor cycles of one share with AVX2. It decides on
	// threads, and on how many shares go into a call: keep it under about 200,000.
	ShareCycles dim.Dim
	// Divided, if set, gives a machine other shares and cycles than those. The launch is then not single.
	Divided func(target.Machine) (shares, shareCycles dim.Dim)
	Scratch dim.Dim // bytes for each worker, aligned to 64; it starts as garbage in every call
	// Rounds, unless it is 0, is how many times the launch runs, each after the last has
	// ended. The planner then sets Round to the symbol that counts them from 0.
	Rounds, Round dim.Dim
	vec.Traits
	Body func(b *vec.Builder, args Args)
	// Machines, if not nil, are those that the kernel is for, in place of target.Machines. The planner sets them.
	Machines []target.Machine

	surveyed *survey
}

// Call is what one machine's version of a kernel is called with.
type Call struct {
	// Ints are the dims that Body asks for on that machine. The kernel has room for the
	// most that any machine needs, and ignores the rest.
	Ints                []dim.Dim
	Shares, ShareCycles dim.Dim
}

// survey is what describing a kernel for every machine shows.
type survey struct {
	round   dim.Dim // the launch's, which is set late
	ints    intsByTier
	room    int
	outline vec.Outline
}

// intsByTier has the dims that each version of a kernel asks for. Portable code, which follows the
// lead's blocks, adds to the lead's.
type intsByTier map[int]*[]dim.Dim

func (all intsByTier) of(m target.Machine) *[]dim.Dim {
	if m.Family == target.PlainGo {
		m = target.Lead
	}
	if all[m.Tier()] == nil {
		all[m.Tier()] = new([]dim.Dim)
	}
	return all[m.Tier()]
}

// mostInts bounds the dims that a kernel may ask for.
const mostInts = 1 << 16

func (l *Launch) machines() []target.Machine {
	if l.Machines == nil {
		return target.Machines
	}
	return l.Machines
}

// survey describes the kernel, once, and notes the dims that it asks for.
func (l *Launch) survey() *survey {
	if l.surveyed == nil || l.surveyed.round != l.Round {
		s := &survey{round: l.Round, ints: intsByTier{}}
		s.outline = l.kernel(s.ints, mostInts).Outline(l.machines())
		for _, m := range l.machines() {
			s.room = max(s.room, len(*s.ints.of(m)))
		}
		s.outline.Code = s.outline.Code.With(uint32(s.room))
		l.surveyed = s
	}
	return l.surveyed
}

// OnlyIf leaves the launch no shares where a condition is 0, and not 1.
func (l *Launch) OnlyIf(condition dim.Dim) {
	l.Shares = l.Shares.Mul(condition)
	if divided := l.Divided; divided != nil {
		l.Divided = func(m target.Machine) (shares, shareCycles dim.Dim) {
			shares, shareCycles = divided(m)
			return shares.Mul(condition), shareCycles
		}
	}
}

// IntCount returns how many integers the kernel takes before the range of shares.
func (l *Launch) IntCount() int { return l.survey().room }

// CallOn returns what a machine calls the kernel with.
func (l *Launch) CallOn(m target.Machine) Call {
	m = l.ServedBy(m)
	c := Call{slices.Clip(*l.survey().ints.of(m)), l.Shares, l.ShareCycles}
	if l.Divided != nil {
		c.Shares, c.ShareCycles = l.Divided(m)
	}
	return c
}

// Dims lists all that a run must work out for the launch, on any machine.
func (l *Launch) Dims() []dim.Dim {
	dims := []dim.Dim{l.Scratch}
	for _, m := range l.Versions(l.machines()) {
		c := l.CallOn(m)
		dims = append(append(dims, c.Ints...), c.Shares, c.ShareCycles)
	}
	return dims
}

// Outline is that of the launch's kernel.
func (l *Launch) Outline() vec.Outline { return l.survey().outline }

// IsSingle reports whether the launch has exactly one share. Its kernel then takes no range.
func (l *Launch) IsSingle() bool { return l.Shares == dim.One }

// Kernel returns the launch's kernel.
func (l *Launch) Kernel() vec.Kernel { return l.kernel(l.survey().ints, l.IntCount()) }

// kernel returns the kernel with room for so many ints. Its body adds to them any that they lack.
func (l *Launch) kernel(ints intsByTier, room int) vec.Kernel {
	// The kernel outlives the launch's operands, which may hold large constants.
	shared := Args{operands: len(l.Operands), room: room, end: vec.Const(1), round: l.Round}
	body, single := l.Body, l.IsSingle()
	k := vec.Kernel{Name: l.Name, Doc: l.Doc, Pointers: shared.operands, Ints: room, Traits: l.Traits, Body: func(b *vec.Builder) {
		args := shared
		args.b, args.ints = b, ints.of(b.Machine)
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

// Operands points to the first element of each of the launch's first operands.
func (a Args) Operands(count int) []vec.Ptr {
	pointers := make([]vec.Ptr, count)
	for i := range pointers {
		pointers[i] = a.Operand(i)
	}
	return pointers
}

// Offset is p plus some bytes. Offsets that differ by a constant share a register.
func (a Args) Offset(p vec.Ptr, bytes dim.Dim) vec.Ptr {
	if !bytes.IsConst() {
		p = p.Index(a.Dim(bytes.Variable()), 1)
	}
	return p.At(int(bytes.Offset()))
}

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

// CeilDiv is a / b rounded up, for positive numbers.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// WorthWidening reports whether a kernel should have a version for AVX-512, given its estimated
// cycles without and with. A small gain would not repay the code.
func WorthWidening(narrow, wide float64) bool {
	const leastCycles, leastGain = 100, 1.15
	return narrow >= leastCycles && narrow >= leastGain*wide
}
