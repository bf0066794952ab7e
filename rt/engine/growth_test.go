package engine

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/rt/kernels"
)

// growingStream has a state of [heads, positions, width], whose positions are each filled with one number.
type growingStream struct {
	*testEngine
	carry Carry
	want  []int32
}

const heads, width = 3, 256

func newGrowingStream(t *testing.T) *growingStream {
	return &growingStream{testEngine: openEngine(t, &Spec{
		Inputs: []InputSpec{{Shape: []int{heads, ^0, width}}}, Outputs: []string{"present"},
		States: []StateSpec{{ElemSize: 4, Start: []int{heads, 0, width}, Axis: 1}},
	})}
}

// write is a step that puts numbers at the positions from start on.
func (s *growingStream) write(t *testing.T, start int, numbers ...int32) {
	s.want = append(s.want[:start], numbers...)
	mustRunOn(t, s.testEngine, func(f *Frame) {
		s.carry.Lend(f)
		capacity := int(f.ExtendState(0, int64(len(s.want)), []int64{int64(start)}))
		f.ReserveOutput(0, 4, heads, int64(len(s.want)), width)
		data := Elements[int32](f.outputs[0].data, heads*capacity*width)
		for i := range heads * len(numbers) * width {
			head, position := i/width%heads, i/width/heads
			data[(head*capacity+start+position)*width+i%width] = numbers[position]
		}
		s.carry.Advance(f)
	})
	for s.carry.ordered != nil && s.carry.ordered.Load() == nil { // real steps take longer than that
		runtime.Gosched()
	}
}

func (s *growingStream) check(t *testing.T) kernels.Tensor[int32] {
	t.Helper()
	state := CopyState[int32](&s.carry, s.spec, 0)
	for i, got := range state.Data {
		if position := i / width % len(s.want); got != s.want[position] {
			t.Fatalf("position %d of %d has %d, want %d", position, len(s.want), got, s.want[position])
		}
	}
	return state
}

func TestAStateMovesALittleInEachStep(t *testing.T) {
	s := newGrowingStream(t)
	tensor := &s.carry.tensors[0]
	s.write(t, 0, make([]int32, 1000)...)
	moves := 0
	for held := 1000; held < 4096; held++ {
		moved, capacity := tensor.moved, tensor.capacity
		s.write(t, held, int32(held))
		copied := tensor.moved - moved
		if tensor.capacity != capacity {
			copied, moves = held-moved, moves+1
		}
		if copied > held/32 {
			t.Fatalf("the step after %d positions copies %d", held, copied)
		}
	}
	if s.check(t); moves == 0 {
		t.Error("the state has never moved")
	}
}

func TestAStateThatIsMovingCanBeChanged(t *testing.T) {
	s, random := newGrowingStream(t), rand.New(rand.NewPCG(1, 2))
	for step := range int32(2500) {
		moving, held := s.carry.tensors[0].moved > 0, len(s.want)
		start, count := held, 1
		switch choice := random.IntN(40); {
		case !moving:
		case choice == 0: // overwrite what has moved
			start, count = 1, held
		case choice == 1:
			start = s.carry.tensors[0].moved - 1
			if err := s.carry.Truncate(s.spec, start); err != nil {
				t.Fatal(err)
			}
			count = held - start
		case choice == 2:
			count = held / 5
		case choice == 3:
			state := s.check(t)
			clear(state.Data)
			clear(s.want)
			mustRunOn(t, s.testEngine, func(f *Frame) {
				Feed(f, 0, state)
				s.carry.Adopt(f)
			})
		}
		s.write(t, start, slices.Repeat([]int32{step}, count)...)
		if moving && s.carry.tensors[0].moved == 0 {
			s.check(t)
		}
	}
	s.check(t)
}
