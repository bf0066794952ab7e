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

// Launch is one call of a vector kernel, cut into tiles that may run in any order, on any
// thread, and in any grouping without changing a bit of the result.
//
// The kernel's parameters are a pointer to the first element of each operand; one to the
// worker's scratch memory, if it has any; Ints; and the range of tiles to do, never empty.
type Launch struct {
	Name     string // a Go identifier that means something in a profile; the planner makes it unique
	Doc      string
	Operands []Operand
	Dims     []dim.Dim // what Body needs besides the operands' shapes and strides
	// Derived is further dims that Body needs, which the kernel works out from their symbols.
	// That spares the caller the arithmetic, but an int of 32 bits might overflow in it.
	Derived []dim.Dim
	Tiles   dim.Dim
	// TileCycles estimates the processor cycles of one tile with AVX2. It decides on
	// threads, and on how many tiles go into a call: keep it under about 200,000.
	TileCycles dim.Dim
	Scratch    dim.Dim // bytes for each worker, aligned to 64; it starts as garbage in every call
	// Rounds, unless it is 0, is how many times the launch runs, each after the last has
	// ended. The planner then sets Round to the symbol that counts them from 0.
	Rounds, Round dim.Dim
	vec.Traits
	Body func(b *vec.Builder, args Args)
}

// Ints returns the run-time integers that the kernel takes: the atoms of its dims.
func (l *Launch) Ints() []dim.Dim {
	var ints []dim.Dim
	var add func(ds []dim.Dim, derived bool)
	add = func(ds []dim.Dim, derived bool) {
		for _, d := range ds {
			for _, term := range d.Terms() {
				for _, a := range term.Atoms {
					switch {
					case slices.Contains(ints, a.Dim()):
					case derived && canDerive(a):
						add(a.Args, true)
					default:
						ints = append(ints, a.Dim())
					}
				}
			}
		}
	}
	for _, o := range l.Operands {
		add(o.Shape, false)
		add(o.Strides, false)
	}
	add(l.Dims, false)
	add([]dim.Dim{l.Round}, false)
	add(l.Derived, true)
	return ints
}

// canDerive reports whether a kernel can work an atom out from its arguments.
func canDerive(a *dim.Atom) bool {
	switch a.Kind {
	case dim.KindMin, dim.KindMax, dim.KindPositive, dim.KindIsZero:
		return true
	case dim.KindDiv:
		leastDividend, _ := a.Args[0].Bounds()
		leastDivisor, _ := a.Args[1].Bounds()
		return leastDividend >= 0 && leastDivisor > 0
	}
	return false
}

// IsSingle reports whether the launch has exactly one tile. Its kernel then takes no range.
func (l *Launch) IsSingle() bool { return l.Tiles == dim.One }

// Kernel returns the launch's kernel.
func (l *Launch) Kernel() vec.Kernel {
	// The kernel outlives the launch's operands, which may hold large constants.
	shared := Args{operands: len(l.Operands), ints: l.Ints(), end: vec.Const(1), round: l.Round}
	body, single := l.Body, l.IsSingle()
	k := vec.Kernel{Name: l.Name, Doc: l.Doc, Pointers: shared.operands, Ints: len(shared.ints), Traits: l.Traits, Body: func(b *vec.Builder) {
		args := shared
		args.b = b
		if !single {
			args.first, args.end = b.Int(len(args.ints)), b.Int(len(args.ints)+1)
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
	ints         []dim.Dim
	firstOperand int // where the body's own start, in a joined launch
	first, end   vec.Int
	round        dim.Dim
}

// Operand points to the first element of one of the launch's operands.
func (a Args) Operand(i int) vec.Ptr { return a.b.Pointer(a.firstOperand + i) }

// Scratch points to the worker's scratch memory.
func (a Args) Scratch() vec.Ptr { return a.b.Pointer(a.operands) }

// Tiles returns the range of tiles to do.
func (a Args) Tiles() (first, end vec.Int) { return a.first, a.end }

// Round returns the number of the round.
func (a Args) Round() vec.Int { return a.Dim(a.round) }

// Dim returns a dim that is a polynomial in the atoms of the launch's operands, Dims and Derived.
func (a Args) Dim(d dim.Dim) vec.Int {
	sum := vec.Const(int(d.Offset()))
	for _, term := range d.Terms() {
		product := vec.Const(1)
		for _, atom := range term.Atoms {
			product = product.Mul(a.atom(atom))
		}
		sum = sum.Add(product.Mul(vec.Const(int(term.Coef))))
	}
	return sum
}

func (a Args) atom(atom *dim.Atom) vec.Int {
	if i := slices.Index(a.ints, atom.Dim()); i >= 0 {
		return a.b.Int(i)
	}
	if !canDerive(atom) {
		panic(fmt.Sprintf("kernel: %v is not among the launch's dims", atom.Dim()))
	}
	x, zero, one := a.Dim(atom.Args[0]), vec.Const(0), vec.Const(1)
	switch atom.Kind {
	case dim.KindPositive:
		return x.Gt(zero).Select(one, zero)
	case dim.KindIsZero:
		return x.Eq(zero).Select(one, zero)
	case dim.KindDiv:
		return x.Div(a.Dim(atom.Args[1]))
	}
	for _, arg := range atom.Args[1:] {
		if atom.Kind == dim.KindMin {
			x = x.Min(a.Dim(arg))
		} else {
			x = x.Max(a.Dim(arg))
		}
	}
	return x
}

// WorthWidening reports whether a kernel should have a version for AVX-512, given its estimated
// cycles without and with. A small gain would not repay the code.
func WorthWidening(narrow, wide float64) bool {
	const leastCycles, leastGain = 100, 1.15
	return narrow >= leastCycles && narrow >= leastGain*wide
}

// ExpandWithoutKernel is the ir.Rule that spells out the composite operations that nothing can run.
func ExpandWithoutKernel(b *ir.Builder, n *ir.Node) []*ir.Value {
	switch op := n.Op.(type) {
	case *ir.Map, *ir.Dense, Generator, ir.Library:
	case ir.Composite:
		return op.Expand(b, n, n.Inputs)
	}
	return nil
}
