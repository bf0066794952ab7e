package engine

import "time"

// Stopwatch adds up the time of each step of a package that is built for profiling.
type Stopwatch struct {
	Totals, Counts []int64 // by step, in nanoseconds and in executions
	last           time.Duration
}

// Lap credits a step with the time since the last lap.
func (s *Stopwatch) Lap(step int) {
	now := readClock()
	s.Totals[step] += int64(now - s.last)
	s.Counts[step]++
	s.last = now
}
