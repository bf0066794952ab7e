package kernels

import (
	"errors"
	"math"
)

// A sequence is three vectors: its items' elements, their dims and their ranks.

// SequenceStart gives the positions at which an item begins among the elements and among the dims.
func SequenceStart(at, dims, ranks Tensor[int64], index int) {
	var element, axis int64
	for _, rank := range ranks.Data[:index] {
		count := int64(1)
		for _, size := range dims.Data[axis : axis+rank] {
			count *= size
		}
		element, axis = element+count, axis+rank
	}
	at.Data[0], at.Data[1] = element, axis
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
func SplitOrder(order, sizes Tensor[int64], shape []int, axis int, inverse bool) {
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
			}
		}
		start += int(size)
	}
}
