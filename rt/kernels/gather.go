package kernels

import (
	"errors"
	"strconv"
)

// wrapIndex resolves an index into an axis of this size; a negative one counts from the end.
func wrapIndex(index int64, size int) (int, error) {
	switch {
	case index < -int64(size) || index >= int64(size):
		return 0, errors.New("index " + strconv.FormatInt(index, 10) + " is out of range for an axis of size " + strconv.Itoa(size))
	case index < 0:
		return int(index) + size, nil
	}
	return int(index), nil
}

// Gather picks positions along an axis of x.
func Gather[T any](out, x Tensor[T], indices Tensor[int64], axis int, s *Schedule) error {
	outer, size, inner := AroundAxis(x.Shape, axis)
	count := len(indices.Data)
	for first, end := range s.Parts(outer*count, 4+inner/2) {
		for block := first / count; block*count < end; block++ {
			from, to := max(first-block*count, 0), min(end-block*count, count)
			if err := gatherRows(out.Data[(block*count+from)*inner:], x.Data[block*size*inner:], indices.Data[from:to], size, inner); err != nil {
				return err
			}
		}
	}
	return nil
}

func gatherRows[T any](dst, src []T, indices []int64, size, width int) error {
	for i, index := range indices {
		at := int(index)
		if uint64(index) >= uint64(size) {
			wrapped, err := wrapIndex(index, size)
			if err != nil {
				return err
			}
			at = wrapped
		}
		if width == 1 {
			dst[i] = src[at]
		} else {
			copy(dst[i*width:][:width], src[at*width:])
		}
	}
	return nil
}

// CheckIndices resolves indices into an axis of this size, for a kernel that trusts them.
func CheckIndices[T int32 | int64](out Tensor[int32], indices Tensor[T], size int) error {
	for i, index := range indices.Data {
		at := int(index)
		if uint64(index) >= uint64(size) {
			var err error
			if at, err = wrapIndex(int64(index), size); err != nil {
				return err
			}
		}
		out.Data[i] = int32(at)
	}
	return nil
}
