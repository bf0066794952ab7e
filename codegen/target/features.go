package target

// Features is a set of the abilities in which tiers differ. No tier has them all.
type Features uint8

// The features.
const (
	Wide   Features = 1 << iota // vectors of 512 bits
	Dots                        // see Machine.Dots
	Pairs                       // products of int16 are at least as fast as those of float32
	Blocks                      // see Machine.Blocks
)

// Named is a feature with the name that generated code has for it.
type Named struct {
	Features
	Name, Doc string
}

// Tested lists the features that a run may ask its tier about.
var Tested = []Named{
	{Dots, "dots", "it has instructions for dot products of bytes"},
	{Pairs, "pairs", "it multiplies int16 at least as fast as float32"},
}

// Features returns those that the machine has.
func (m Machine) Features() (all Features) {
	if m.Lanes == MaxLanes {
		all |= Wide
	}
	if m.Dots {
		all |= Dots
	}
	if m.Blocks {
		all |= Blocks
	}
	if pairs, _ := m.Multiplier(Int16, Int16); pairs.Speed() >= 1 {
		all |= Pairs
	}
	return all
}

// Has reports whether the machine has all of some features.
func (m Machine) Has(features Features) bool { return m.Features()&features == features }
