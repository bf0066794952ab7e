package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
)

// factors says what each word of 32 bits holds in a problem's factors.
type factors uint8

const (
	floats  factors = iota
	pairs           // two int16
	quads           // four bytes; see bytes.go
	rounded         // float32 times two int16 that stand for floats; see rounded.go
)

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

// inFloats returns the method that multiplies float32, for factors that are floats or stand for some.
func (f factors) inFloats(m target.Machine) method {
	onFloats, _ := m.Multiplier(target.Float32, target.Float32)
	if f == rounded {
		return method{Multiplier: onFloats, passes: 2}
	}
	return method{Multiplier: onFloats, passes: 1}
}

func (m method) widensToFloats() bool { return m.passes > 1 && m.First == target.Float32 }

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
