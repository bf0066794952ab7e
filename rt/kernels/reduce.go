package kernels

import "math"

// ReduceAdd sums x along the axes where out has size 1. Floats accumulate in double precision.
func ReduceAdd[T Number](out, x Tensor[T], s *Schedule) {
	r := newReduction(out.Shape, x.Shape)
	for output := range s.Items(len(out.Data), r.cycles()) {
		var exact T
		var wide float64
		for r.begin(output); r.nextRun(s); {
			for i := range r.count {
				if v := x.Data[r.start+i*r.step]; isFloat[T]() {
					wide += float64(v)
				} else {
					exact += v
				}
			}
		}
		out.Data[output] = exact + T(wide)
	}
}

// ReduceMul multiplies x along the axes where out has size 1. Floats accumulate in double
// precision, so that a partial product of float32s does not underflow on the way.
func ReduceMul[T Number](out, x Tensor[T], s *Schedule) {
	r := newReduction(out.Shape, x.Shape)
	for output := range s.Items(len(out.Data), r.cycles()) {
		exact, wide := T(1), 1.0
		for r.begin(output); r.nextRun(s); {
			for i := range r.count {
				if v := x.Data[r.start+i*r.step]; isFloat[T]() {
					wide *= float64(v)
				} else {
					exact *= v
				}
			}
		}
		out.Data[output] = exact * T(wide)
	}
}

// ReduceMax finds the greatest of x along the axes where out has size 1; NaN if any is.
func ReduceMax[T Number](out, x Tensor[T], s *Schedule) {
	least, _ := extremes[T]()
	reduceToExtreme(out, x, least, true, s)
}

// ReduceMin finds the least of x along the axes where out has size 1; NaN if any is.
func ReduceMin[T Number](out, x Tensor[T], s *Schedule) {
	_, most := extremes[T]()
	reduceToExtreme(out, x, most, false, s)
}

func reduceToExtreme[T Number](out, x Tensor[T], identity T, largest bool, s *Schedule) {
	r := newReduction(out.Shape, x.Shape)
	for output := range s.Items(len(out.Data), r.cycles()) {
		extreme := identity
		for r.begin(output); r.nextRun(s); {
			for i := range r.count {
				if v := x.Data[r.start+i*r.step]; largest {
					extreme = max(extreme, v)
				} else {
					extreme = min(extreme, v)
				}
			}
		}
		out.Data[output] = extreme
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
	kept, reduced          axisWalk
	elements, length, step int // of an output; and along its innermost axis
	origin, done           int // of the present output
	start, count           int // of the present run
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
	r := reduction{elements: 1, length: 1}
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
		r.elements = ElementCount(r.reduced.sizes[:r.reduced.rank])
	}
	return r
}

// reduceCycles is the work for one element.
const reduceCycles = 3

func (r *reduction) cycles() int { return reduceCycles*min(r.elements, pollCycles) + 20 }

func (r *reduction) begin(output int) { r.origin, r.done = r.kept.offset(output), 0 }

// nextRun sets start and count, and reports whether the output has more elements.
func (r *reduction) nextRun(s *Schedule) bool {
	if r.done == r.elements {
		return false
	}
	r.start, r.count = r.origin+r.reduced.offset(r.done), min(r.length-r.done%r.length, pollCycles/reduceCycles)
	r.done += r.count
	s.Spend(reduceCycles * r.count)
	return true
}
