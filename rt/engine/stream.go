package engine

import (
	"math"
	"strconv"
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
}

func (s *StateSpec) elemBytes() int { return max(s.ElemSize, -s.ElemSize) }

// rows describes a state that grows as so many runs of positions, each position of so many bytes.
func (s *StateSpec) rows(shape []int) (runs, positions, bytes int) {
	runs, positions, inner := kernels.AroundAxis(shape, s.Axis)
	return runs, positions, inner * s.elemBytes()
}

// Carry is the state of one stream. A step writes the next state into memory of the
// frame's and then swaps the two, or appends past its end. So a stream at rest holds one copy, and
// a step that fails has changed nothing.
type Carry struct {
	tensors [StateCount]carriedTensor
	call    uint64 // the latest with several items that it was one of
}

type carriedTensor struct {
	memory   memoryBlock
	shape    []int
	capacity int // along StateSpec.Axis
	set      bool
	settled  bool // it is StateSpec.Once, and steps no longer change it
	extended bool // the step under way appends in place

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
	t.hold(spec, size)
	clearBytes(t.memory.data, size, spec.ElemSize < 0)
}

// hold makes room for a dense tensor of the present shape.
func (t *carriedTensor) hold(spec *StateSpec, size int) {
	t.memory.fit(size, 0, spec.ElemSize < 0)
	if spec.Axis >= 0 {
		t.capacity = t.shape[spec.Axis]
	}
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

// ExtendState makes the output of a stream's state k lie on top of its input, with room for length
// positions along the axis that grows, and returns the capacity of that axis. The step may overwrite
// the positions from the least of starts on.
func (f *Frame) ExtendState(k int, length int64, starts []int64) int64 {
	spec := &f.spec.States[k]
	who, out := f.spec.Outputs[spec.Output], &f.outputs[spec.Output]
	t := out.carried
	outer, held, row := spec.rows(t.shape)
	length = max(f.CheckSize(who, length), int64(held))
	f.charge(who, &out.spare, 1, []int64{int64(outer), length, int64(row)})
	if int(length) > t.capacity {
		old := *t
		position := int64(max(outer*row, 1))
		t.capacity = int(min(length+min(length/2+8, f.room()/int64(2*len(f.spec.States))/position), math.MaxInt32, maxBlockBytes/position))
		if held == 0 && outer*row > 0 && t.memory.size/(outer*row) >= int(length) {
			t.capacity = t.memory.size / (outer * row) // what a Reset left
		} else {
			t.memory = memoryBlock{}
			t.memory.fit(outer*t.capacity*row, 0, spec.ElemSize < 0)
			moveRows(t.memory.data, t.capacity*row, old.memory.data, old.capacity*row, outer, held*row, spec.ElemSize < 0)
		}
	}
	untouched := int64(held)
	for _, start := range starts {
		untouched = min(untouched, max(start, 0))
	}
	t.save(spec, int(untouched))
	f.inputs[spec.Input].data, out.data, t.extended = t.memory.data, t.memory.data, true
	return int64(t.capacity)
}

func moveRows(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, rows, size int, text bool) {
	for row := 0; row < rows && size > 0; row++ {
		moveBytes(unsafe.Add(dst, row*dstStride), unsafe.Add(src, row*srcStride), size, text)
	}
}

// Advance makes the outputs of a step that has succeeded the state.
func (c *Carry) Advance(f *Frame) {
	states := f.spec.States
	for k := range states {
		state, t, out := &states[k], &c.tensors[k], &f.outputs[states[k].Output]
		if state.Once && (t.settled || out.bytes == 0) {
			continue
		}
		if !t.extended {
			t.replace(state, out)
		}
		t.shape, t.set, t.settled, t.savedPositions = append(t.shape[:0], out.shape...), true, state.Once, 0
	}
}

// replace takes the elements of an output that a step has written anew.
func (t *carriedTensor) replace(spec *StateSpec, out *outputPort) {
	if spec.Axis >= 0 {
		outer, length, row := spec.rows(out.shape)
		t.capacity = length
		if out.bytes > 0 && t.memory.size > out.bytes { // later steps will need the room
			t.capacity = min(t.memory.size/(outer*row), math.MaxInt32)
			moveRows(t.memory.data, t.capacity*row, out.data, length*row, outer, length*row, spec.ElemSize < 0)
			return
		}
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
	switch {
	case !t.set || len(result.Data) == 0:
	case state.Axis < 0:
		copy(result.Data, Elements[T](t.memory.data, len(result.Data)))
	default:
		outer, held, row := state.rows(shape)
		moveRows(unsafe.Pointer(&result.Data[0]), held*row, t.memory.data, t.capacity*row, outer, held*row, state.ElemSize < 0)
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
		t.hold(state, in.bytes)
		moveBytes(t.memory.data, in.data, in.bytes, state.ElemSize < 0)
		t.settled = state.Once && in.bytes > 0
	}
	c.reopenIfEmpty(spec)
}
