package kernels

// Accumulator is the set of types that MatMul and Conv work in.
type Accumulator interface {
	Float | int32 | int64 | uint32 | uint64
}

// MatMul multiplies [batch..., m, k] by [batch..., k, n].
func MatMul[T Accumulator](out, x, y Tensor[T], s *Schedule) {
	rank := len(out.Shape)
	m, k, n := out.Shape[rank-2], x.Shape[rank-1], out.Shape[rank-1]
	for row := range s.Items(ElementCount(out.Shape[:rank-1]), (k+1)*n) {
		sums, left, right := out.Data[row*n:][:n], x.Data[row*k:][:k], y.Data[row/m*k*n:]
		clear(sums)
		for ; len(left) >= 4; left, right = left[4:], right[4*n:] {
			addFourRows(sums, left, right, n)
			s.Spend(4 * n)
		}
		for i, factor := range left {
			addMultiple(sums, right[i*n:], factor)
		}
	}
}

func addMultiple[T Accumulator](sums, row []T, factor T) {
	for j, v := range row[:len(sums)] {
		sums[j] += T(factor * v)
	}
}

func addFourRows[T Accumulator](sums, factors, rows []T, stride int) {
	n := len(sums)
	a, b, c, d := factors[0], factors[1], factors[2], factors[3]
	p, q, r, s := rows[:n], rows[stride:][:n], rows[2*stride:][:n], rows[3*stride:][:n]
	for j := range sums {
		sums[j] += (T(a*p[j]) + T(b*q[j])) + (T(c*r[j]) + T(d*s[j]))
	}
}

// Conv correlates [n, channels, spatial...] with [filters, channels/groups, kernel...], unpadded.
func Conv[T Accumulator](out, x, w Tensor[T], strides, dilations []int, groups int, s *Schedule) {
	if len(out.Data) == 0 || len(w.Data) == 0 {
		clearLong(out.Data, s)
		return
	}
	filters, channels := w.Shape[0], w.Shape[1]
	outSize, inSize, taps := ElementCount(out.Shape[2:]), ElementCount(x.Shape[2:]), ElementCount(w.Shape[2:])
	for plane := range s.Items(out.Shape[0]*filters, min(outSize, pollCycles)*min(channels*taps, 1<<12)) {
		clear(out.Data[plane*outSize:][:outSize])
		filter := plane % filters
		first := (plane/filters*groups + filter/(filters/groups)) * channels
		for c := range channels {
			correlate(out.Data[plane*outSize:], x.Data[(first+c)*inSize:], w.Data[(filter*channels+c)*taps:],
				out.Shape[2:], x.Shape[2:], w.Shape[2:], strides, dilations, s)
		}
	}
}

// correlate adds one channel's contribution to one filter's output.
func correlate[T Accumulator](out, x, w []T, outShape, inShape, kernel, strides, dilations []int, s *Schedule) {
	if len(kernel) == 1 {
		out, stride := out[:outShape[0]], strides[0]
		for tap, weight := range w[:kernel[0]] {
			row := x[tap*dilations[0]:]
			for i := range out {
				out[i] += T(weight * row[i*stride])
			}
			s.Spend(len(out))
		}
		return
	}
	outStep, inStep, tapStep := ElementCount(outShape[1:]), ElementCount(inShape[1:]), ElementCount(kernel[1:])
	for i := range outShape[0] {
		for tap := range kernel[0] {
			correlate(out[i*outStep:], x[(i*strides[0]+tap*dilations[0])*inStep:], w[tap*tapStep:],
				outShape[1:], inShape[1:], kernel[1:], strides[1:], dilations[1:], s)
		}
	}
}
