package kernels

import (
	"math"
	"slices"
)

// The moves that lead to a cell of a warping path, as bits.
const (
	warpDown = 1 << iota
	warpRight
)

// WarpingPath aligns rows with columns by dynamic time warping: it finds the cheapest way from the first
// of the costs to the last, each step going down, right or both. The path, [2, rows + columns], starts with
// length rows and as many columns. moves, like the costs, and totals, like one row, are scratch.
func WarpingPath[T Float](length Tensor[int64], path Tensor[int32], moves Tensor[uint8], totals, costs Tensor[T], s *Schedule) {
	rows, columns, unreachable := costs.Shape[0], costs.Shape[1], T(math.Inf(1))
	for j := range totals.Data {
		totals.Data[j] = unreachable
	}
	for i := range rows {
		diagonal, left := unreachable, unreachable
		if i == 0 {
			diagonal = 0
		}
		for first, end := range s.Stretches(0, columns, 10) {
			for j := first; j < end; j++ {
				above := totals.Data[j]
				best, move := cheapestMove(diagonal, above, left)
				diagonal, left = above, best+costs.Data[i*columns+j]
				totals.Data[j], moves.Data[i*columns+j] = left, move
			}
		}
	}
	clearLong(path.Data, s)
	pathRows, pathColumns, steps := path.Data[:rows+columns], path.Data[rows+columns:], 0
	for i, j := rows-1, columns-1; i >= 0 && j >= 0; steps++ {
		pathRows[steps], pathColumns[steps] = int32(i), int32(j)
		move := moves.Data[i*columns+j]
		i, j = i-int(oneIf(move&warpDown != 0)), j-int(oneIf(move&warpRight != 0))
		s.Spend(10)
	}
	slices.Reverse(pathRows[:steps])
	slices.Reverse(pathColumns[:steps])
	length.Data[0] = int64(steps)
}

// cheapestMove chooses among the totals of a cell's three neighbours. Any tie for the least goes to the
// left one, as in Whisper and ONNX Runtime.
func cheapestMove[T Float](diagonal, above, left T) (T, uint8) {
	switch {
	case diagonal < above && diagonal < left:
		return diagonal, warpDown | warpRight
	case above < diagonal && above < left:
		return above, warpDown
	}
	return left, warpRight
}
