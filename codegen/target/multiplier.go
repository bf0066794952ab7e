package target

// Element is what a multiplier takes: the parts into which it divides a lane.
type Element uint8

// The elements.
const (
	Float32 Element = iota
	Int16
	Uint8
	Int8
)

// Multiplier is an instruction, or a fixed sequence of them, that adds products to a vector of sums.
type Multiplier struct {
	First, Second Element // of the factors; the sums are float32 for floats, and otherwise int32
	// A vector of sums is Rows by Lanes/Rows results, and each gets Depth products.
	Rows, Depth int
	// Unfused is set if the products take a register on their way to the sums.
	Unfused bool
	// Cost is its time, where that of the float32 multiply-add is 1.
	Cost float64
}

// Multipliers lists what the machine has.
func (m Machine) Multipliers() []Multiplier {
	floats := Multiplier{First: Float32, Second: Float32, Rows: 1, Depth: 1, Cost: 1}
	pairs := Multiplier{First: Int16, Second: Int16, Rows: 1, Depth: 2, Cost: 1}
	bytes := Multiplier{First: Uint8, Second: Int8, Rows: 1, Depth: 4, Cost: 1}
	switch {
	case m.Family == PlainGo:
		pairs.Unfused, pairs.Cost = true, 2
	case m.Family == WebAssembly: // a multiplication and an addition, as for floats
		pairs.Unfused = true
	case m.Family == Arm: // a multiply-add for each half, on fewer ports than float32 has
		pairs.Unfused, pairs.Cost, bytes.First = true, 4, Int8
	case !m.Dots && m.Masks: // VPMADDWD and VPADDD share the only two ports
		pairs.Unfused, pairs.Cost = true, 2
	case !m.Dots: // VPADDD has ports of its own
		pairs.Unfused, pairs.Cost = true, 1.25
	}
	all := []Multiplier{floats, pairs}
	if m.Dots {
		all = append(all, bytes)
	}
	if m.Blocks {
		all = append(all, BlockMultiplier)
	}
	return all
}

// BlockMultiplier is that of a machine with Blocks.
var BlockMultiplier = Multiplier{First: Uint8, Second: Int8, Rows: 2, Depth: 8, Cost: 1}

// Multiplier returns the machine's way to multiply such elements a row at a time, if it has one.
func (m Machine) Multiplier(first, second Element) (Multiplier, bool) {
	for _, multiplier := range m.Multipliers() {
		if multiplier.First == first && multiplier.Second == second && multiplier.Rows == 1 {
			return multiplier, true
		}
	}
	return Multiplier{}, false
}

// Speed is the multiplier's rate of products, where that of float32 is 1.
func (m Multiplier) Speed() float64 { return float64(m.Depth) / m.Cost }
