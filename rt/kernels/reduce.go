package kernels

import "math"

// ReduceAdd sums x along the axes where out has size 1. Floats accumulate in double precision.
func ReduceAdd[T Number](out, x Tensor[T]) {
	for r := newReduction(out.Shape, x.Shape); r.nextOutput(); {
		var exact T
		var wide float64
		for r.nextRun() {
			for i := range r.length {
				if v := x.Data[r.start+i*r.step]; isFloat[T]() {
					wide += float64(v)
				} else {
					exact += v
				}
			}
		}
		out.Data[r.output] = exact + T(wide)
	}
}

// ReduceMul multiplies x along the axes where out has size 1. Floats accumulate in double
// precision, so that a partial product of float32s does not underflow on the way.
func ReduceMul[T Number](out, x Tensor[T]) {
	for r := newReduction(out.Shape, x.Shape); r.nextOutput(); {
		exact, wide := T(1), 1.0
		for r.nextRun() {
			for i := range r.length {
				if v := x.Data[r.start+i*r.step]; isFloat[T]() {
					wide *= float64(v)
				} else {
					exact *= v
				}
			}
		}
		out.Data[r.output] = exact * T(wide)
	}
}

// ReduceMax finds the greatest of x along the axes where out has size 1; NaN if any is.
func ReduceMax[T Number](out, x Tensor[T]) {
	least, _ := extremes[T]()
	reduceWith(out, x, least, func(a, b T) T { return max(a, b) })
}

// ReduceMin finds the least of x along the axes where out has size 1; NaN if any is.
func ReduceMin[T Number](out, x Tensor[T]) {
	_, most := extremes[T]()
	reduceWith(out, x, most, func(a, b T) T { return min(a, b) })
}

func reduceWith[T Number](out, x Tensor[T], identity T, combine func(a, b T) T) {
	for r := newReduction(out.Shape, x.Shape); r.nextOutput(); {
		total := identity
		for r.nextRun() {
			for i := range r.length {
				total = combine(total, x.Data[r.start+i*r.step])
			}
		}
		out.Data[r.output] = total
	}
}

// extremes returns the least and greatest value of T, which for a float are infinite.
func extremes[T Number]() (least, most T) {
	if isFloat[T]() {
		return T(math.Inf(-1)), T(math.Inf(1))
	}
	for most = 1; most*2+1 > most; {
		most = most*2 + 1
	}
	return most + 1, most
}

// reduction visits, for each output, the evenly spaced runs of input that it combines.
type reduction struct {
	kept, reduced       axisWalk
	output, runs, run   int
	outputs             int
	start, length, step int
}

// axisWalk finds the offset of the nth index of some axes, innermost first.
type axisWalk struct {
	rank           int
	sizes, strides [MaxRank]int
}

func (w *axisWalk) add(size, stride int) {
	if last := w.rank - 1; last >= 0 && w.sizes[last]*w.strides[last] == stride {
		w.sizes[last] *= size
		return
	}
	w.sizes[w.rank], w.strides[w.rank] = size, stride
	w.rank++
}

func (w *axisWalk) offset(n int) int {
	offset := 0
	for axis := 0; n > 0; axis++ {
		offset += n % w.sizes[axis] * w.strides[axis]
		n /= w.sizes[axis]
	}
	return offset
}

func newReduction(out, in []int) reduction {
	r := reduction{output: -1, outputs: ElementCount(out), runs: 1, length: 1}
	stride := 1
	for axis := len(in) - 1; axis >= 0; axis-- {
		if out[axis] == in[axis] {
			r.kept.add(in[axis], stride)
		} else {
			r.reduced.add(in[axis], stride)
		}
		stride *= in[axis]
	}
	if r.reduced.rank > 0 {
		r.length, r.step = r.reduced.sizes[0], r.reduced.strides[0]
		r.runs = ElementCount(r.reduced.sizes[1:r.reduced.rank])
	}
	return r
}

func (r *reduction) nextOutput() bool {
	r.output++
	r.run = 0
	return r.output < r.outputs
}

func (r *reduction) nextRun() bool {
	if r.run == r.runs {
		return false
	}
	r.start = r.kept.offset(r.output) + r.reduced.offset(r.run*r.length)
	r.run++
	return true
}
