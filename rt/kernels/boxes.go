package kernels

import (
	"cmp"
	"errors"
	"slices"
)

// SuppressOverlaps keeps, for each batch and class, up to limit boxes in order of score,
// leaving out those whose intersection over union with a kept one exceeds maxOverlap.
// Scores must exceed minScore unless that is NaN. It gives the number of boxes kept, and
// as many rows of batch, class and box.
func SuppressOverlaps(count, kept, scratch Tensor[int64], boxes, scores, maxOverlap, minScore Tensor[float32], limit int, centred bool) error {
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
			if s > floor || floor != floor {
				candidates = append(candidates, int64(i))
			}
		}
		slices.SortFunc(candidates, func(a, b int64) int { return cmp.Or(cmp.Compare(score[b], score[a]), cmp.Compare(a, b)) })
		chosen := candidates[:0]
		for _, i := range candidates {
			if len(chosen) == limit {
				break
			}
			box := readBox(corners[4*i:], centred)
			if !slices.ContainsFunc(chosen, func(j int64) bool { return box.overlap(readBox(corners[4*j:], centred)) > overlap }) {
				chosen = append(chosen, i)
				rows = append(rows, int64(batch), int64(group%classes), i)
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

func (b boundingBox) overlap(c boundingBox) float32 {
	both := boundingBox{max(b.top, c.top), max(b.left, c.left), min(b.bottom, c.bottom), min(b.right, c.right)}
	if both.bottom <= both.top || both.right <= both.left {
		return 0
	}
	return both.area() / (b.area() + c.area() - both.area())
}
