package engine

import (
	"strconv"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// Len returns the positions in the first state that grows, or 0 if none does.
func (c *Carry) Len(spec *Spec) int {
	for k := range spec.States {
		if state := &spec.States[k]; state.Axis >= 0 {
			return c.tensors[k].length(state)
		}
	}
	return 0
}

func (t *carriedTensor) length(spec *StateSpec) int {
	if !t.set {
		return 0
	}
	return t.shape[spec.Axis]
}

// Truncate keeps the first n positions of every state that grows, or changes nothing.
func (c *Carry) Truncate(spec *Spec, n int) error {
	length := c.Len(spec)
	for k := range spec.States {
		state := &spec.States[k]
		switch who := spec.Inputs[state.Input].Who; {
		case state.Once:
		case state.Axis < 0:
			return spec.Error(ErrInput, "Truncate: "+who+" is state that steps rewrite, so it cannot be wound back; keep a Clone instead")
		case c.tensors[k].length(state) != length:
			return spec.Error(ErrInput, "Truncate: "+who+" has "+strconv.Itoa(c.tensors[k].length(state))+" positions, but other state has "+strconv.Itoa(length))
		}
	}
	if n < 0 || n > length {
		return spec.Error(ErrInput, "Truncate: cannot keep "+strconv.Itoa(n)+" positions of "+strconv.Itoa(length))
	}
	for k := range spec.States {
		if state, t := &spec.States[k], &c.tensors[k]; state.Axis >= 0 && t.set {
			t.shape[state.Axis] = n
		}
	}
	c.reopenIfEmpty(spec)
	return nil
}

// reopenIfEmpty lets the next step set the state that is set once, if it is a first step again.
func (c *Carry) reopenIfEmpty(spec *Spec) {
	grows := false
	for k := range spec.States {
		grows = grows || spec.States[k].Axis >= 0
	}
	if !grows || c.Len(spec) > 0 {
		return
	}
	for k := range spec.States {
		c.tensors[k].settled = false
	}
}

// CopyTo gives a new stream this one's state, in memory of its own.
func (c *Carry) CopyTo(spec *Spec, clone *Carry) {
	for k := range spec.States {
		state, from, to := &spec.States[k], &c.tensors[k], &clone.tensors[k]
		if !from.set {
			continue
		}
		to.shape, to.set, to.settled = append([]int{}, from.shape...), true, from.settled
		if state.Axis < 0 {
			size := state.bytes(from.shape, kernels.ElementCount(from.shape))
			moveBytes(to.memory.fit(size, 0, state.ElemSize < 0), from.memory.data, size, state.ElemSize < 0)
			continue
		}
		outer, held, row := state.rows(from.shape)
		to.capacity = held + held/2 + 8
		to.memory.fit(outer*to.capacity*row, 0, state.ElemSize < 0)
		moveRows(to.memory.data, to.capacity*row, from.memory.data, from.capacity*row, outer, held*row, state.ElemSize < 0)
	}
}

// save sets aside the positions from first on, which a step is about to overwrite.
func (t *carriedTensor) save(spec *StateSpec, first int) {
	outer, held, row := spec.rows(t.shape)
	t.savedPositions = held - first
	if t.savedPositions > 0 {
		size := t.savedPositions * row
		t.saved.fit(outer*size, outer*size, false)
		moveRows(t.saved.data, size, unsafe.Add(t.memory.data, first*row), t.capacity*row, outer, size, false)
	}
}

// Restore puts back what a step has overwritten, unless that step has advanced.
func (c *Carry) Restore(spec *Spec) {
	for k := range spec.States {
		if t := &c.tensors[k]; t.savedPositions > 0 {
			outer, held, row := spec.States[k].rows(t.shape)
			size := t.savedPositions * row
			moveRows(unsafe.Add(t.memory.data, held*row-size), t.capacity*row, t.saved.data, size, outer, size, false)
			t.savedPositions = 0
		}
	}
}
