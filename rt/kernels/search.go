package kernels

import (
	"cmp"
	"errors"
	"slices"
)

// exceeds orders numbers with NaN above all others.
func exceeds[T Number](a, b T) bool { return a > b || a != a && b == b }

// FindExtreme gives the first or last position of the largest or least element along an
// axis. A NaN is both.
func FindExtreme[T Number](out Tensor[int64], x Tensor[T], axis int, largest, last bool) error {
	_, size, inner := AroundAxis(x.Shape, axis)
	if size == 0 && len(out.Data) > 0 {
		return errors.New("an empty axis has no largest or least element")
	}
	for i := range out.Data {
		line := x.Data[i/inner*size*inner+i%inner:]
		best, at := line[0], 0
		for j := 1; j < size; j++ {
			v := line[j*inner]
			if largest && v < best || !largest && v > best {
				continue
			}
			if tie := v == best || v != v && best != best; tie && last || !tie && best == best {
				best, at = v, j
			}
		}
		out.Data[i] = int64(at)
	}
	return nil
}

// TopK gives the largest or least elements of each row in order, equal ones by position.
func TopK[T Number](values Tensor[T], indices Tensor[int64], x Tensor[T], largest bool) {
	k, size := values.Shape[len(values.Shape)-1], x.Shape[len(x.Shape)-1]
	for r := 0; r*k < len(values.Data); r++ {
		h := rankHeap[T]{x.Data[r*size:][:size], indices.Data[r*k:][:k], largest}
		for i := range k {
			h.kept[i] = int64(i)
		}
		for i := k/2 - 1; i >= 0; i-- {
			h.sink(i, k)
		}
		worst := h.row[h.kept[0]]
		for i := k; i < size; i++ {
			if v := h.row[i]; largest && exceeds(v, worst) || !largest && exceeds(worst, v) {
				h.kept[0] = int64(i)
				h.sink(0, k)
				worst = h.row[h.kept[0]]
			}
		}
		for end := k - 1; end >= 0; end-- {
			h.kept[0], h.kept[end] = h.kept[end], h.kept[0]
			values.Data[r*k+end] = h.row[h.kept[end]]
			h.sink(0, end)
		}
	}
}

// rankHeap keeps positions in a row, with the one that ranks last on top.
type rankHeap[T Number] struct {
	row     []T
	kept    []int64
	largest bool
}

func (h *rankHeap[T]) ranksAfter(i, j int) bool {
	a, b := h.row[h.kept[i]], h.row[h.kept[j]]
	if h.largest {
		a, b = b, a
	}
	return exceeds(a, b) || !exceeds(b, a) && h.kept[i] > h.kept[j]
}

func (h *rankHeap[T]) sink(i, size int) {
	for child := 2*i + 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && h.ranksAfter(child+1, child) {
			child++
		}
		if !h.ranksAfter(child, i) {
			return
		}
		h.kept[i], h.kept[child] = h.kept[child], h.kept[i]
	}
}

// CountTrue counts the true elements.
func CountTrue(count Tensor[int64], mask Tensor[bool]) {
	total := int64(0)
	for _, set := range mask.Data {
		if set {
			total++
		}
	}
	count.Data[0] = total
}

// TruePositions fills [rank, count] with the coordinates of the true elements.
func TruePositions(out Tensor[int64], mask Tensor[bool]) {
	found := 0
	for i, set := range mask.Data {
		if !set {
			continue
		}
		for axis := len(mask.Shape) - 1; axis >= 0; axis-- {
			out.Data[axis*out.Shape[1]+found], i = int64(i%mask.Shape[axis]), i/mask.Shape[axis]
		}
		found++
	}
}

// UniqueRows groups the equal slices of x along its first axis, in ascending order if
// sorted and else in order of appearance. It gives the number of groups, each group's
// first row, each row's group and each group's size.
func UniqueRows[T Number | string](count, firsts, groups, sizes, scratch Tensor[int64], x Tensor[T], sorted bool) {
	order, width := scratch.Data, ElementCount(x.Shape[1:])
	compare := func(a, b int64) int {
		return slices.Compare(x.Data[int(a)*width:][:width], x.Data[int(b)*width:][:width])
	}
	Arange(scratch)
	slices.SortFunc(order, func(a, b int64) int { return cmp.Or(compare(a, b), cmp.Compare(a, b)) })
	clear(firsts.Data)
	clear(sizes.Data)
	found := 0
	for i, row := range order {
		if i == 0 || compare(order[i-1], row) != 0 {
			firsts.Data[found] = row
			found++
		}
		groups.Data[row] = firsts.Data[found-1]
	}
	if !sorted {
		slices.Sort(firsts.Data[:found])
	}
	groupOf := order // by first row
	for group, first := range firsts.Data[:found] {
		groupOf[first] = int64(group)
	}
	for row, first := range groups.Data {
		groups.Data[row] = groupOf[first]
		sizes.Data[groupOf[first]]++
	}
	count.Data[0] = int64(found)
}

// Lookup gives each element's position among sorted keys, or else their number. NaN equals NaN.
func Lookup[T int64 | float64 | string](out Tensor[int64], x, keys Tensor[T]) {
	for i, v := range x.Data {
		at, found := slices.BinarySearch(keys.Data, v)
		if !found {
			at = len(keys.Data)
		}
		out.Data[i] = int64(at)
	}
}
