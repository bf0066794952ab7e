package driver

import (
	"math"
	"runtime"
	"slices"
	"time"
)

const (
	leastRuns = 5
	mostRuns  = 1 << 20
)

// measure times runs one by one, after a tenth as long again to warm up. A rewind is not timed.
func measure(c caller, profile func() (totals, counts []int64), duration time.Duration) (Timing, error) {
	var t Timing
	times := make([]time.Duration, mostRuns)
	runtime.GC()
	for start := time.Now(); time.Since(start) < duration/10; {
		if err := c.once(); err != nil {
			return t, err
		}
	}
	var totals, counts []int64
	if profile != nil {
		totals, counts = profile()
		t.Totals, t.Counts = make([]int64, len(totals)), make([]int64, len(counts))
		clear(totals)
		clear(counts)
	}
	fastest := time.Duration(math.MaxInt64)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, last := time.Now(), time.Duration(0)
	for ; t.Runs < leastRuns || last < duration && t.Runs < mostRuns; t.Runs++ {
		if err := c.run(); err != nil {
			return t, err
		}
		now := time.Since(start)
		times[t.Runs], last = now-last, now
		if c.rewind != nil {
			if err := c.rewind(); err != nil {
				return t, err
			}
			last = time.Since(start)
		}
		if profile != nil {
			fastest = t.keepLaps(totals, counts, times[t.Runs], fastest)
			last = time.Since(start)
		}
	}
	runtime.ReadMemStats(&after)
	t.summarise(times[:t.Runs], int(after.Mallocs-before.Mallocs))
	return t, nil
}

// summarise takes the time of each run, and the allocations of all.
func (t *Timing) summarise(times []time.Duration, allocs int) {
	slices.Sort(times)
	t.Runs = len(times)
	t.Min, t.Median, t.P99, t.Allocs = times[0], times[t.Runs/2], times[t.Runs*99/100], allocs/t.Runs
}

// keepLaps takes one run's laps, unless it was much slower than the fastest, which it returns.
// An interruption would otherwise be charged to whichever step it hit.
func (t *Timing) keepLaps(totals, counts []int64, took, fastest time.Duration) time.Duration {
	const slack = 8 // a run that is within this fraction of another counts as equally fast
	if took+took/slack < fastest {
		clear(t.Totals)
		clear(t.Counts)
	}
	fastest = min(fastest, took)
	if took <= fastest+fastest/slack {
		for i := range totals {
			t.Totals[i] += totals[i]
			t.Counts[i] += counts[i]
		}
	}
	clear(totals)
	clear(counts)
	return fastest
}
