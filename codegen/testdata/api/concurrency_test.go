package api

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"harness/dense"
)

// The workers must be tested on a machine of any size.
func init() { runtime.GOMAXPROCS(4) }

func runDense(t *testing.T, m *dense.Model, rows int) []float32 {
	var out dense.Outputs
	ok(t, m.Run(t.Context(), &dense.Inputs{X: floats{Data: ramp(rows * 64)}}, &out))
	return out.Y.Data
}

func TestManyGoroutines(t *testing.T) {
	lone, m := open(dense.New(dense.WithThreads(1)))(t), open(dense.New())(t)
	sizes := []int{0, 1, 7, 100, 333, 1500}
	var want [][]float32
	for _, rows := range sizes {
		want = append(want, runDense(t, lone, rows))
		equal(t, runDense(t, m, rows), want[len(want)-1])
	}
	for _, goroutines := range []int{2, 64} {
		var group sync.WaitGroup
		for g := range goroutines {
			group.Add(1)
			go func() {
				defer group.Done()
				var out dense.Outputs
				for i := range 256 / goroutines {
					k, ctx := (g+i)%len(sizes), &stopAfter{t.Context(), 1 << 30, func() error { return context.Canceled }}
					if i%4 == 1 {
						ctx.polls = (g + i) % 7
					}
					err := m.Run(ctx, &dense.Inputs{X: floats{Data: ramp(sizes[k] * 64)}}, &out)
					stopped := ctx.polls < 0
					if stopped != errors.Is(err, context.Canceled) || !stopped && !slices.Equal(out.Y.Data, want[k]) {
						t.Errorf("%d rows: error %v, or another result than a lone run's", sizes[k], err)
					}
				}
			}()
		}
		group.Wait()
	}
}

func TestCloseWaitsForRuns(t *testing.T) {
	m := open(dense.New())(t)
	want, in := runDense(t, m, 500), dense.Inputs{X: floats{Data: ramp(500 * 64)}}
	closed := make(chan error, 1)
	closing := false
	closeMeanwhile := func() error {
		if !closing {
			closing = true
			go func() { closed <- m.Close() }()
			for !errors.Is(m.Run(t.Context(), &dense.Inputs{}, &dense.Outputs{}), dense.ErrClosed) {
				runtime.Gosched()
			}
		}
		if len(closed) > 0 {
			t.Error("Close returned during a run")
		}
		return nil
	}
	var out dense.Outputs
	for !closing { // a run whose workers take nearly all its shares looks at the context too seldom
		ok(t, m.Run(&stopAfter{t.Context(), 2, closeMeanwhile}, &in, &out))
		equal(t, out.Y.Data, want)
	}
	ok(t, <-closed)
	fails(t, m.Run(t.Context(), &in, &out), dense.ErrClosed, "closed")
}

func TestNoAllocation(t *testing.T) {
	m := open(dense.New())(t)
	data := ramp(1000 * 64)
	var in dense.Inputs
	var out dense.Outputs
	runAll := func() {
		for _, rows := range [...]int{1000, 1, 40, 0} {
			in.X.Data = data[:rows*64]
			ok(t, m.Run(context.Background(), &in, &out))
		}
	}
	runAll()
	// AllocsPerRun would set GOMAXPROCS to 1, and so leave the workers out.
	const rounds = 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range rounds {
		runAll()
	}
	runtime.ReadMemStats(&after)
	if after.Mallocs-before.Mallocs >= rounds {
		t.Errorf("%d allocations in %d runs", after.Mallocs-before.Mallocs, 4*rounds)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestNewAndCloseLeakNothing(t *testing.T) {
	goroutines, bytes := runtime.NumGoroutine(), liveBytes()
	cycles := 10_000
	if testing.Short() {
		cycles = 1000
	}
	for i := range cycles {
		m, err := dense.New()
		ok(t, err)
		if i%100 == 0 {
			runDense(t, m, 1000) // enough to start workers
		}
		runDense(t, m, 1)
		ok(t, m.Close())
	}
	// A worker that has reported its end may not yet have left the count.
	if runtime.NumGoroutine() > goroutines+3 || liveBytes() > bytes+1<<20 {
		t.Errorf("goroutines went from %d to %d, and bytes from %d to %d", goroutines, runtime.NumGoroutine(), bytes, liveBytes())
	}
}
