package engine

import (
	"math"
	"sync/atomic"
	"unsafe"
)

// A state that grows must move when its memory is full, which would take one step several times
// as long as the others. So the steps before that each copy a part, one tensor after another.

const (
	// mostMovingSteps is over how many positions a move is spread, in a state that has eight times as many.
	mostMovingSteps = 128
	// leastMovingBytes is the least that a step copies, so that a small state moves at once.
	leastMovingBytes = 64 << 10
)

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
	switch {
	case int(length) <= t.capacity:
	case held == 0 && t.memory.positions(outer*row) >= int(length):
		t.capacity = t.memory.positions(outer * row) // what a Reset left
	default:
		if t.next.positions(outer*row) < int(length) {
			t.beginMove(spec, f.capacityFor(int(length), outer*row))
		}
		t.move(spec, held)
		t.capacity = max(t.capacity, int(length)) // of positions that take no memory
	}
	untouched := int64(held)
	for _, start := range starts {
		untouched = min(untouched, max(start, 0))
	}
	t.moved = min(t.moved, int(untouched))
	t.save(spec, int(untouched))
	f.inputs[spec.Input].data, out.data, t.extended = t.memory.data, t.memory.data, true
	return int64(t.capacity)
}

// positions returns how many of some size the block holds.
func (b *memoryBlock) positions(bytes int) int {
	if bytes == 0 {
		return 0
	}
	return min(b.size/bytes, math.MaxInt32)
}

// capacityFor returns half as much again as a state's length, or what the memory limit leaves of that.
func (f *Frame) capacityFor(length, positionBytes int) int {
	size := int64(max(positionBytes, 1))
	headroom := min(int64(length/2+8), f.room()/int64(2*len(f.spec.States))/size)
	return max(int(min(int64(length)+headroom, math.MaxInt32, maxBlockBytes/size)), length)
}

func (t *carriedTensor) beginMove(spec *StateSpec, capacity int) {
	outer, _, row := spec.rows(t.shape)
	t.next, t.moved = memoryBlock{}, 0
	t.next.fit(outer*capacity*row, 0, spec.ElemSize < 0)
}

// move copies up to count more positions. With the last, the state is in its next memory.
func (t *carriedTensor) move(spec *StateSpec, count int) {
	outer, held, row := spec.rows(t.shape)
	capacity, first := t.next.positions(outer*row), min(t.moved, held)
	t.moved = first + min(count, held-first)
	if t.moved > first {
		moveRows(unsafe.Add(t.next.data, first*row), capacity*row, unsafe.Add(t.memory.data, first*row), t.capacity*row,
			outer, (t.moved-first)*row, spec.ElemSize < 0)
	}
	if t.moved == held {
		t.memory, t.capacity, t.next, t.moved = t.next, capacity, memoryBlock{}, 0
	}
}

// isNearlyFull reports whether a state that the step has appended to should be moving.
func (t *carriedTensor) isNearlyFull(spec *StateSpec) bool {
	return t.extended && t.capacity-t.shape[spec.Axis] < min(t.capacity/8, mostMovingSteps)
}

// moveAhead does a step's part of the moves that will soon be due, given the positions that it has added.
func (c *Carry) moveAhead(f *Frame, added int) {
	states, bytes, left := f.spec.States, 0.0, math.MaxInt
	for k := range states {
		if t := &c.tensors[k]; t.isNearlyFull(&states[k]) {
			outer, held, row := states[k].rows(t.shape)
			bytes, left = bytes+float64(outer*row)*float64(held-t.moved), min(left, t.capacity-held)
		}
	}
	if bytes == 0 {
		c.ordered = nil
		return
	}
	// Steps like this one finish when half of what is left has filled.
	budget := max(bytes*min(2*float64(added)/float64(max(left, 1)), 1), leastMovingBytes)
	for k := 0; k < len(states) && budget > 0; k++ {
		state, t := &states[k], &c.tensors[k]
		if !t.isNearlyFull(state) {
			continue
		}
		outer, held, row := state.rows(t.shape)
		if t.next.positions(outer*row) <= t.capacity {
			capacity := f.capacityFor(t.capacity, outer*row)
			if outer*row == 0 || capacity < t.capacity+t.capacity/4 {
				continue // near the memory limit, it moves only when it must
			}
			if !c.obtain(t, state, capacity) {
				return
			}
		}
		count := int(min(math.Ceil(budget/float64(outer*row)), float64(held-t.moved)))
		budget -= float64(count * outer * row)
		t.move(state, count)
	}
}

// obtain begins a tensor's move, or reports that its memory is yet to come. Go clears new memory
// all at once, which is much of a step if the tensor is large and one of few. A goroutine then does it.
func (c *Carry) obtain(t *carriedTensor, spec *StateSpec, capacity int) bool {
	const largeBytes, fewStates = 1 << 20, 32
	outer, _, row := spec.rows(t.shape)
	size := outer * capacity * row
	if size < largeBytes || StateCount > fewStates || spec.ElemSize < 0 || Instrumented {
		t.beginMove(spec, capacity)
		return true
	}
	if c.ordered == nil {
		ordered := new(atomic.Pointer[memoryBlock])
		c.ordered = ordered
		go func() { ordered.Store(&memoryBlock{data: allocateBytes(size, false), size: size}) }()
	}
	block := c.ordered.Load()
	if block == nil {
		return false
	}
	c.ordered = nil
	if block.positions(outer*row) <= t.capacity { // it was for a move that could not wait
		return false
	}
	t.next, t.moved = *block, 0
	return true
}

// fill copies a dense tensor of the present shape into a state. One that grows gets room for the steps to come.
func (t *carriedTensor) fill(f *Frame, spec *StateSpec, data unsafe.Pointer) {
	if spec.Axis < 0 {
		t.hold(spec)
	} else {
		outer, held, row := spec.rows(t.shape)
		if t.memory.positions(outer*row) <= held {
			t.memory.fit(outer*f.capacityFor(held, outer*row)*row, 0, spec.ElemSize < 0)
		}
		t.capacity, t.moved = max(t.memory.positions(outer*row), held), 0
	}
	t.exchange(spec, data, true)
}

func moveRows(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, rows, size int, text bool) {
	for row := 0; row < rows && size > 0; row++ {
		moveBytes(unsafe.Add(dst, row*dstStride), unsafe.Add(src, row*srcStride), size, text)
	}
}
