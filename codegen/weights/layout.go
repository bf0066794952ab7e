package weights

import "github.com/onnxc/onnxc/ir"

// Layout is what an operation chooses of a Format. The rest follows from the values.
type Layout struct {
	Width   int // columns in a panel
	Rounded bool
}

// Pack lays out matrices.
func (l Layout) Pack(m Matrices) Packed {
	if l.Rounded {
		return m.packRounded(l.Width)
	}
	return m.packExactly(l.Width)
}

// PackMatrix is Pack for a depth of one axis, so that Offset finds each element.
func (l Layout) PackMatrix(m Matrices) Packed {
	if l.Rounded {
		m.Depth = PairHalves(m.Depth)
	}
	packed := l.Pack(m)
	packed.Halves = l.Rounded
	return packed
}

// RowsOf returns the matrix whose columns are the rows of a table.
func RowsOf(table *ir.Tensor) Matrices {
	rows, size := table.Shape[0], table.Shape[1]
	return Matrices{From: table, Starts: []int{0}, Columns: Multiples(rows, size), Depth: ir.Iota(size)}
}

// PairHalves puts each position of the first half of a list beside the one that is half the list further on.
// Two vectors of consecutive elements then make a vector of words, with no move between lanes.
func PairHalves(positions []int) []int {
	half, paired := len(positions)/2, make([]int, 0, len(positions))
	for k := range half {
		paired = append(paired, positions[k], positions[half+k])
	}
	return paired
}
