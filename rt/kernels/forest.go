package kernels

import (
	"math"
	"unsafe"
)

// A forest is walked without branches, several trees at a time, on integer keys that are
// ordered like the features. A node is three integers:
//
//	threshold, the byte offset of its key in a row of keys, the byte offset of its two children
//
// The walk goes on to the second child if the key exceeds the threshold. A leaf reads key
// 0, which exceeds nothing, and is its own first child; its threshold is the position of
// its first vote.

// ForestLanes is the number of trees that are walked together.
const ForestLanes = 8

// ForestKey is the set of key types; each goes with the floating-point type of its size.
type ForestKey interface{ int32 | int64 }

// OrderedKey returns an integer that orders like x, which must not be NaN and must be
// exact in the floating-point type of K's size. It is neither the least nor the greatest K.
func OrderedKey[K ForestKey](x float64) K {
	var magnitude K
	if unsafe.Sizeof(magnitude) == 4 {
		magnitude = K(math.Float32bits(float32(x)) << 1 >> 1)
	} else {
		magnitude = K(math.Float64bits(x) << 1 >> 1)
	}
	sign := K(int64(math.Float64bits(x)) >> 63)
	return (magnitude ^ sign) - sign
}

// ForestKeys turns rows of features into rows of keys. Each column after the first is
// made from a feature number and the key that stands for NaN.
func ForestKeys[K ForestKey, T Float](keys Tensor[K], x Tensor[T], columns Tensor[K], s *Schedule) {
	for row := range s.Items(keys.Shape[0], 5*keys.Shape[1]) {
		out, features := keys.Data[row*keys.Shape[1]:][:keys.Shape[1]], x.Data[row*x.Shape[1]:]
		out[0] = 0
		for c := 1; c < len(out); c++ {
			if v := features[columns.Data[2*c-2]]; v == v {
				out[c] = OrderedKey[K](float64(v))
			} else {
				out[c] = columns.Data[2*c-1]
			}
		}
	}
}

// WalkForest combines, by "Add", "Min" or "Max", the votes of the leaves that each row of
// keys reaches; a score without votes is 0. A row of groups holds the offsets of
// ForestLanes roots, then the steps to take before looking whether all have reached leaves.
// A vote is a weight for a target; the last of a leaf has the bits of its target flipped.
func WalkForest[T Float, K ForestKey](scores Tensor[T], keys, nodes, groups Tensor[K], targets Tensor[int32], weights Tensor[T], fn string, s *Schedule) {
	// The keys of a block of rows stay in cache while the trees go by. Threads share few rows in
	// smaller items, and each joins its own into blocks, since every block reads all the trees.
	const leastRows, blockRows, itemsWanted, groupCycles = 16, 256, 8, 200
	rows, width := scores.Shape[0], scores.Shape[1]
	itemRows := min(max(rows/itemsWanted, leastRows), blockRows)
	sum, largest := fn == "Add", fn == "Max"
	rowCycles := min(len(groups.Data)/(ForestLanes+1), pollCycles/groupCycles) * groupCycles
	firstItem, endItem := s.assignment((rows+itemRows-1)/itemRows, itemRows*rowCycles)
	endRow := min(endItem*itemRows, rows)
	for first := firstItem * itemRows; first < endRow; first += blockRows {
		end := min(first+blockRows, endRow)
		s.Spend((end - first) * width)
		blockScores := scores.Data[first*width : end*width]
		clear(blockScores)
		for i := 0; !sum && i < len(blockScores); i++ {
			blockScores[i] = T(math.NaN())
		}
		var votes [ForestLanes]K
		for group := groups.Data; len(group) > 0; group = group[ForestLanes+1:] {
			for row := first; row < end; row++ {
				reachLeaves(&votes, (*[ForestLanes + 1]K)(group), unsafe.Pointer(&nodes.Data[0]), unsafe.Pointer(&keys.Data[row*keys.Shape[1]]))
				if out := scores.Data[row*width:][:width]; sum {
					addVotes(out, &votes, targets.Data, weights.Data)
				} else {
					keepExtremeVotes(out, &votes, targets.Data, weights.Data, largest)
				}
			}
			s.Spend((end - first) * groupCycles)
		}
		for i := 0; !sum && i < len(blockScores); i++ {
			if v := blockScores[i]; v != v {
				blockScores[i] = 0
			}
		}
	}
}

// reachLeaves walks a group's trees and gives the position of each leaf's first vote.
func reachLeaves[K ForestKey](votes *[ForestLanes]K, group *[ForestLanes + 1]K, nodes, keys unsafe.Pointer) {
	read := func(at, i uintptr) K { return *(*K)(unsafe.Add(nodes, at+i*unsafe.Sizeof(K(0)))) }
	next := func(at uintptr) uintptr {
		var second uintptr
		if *(*K)(unsafe.Add(keys, read(at, 1))) > read(at, 0) {
			second = 1
		}
		return uintptr(read(at, 2)) + second*3*unsafe.Sizeof(K(0))
	}
	a, b, c, d := uintptr(group[0]), uintptr(group[1]), uintptr(group[2]), uintptr(group[3])
	e, f, g, h := uintptr(group[4]), uintptr(group[5]), uintptr(group[6]), uintptr(group[7])
	for steps := group[ForestLanes]; ; steps = 2 {
		for ; steps > 0; steps-- {
			a, b, c, d, e, f, g, h = next(a), next(b), next(c), next(d), next(e), next(f), next(g), next(h)
		}
		if read(a, 1)|read(b, 1)|read(c, 1)|read(d, 1)|read(e, 1)|read(f, 1)|read(g, 1)|read(h, 1) == 0 {
			break
		}
	}
	*votes = [ForestLanes]K{read(a, 0), read(b, 0), read(c, 0), read(d, 0), read(e, 0), read(f, 0), read(g, 0), read(h, 0)}
}

func addVotes[T Float, K ForestKey](scores []T, votes *[ForestLanes]K, targets []int32, weights []T) {
	weights = weights[:len(targets)]
	for _, at := range votes {
		for ; targets[at] >= 0; at++ {
			scores[targets[at]] += weights[at]
		}
		scores[^targets[at]] += weights[at]
	}
}

// keepExtremeVotes takes NaN, in a score or a weight, for no vote.
func keepExtremeVotes[T Float, K ForestKey](scores []T, votes *[ForestLanes]K, targets []int32, weights []T, largest bool) {
	for _, at := range votes {
		for last := false; !last; at++ {
			last = targets[at] < 0
			score, w := &scores[max(targets[at], ^targets[at])], weights[at]
			if *score != *score || largest && w > *score || !largest && w < *score {
				*score = w
			}
		}
	}
}
