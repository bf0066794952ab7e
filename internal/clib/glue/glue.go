// Package glue is the part of a C library that does not depend on the model. It is copied
// into each library, and imports the standard library only.
//
// It is part of the compiler's insides, not an API.
package glue

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"unsafe"
)

// Status is the header's onnxc_status.
type Status int32

// The statuses.
const (
	OK Status = iota
	Failed
	BadInput
	Limit
	Closed
	TooSmall
)

// MaxRank is the header's ONNXC_MAX_RANK.
const MaxRank = 32

// Tensor is the header's onnxc_tensor.
type Tensor struct {
	Data            unsafe.Pointer
	Count, Capacity uint
	Rank            int
	Shape           [MaxRank]int
}

// Options is the header's onnxc_options.
type Options struct {
	MemoryLimit int64
	WeightsFile *byte
	Threads     int32
}

// Path returns WeightsFile as a Go string.
func (o *Options) Path() string {
	length := 0
	for o.WeightsFile != nil && *(*byte)(unsafe.Add(unsafe.Pointer(o.WeightsFile), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(o.WeightsFile, length))
}

// Generator is the state, in the caller's memory, that a member rand points to.
type Generator struct {
	state *rand.PCG // its two words are those of NewPCG
	start rand.PCG
}

// GeneratorAfter returns the generator of inputs that have so many tensors.
func GeneratorAfter(inputs unsafe.Pointer, tensors int) Generator {
	g := Generator{state: *(**rand.PCG)(unsafe.Add(inputs, tensors*int(unsafe.Sizeof(Tensor{}))))}
	if g.state != nil {
		g.start = *g.state
	}
	return g
}

// Source returns the generator as a model takes it: nil for NULL.
func (g Generator) Source() rand.Source {
	if g.state == nil {
		return nil
	}
	return g.state
}

// Rewind puts the state back as the call found it.
func (g Generator) Rewind() {
	if g.state != nil {
		*g.state = g.start
	}
}

type statusError struct {
	status Status
	text   string
}

func (e *statusError) Error() string { return e.text }

// ErrNull is the error for a null pointer among the arguments.
var ErrNull error = &statusError{BadInput, "an argument is NULL"}

// ErrNothingKept is the error for fetching outputs that a stream does not hold.
var ErrNothingKept error = &statusError{BadInput, "the stream's last step did not end in ONNXC_TOO_SMALL"}

// StatusOf classifies an error, given the model's ErrInput, ErrLimit and ErrClosed.
func StatusOf(err, input, limit, closed error) Status {
	var own *statusError
	switch {
	case errors.As(err, &own):
		return own.status
	case errors.Is(err, input):
		return BadInput
	case errors.Is(err, limit):
		return Limit
	case errors.Is(err, closed):
		return Closed
	}
	return Failed
}

// Handles gives Go values numbers that C can hold. No number is used twice, so a stale one is an error.
type Handles[T any] struct {
	mu     sync.RWMutex
	values map[uintptr]*T
}

var lastHandle struct {
	sync.Mutex
	n uintptr
}

// Add returns a new handle.
func (h *Handles[T]) Add(value *T) uintptr {
	lastHandle.Lock()
	lastHandle.n++
	handle := lastHandle.n
	lastHandle.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.values == nil {
		h.values = map[uintptr]*T{}
	}
	h.values[handle] = value
	return handle
}

// Get returns the value of a handle.
func (h *Handles[T]) Get(handle uintptr) (*T, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if value := h.values[handle]; value != nil {
		return value, nil
	}
	return nil, &statusError{Closed, "the handle is NULL, has been destroyed, or is of another kind"}
}

// Remove ends a handle and returns its value, or nil.
func (h *Handles[T]) Remove(handle uintptr) *T {
	h.mu.Lock()
	defer h.mu.Unlock()
	value := h.values[handle]
	delete(h.values, handle)
	return value
}

// GoTensor is a generated package's Tensor.
type GoTensor[T any] = struct {
	Shape []int
	Data  []T
}

// maxBufferBytes is beyond any real buffer, and within what a Go slice may span.
const maxBufferBytes = min(math.MaxInt, 1<<46)

// elements returns the first elements of a tensor's buffer in place, or sets *err.
func elements[T any](t *Tensor, count uint, who string, err *error) []T {
	var element T
	problem := ""
	switch {
	case count == 0:
		return nil
	case t.Data == nil:
		problem = "data is NULL"
	case uintptr(t.Data)%unsafe.Alignof(element) != 0:
		problem = "data is not aligned to its elements"
	case count > maxBufferBytes/uint(unsafe.Sizeof(element)):
		problem = "no buffer has " + strconv.FormatUint(uint64(count), 10) + " elements"
	default:
		return unsafe.Slice((*T)(t.Data), count)
	}
	*err = &statusError{BadInput, who + ": " + problem}
	return nil
}

// Input returns an input in place, or sets *err.
func Input[T any](t *Tensor, who string, err *error) GoTensor[T] {
	if t.Rank < 0 || t.Rank > MaxRank {
		*err = &statusError{BadInput, who + ": rank is " + strconv.Itoa(t.Rank)}
		return GoTensor[T]{}
	}
	return GoTensor[T]{t.Shape[:t.Rank], elements[T](t, t.Count, who, err)}
}

// Output returns an output's buffer in place, or sets *err.
func Output[T any](t *Tensor, who string, err *error) GoTensor[T] {
	return GoTensor[T]{t.Shape[:0], elements[T](t, t.Capacity, who, err)[:0]}
}

// Return reports an output's shape, and puts its elements in the caller's buffer unless they
// are there. If they do not fit, it sets *err.
func Return[T any](t *Tensor, result GoTensor[T], who string, err *error) {
	t.Rank, t.Count = copy(t.Shape[:], result.Shape), uint(len(result.Data))
	if t.Count > t.Capacity {
		*err = &statusError{TooSmall, who + ": it has " + strconv.Itoa(len(result.Data)) + " elements, but the capacity is " + strconv.FormatUint(uint64(t.Capacity), 10)}
	} else if unsafe.Pointer(unsafe.SliceData(result.Data)) != t.Data {
		copy(elements[T](t, t.Count, who, err), result.Data)
	}
}

// Keep returns a copy of an output that does not depend on the caller's memory.
func Keep[T any](result GoTensor[T]) GoTensor[T] {
	return GoTensor[T]{slices.Clone(result.Shape), slices.Clone(result.Data)}
}
