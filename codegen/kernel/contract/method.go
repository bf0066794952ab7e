package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// factors says what a lane of a problem's factors holds.
type factors uint8

const (
	floats  factors = iota
	pairs           // two int16
	quads           // four bytes; see bytes.go
	rounded         // float32 times two int16 that stand for floats; see rounded.go
	doubles
	integers  // of 32 or 64 bits, whose sums wrap
	distances // floats of either size, whose differences are squared
)

func (p *Product) factors(elem ir.DType) factors {
	switch {
	case p.Kind == Distances:
		return distances
	case p.Joined || elem == ir.Int16:
		return pairs
	case elem == ir.Uint8:
		return quads
	case elem.IsInteger():
		return integers
	case elem == ir.Float64:
		return doubles
	}
	return floats
}

// arePacked reports whether a word has several elements, which processors multiply in different ways.
func (f factors) arePacked() bool { return f == pairs || f == quads || f == rounded }

// method is how one machine multiplies some factors.
type method struct {
	target.Multiplier
	// passes is 2 if the multiplier's elements are twice as wide as the weights', so that it takes
	// the even and the odd ones of a word in turn. Otherwise it is 1.
	passes     int
	readsCopy  bool // the first factor is a copy in the multiplier's elements: the launch's last operand
	flipsSigns bool // the first factor's bytes are made signed as they are loaded
}

// on returns a machine's best method for the factors.
func (f factors) on(m target.Machine) method {
	onPairs, _ := m.Multiplier(target.Int16, target.Int16)
	switch {
	case f == pairs:
		return method{Multiplier: onPairs, passes: 1}
	case f == rounded && m.Has(target.Pairs):
		return method{Multiplier: onPairs, passes: 1, readsCopy: true}
	case f != quads:
		return f.inFloats(m)
	}
	if m.Blocks {
		return method{Multiplier: target.BlockMultiplier, passes: 1}
	}
	if dots, ok := m.Multiplier(target.Uint8, target.Int8); ok {
		return method{Multiplier: dots, passes: 1}
	}
	if dots, ok := m.Multiplier(target.Int8, target.Int8); ok {
		return method{Multiplier: dots, passes: 1, flipsSigns: true}
	}
	return method{Multiplier: onPairs, passes: 2, readsCopy: true}
}

// inFloats returns the method that takes one product in each lane at a time, as of float32.
func (f factors) inFloats(m target.Machine) method {
	onFloats, _ := m.Multiplier(target.Float32, target.Float32)
	switch f {
	case rounded:
		return method{Multiplier: onFloats, passes: 2}
	case integers, distances: // a product or a difference on its way to the sum
		onFloats.Unfused, onFloats.Cost = true, 2
	}
	return method{Multiplier: onFloats, passes: 1}
}

func (m method) widensToFloats() bool { return m.passes > 1 && m.First == target.Float32 }

// isLong reports whether a vector of factors or sums takes two registers.
func (p *problem) isLong() bool { return p.types[first].Size() == 8 }

// vectorRegisters returns how many a vector of sums takes.
func (p *problem) vectorRegisters() int { return p.sumType().Size() / 4 }

// sumType is how sums lie in memory.
func (p *problem) sumType() vec.Type {
	if p.isLong() {
		return p.types[first]
	}
	return vec.F32
}

func (v *version) arithmetic() multiply.Arithmetic {
	switch v.factors {
	case integers:
		return multiply.Integers
	case distances:
		return multiply.Distances
	}
	return multiply.By(v.Multiplier)
}

// seenBy returns a copy of the problem with the first factor that a method reads.
func (p *problem) seenBy(m method) problem {
	switch {
	case m.readsCopy && p.factors == rounded:
		return p.onRoundedRows()
	case m.readsCopy:
		return p.widened()
	}
	return p.withAxes(func(a axis) axis { return a })
}

// withAxes returns a copy of the problem with each axis changed. change may write to its strides.
func (p *problem) withAxes(change func(axis) axis) problem {
	own := func(a axis) axis {
		a.strides = slices.Clone(a.strides)
		return change(a)
	}
	other := *p
	other.lane, other.outer, other.depth = own(p.lane), nil, nil
	for _, a := range p.outer {
		other.outer = append(other.outer, own(a))
	}
	for _, a := range p.depth {
		other.depth = append(other.depth, own(a))
	}
	return other
}

// withCopyFirst returns a list, by operand, in which the first factor and its copy have changed places.
func withCopyFirst[List ~[]T, T any](list List) List {
	list = slices.Clone(list)
	list[first], list[len(list)-1] = list[len(list)-1], list[first]
	return list
}
