package report

import (
	"math/rand/v2"
	"testing"
)

func TestLayoutKeepsOrderAndDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var d drawing
	for i := range 2000 {
		var sources []*box
		for range min(i, random.IntN(4)) {
			sources = append(sources, d.Boxes[i-1-random.IntN(min(i, 40))])
		}
		d.add(&box{}, sources...)
	}
	d.layOut()
	for i, b := range d.Boxes {
		if 2*max(b.X, -b.X)+boxWidth > d.Width || b.Y < 0 || b.Y+boxHeight > d.Height {
			t.Fatalf("box %d at (%d, %d) is outside %d by %d", i, b.X, b.Y, d.Width, d.Height)
		}
		for _, source := range b.sources {
			if source.Y+boxHeight >= b.Y || source.Wires == "" {
				t.Fatalf("box %d is not below and wired to its source", i)
			}
		}
		for j, other := range d.Boxes[:i] {
			if other.Y == b.Y && max(b.X-other.X, other.X-b.X) < boxWidth {
				t.Fatalf("boxes %d and %d overlap", j, i)
			}
		}
	}
}
