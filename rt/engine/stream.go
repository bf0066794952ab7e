package engine

import (
	"strconv"
	"sync/atomic"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// StateSpec describes an output that a stream feeds back to an input.
type StateSpec struct {
	Input, Output int
	ElemSize      int
	// Start is the shape of the zeros that the first step reads: a size, or ^k for the
	// frame's symbol k, which another input gives. If none does, the first state must be set.
	Start []int
	// Axis is the axis along which steps append in place, or -1. Such a state lies as if
	// that axis had the size of its capacity.
	Axis int
	Once bool // the first step that gives it any elements sets it, and later ones only read it
	// Pack and Widen are nil unless the stream holds the rows along the last axis as PackRows has them.
	Pack, Widen rowConverter
}

type rowConverter func(dst, src unsafe.Pointer, rows, size int)

func (s *StateSpec) elemBytes() int { return max(s.ElemSize, -s.ElemSize) }

// bytes returns what the stream takes for count elements of a tensor.
func (s *StateSpec) bytes(shape []int, count int) int {
	if s.Pack != nil {
		return 2*count + 4*(count/max(shape[len(shape)-1], 1))
	}
	return count * s.elemBytes()
}

// rows describes a state as so many runs of positions, each position of so many bytes. One that
// does not grow is a single position.
func (s *StateSpec) rows(shape []int) (runs, positions, bytes int) {
	runs, positions, inner := 1, 1, kernels.ElementCount(shape)
	if s.Axis >= 0 {
		runs, positions, inner = kernels.AroundAxis(shape, s.Axis)
	}
	return runs, positions, s.bytes(shape, inner)
}

// exchange copies all of a state from a dense tensor, or else to one.
func (t *carriedTensor) exchange(spec *StateSpec, dense unsafe.Pointer, inward bool) {
	runs, held, row := spec.rows(t.shape)
	count := kernels.ElementCount(t.shape) / max(runs, 1)
	for run := 0; run < runs && count > 0; run++ {
		dst, src, convert := unsafe.Add(dense, run*count*spec.elemBytes()), unsafe.Add(t.memory.data, run*t.capacity*row), spec.Widen
		if inward {
			dst, src, convert = src, dst, spec.Pack
		}
		if convert == nil {
			moveBytes(dst, src, held*row, spec.ElemSize < 0)
		} else {
			size := t.shape[len(t.shape)-1]
			convert(dst, src, count/size, size)
		}
	}
}

// Carry is the state of one stream. A step writes the next state into memory of the
// frame's and then swaps the two, or appends past its end. So a stream at rest holds one copy, and
// a step that fails has changed nothing.
type Carry struct {
	tensors [StateCount]carriedTensor
	ordered *atomic.Pointer[memoryBlock] // where the memory for the next move will arrive; may be nil
	call    uint64                       // the latest with several items that it was one of
}

type carriedTensor struct {
	memory   memoryBlock
	shape    []int
	capacity int // along StateSpec.Axis
	set      bool
	settled  bool // it is StateSpec.Once, and steps no longer change it
	extended bool // the step under way appends in place

	next  memoryBlock // that a state which grows is moving to
	moved int         // positions that are there already

	saved          memoryBlock // the last positions, while a step overwrites them
	savedPositions int
}

// Reset returns to the start, keeping the memory.
func (c *Carry) Reset() {
	for k := range c.tensors {
		c.tensors[k].set, c.tensors[k].settled = false, false
	}
}

// Lend feeds the state to a step whose other inputs have been fed, and binds them all.
func (c *Carry) Lend(f *Frame) {
	f.Poll()
	states, complete := f.spec.States, true
	for k := range states {
		t := &c.tensors[k]
		t.extended, f.outputs[states[k].Output].carried = false, t
		if t.set {
			t.feed(f, &states[k])
		} else {
			complete = false
		}
	}
	f.Bind()
	if !complete {
		for k := range states {
			if t := &c.tensors[k]; !t.set {
				t.zero(f, &states[k])
				t.feed(f, &states[k])
			}
		}
		f.Bind()
	}
}

func (t *carriedTensor) feed(f *Frame, spec *StateSpec) {
	f.inputs[spec.Input] = inputPort{data: t.memory.data, count: kernels.ElementCount(t.shape), given: t.shape, fed: true}
}

func (t *carriedTensor) zero(f *Frame, spec *StateSpec) {
	var sizes [kernels.MaxRank]int64
	t.shape = t.shape[:0]
	for axis, size := range spec.Start {
		if size < 0 {
			size = int(f.symbols[^size])
		}
		if size < 0 {
			f.fail(ErrInput, f.spec.Inputs[spec.Input].Who, "nothing shows what size axis "+strconv.Itoa(axis)+
				" of this state starts with; call SetState first, or compile with --dim or --shape")
		}
		t.shape, sizes[axis] = append(t.shape, size), int64(size)
	}
	var account memoryBlock
	size := f.charge(f.spec.Inputs[spec.Input].Who, &account, spec.ElemSize, sizes[:len(t.shape)])
	f.used -= int64(size) // inputs do not count, but an absurd one must not be made
	size = t.hold(spec)
	clearBytes(t.memory.data, size, spec.ElemSize < 0)
}

// hold makes room for a tensor of the present shape, without gaps, and returns its bytes.
func (t *carriedTensor) hold(spec *StateSpec) int {
	size := spec.bytes(t.shape, kernels.ElementCount(t.shape))
	t.memory.fit(size, 0, spec.ElemSize < 0)
	if spec.Axis >= 0 {
		t.capacity, t.moved = t.shape[spec.Axis], 0
	}
	return size
}

// Capacity returns that of state k, which grows.
func (c *Carry) Capacity(k int) int64 { return int64(c.tensors[k].capacity) }

// Settled returns 1 if no step will change any state that is set once, and else 0.
func (c *Carry) Settled(f *Frame) int64 {
	for k, state := range f.spec.States {
		if state.Once && !c.tensors[k].settled {
			return 0
		}
	}
	return 1
}

// Advance makes the outputs of a step that has succeeded the state.
func (c *Carry) Advance(f *Frame) {
	states, added := f.spec.States, 0
	for k := range states {
		state, t, out := &states[k], &c.tensors[k], &f.outputs[states[k].Output]
		if state.Once && (t.settled || out.bytes == 0) {
			continue
		}
		t.set, t.settled, t.savedPositions = true, state.Once, 0
		if t.extended {
			added = max(added, out.shape[state.Axis]-t.shape[state.Axis])
			t.shape[state.Axis] = out.shape[state.Axis]
		} else {
			t.shape = append(t.shape[:0], out.shape...)
			t.replace(f, state, out)
		}
	}
	if added > 0 {
		c.moveAhead(f, added)
	}
}

// replace takes the elements of an output that a step has written anew.
func (t *carriedTensor) replace(f *Frame, spec *StateSpec, out *outputPort) {
	if spec.Pack != nil {
		t.fill(f, spec, out.data)
		return
	}
	if spec.Axis >= 0 {
		if t.memory.size > out.bytes || f.room() >= 2*int64(len(f.spec.States))*int64(out.bytes) {
			t.fill(f, spec, out.data)
			return
		}
		t.capacity, t.moved = t.shape[spec.Axis], 0
	}
	t.memory.data, out.spare.data = out.spare.data, t.memory.data
	t.memory.size, out.spare.size = out.spare.size, t.memory.size
}

// startsUnknown reports whether the state has no value until a step gives it one, or its shape.
func (s *StateSpec) startsUnknown() bool { return s.Once || checkedCount(s.Start) < 0 }

// CopyState returns a copy of state k. One that the first step has yet to set or shape is
// the zero Tensor.
func CopyState[T any](c *Carry, spec *Spec, k int) kernels.Tensor[T] {
	state, t := &spec.States[k], &c.tensors[k]
	shape := t.shape
	if !t.set {
		if state.startsUnknown() {
			return kernels.Tensor[T]{}
		}
		shape = state.Start
	}
	result := kernels.Tensor[T]{Shape: append([]int{}, shape...), Data: make([]T, kernels.ElementCount(shape))}
	if t.set {
		t.exchange(state, unsafe.Pointer(unsafe.SliceData(result.Data)), false)
	}
	return result
}

// Adopt checks the state inputs that have been fed to f and copies them, all or none.
// The zero Tensor stands for the start, where CopyState would give it.
func (c *Carry) Adopt(f *Frame) {
	spec := f.spec
	for _, state := range spec.States {
		if in := &f.inputs[state.Input]; in.data == nil && in.given == nil && state.startsUnknown() {
			in.fed = false
		}
	}
	f.Bind()
	c.Reset()
	for k := range spec.States {
		state, t := &spec.States[k], &c.tensors[k]
		in := &f.inputs[state.Input]
		t.set = in.fed
		if !t.set {
			continue
		}
		t.shape = t.shape[:0]
		for _, size := range spec.Inputs[state.Input].Shape {
			if size < 0 {
				size = int(f.symbols[^size])
			}
			t.shape = append(t.shape, size)
		}
		t.fill(f, state, in.data)
		t.settled = state.Once && in.bytes > 0
	}
	c.reopenIfEmpty(spec)
}
