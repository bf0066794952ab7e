package kernels

import "math"

// Accumulate gives running sums or products along an axis, which leave out the element
// itself if exclusive.
func Accumulate[T Number](out, x Tensor[T], axis int, product, exclusive, reverse bool) {
	outer, size, inner := AroundAxis(x.Shape, axis)
	var identity T
	if product {
		identity = 1
	}
	for block := range outer {
		if inner == 1 && !product && !exclusive && !reverse { // the commonest by far
			sums, total := out.Data[block*size:][:size], identity
			for i, v := range x.Data[block*size:][:size] {
				total += v
				sums[i] = total
			}
			continue
		}
		at, step := block*size*inner, inner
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
		}
	}
}

// Determinant eliminates with partial pivoting, in a scratch matrix.
func Determinant[T Float](out Tensor[T], scratch Tensor[float64], x Tensor[T]) {
	size, m := scratch.Shape[0], scratch.Data
	for matrix := range out.Data {
		for i := range m {
			m[i] = float64(x.Data[matrix*len(m)+i])
		}
		det := 1.0
		for col := 0; col < size && det != 0; col++ {
			pivot := col
			for row := col + 1; row < size; row++ {
				if exceeds(math.Abs(m[row*size+col]), math.Abs(m[pivot*size+col])) {
					pivot = row
				}
			}
			top := m[col*size:][:size]
			if pivot != col {
				det = -det
				for j := range top {
					top[j], m[pivot*size+j] = m[pivot*size+j], top[j]
				}
			}
			det *= top[col]
			for row := col + 1; row < size; row++ {
				factor := m[row*size+col] / top[col]
				for j := col + 1; j < size; j++ {
					m[row*size+j] -= float64(factor * top[j])
				}
			}
		}
		out.Data[matrix] = T(det)
	}
}
