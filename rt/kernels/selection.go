package kernels

import (
	"math"
	"math/bits"
	"slices"
)

// rankKey packs a score and a position into a number that sorts ascending as the scores descend,
// with NaN first, and equal scores by position.
func rankKey(score float32, position int) int64 {
	key := int32(math.MaxInt32)
	if score == score {
		key = OrderedKey[int32](float64(score))
	}
	return int64(^key)<<32 | int64(uint32(position))
}

// sortLeast moves the count least keys, which all differ, to the front in order. Its time grows
// with len(keys) plus that of sorting count of them.
func sortLeast(keys []int64, count int) {
	low, high := 0, len(keys) // the boundary lies between these
	for tries := 2 * bits.Len(uint(len(keys))); high-low > 16 && low < count && count < high && tries > 0; tries-- {
		part := keys[low:high]
		a, b, c := part[0], part[len(part)/2], part[len(part)-1]
		pivot, less := max(min(a, b), min(max(a, b), c)), 0
		for i, key := range part { // without a branch that depends on the key
			part[i], part[less] = part[less], key
			if key < pivot {
				less++
			}
		}
		if count <= low+less {
			high = low + less
		} else {
			low += less
		}
	}
	if low == count {
		high = count
	}
	slices.Sort(keys[:high])
}

// TopKBySelection is TopK for many results from rows of fewer than 2^32 numbers, with a row of scratch.
func TopKBySelection(values Tensor[float32], indices, scratch Tensor[int64], x Tensor[float32], largest bool) {
	k, size := values.Shape[len(values.Shape)-1], x.Shape[len(x.Shape)-1]
	if k <= size/64 { // few elements would enter a heap
		TopK(values, indices, x, largest)
		return
	}
	flip := int64(0)
	if !largest {
		flip = -1 << 32
	}
	for r := 0; r*k < len(values.Data); r++ {
		row := x.Data[r*size:][:size]
		for i, v := range row {
			scratch.Data[i] = rankKey(v, i) ^ flip
		}
		sortLeast(scratch.Data, k)
		for i, key := range scratch.Data[:k] {
			values.Data[r*k+i], indices.Data[r*k+i] = row[uint32(key)], int64(uint32(key))
		}
	}
}
