package kernels

import (
	"cmp"
	"slices"
)

// UniqueRows groups the equal slices of x along its first axis, in ascending order, with NaN first, if
// sorted and else in order of appearance. It gives the number of groups, each group's
// first row, each row's group and each group's size. scratch has four numbers for each row.
func UniqueRows[T Number | string](count, firsts, groups, sizes, scratch Tensor[int64], x Tensor[T], sorted bool, s *Schedule) {
	order, width := rankedIn(scratch.Data)[:len(groups.Data)], ElementCount(x.Shape[1:])
	compare := func(a, b ranked) int {
		s.Spend(40 + width)
		return slices.Compare(x.Data[int(a.at)*width:][:width], x.Data[int(b.at)*width:][:width])
	}
	for i := range order {
		order[i] = ranked{at: int64(i)}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Or(compare(a, b), cmp.Compare(a.at, b.at)) })
	for i := 1; i < len(order); i++ {
		order[i].key = order[i-1].key + uint64(oneIf(compare(order[i-1], order[i]) != 0))
	}
	count.Data[0] = numberGroups(firsts.Data, groups.Data, sizes.Data, order, sorted, s)
}

// UniqueNumbers is UniqueRows for rows of one number.
func UniqueNumbers[T Number](count, firsts, groups, sizes, scratch Tensor[int64], x Tensor[T], sorted bool, s *Schedule) {
	entries := rankedIn(scratch.Data)
	order, spare := entries[:len(x.Data)], entries[len(x.Data):]
	for first, end := range s.Stretches(0, len(order), 4) {
		for i := first; i < end; i++ {
			order[i] = ranked{sortKey(x.Data[i]), int64(i)}
			if isFloat[T]() {
				order[i].key++ // that of NaN wraps around
			}
		}
	}
	sortRanked(order, spare, s)
	count.Data[0] = numberGroups(firsts.Data, groups.Data, sizes.Data, order, sorted, s)
}

// numberGroups takes the rows in order of key and then position, uses them up, and returns the number of groups.
func numberGroups(firsts, groups, sizes []int64, order []ranked, sorted bool, s *Schedule) int64 {
	const rowCycles = 20 // a row's group is far from the last one's
	found := 0
	for first, end := range s.Stretches(0, len(order), rowCycles) {
		for i := first; i < end; i++ {
			if i == 0 || order[i].key != order[i-1].key {
				firsts[found], sizes[found] = order[i].at, 0
				found++
			}
			groups[order[i].at] = int64(found - 1)
			sizes[found-1]++
		}
	}
	clearLong(firsts[found:], s)
	clearLong(sizes[found:], s)
	if sorted {
		return int64(found)
	}
	// Each group's size waits in key, and its new number, once it has appeared, in at.
	for group, size := range sizes[:found] {
		order[group] = ranked{uint64(size), -1}
	}
	appeared := int64(0)
	for first, end := range s.Stretches(0, len(groups), rowCycles) {
		for row := first; row < end; row++ {
			group := &order[groups[row]]
			if group.at < 0 {
				group.at, firsts[appeared], sizes[appeared] = appeared, int64(row), int64(group.key)
				appeared++
			}
			groups[row] = group.at
		}
	}
	return appeared
}
