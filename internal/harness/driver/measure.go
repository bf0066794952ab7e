package driver

import (
	"runtime"
	"slices"
	"time"
)

const (
	leastRuns = 5
	mostRuns  = 1 << 20
)

// measure times runs one by one, after a tenth as long again to warm up.
func measure(run func() error, profile func() (totals, counts []int64), duration time.Duration) (Timing, error) {
	var t Timing
	times := make([]time.Duration, mostRuns)
	runtime.GC()
	for start := time.Now(); time.Since(start) < duration/10; {
		if err := run(); err != nil {
			return t, err
		}
	}
	if profile != nil {
		t.Totals, t.Counts = profile()
		clear(t.Totals)
		clear(t.Counts)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, last := time.Now(), time.Duration(0)
	for ; t.Runs < leastRuns || last < duration && t.Runs < mostRuns; t.Runs++ {
		if err := run(); err != nil {
			return t, err
		}
		now := time.Since(start)
		times[t.Runs], last = now-last, now
	}
	runtime.ReadMemStats(&after)
	times = times[:t.Runs]
	slices.Sort(times)
	t.Min, t.Median, t.P99 = times[0], times[t.Runs/2], times[t.Runs*99/100]
	t.Allocs = int(after.Mallocs-before.Mallocs) / t.Runs
	return t, nil
}
