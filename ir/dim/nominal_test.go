package dim_test

import (
	"testing"

	"github.com/onnxc/onnxc/ir/dim"
)

func TestNominalSizesStayPositive(t *testing.T) {
	n := dim.Size(0)
	frames := n.Plus(-400).Div(dim.Of(320)).Plus(1)
	for _, size := range []dim.Dim{n.Plus(-399), frames, frames.Plus(-127), frames.Times(512)} {
		if size.Nominal() <= 0 {
			t.Errorf("%v counts as %d", size, size.Nominal())
		}
	}
	if got := n.Times(-3).Nominal(); got != -144 {
		t.Errorf("a backward stride counts as %d, want -144", got)
	}
}
