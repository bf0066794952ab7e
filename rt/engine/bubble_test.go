package engine

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
	"weak"
)

// timedEngine returns an engine that keeps its own time, as a Model's does.
func timedEngine(t *testing.T, options ...Option) *testEngine {
	e := &testEngine{spec: &Spec{}}
	if err := e.Open("test", true, options); err != nil {
		t.Fatal(err)
	}
	return e
}

func mustClose(t *testing.T, e *testEngine) {
	if err := e.Close(); err != nil {
		t.Error(err)
	}
}

// runOnTwoThreads runs until a second thread takes part, which no one launch waits for.
func runOnTwoThreads(t *testing.T, e *testEngine) {
	var working atomic.Int32
	var shared atomic.Bool
	share := func(*Frame, unsafe.Pointer, int, int) {
		if working.Add(1) > 1 {
			shared.Store(true)
		}
		runtime.Gosched()
		working.Add(-1)
	}
	for !shared.Load() {
		mustRunOn(t, e, func(f *Frame) { f.Launch("", 8, 1e6, 0, share) })
	}
}

// Each letter is where the next thing happens, inside a new bubble or outside: Open, two runs, and Close.
func TestAnEngineGoesInAndOutOfBubbles(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for _, places := range []string{"iiii", "oiio", "ooii", "oioi", "ioio", "iioo"} {
		var e *testEngine
		run := func(t *testing.T) {
			runOnTwoThreads(t, e)
			runOnTwoThreads(t, e)
		}
		for i, step := range []func(*testing.T){
			func(t *testing.T) { e = timedEngine(t, WithMaxRuns(1)) }, run, run, func(t *testing.T) { mustClose(t, e) },
		} {
			if places[i] == 'o' {
				step(t)
				continue
			}
			synctest.Test(t, func(t *testing.T) {
				step(t)
				synctest.Wait()
				time.Sleep(time.Millisecond)
			})
		}
	}
}

func TestIdleMemoryIsCollectedInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := timedEngine(t)
		var frame weak.Pointer[Frame]
		mustRunOn(t, e, func(f *Frame) { frame = weak.Make(f) })
		time.Sleep(3 * tickPeriod)
		runtime.GC()
		if frame.Value() != nil {
			t.Error("an idle frame outlived a collection")
		}
		mustClose(t, e)
	})
}

func TestTimePassesWhileRunsWaitInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, start := timedEngine(t, WithMaxRuns(1)), time.Now()
		slowRun := func() {
			if err := runOn(e, func(*Frame) { time.Sleep(time.Minute) }); err != nil {
				t.Error(err)
			}
		}
		go slowRun()
		go slowRun()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		if _, err := e.Acquire(ctx, e.spec); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a third run got %v", err)
		}
		mustClose(t, e)
		if took := time.Since(start); took != 2*time.Minute {
			t.Errorf("two runs of a minute, in turn, took %v", took)
		}
	})
}
