package engine

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onnxc/onnxc/rt/kernels"
)

func threadedEngine(t *testing.T, options ...Option) *testEngine {
	previous := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
	return openEngine(t, &Spec{Name: "test"}, options...)
}

func TestScheduledKernelDoesEachItemOnce(t *testing.T) {
	e := threadedEngine(t)
	for _, c := range [][2]int{{0, 5}, {1, 1e6}, {2, 1e6}, {7, 100}, {1001, 5000}, {1_000_000, 2}} {
		counts, parts := make([]atomic.Int32, c[0]), atomic.Int32{}
		mustRunOn(t, e, func(f *Frame) {
			f.Schedule("", func(_ *Frame, s *Seat) error {
				if !s.Work.Leads() {
					parts.Add(1)
				}
				for i := range s.Work.Items(c[0], c[1]) {
					counts[i].Add(1)
				}
				return nil
			})
		})
		for i := range counts {
			if counts[i].Load() != 1 {
				t.Fatalf("item %d of %v was done %d times", i, c, counts[i].Load())
			}
		}
		if isLong := c[0] > 1 && c[0]*c[1] >= 1e6; isLong && parts.Load() < 2 {
			t.Errorf("%v was done in %d parts", c, parts.Load())
		}
	}
}

func TestScheduledKernelReportsItsFirstError(t *testing.T) {
	e := threadedEngine(t)
	for range 20 {
		err := runOn(e, func(f *Frame) {
			f.Schedule("node", func(_ *Frame, s *Seat) error {
				for i := range s.Work.Items(1000, 10_000) {
					if i >= 240 {
						return errors.New("item " + strconv.Itoa(i))
					}
				}
				return nil
			})
		})
		if !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "node: item 240") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestEndlessItemsHeedTheContext(t *testing.T) {
	for _, threads := range []int{1, 4} {
		e := threadedEngine(t, WithThreads(threads))
		ctx, cancel := context.WithCancel(t.Context())
		err := func() (err error) {
			f, err := e.Acquire(ctx, e.spec)
			if err != nil {
				return err
			}
			defer f.Release(&err)
			f.Schedule("", func(_ *Frame, s *Seat) error {
				for range s.Work.Items(8, 1e9) {
					for cancel(); ; {
						s.Work.Spend(1000)
					}
				}
				return nil
			})
			return nil
		}()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("on %d threads: got %v", threads, err)
		}
	}
}

// Each thread needs scratch of its own, and under a tight limit there is room for none but the kernel's.
func TestThreadsDoNotShareScratch(t *testing.T) {
	const matrices, size = 400, 24
	x := kernels.Tensor[float64]{Shape: []int{matrices, size, size}, Data: make([]float64, matrices*size*size)}
	for i := range x.Data {
		x.Data[i] = float64(i * i % 1009)
	}
	scratch := kernels.Tensor[float64]{Shape: []int{size, size}, Data: make([]float64, size*size)}
	want, got := kernels.Tensor[float64]{Data: make([]float64, matrices)}, kernels.Tensor[float64]{Data: make([]float64, matrices)}
	kernels.Determinant(want, scratch, x, &kernels.Schedule{})
	for _, limit := range []int64{0, 6000, 100} {
		e := threadedEngine(t, WithMemoryLimit(limit))
		body := func(_ *Frame, s *Seat) error {
			kernels.Determinant(got, scratch, x, &s.Work)
			return nil
		}
		run := func(f *Frame) { f.Schedule("", body) }
		clear(got.Data)
		mustRunOn(t, e, run)
		for i := range matrices {
			if got.Data[i] != want.Data[i] {
				t.Fatalf("limit %d: determinant %d is %v, want %v", limit, i, got.Data[i], want.Data[i])
			}
		}
	}
}
