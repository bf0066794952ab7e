package kernels

import (
	"errors"
	"math"
	"math/bits"
	"slices"
)

// SuppressOverlaps keeps, for each batch and class, as many boxes as chosen, [batch, classes, limit], has
// room for. It takes them in order of score, leaving out those whose intersection over union with a kept one
// exceeds maxOverlap. Scores must exceed minScore unless that is NaN. A row of chosen that is not
// full ends in -1. It works in scratch and chosenBoxes, on fewer than 2^31 boxes.
func SuppressOverlaps(chosen, scratch Tensor[int64], chosenBoxes, boxes, scores, maxOverlap, minScore Tensor[float32], centred bool, s *Schedule) error {
	overlap, floor := maxOverlap.Data[0], minScore.Data[0]
	if inRange := overlap >= 0 && overlap <= 1; !inRange {
		return errors.New("iou_threshold must be from 0 to 1")
	}
	classes, size, limit := scores.Shape[1], scores.Shape[2], chosen.Shape[2]
	keys, room := ownScratch(s, scratch.Data), ownScratch(s, chosenBoxes.Data)
	for group := range s.Items(scores.Shape[0]*classes, 10*size+500*min(limit, 1000)) {
		candidates, corners := candidateKeys(keys, scores.Data[group*size:][:size], floor, s), boxes.Data[group/classes*size*4:]
		row, kept := chosen.Data[group*limit:][:limit], room[:0]
		// Most candidates are never looked at, so they are sorted a stretch at a time.
		for next, sorted := 0, 0; next < len(candidates) && len(kept) < 4*limit; next++ {
			if next == sorted {
				stretch := min(max(limit+limit/2, sorted), longestStretch, len(candidates)-sorted)
				sortLeast(candidates[sorted:], stretch, s)
				sorted += stretch
			}
			i := int(uint32(candidates[next]))
			if box := readBox(corners[4*i:], centred); !box.overlapsAny(kept, overlap) {
				row[len(kept)/4], kept = int64(i), append(kept, box.top, box.left, box.bottom, box.right)
			}
			s.Spend(len(kept))
		}
		if len(kept) < 4*limit {
			row[len(kept)/4] = -1
		}
	}
	return nil
}

// longestStretch is the most candidates that are sorted without a look at the context.
const longestStretch = 1 << 15

// candidateKeys gives, in keys, the rankKey of each score that exceeds floor.
func candidateKeys(keys []int64, scores []float32, floor float32, s *Schedule) []int64 {
	count := 0
	for first, end := range s.Stretches(0, len(scores), 4) {
		for i, score := range scores[first:end] {
			keys[count] = rankKey(score, first+i)
			count += int(oneIf(score > floor) | oneIf(floor != floor))
		}
	}
	return keys[:count]
}

// ListChosen gives the number of boxes that SuppressOverlaps has chosen, and as many rows of batch, class and box.
func ListChosen(count, list, chosen Tensor[int64], s *Schedule) {
	classes, limit, rows := chosen.Shape[1], chosen.Shape[2], list.Data[:0]
	for group := range chosen.Shape[0] * classes {
		for _, box := range chosen.Data[group*limit:][:limit] {
			if box < 0 {
				break
			}
			rows = append(rows, int64(group/classes), int64(group%classes), box)
		}
		s.Spend(limit + 1)
	}
	count.Data[0] = int64(len(rows) / 3)
	clearLong(list.Data[len(rows):], s)
}

// rankKey packs a score and a position into a number that sorts ascending as the scores descend,
// with NaN last, and equal scores by position.
func rankKey(score float32, position int) int64 {
	word := int32(math.Float32bits(score))
	sign := word >> 31
	key := (word&math.MaxInt32 ^ sign) - sign // the magnitude, negated if the score is negative
	if score != score {
		key = math.MinInt32
	}
	return int64(^key)<<32 | int64(uint32(position))
}

// sortLeast moves the count least keys, which all differ, to the front in order. Its time grows
// with len(keys) plus that of sorting count of them.
func sortLeast(keys []int64, count int, s *Schedule) {
	low, high := 0, len(keys) // the boundary lies between these
	for tries := 2 * bits.Len(uint(len(keys))); high-low > 16 && low < count && count < high && tries > 0; tries-- {
		part := keys[low:high]
		a, b, c := part[0], part[len(part)/2], part[len(part)-1]
		pivot, less := max(min(a, b), min(max(a, b), c)), 0
		for first, end := range s.Stretches(0, len(part), 2) {
			less = moveLesser(part[:end], first, less, pivot)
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
	s.Spend(min(high, longestStretch) * 100)
}

// moveLesser goes on from first with moving the keys below pivot to the front, where less of them are
// already. No branch depends on a key.
func moveLesser(keys []int64, first, less int, pivot int64) int {
	for i := first; i < len(keys); i++ {
		key := keys[i]
		keys[i], keys[less] = keys[less], key
		less += int(oneIf(key < pivot))
	}
	return less
}

type boundingBox struct{ top, left, bottom, right float32 }

// readBox reads two opposite corners, or a centre and two sizes.
func readBox(v []float32, centred bool) boundingBox {
	if centred {
		a, b := float32(v[2]/2), float32(v[3]/2)
		return boundingBox{v[0] - a, v[1] - b, v[0] + a, v[1] + b}
	}
	return boundingBox{min(v[0], v[2]), min(v[1], v[3]), max(v[0], v[2]), max(v[1], v[3])}
}

func (b boundingBox) area() float32 { return float32((b.bottom - b.top) * (b.right - b.left)) }

// overlapsAny takes other boxes as four numbers each.
func (b boundingBox) overlapsAny(others []float32, most float32) bool {
	for ; len(others) >= 4; others = others[4:] {
		// Most boxes lie apart, on a side that cannot be foreseen: one branch finds that out.
		c := boundingBox{others[0], others[1], others[2], others[3]}
		apart := oneIf(c.bottom <= b.top) | oneIf(b.bottom <= c.top) | oneIf(c.right <= b.left) | oneIf(b.right <= c.left)
		if apart == 0 && b.overlap(c) > most {
			return true
		}
	}
	return false
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

func (b boundingBox) overlap(c boundingBox) float32 {
	both := boundingBox{max(b.top, c.top), max(b.left, c.left), min(b.bottom, c.bottom), min(b.right, c.right)}
	if both.bottom <= both.top || both.right <= both.left {
		return 0
	}
	return both.area() / (b.area() + c.area() - both.area())
}
