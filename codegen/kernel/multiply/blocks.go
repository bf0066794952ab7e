package multiply

import "github.com/onnxc/onnxc/codegen/vec"

// Arm's matrix multiply takes two rows of eight bytes and two columns of eight, and its vector of
// sums is a block of two by two. These convert between such operands and the usual ones.

var firstHalves, secondHalves = []int{0, 1, 4, 5}, []int{2, 3, 6, 7}

// TwoRows loads eight bytes of each of two rows.
func TwoRows(b *vec.Builder, upper, lower vec.Ptr) vec.Vec {
	return b.Shuffle(b.LoadN(upper, vec.Const(2)), b.LoadN(lower, vec.Const(2)), firstHalves)
}

// TwoColumns turns two consecutive words of four columns into the first two columns, and the last two.
func TwoColumns(b *vec.Builder, word, next vec.Vec) (left, right vec.Vec) {
	return b.Interleave(word, next)
}

// NewBlocks returns the zero blocks that cover some rows by some vectors of columns.
func NewBlocks(b *vec.Builder, rows, vectors int) Tile { return NewTile(b, (rows+1)/2, 2*vectors) }

// FromBlocks returns the sums of one row and one vector of columns, from a tile of blocks.
func FromBlocks(b *vec.Builder, blocks [][]vec.Vec, row, vector int) vec.Vec {
	left, right := blocks[row/2][2*vector], blocks[row/2][2*vector+1]
	if row%2 == 0 {
		return b.Shuffle(left, right, firstHalves)
	}
	return b.Shuffle(left, right, secondHalves)
}

// SpreadRows loads a word for each of two rows into its lanes of a block.
func SpreadRows(b *vec.Builder, upper, lower vec.Ptr) vec.Vec {
	return b.Shuffle(b.Broadcast(upper), b.Broadcast(lower), firstHalves)
}

// SpreadColumns moves the words of the first two of four columns, or of the last two, into their lanes of a block.
func SpreadColumns(b *vec.Builder, columns vec.Vec, pair int) vec.Vec {
	return b.Shuffle(columns, columns, [][]int{firstHalves, secondHalves}[pair])
}
