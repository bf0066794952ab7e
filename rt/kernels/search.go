package kernels

import (
	"errors"
	"slices"
)

// exceeds orders numbers with NaN above all others.
func exceeds[T Number](a, b T) bool { return a > b || a != a && b == b }

// FindExtreme gives the first or last position of the largest or least element along an
// axis. A NaN is both.
func FindExtreme[T Number](out Tensor[int64], x Tensor[T], axis int, largest, last bool, s *Schedule) error {
	_, size, inner := AroundAxis(x.Shape, axis)
	if size == 0 && len(out.Data) > 0 {
		return errors.New("an empty axis has no largest or least element")
	}
	for i := range s.Items(len(out.Data), 2*size+10) {
		line := x.Data[i/inner*size*inner+i%inner:]
		best, at := line[0], 0
		for first, end := range s.Stretches(1, size, 2) {
			for j := first; j < end; j++ {
				v := line[j*inner]
				if largest && v < best || !largest && v > best {
					continue
				}
				if tie := v == best || v != v && best != best; tie && last || !tie && best == best {
					best, at = v, j
				}
			}
		}
		out.Data[i] = int64(at)
	}
	return nil
}

// CountTrue counts the true elements.
func CountTrue(count Tensor[int64], mask Tensor[bool], s *Schedule) {
	count.Data[0] = 0
	for first, end := range s.Stretches(0, len(mask.Data), 1) {
		total := 0
		for _, set := range mask.Data[first:end] {
			total += int(oneIf(set))
		}
		count.Data[0] += int64(total)
	}
}

// TruePositions fills [rank, count] with the coordinates of the true elements.
func TruePositions(out Tensor[int64], mask Tensor[bool], s *Schedule) {
	if len(out.Data) == 0 {
		return
	}
	var index [MaxRank]int
	last, count, found := len(mask.Shape)-1, out.Shape[1], 0
	for start := 0; start < len(mask.Data); start += mask.Shape[last] {
		for first, end := range s.Stretches(0, mask.Shape[last], 2+last) {
			more := listTrue(out.Data[last*count+found:], mask.Data[start+first:start+end], first)
			for axis, coordinate := range index[:last] {
				line := out.Data[axis*count+found:][:more]
				for i := range line {
					line[i] = int64(coordinate)
				}
			}
			found += more
		}
		nextIndex(index[:], mask.Shape[:last])
	}
}

// listTrue lists the positions of the true elements, counted from first, and returns their number.
// It may spoil the next place in the list. No branch depends on an element.
func listTrue(list []int64, mask []bool, first int) int {
	found := 0
	for i := 0; i < len(mask) && found < len(list); i++ {
		list[found] = int64(first + i)
		found += int(oneIf(mask[i]))
	}
	return found
}

// Lookup gives each element's position among sorted keys, or else their number. NaN equals NaN.
func Lookup[T int64 | float64 | string](out Tensor[int64], x, keys Tensor[T], s *Schedule) {
	for i := range s.Items(len(x.Data), 200) {
		at, found := slices.BinarySearch(keys.Data, x.Data[i])
		if !found {
			at = len(keys.Data)
		}
		out.Data[i] = int64(at)
	}
}
