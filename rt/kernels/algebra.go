package kernels

// Accumulate gives running sums or products along an axis, which leave out the element
// itself if exclusive.
func Accumulate[T Number](out, x Tensor[T], axis int, product, exclusive, reverse bool, s *Schedule) {
	outer, size, inner := AroundAxis(x.Shape, axis)
	var identity T
	if product {
		identity = 1
	}
	for block := range s.Items(outer, 3*size*inner) {
		at, step := block*size*inner, inner
		if inner == 1 && !exclusive && !reverse { // the commonest by far
			total := identity
			for first, end := range s.Stretches(at, at+size, 3) {
				total = accumulateLine(out.Data[first:end], x.Data[first:end], total, product)
			}
			continue
		}
		if reverse {
			at, step = at+(size-1)*inner, -inner
		}
		for j := range size {
			for i := at; i < at+inner; i++ {
				total, v := identity, x.Data[i]
				if j > 0 {
					total = out.Data[i-step]
				}
				if exclusive && j > 0 {
					v = x.Data[i-step]
				} else if exclusive {
					v = identity
				}
				if product {
					out.Data[i] = total * v
				} else {
					out.Data[i] = total + v
				}
			}
			at += step
			s.Spend(3 * inner)
		}
	}
}

func accumulateLine[T Number](out, x []T, total T, product bool) T {
	out = out[:len(x)]
	if product {
		for i, v := range x {
			total *= v
			out[i] = total
		}
		return total
	}
	for i, v := range x {
		total += v
		out[i] = total
	}
	return total
}

// Determinant eliminates with partial pivoting, in a scratch matrix.
func Determinant[T Float](out Tensor[T], scratch Tensor[float64], x Tensor[T], s *Schedule) {
	size, m := scratch.Shape[0], ownScratch(s, scratch.Data)
	for matrix := range s.Items(len(out.Data), min(len(m), pollCycles/max(size, 1))*size+50) {
		for i, v := range x.Data[matrix*len(m):][:len(m)] {
			m[i] = float64(v)
		}
		out.Data[matrix] = T(eliminate(m, size, s))
	}
}

// eliminate returns the determinant of m, which it destroys. It finishes a few columns, and then
// takes their multiples from the rest of each row at once.
func eliminate(m []float64, size int, s *Schedule) float64 {
	const panel = 4
	det := 1.0
	for first := 0; first < size; first += panel {
		end := min(first+panel, size)
		for column := first; column < end; column++ {
			det *= eliminateColumn(m, size, first, column, end)
			if det == 0 {
				return det
			}
		}
		if end == size {
			break
		}
		for row := first + 1; row < end; row++ {
			for above := first; above < row; above++ {
				addMultiple(m[row*size:][end:size], m[above*size+end:], m[row*size+above])
			}
		}
		for row := end; row < size; row++ {
			addFourRows(m[row*size:][end:size], m[row*size+first:], m[first*size+end:], size)
		}
		s.Spend((size - end) * (size - end))
	}
	return det
}

// eliminateColumn works on the columns from first to end. Below the pivot it leaves the multiple of
// the pivot's row that each row takes. It returns the pivot, negated if it swapped two rows.
func eliminateColumn(m []float64, size, first, column, end int) float64 {
	pivot := pivotRow(m, size, column)
	top, sign := m[column*size:][:size], 1.0
	if pivot != column {
		sign = -1
		for j, other := first, m[pivot*size:][:size]; j < size; j++ {
			top[j], other[j] = other[j], top[j]
		}
	}
	for at := (column + 1) * size; at < len(m); at += size {
		row := m[at:][:end]
		factor := -row[column] / top[column]
		row[column] = factor
		for j := column + 1; j < end; j++ {
			row[j] += float64(factor * top[j])
		}
	}
	return sign * top[column]
}
