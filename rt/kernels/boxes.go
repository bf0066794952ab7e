package kernels

import (
	"errors"
	"math"
)

// SuppressOverlaps keeps, for each batch and class, up to limit boxes in order of score,
// leaving out those whose intersection over union with a kept one exceeds maxOverlap.
// Scores must exceed minScore unless that is NaN. It gives the number of boxes kept, and
// as many rows of batch, class and box. It works in scratch and chosenBoxes, on fewer than 2^32 boxes.
func SuppressOverlaps(count, kept, scratch Tensor[int64], chosenBoxes, boxes, scores, maxOverlap, minScore Tensor[float32], limit int, centred bool) error {
	overlap, floor := maxOverlap.Data[0], minScore.Data[0]
	if inRange := overlap >= 0 && overlap <= 1; !inRange {
		return errors.New("iou_threshold must be from 0 to 1")
	}
	classes, size := scores.Shape[1], scores.Shape[2]
	rows := kept.Data[:0]
	for group := range scores.Shape[0] * classes {
		batch := group / classes
		score, corners := scores.Data[group*size:][:size], boxes.Data[batch*size*4:]
		candidates := scratch.Data[:0]
		for i, s := range score {
			switch {
			case s > floor || floor != floor && s == s:
				candidates = append(candidates, rankKey(s, i))
			case floor != floor: // a NaN comes last
				candidates = append(candidates, math.MaxInt32<<32|int64(i))
			}
		}
		// Most candidates are never looked at, so they are sorted a stretch at a time.
		chosen, sorted := chosenBoxes.Data[:0], 0
		for next := 0; next < len(candidates) && len(chosen) < 4*limit; next++ {
			if next == sorted {
				stretch := min(max(limit+limit/2, sorted), len(candidates)-sorted)
				sortLeast(candidates[sorted:], stretch)
				sorted += stretch
			}
			i := int(uint32(candidates[next]))
			if box := readBox(corners[4*i:], centred); !box.overlapsAny(chosen, overlap) {
				chosen = append(chosen, box.top, box.left, box.bottom, box.right)
				rows = append(rows, int64(batch), int64(group%classes), int64(i))
			}
		}
	}
	count.Data[0] = int64(len(rows) / 3)
	clear(kept.Data[len(rows):])
	return nil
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
