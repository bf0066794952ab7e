package engine

import (
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

type outputPort struct {
	data  unsafe.Pointer // where the steps write: home or spare
	bytes int
	shape []int

	offered   bool
	home      unsafe.Pointer // the memory that the caller gets
	room      int
	homeShape []int
	spare     memoryBlock // for an output that has no home, or whose home an input still needs

	carried *carriedTensor // the state that it feeds, during a stream's step
}

// Offer lends the run an output's capacity. An output that is not offered stays in the frame.
func Offer[T any](f *Frame, i int, t kernels.Tensor[T]) {
	out := &f.outputs[i]
	out.home, out.room = unsafe.Pointer(unsafe.SliceData(t.Data)), cap(t.Data)*int(unsafe.Sizeof(t.Data[0]))
	out.homeShape, out.offered = t.Shape, true
}

// ReserveOutput sets an output's shape and finds it memory that overlaps no input.
func (f *Frame) ReserveOutput(i, elemSize int, shape ...int64) {
	out, names, text := &f.outputs[i], f.spec.Outputs, elemSize < 0
	size := f.charge(names[i], &out.spare, elemSize, shape)
	out.shape, out.bytes = out.shape[:0], size
	for _, n := range shape {
		out.shape = append(out.shape, int(n))
	}
	switch {
	case !out.offered && out.data != nil: // a stream or a run in blocks has placed it
	case !out.offered:
		out.data = f.fit(&out.spare, size, size/4, text)
	case size > out.room:
		if out.room > 0 {
			size += f.headroom(size/4) &^ (cacheLine - 1)
		}
		out.home, out.room = allocateBytes(size, text), size
		out.data = out.home
	default:
		out.data = out.home
		for j := range f.outputs {
			if other := &f.outputs[j]; j != i && overlaps(out.home, size, other.home, other.bytes) {
				f.fail(ErrInput, names[i], "Data overlaps that of "+names[j])
			}
		}
		for j := range f.inputs {
			if in := &f.inputs[j]; overlaps(out.home, size, in.data, in.bytes) {
				out.data = f.fit(&out.spare, size, size/4, text)
				break
			}
		}
	}
}

func overlaps(a unsafe.Pointer, aBytes int, b unsafe.Pointer, bBytes int) bool {
	return uintptr(a) < uintptr(b)+uintptr(bBytes) && uintptr(b) < uintptr(a)+uintptr(aBytes) && aBytes > 0 && bBytes > 0 && b != nil
}

// Deliver hands an output that was offered to the caller, once every step has run.
func Deliver[T any](f *Frame, i int, t *kernels.Tensor[T]) {
	out, size := &f.outputs[i], int(unsafe.Sizeof(t.Data[0]))
	t.Shape, t.Data = f.deliverShape(i), Elements[T](out.home, out.room/size)[:out.bytes/size]
	if out.data != out.home {
		copy(t.Data, Elements[T](out.data, len(t.Data)))
	}
}

// DeliverAtRank is Deliver for an output whose rank varies, and is the next output.
func DeliverAtRank[T any](f *Frame, i int, t *kernels.Tensor[T]) {
	out, rank := &f.outputs[i], int(keptOutput[int64](f, i+1)[0])
	out.shape = append(out.shape[:0], out.shape[len(out.shape)-rank:]...)
	Deliver(f, i, t)
}

// deliverShape returns an output's shape in the caller's slice, unless that would change
// the Shape of another output, or of an input whose Data is left alone.
func (f *Frame) deliverShape(i int) []int {
	out := &f.outputs[i]
	home, same := out.homeShape, len(out.homeShape) == len(out.shape)
	for axis := 0; same && axis < len(home); axis++ {
		same = home[axis] == out.shape[axis]
	}
	if same && home != nil {
		return home
	}
	if cap(home) < len(out.shape) || home == nil || f.shapeIsShared(i, home[:len(out.shape)]) {
		home = make([]int, len(out.shape))
	}
	out.homeShape = append(home[:0], out.shape...)
	return out.homeShape
}

func (f *Frame) shapeIsShared(i int, shape []int) bool {
	shared := func(other []int) bool {
		const size = int(unsafe.Sizeof(0))
		return overlaps(unsafe.Pointer(unsafe.SliceData(shape)), len(shape)*size, unsafe.Pointer(unsafe.SliceData(other)), len(other)*size)
	}
	for j := range f.outputs {
		if j != i && shared(f.outputs[j].homeShape) {
			return true
		}
	}
	for j := range f.inputs {
		if in := &f.inputs[j]; shared(in.given) && in.data != f.outputs[i].home {
			return true
		}
	}
	return false
}
