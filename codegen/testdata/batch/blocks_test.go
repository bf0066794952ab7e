package batch

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"harness/wide"
)

func wideRows(rows int) wide.Inputs {
	in := wide.Inputs{X: noise(1, rows, 4), Shift: noise(2, 5)}
	for i := range rows {
		in.Pick.Data = append(in.Pick.Data, int64(i*i%3))
	}
	return in
}

// Whole, the batch would take 50 MB for each tensor.
func TestAHugeBatchGoesInBlocks(t *testing.T) {
	const rows = 3001
	var first wide.Outputs
	for _, threads := range []int{1, 3} {
		m := open(wide.New(wide.WithThreads(threads), wide.WithMemoryLimit(16<<20)))(t)
		in := wideRows(rows)
		var out, one wide.Outputs
		ok(t, m.Run(t.Context(), &in, &out))
		for _, row := range []int{0, 1, 15, 16, 17, 1500, rows - 1} {
			alone := wide.Inputs{X: list(in.X.Data[4*row:][:4]...), Pick: list(in.Pick.Data[row]), Shift: in.Shift}
			ok(t, m.Run(t.Context(), &alone, &one))
			alike(t, tensor[float32]{[]int{1, 4}, out.Same.Data[4*row:][:4]}, one.Same)
			if out.Name.Data[row] != one.Name.Data[0] {
				t.Errorf("row %d is named %q, and alone %q", row, out.Name.Data[row], one.Name.Data[0])
			}
		}
		if threads == 1 {
			first.Same.Data, first.Name.Data = slices.Clone(out.Same.Data), slices.Clone(out.Name.Data)
		}
		// An output may take the place of an input.
		over := wide.Outputs{Same: in.X}
		ok(t, m.Run(t.Context(), &in, &over))
		if !slices.Equal(over.Same.Data, first.Same.Data) || !slices.Equal(out.Name.Data, first.Name.Data) || !slices.Equal(out.Same.Shape, []int{rows, 4}) {
			t.Errorf("%d threads give another result", threads)
		}
		if allocs := testing.AllocsPerRun(5, func() { ok(t, m.Run(t.Context(), &in, &out)) }); allocs > 0 {
			t.Errorf("a run allocates %v times", allocs)
		}
		in.Pick.Data[700], in.Pick.Data[2500] = 77, 88
		if err := m.Run(t.Context(), &in, &out); !errors.Is(err, wide.ErrInput) || !strings.Contains(err.Error(), "77") || !strings.Contains(err.Error(), "[3001, 4]") {
			t.Errorf("with wrong indices: %v", err)
		}
	}
}
