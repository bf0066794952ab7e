package kernels

import (
	"errors"
	"math"
)

// A sequence is three vectors: its items' elements, their dims and their ranks.

func itemElements(sizes []int64) int64 {
	count := int64(1)
	for _, size := range sizes {
		count *= size
	}
	return count
}

// SequenceStart gives the positions at which an item begins among the elements, of which there
// are so many, and among the dims. It counts from the nearer end.
func SequenceStart(at, dims, ranks Tensor[int64], index, elements int) {
	var element, axis int64
	if 2*index <= len(ranks.Data) {
		for _, rank := range ranks.Data[:index] {
			element, axis = element+itemElements(dims.Data[axis:axis+rank]), axis+rank
		}
	} else {
		element, axis = int64(elements), int64(len(dims.Data))
		for i := len(ranks.Data) - 1; i >= index; i-- {
			element, axis = element-itemElements(dims.Data[axis-ranks.Data[i]:axis]), axis-ranks.Data[i]
		}
	}
	at.Data[0], at.Data[1] = element, axis
}

// SequenceStarts gives a row of SequenceStart for every item, and one for the end.
func SequenceStarts(starts, dims, ranks Tensor[int64]) {
	var element, axis int64
	starts.Data[0], starts.Data[1] = 0, 0
	for i, rank := range ranks.Data {
		element, axis = element+itemElements(dims.Data[axis:axis+rank]), axis+rank
		starts.Data[2*i+2], starts.Data[2*i+3] = element, axis
	}
}

// SequenceMisfits counts the items that do not have this rank.
func SequenceMisfits(count, ranks Tensor[int64], rank int) {
	count.Data[0] = 0
	for _, have := range ranks.Data {
		if have != int64(rank) {
			count.Data[0]++
		}
	}
}

// SequenceJoinShape gives the shape of items of one rank, which may differ along the free
// axis only, with the sum of their sizes there. free may be -1 for none.
func SequenceJoinShape(shape, dims Tensor[int64], free int) error {
	clear(shape.Data)
	rank := len(shape.Data)
	for i, size := range dims.Data {
		switch axis := i % rank; {
		case axis == free || i < rank:
			shape.Data[axis] += size
		case shape.Data[axis] != size:
			return errors.New("the items of the sequence differ in shape")
		}
	}
	return nil
}

// SplitTotal adds up the sizes of the parts of an axis.
func SplitTotal(total, sizes Tensor[int64]) error {
	total.Data[0] = 0
	for _, size := range sizes.Data {
		if size < 0 || size > math.MaxInt32 {
			return errors.New("the size of a part is out of range")
		}
		total.Data[0] += size
	}
	return nil
}

// SplitOrder relates a tensor of this shape to its parts along an axis, laid end to end. For each
// element of the parts it gives its position in the whole or, if inverse, the other way round.
// The sizes add up to that of the axis.
func SplitOrder(order, sizes Tensor[int64], shape []int, axis int, inverse bool, s *Schedule) {
	if len(order.Data) == 0 {
		return
	}
	outer, total, inner := AroundAxis(shape, axis)
	packed, start := 0, 0
	for _, size := range sizes.Data {
		for row := range outer {
			whole := (row*total + start) * inner
			for i := range int(size) * inner {
				if inverse {
					order.Data[whole+i] = int64(packed)
				} else {
					order.Data[packed] = int64(whole + i)
				}
				packed++
				s.Spend(2)
			}
		}
		start += int(size)
	}
}
