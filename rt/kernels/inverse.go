package kernels

import "math"

// Invert inverts matrices by Gauss-Jordan elimination with partial pivoting, in a scratch matrix and a
// scratch list of its rows. A pivot of 0 gives infinities and NaN.
func Invert[T Float](out Tensor[T], scratch Tensor[float64], scratchRows Tensor[int64], x Tensor[T], s *Schedule) {
	size, m, pivots := scratch.Shape[0], ownScratch(s, scratch.Data), ownScratch(s, scratchRows.Data)
	for matrix := range s.Items(len(x.Data)/max(len(m), 1), 2*min(len(m), pollCycles/max(size, 1))*size+100) {
		for i, v := range x.Data[matrix*len(m):][:len(m)] {
			m[i] = float64(v)
		}
		for column := range size {
			pivots[column] = int64(invertColumn(m, size, column, s))
		}
		for row := range size {
			// Swapping rows of a matrix swaps the columns of its inverse.
			inverse := m[row*size:][:size]
			for column := size - 1; column >= 0; column-- {
				inverse[column], inverse[pivots[column]] = inverse[pivots[column]], inverse[column]
			}
			for column, v := range inverse {
				out.Data[matrix*len(m)+row*size+column] = T(v)
			}
			s.Spend(4 * size)
		}
	}
}

// invertColumn turns a column of m into one of the identity, and stores in its place what the same
// steps make of the identity's. It returns the row that it swapped onto the diagonal.
func invertColumn(m []float64, size, column int, s *Schedule) int {
	pivot := pivotRow(m, size, column)
	top, other := m[column*size:][:size], m[pivot*size:][:size]
	reciprocal := 1 / other[column]
	other[column] = 1
	for j, v := range other {
		other[j] = top[j]
		top[j] = v * reciprocal
	}
	for row := range size {
		if row != column {
			factor := -m[row*size+column]
			m[row*size+column] = 0
			addMultiple(m[row*size:][:size], top, factor)
			s.Spend(2 * size)
		}
	}
	return pivot
}

// pivotRow returns the row, from the diagonal down, with the element of greatest magnitude in a column.
func pivotRow(m []float64, size, column int) int {
	pivot, greatest := column, math.Abs(m[column*size+column])
	for row := column + 1; row < size; row++ {
		if magnitude := math.Abs(m[row*size+column]); exceeds(magnitude, greatest) {
			pivot, greatest = row, magnitude
		}
	}
	return pivot
}
