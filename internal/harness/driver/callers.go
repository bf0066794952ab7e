package driver

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
)

// caller is what one of several goroutines does. rewind, if set, follows each run.
type caller struct{ run, rewind func() error }

func (c caller) once() error {
	if err := c.run(); err != nil || c.rewind == nil {
		return err
	}
	return c.rewind()
}

// measureCallers has each caller run again and again, after a tenth as long again to warm up.
func measureCallers(callers []caller, duration time.Duration) (Timing, error) {
	times := make([][]time.Duration, len(callers))
	for i := range times {
		times[i] = make([]time.Duration, 0, max(mostRuns/len(callers), leastRuns))
	}
	runtime.GC()
	if _, err := keepCalling(callers, times, duration/10); err != nil {
		return Timing{}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	elapsed, err := keepCalling(callers, times, duration)
	runtime.ReadMemStats(&after)
	if err != nil {
		return Timing{}, err
	}
	var t Timing
	t.summarise(slices.Concat(times...), max(int(after.Mallocs-before.Mallocs)-len(callers), 0)) // less their goroutines
	t.PerSecond = float64(t.Runs) / elapsed.Seconds()
	return t, nil
}

// keepCalling fills each caller's list with the times of its runs, and returns how long all took.
func keepCalling(callers []caller, times [][]time.Duration, duration time.Duration) (time.Duration, error) {
	var group sync.WaitGroup
	failures, start := make([]error, len(callers)), time.Now()
	for i, c := range callers {
		group.Add(1)
		go func() {
			defer group.Done()
			own, err := times[i][:0], error(nil)
			for began := time.Since(start); err == nil && len(own) < cap(own) && (len(own) == 0 || began < duration); began = time.Since(start) {
				err = c.run()
				own = append(own, time.Since(start)-began)
				if c.rewind != nil {
					err = errors.Join(err, c.rewind())
				}
			}
			times[i], failures[i] = own, err
		}()
	}
	group.Wait()
	for _, err := range failures {
		if err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}
