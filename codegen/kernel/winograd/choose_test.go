package winograd

import (
	"math"
	"testing"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestErrorGain(t *testing.T) {
	// The three points of an output of F(2, 3) have the variances 2, 3/2 and 3/2. A plain sum has 3 * 3.
	for _, c := range []struct {
		outputs, taps int
		want          float64
	}{{1, 1, 1}, {2, 3, math.Sqrt(5) / 3}} {
		if got := newFiltering(c.outputs, c.taps).errorGain(); math.Abs(got-c.want) > 1e-12 {
			t.Errorf("F(%d, %d) has the gain %v, want %v", c.outputs, c.taps, got, c.want)
		}
	}
}

// Rounded, patches of 6 by 6 have three to six times the error of plain sums at their corners.
func TestLargePatchesAreNotRounded(t *testing.T) {
	for _, taps := range []int{2, 3} {
		filters := ir.NewTensor(ir.Float32, taps, taps, 256, 256)
		for i := range filters.Len() {
			filters.SetFloat(i, math.Sin(float64(i)))
		}
		for _, side := range []int{7, 28, 112} {
			op, _ := Choose(dim.List(1, side, side, 256), filters, true)
			if span := op.Down + taps - 1; op.Rounded != (span == 4) {
				t.Errorf("%d taps on a side of %d: patches of %d, rounded: %t", taps, side, span, op.Rounded)
			}
		}
	}
}
