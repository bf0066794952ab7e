package engine

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// compute keeps a processor busy, and polls as kernels do.
func compute(f *Frame, duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; f.Poll() {
		for call := time.Now(); time.Since(call) < 50*time.Microsecond; {
		}
	}
}

// keepBusy has goroutines run steps again and again, until the function that it returns is called.
func keepBusy(t testing.TB, e *testEngine, callers int, steps func(*Frame)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	run := func() (err error) {
		f, err := e.Acquire(ctx, e.spec)
		if err != nil {
			return err
		}
		defer f.Release(&err)
		f.Poll()
		steps(f)
		return nil
	}
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			err := run()
			for ; err == nil; err = run() {
			}
			if !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
	}
	return func() {
		cancel()
		group.Wait()
	}
}

func TestEndlessRunsTakeTurnsWithOthers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	e := openEngine(t, &Spec{})
	var started sync.WaitGroup
	started.Add(5)
	stop := keepBusy(t, e, 5, func(f *Frame) {
		started.Done()
		compute(f, time.Hour)
	})
	started.Wait()
	mustRunOn(t, e, func(*Frame) {})
	stop()
	if e.computing != 0 || len(e.waiting) != 0 {
		t.Errorf("%d calls still compute, and %d wait", e.computing, len(e.waiting))
	}
}

// holdProcessor starts a run that blocks, and returns the function that ends it.
func holdProcessor(t *testing.T, e *testEngine, block func(f *Frame, wait func())) (release func()) {
	blocked, released := make(chan struct{}), make(chan struct{})
	var run sync.WaitGroup
	run.Go(func() {
		if err := runOn(e, func(f *Frame) { block(f, func() { close(blocked); <-released }) }); err != nil {
			t.Error(err)
		}
	})
	<-blocked
	return func() {
		close(released)
		run.Wait()
	}
}

func TestCallsWaitForAProcessorButNotForEver(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	e := openEngine(t, &Spec{})
	defer holdProcessor(t, e, func(_ *Frame, wait func()) { wait() })()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f, err := e.Acquire(ctx, e.spec)
	if err != nil || f.caller.admitted {
		t.Fatalf("a second call computes on one processor at once; error %v", err)
	}
	f.Release(&err)
	mustRunOn(t, e, func(*Frame) {})
}

func TestACustomOperatorHoldsNoProcessor(t *testing.T) {
	e := openEngine(t, &Spec{})
	defer holdProcessor(t, e, func(f *Frame, wait func()) { CallCustom(f, "", func() error { wait(); return nil }) })()
	if e.computing != 0 {
		t.Errorf("%d calls compute", e.computing)
	}
}

func TestCallsThatWouldWaitAreCombined(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const callers, maxBatch = 12, 8
	for _, processors := range []int{1, 2} {
		runtime.GOMAXPROCS(processors)
		e, full := openEngine(t, &Spec{}, WithMaxBatch(maxBatch), WithThreads(1)), make(chan struct{})
		var once sync.Once
		site := &Site{Number: 1, RowBytes: 64, SumBytes: 64, Threads: 1, Multiply: func(f *Frame, rows int64) {
			if rows > maxBatch {
				t.Errorf("%d calls are in one batch", rows)
			} else if compute(f, time.Millisecond); rows == maxBatch {
				once.Do(func() { close(full) })
			}
		}}
		stop := keepBusy(t, e, callers, func(f *Frame) {
			f.Combine(func(f *Frame) {
				if f.Meet(site, 1) == Alone {
					compute(f, time.Millisecond)
				}
			})
		})
		<-full
		stop()
	}
}

// BenchmarkRequestBesideBusyCallers times a loopback request while 16 goroutines do runs of 10 ms.
func BenchmarkRequestBesideBusyCallers(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	var work atomic.Int64
	const piece = 50 * time.Microsecond
	defer keepBusy(b, openEngine(b, &Spec{}), 16, func(f *Frame) {
		for range 200 {
			compute(f, piece)
			work.Add(int64(piece))
		}
	})()
	var times []time.Duration
	for b.Loop() {
		time.Sleep(7 * time.Millisecond)
		start := time.Now()
		response, err := server.Client().Get(server.URL)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := io.Copy(io.Discard, response.Body); errors.Join(err, response.Body.Close()) != nil {
			b.Fatal(err)
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "median-ns")
	b.ReportMetric(100*float64(work.Load())/float64(b.Elapsed())/float64(runtime.GOMAXPROCS(0)), "%-computing")
}
