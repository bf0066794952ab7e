package engine

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// customResult holds an output of a custom operator until a step copies it to its place.
type customResult struct {
	// tensor is what the function is given, as a Tensor of its own element type. It lies here
	// because a pointer to a local one would cost an allocation.
	tensor kernels.Tensor[byte]
	want   []int // a size, or ^k for the k-th that the function chooses
	shape  []int
	memory memoryBlock
}

// WithCustom returns the option that supplies a custom operator's function, under the name of
// the option that the package exports.
func WithCustom[F any](option string, function F) Option {
	return func(s *settings) {
		if s.custom == nil {
			s.custom = map[string]any{}
		}
		s.custom[option] = function
	}
}

// CustomFunction returns the function that WithCustom has supplied.
func CustomFunction[F any](f *Frame, option string) F { return f.engine.custom[option].(F) }

// RequireCustom returns an error unless New was given this option.
func (e *Engine) RequireCustom(option, operator string) error {
	if e.custom[option] == nil {
		return e.Error(ErrInput, "the custom operator "+operator+" needs a function; give New "+option)
	}
	return nil
}

// CustomOutput returns output i for the function to fill. If want leaves it no size to choose,
// it is zeros of that shape; otherwise it has zeros for those sizes, and no elements.
func CustomOutput[T any](f *Frame, who string, i int, want ...int) *kernels.Tensor[T] {
	if i == len(f.results) {
		f.results = append(f.results, new(customResult))
	}
	r := f.results[i]
	r.want, r.shape = append(r.want[:0], want...), r.shape[:0]
	for _, size := range want {
		r.shape = append(r.shape, max(size, 0))
	}
	t := (*kernels.Tensor[T])(unsafe.Pointer(&r.tensor))
	t.Shape, t.Data = r.shape, resultMemory[T](f, who, r)
	clear(t.Data)
	return t
}

// resultMemory returns the result's own memory, at the length of its shape.
func resultMemory[T any](f *Frame, who string, r *customResult) []T {
	var element T
	_, text := any(&element).(*string)
	size := int(unsafe.Sizeof(element))
	var sizes [kernels.MaxRank]int64
	for axis, n := range r.shape {
		sizes[axis] = int64(n)
	}
	var account memoryBlock
	bytes := f.charge(who, &account, size, sizes[:len(r.shape)])
	f.used -= int64(bytes) // it counts once it is in its place
	if r.memory.text != text {
		r.memory = memoryBlock{}
	}
	data := r.memory.fit(bytes, bytes/4, text)
	return Elements[T](data, r.memory.size/size)[:bytes/size]
}

// CallCustom calls the user's function, and ends the run if that fails or panics.
func CallCustom(f *Frame, who string, call func() error) {
	var err error
	f.stepAside(func() { err = catchPanic(call) })
	if err != nil {
		for _, r := range f.results {
			r.tensor = kernels.Tensor[byte]{}
		}
		f.fail(err, who, err.Error())
	}
}

func catchPanic(call func() error) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("the function panicked: %w", failure)
		default:
			err = fmt.Errorf("the function panicked: %v", failure)
		}
	}()
	return call()
}

// AcceptCustom checks output i against its declaration, and moves it to the frame's own memory.
// chosen has the sizes that the function has chosen so far, and -1 for the others.
func AcceptCustom[T any](f *Frame, who string, i int, chosen []int64) {
	r := f.results[i]
	t := *(*kernels.Tensor[T])(unsafe.Pointer(&r.tensor))
	r.tensor = kernels.Tensor[byte]{}
	r.shape = append(r.shape[:0], t.Shape...)
	if t.Shape == nil {
		for _, size := range r.want {
			r.shape = append(r.shape, max(size, 0))
		}
	}
	r.inferSize(len(t.Data))
	fits := len(r.shape) == len(r.want) && checkedCount(r.shape) == len(t.Data)
	for axis := 0; fits && axis < len(r.want); axis++ {
		size, want := r.shape[axis], r.want[axis]
		if want < 0 && chosen[^want] < 0 {
			chosen[^want] = int64(size)
		}
		fits = size <= math.MaxInt32 && (size == want || want < 0 && chosen[^want] == int64(size))
	}
	if !fits {
		f.fail(nil, who, fmt.Sprintf("the function gave output %d the shape %s and %d elements, but it is declared as %s",
			i, shapeText(r.shape), len(t.Data), r.declaration(chosen)))
	}
	own := resultMemory[T](f, who, r)
	if unsafe.SliceData(own) != unsafe.SliceData(t.Data) {
		copy(own, t.Data)
	}
}

// inferSize sets the one size that the function was to choose and has left at 0, from the length.
func (r *customResult) inferSize(length int) {
	axis := slices.Index(r.shape, 0)
	if axis < 0 || axis >= len(r.want) || r.want[axis] >= 0 {
		return
	}
	r.shape[axis] = 1
	rest := checkedCount(r.shape)
	r.shape[axis] = 0
	if rest > 0 && length%rest == 0 {
		r.shape[axis] = length / rest
	}
}

func (r *customResult) declaration(chosen []int64) string {
	text := "["
	for axis, size := range r.want {
		if axis > 0 {
			text += ", "
		}
		if size < 0 {
			size = int(chosen[^size])
		}
		if size < 0 {
			text += "?"
		} else {
			text += strconv.Itoa(size)
		}
	}
	return text + "]"
}

// CollectCustom copies output i, which has been accepted, to its place.
func CollectCustom[T any](f *Frame, i int, place unsafe.Pointer) {
	r := f.results[i]
	count := kernels.ElementCount(r.shape)
	copy(Elements[T](place, count), Elements[T](r.memory.data, count))
	r.memory.forget()
}
