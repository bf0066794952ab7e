package engine

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// InputSpec describes one tensor that a run reads.
type InputSpec struct {
	Who   string // as errors name it
	Want  string // the shape, as errors give it
	Shape []int  // a size, or ^k for the frame's symbol k
}

type inputPort struct {
	data         unsafe.Pointer
	count, bytes int
	given        []int // the caller's shape; empty if it is to be inferred
	fed, bound   bool
	ownShape     []int // of an optional that is absent, or of pictures
}

// Feed gives the run an input.
func Feed[T any](f *Frame, i int, t kernels.Tensor[T]) {
	in := &f.inputs[i]
	in.data, in.given, in.fed = unsafe.Pointer(unsafe.SliceData(t.Data)), t.Shape, true
	in.count, in.bytes = len(t.Data), len(t.Data)*int(unsafe.Sizeof(t.Data[0]))
}

// Bind checks the inputs that have been fed against each other and the model, and sets
// the symbols from their shapes or, failing those, their lengths.
func (f *Frame) Bind() {
	for k := range f.symbols {
		f.symbols[k] = -1
	}
	specs := f.spec.Inputs
	for i := range specs {
		in := &f.inputs[i]
		in.bound = !in.fed || len(in.given) > 0
		if in.fed && in.bound {
			f.bindShape(in, &specs[i])
		}
	}
	for progress := true; progress; {
		progress = false
		open := -1
		for i := range specs {
			switch in := &f.inputs[i]; {
			case in.bound:
			case f.inferShape(in, &specs[i]):
				in.bound, progress = true, true
			case open < 0:
				open = i
			}
		}
		if open < 0 {
			return
		}
		for i := open; i < len(specs) && !progress; i++ {
			progress = !f.inputs[i].bound && f.shareSizes(&specs[i])
		}
		if !progress {
			f.refuseLength(&f.inputs[open], &specs[open], "Shape is nil, and a length of "+strconv.Itoa(f.inputs[open].count)+
				" does not settle "+specs[open].Want)
		}
	}
}

// shareSizes gives the open axes of an input the sizes of axes that they go with, and reports whether there are any.
func (f *Frame) shareSizes(spec *InputSpec) (shared bool) {
	likely := f.spec.Likely
	for _, want := range spec.Shape {
		if want >= 0 || f.symbols[^want] >= 0 || likely == nil {
			continue
		}
		size := int64(likely[^want])
		for k := 0; k < len(likely) && size <= 0; k++ { // an absent optional has the size 0
			if likely[k] == likely[^want] {
				size = max(size, f.symbols[k])
			}
		}
		if size >= 0 {
			f.symbols[^want], shared = size, true
		}
	}
	return shared
}

func (f *Frame) bindShape(in *inputPort, spec *InputSpec) {
	if len(in.given) != len(spec.Shape) {
		f.refuseShape(in, spec, "")
	}
	for axis, size := range in.given {
		switch want := spec.Shape[axis]; {
		case size < 0 || size > math.MaxInt32 || want >= 0 && size != want:
			f.refuseShape(in, spec, "")
		case want >= 0:
		case f.symbols[^want] < 0:
			f.symbols[^want] = int64(size)
		case f.symbols[^want] != int64(size):
			f.refuseShape(in, spec, ", where axis "+strconv.Itoa(axis)+" is "+strconv.Itoa(int(f.symbols[^want]))+" to match an earlier one")
		}
	}
	switch count := checkedCount(in.given); {
	case count < 0:
		f.fail(ErrInput, spec.Who, "shape "+shapeText(in.given)+" is too large")
	case count != in.count:
		f.fail(ErrInput, spec.Who, "Data has "+strconv.Itoa(in.count)+" elements, but shape "+shapeText(in.given)+" has "+strconv.Itoa(count))
	}
}

func (f *Frame) refuseShape(in *inputPort, spec *InputSpec, detail string) {
	f.fail(ErrInput, spec.Who, "shape is "+shapeText(in.given)+", want "+spec.Want+detail)
}

// checkedCount returns the number of elements of a shape, or -1 if a size is negative or
// the sizes, zeros aside, multiply to more than any memory holds.
func checkedCount(shape []int) int {
	count, magnitude := 1, 1.0
	for _, size := range shape {
		count, magnitude = count*size, magnitude*float64(max(size, 1))
		if size < 0 || magnitude > maxBlockBytes {
			return -1
		}
	}
	return count
}

// inferShape sets the symbols of an input that has no Shape, if its length settles them.
func (f *Frame) inferShape(in *inputPort, spec *InputSpec) bool {
	// The length is known times the open axes, of which there are power. several is set if they are not all one symbol.
	known, unknown, power, several := 1.0, 0, 0, false
	for _, want := range spec.Shape {
		switch {
		case want >= 0:
			known *= float64(want)
		case f.symbols[^want] >= 0:
			known *= float64(f.symbols[^want])
		default:
			several = several || power > 0 && unknown != want
			unknown, power = want, power+1
		}
	}
	count, size := float64(in.count), 1.0
	switch {
	case power == 0 || known == 0 && count > 0:
	case known == 0 || several && count != known && in.count%int(min(known, maxBlockBytes)) == 0:
		return false
	case power == 1:
		size = math.Floor(count / known)
	case !several:
		size = 0
		for raised(size, power)*known < count {
			size++
		}
	}
	if raised(size, power)*known != count || size > math.MaxInt32 {
		f.refuseLength(in, spec, "Data has "+strconv.Itoa(in.count)+" elements, which does not fit shape "+spec.Want+f.knownSizes(spec))
	}
	for _, want := range spec.Shape {
		if want < 0 && f.symbols[^want] < 0 {
			f.symbols[^want] = int64(size)
		}
	}
	return true
}

func raised(x float64, power int) float64 {
	result := 1.0
	for range power {
		result *= x
	}
	return result
}

// knownSizes says which of an input's axes other inputs have settled.
func (f *Frame) knownSizes(spec *InputSpec) string {
	text := ""
	for axis, want := range spec.Shape {
		if want < 0 && f.symbols[^want] >= 0 {
			text += "; axis " + strconv.Itoa(axis) + " is " + strconv.Itoa(int(f.symbols[^want])) + " to match another input"
		}
	}
	return text
}
