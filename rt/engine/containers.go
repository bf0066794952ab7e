package engine

import (
	"math"
	"slices"
	"strconv"

	"github.com/onnxc/onnxc/rt/kernels"
)

var presenceFlags = [2]bool{false, true}

// FeedPresence gives the run the flag that precedes an optional input, and returns it.
func FeedPresence(f *Frame, i int, present bool) bool {
	Feed(f, i, kernels.Tensor[bool]{Data: presenceFlags[OneIf(present):][:1]})
	return present
}

// FeedZeros gives the run what stands for an optional tensor that is not there.
func (f *Frame) FeedZeros(i, elemSize int, shape ...int) {
	count, zeros := kernels.ElementCount(shape), &f.zeros[OneIf(elemSize < 0)]
	if size := count * max(elemSize, -elemSize); size > zeros.size {
		zeros.data, zeros.size = allocateBytes(size, elemSize < 0), size
		clearBytes(zeros.data, size, elemSize < 0)
	}
	in := &f.inputs[i]
	in.ownShape = append(in.ownShape[:0], shape...)
	in.data, in.count, in.bytes, in.given, in.fed = zeros.data, count, 0, in.ownShape, true
}

// FeedSequence gives the run a sequence, as its items' elements, sizes and ranks. An item
// without a Shape is a scalar if it has one element, and otherwise a vector.
func FeedSequence[T any](f *Frame, i int, items []kernels.Tensor[T]) {
	var elements []T
	var sizes, ranks []int64
	for at, item := range items {
		if item.Shape == nil && len(item.Data) != 1 {
			item.Shape = []int{len(item.Data)}
		}
		valid := len(item.Shape) <= kernels.MaxRank && checkedCount(item.Shape) == len(item.Data)
		for _, size := range item.Shape {
			sizes, valid = append(sizes, int64(size)), valid && size <= math.MaxInt32
		}
		if !valid {
			f.fail(ErrInput, f.spec.Inputs[i].Who, "item "+strconv.Itoa(at)+" has "+
				strconv.Itoa(len(item.Data))+" elements and shape "+shapeText(item.Shape))
		}
		elements, ranks = append(elements, item.Data...), append(ranks, int64(len(item.Shape)))
	}
	Feed(f, i, kernels.Tensor[T]{Data: elements})
	Feed(f, i+1, kernels.Tensor[int64]{Data: sizes})
	Feed(f, i+2, kernels.Tensor[int64]{Data: ranks})
}

// FeedMap gives the run a map, as its sorted keys and their values.
func FeedMap[K kernels.Integer | string, V any](f *Frame, i int, m map[K]V) {
	keys, values := make([]K, 0, len(m)), make([]V, 0, len(m))
	for key, value := range m {
		keys, values = append(keys, key), append(values, value)
	}
	if integers, ok := any(keys).([]int64); ok {
		values = kernels.SortedByKey(integers, values)
	} else {
		slices.Sort(keys)
		for at, key := range keys {
			values[at] = m[key]
		}
	}
	Feed(f, i, kernels.Tensor[K]{Data: keys})
	Feed(f, i+1, kernels.Tensor[V]{Data: values})
}

// keptOutput returns an output that stayed in the frame.
func keptOutput[T any](f *Frame, i int) []T {
	return Elements[T](f.outputs[i].data, kernels.ElementCount(f.outputs[i].shape))
}

// DeliverPresence makes *out nil or not, as the flag before an optional output says, and returns the flag.
func DeliverPresence[T any](f *Frame, i int, out **T) bool {
	if !keptOutput[bool](f, i)[0] {
		*out = nil
	} else if *out == nil {
		*out = new(T)
	}
	return *out != nil
}

// OfferOptional is Offer for an optional tensor.
func OfferOptional[T any](f *Frame, i int, t *kernels.Tensor[T]) {
	if t == nil {
		t = &kernels.Tensor[T]{}
	}
	Offer(f, i, *t)
}

// DeliverSequence hands the caller a sequence, in new memory.
func DeliverSequence[T any](f *Frame, i int, out *[]kernels.Tensor[T]) {
	elements, sizes, ranks := slices.Clone(keptOutput[T](f, i)), keptOutput[int64](f, i+1), keptOutput[int64](f, i+2)
	items := make([]kernels.Tensor[T], len(ranks))
	for at, rank := range ranks {
		shape := make([]int, rank)
		for axis := range shape {
			shape[axis] = int(sizes[axis])
		}
		count := kernels.ElementCount(shape)
		items[at], elements, sizes = kernels.Tensor[T]{Shape: shape, Data: elements[:count:count]}, elements[count:], sizes[rank:]
	}
	*out = items
}

// DeliverMaps hands the caller a new map for each row of a matrix, whose columns have these keys.
func DeliverMaps[K comparable, V any](f *Frame, i int, out *[]map[K]V, keys []K) {
	values, rows := keptOutput[V](f, i), make([]map[K]V, f.outputs[i].shape[0])
	for row := range rows {
		rows[row] = make(map[K]V, len(keys))
		for column, key := range keys {
			rows[row][key] = values[row*len(keys)+column]
		}
	}
	*out = rows
}
