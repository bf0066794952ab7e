package custom

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"harness/above"
	"harness/grow"
)

type (
	floats = above.Tensor[float32]
	ints   = above.Tensor[int64]
)

func keepAbove(_ context.Context, a *above.AboveAttributes, x floats, kept *floats, where *ints) error {
	if (a.Limit == 7) != slices.Equal(a.Tags, []string{"a", "b"}) {
		return errors.New("the attributes are another node's")
	}
	for i, v := range x.Data {
		if v > a.Limit {
			kept.Data, where.Data = append(kept.Data, v), append(where.Data, int64(i))
		}
	}
	return nil
}

// countDown returns the input 0, 0, -2, -3 and so on, and the outputs for it.
func countDown(n int) (in *above.Inputs, both []float32, where []int64) {
	in = &above.Inputs{X: floats{Data: make([]float32, n)}}
	for i := 2; i < n; i++ {
		in.X.Data[i] = float32(-i)
		both, where = append(both, float32(2*i)), append(where, int64(i))
	}
	return in, append(both, both[min(2, len(both)):]...), where
}

func TestSizesThatDependOnData(t *testing.T) {
	m, err := above.New(above.WithAboveOp(keepAbove))
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for g := range 16 {
		group.Add(1)
		go func() {
			defer group.Done()
			var out above.Outputs
			for i := range 200 {
				in, both, where := countDown((g*37 + i*11) % 300)
				err := m.Run(t.Context(), in, &out)
				if err != nil || !slices.Equal(out.Both.Data, both) || !slices.Equal(out.Where.Data, where) || !slices.Equal(out.Where.Shape, []int{len(where), 1}) {
					t.Errorf("%d elements: %v, %v", len(in.X.Data), out, err)
					return
				}
			}
		}()
	}
	group.Wait()
	in, _, _ := countDown(100)
	var out above.Outputs
	if n := testing.AllocsPerRun(20, func() { err = m.Run(t.Context(), in, &out) }); n > 0 || err != nil {
		t.Errorf("%v allocations in a run, %v", n, err)
	}
}

func TestFailuresAreErrors(t *testing.T) {
	if _, err := above.New(above.WithAboveOp(nil)); err == nil || !strings.Contains(err.Error(), "WithAboveOp") {
		t.Errorf("New without the function: %v", err)
	}
	var fault func(kept *floats, where *ints) error
	m, _ := above.New(above.WithMemoryLimit(1<<20), above.WithAboveOp(func(ctx context.Context, a *above.AboveAttributes, x floats, kept *floats, where *ints) error {
		if fault != nil {
			return fault(kept, where)
		}
		return keepAbove(ctx, a, x, kept, where)
	}))
	for _, c := range []struct {
		fault func(*floats, *ints) error
		text  string
		cause error
	}{
		{func(*floats, *ints) error { return io.EOF }, `node "kept" (Above): EOF`, io.EOF},
		{func(*floats, *ints) error { panic("oh") }, "panicked: oh", nil},
		{func(*floats, *ints) error { panic(io.EOF) }, "panicked: EOF", io.EOF},
		{func(k *floats, _ *ints) error { k.Data[0]++; return nil }, "index out of range", nil},
		{func(k *floats, _ *ints) error { k.Data = append(k.Data, 1); return nil }, "declared as [1, 1]", nil},
		{func(k *floats, _ *ints) error { k.Shape[0] = 5; return nil }, "shape [5] and 0 elements", nil},
		{func(k *floats, _ *ints) error { k.Shape = []int{0, 0}; return nil }, "declared as [?]", nil},
		{func(k *floats, _ *ints) error { k.Data = make([]float32, 1<<20); return nil }, "memory limit", above.ErrLimit},
	} {
		in, both, _ := countDown(9)
		var out above.Outputs
		fault = c.fault
		err := m.Run(t.Context(), in, &out)
		if err == nil || !strings.Contains(err.Error(), c.text) || c.cause != nil && !errors.Is(err, c.cause) || errors.Is(err, above.ErrInput) {
			t.Errorf("got %v, want %q", err, c.text)
		}
		fault = nil
		if err := m.Run(t.Context(), in, &out); err != nil || !slices.Equal(out.Both.Data, both) {
			t.Errorf("after %q: %v, %v", c.text, out, err)
		}
	}
}

func repeat[A, T any](_ context.Context, _ *A, x grow.Tensor[T], y *grow.Tensor[T]) error {
	*y = grow.Tensor[T]{Data: slices.Repeat(x.Data, 2)}
	return nil
}

func TestLoopsTypesAndViews(t *testing.T) {
	m, err := grow.New(grow.WithGrowOp(repeat), grow.WithGrow2Op(repeat),
		grow.WithCopyOp(func(_ context.Context, _ *grow.CopyAttributes, x grow.Tensor[float32], y *grow.Tensor[float32]) error {
			*y = x
			return nil
		}))
	if err != nil {
		t.Fatal(err)
	}
	var in grow.Inputs
	var out grow.Outputs
	in.Steps.Data, in.Words.Data, in.Grid.Data = []int64{3}, []string{"a", "b"}, []float32{1, 2, 3, 4}
	for range 2 {
		err := m.Run(t.Context(), &in, &out)
		if err != nil || !slices.Equal(out.Last.Data, slices.Repeat([]int64{1}, 8)) || strings.Join(out.Longer.Data, "") != "abab" ||
			!slices.Equal(out.Padded.Data, []float32{1, 3, 1, 3, 2, 4, 2, 4}) {
			t.Errorf("%v, %v", out, err)
		}
	}
}
