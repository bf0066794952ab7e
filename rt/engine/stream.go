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
}

// Carry is the state of one stream. A step writes the next state into memory of the
// frame's and then swaps the two, so a stream at rest holds one copy.
type Carry struct {
	tensors [StateCount]carriedTensor
	broken  bool
}

type carriedTensor struct {
	memory   memoryBlock
	shape    []int
	capacity int // along StateSpec.Axis
	set      bool
	extended bool // the step under way appends in place
}

// Reset returns to the start, keeping the memory.
func (c *Carry) Reset() {
	c.broken = false
	for k := range c.tensors {
		c.tensors[k].set = false
	}
}

// Lend feeds the state to a step whose other inputs have been fed, and binds them all.
// From its return until Advance, a failure leaves the stream broken.
func (c *Carry) Lend(f *Frame) {
	if c.broken {
		f.fail(ErrInput, "stream", "an earlier step failed midway; call Reset or SetState")
	}
	f.Poll()
	states, complete := f.spec.States, true
	for k := range states {
		if t := &c.tensors[k]; t.set {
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
	c.broken = true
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

// Extend makes state k's output lie on top of its input, with room for length positions
// along the axis that grows, and returns the capacity of that axis.
func (c *Carry) Extend(f *Frame, k int, length int64) int64 {
	spec, t := &f.spec.States[k], &c.tensors[k]
	who, out := f.spec.Outputs[spec.Output], &f.outputs[spec.Output]
	outer, held, inner := kernels.AroundAxis(t.shape, spec.Axis)
	length = max(f.CheckSize(who, length), int64(held))
	f.charge(who, &out.spare, spec.ElemSize, []int64{int64(outer), length, int64(inner)})
	if int(length) > t.capacity {
		old, row := *t, inner*max(spec.ElemSize, -spec.ElemSize)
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
	f.inputs[spec.Input].data, out.data, t.extended = t.memory.data, t.memory.data, true
	return int64(t.capacity)
}

// Replace is Extend for a step that writes all of state k anew. It returns the capacity of the old
// state, which such a step cannot spoil.
func (c *Carry) Replace(k int) int64 {
	c.tensors[k].extended, c.broken = false, false
	return int64(c.tensors[k].capacity)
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
		t, out := &c.tensors[k], &f.outputs[states[k].Output]
		if states[k].Axis >= 0 && !t.extended {
			t.capacity = out.shape[states[k].Axis]
		}
		if !t.extended {
			t.memory.data, out.spare.data = out.spare.data, t.memory.data
			t.memory.size, out.spare.size = out.spare.size, t.memory.size
		}
		t.shape, t.set = append(t.shape[:0], out.shape...), true
	}
	c.broken = false
}

// CopyState returns a copy of state k. One whose shape the first step has yet to give is
// the zero Tensor.
func CopyState[T any](c *Carry, spec *Spec, k int) kernels.Tensor[T] {
	state, t := &spec.States[k], &c.tensors[k]
	shape := t.shape
	if !t.set {
		if shape = state.Start; checkedCount(shape) < 0 {
			return kernels.Tensor[T]{}
		}
	}
	result := kernels.Tensor[T]{Shape: append([]int{}, shape...), Data: make([]T, kernels.ElementCount(shape))}
	switch {
	case !t.set || len(result.Data) == 0:
	case state.Axis < 0:
		copy(result.Data, Elements[T](t.memory.data, len(result.Data)))
	default:
		outer, held, inner := kernels.AroundAxis(shape, state.Axis)
		row := inner * int(unsafe.Sizeof(result.Data[0]))
		moveRows(unsafe.Pointer(&result.Data[0]), held*row, t.memory.data, t.capacity*row, outer, held*row, state.ElemSize < 0)
	}
	return result
}

// Adopt checks the state inputs that have been fed to f and copies them, all or none.
// The zero Tensor stands for the start, where CopyState would give it.
func (c *Carry) Adopt(f *Frame) {
	spec := f.spec
	for _, state := range spec.States {
		if in := &f.inputs[state.Input]; in.data == nil && in.given == nil && checkedCount(state.Start) < 0 {
			in.fed = false
		}
	}
	f.Bind()
	c.Reset()
	for k := range spec.States {
		state, t := &spec.States[k], &c.tensors[k]
		in := &f.inputs[state.Input]
		if t.set = in.fed; !t.set {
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
	}
}
