package kernels

import (
	"iter"
	"unsafe"
)

// Schedule lets a kernel use a run's threads and heed its context. The zero Schedule does neither.
//
// A kernel divides its work at most once, with Parts or Items, and does nothing after that loop.
// Where threads pay, the loop gets no turn: the kernel is instead called again on each thread, for
// some of the items at a time. So items must not depend on each other, and before the loop a kernel
// writes only if it Leads. If a part fails, the first call does every item in order after all,
// which makes the error the same on any number of threads.
type Schedule struct {
	crew       Crew
	isPart     bool
	first, end int            // of a part
	memory     unsafe.Pointer // a part's own; nil if it may use the kernel's scratch
	ownBytes   int
	unpolled   int // cycles
}

// Crew is the run behind a Schedule.
type Crew interface {
	// Divide reports whether it has had every item done in parts. A thread needs ownBytes of memory.
	Divide(items, itemCycles, ownBytes int) bool
	// Poll panics if the run's context has ended.
	Poll()
}

// WholeSchedule returns the Schedule for a kernel's first call.
func WholeSchedule(crew Crew) Schedule { return Schedule{crew: crew} }

// Restart readies a WholeSchedule for another kernel.
func (s *Schedule) Restart() { s.ownBytes, s.unpolled = 0, 0 }

// PartSchedule returns the Schedule for a call that does a range of items.
func PartSchedule(crew Crew, first, end int, memory unsafe.Pointer) Schedule {
	return Schedule{crew: crew, isPart: true, first: first, end: end, memory: memory}
}

// pollCycles is how much work goes between two looks at the context: about 100 µs.
const pollCycles = 300_000

// Leads reports whether this is the kernel's first call, which precedes any parts.
func (s *Schedule) Leads() bool { return !s.isPart }

// Spend notes work, in estimated processor cycles, and ends the run if its context has ended.
// It is for loops that may be long, within one item or in a kernel that is not divided.
func (s *Schedule) Spend(cycles int) {
	s.unpolled += cycles
	if uint(s.unpolled) >= pollCycles {
		s.poll()
	}
}

//go:noinline
func (s *Schedule) poll() {
	s.unpolled = 0
	if s.crew != nil {
		s.crew.Poll()
	}
}

// Parts yields the ranges of items that this call is to do.
func (s *Schedule) Parts(items, itemCycles int) iter.Seq2[int, int] {
	// Like its kin it does nothing but return a function, so that it is inlined and the loop allocates nothing.
	return func(yield func(int, int) bool) {
		first, end := s.assignment(items, itemCycles)
		s.Stretches(first, end, itemCycles)(yield)
	}
}

// Items is Parts, an item at a time.
func (s *Schedule) Items(items, itemCycles int) iter.Seq[int] {
	return func(yield func(int) bool) {
		first, end := s.assignment(items, itemCycles)
		for i := first; i < end && yield(i); i++ {
			s.Spend(itemCycles)
		}
	}
}

// Stretches yields, in order and on this thread, short ranges that make up the one from first to end.
func (s *Schedule) Stretches(first, end, itemCycles int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		most := end - first
		if !isBrief(most, itemCycles) {
			most = pollCycles/max(itemCycles, 1) + 1
		}
		for at := first; at < end; {
			count := min(most, end-at)
			if !yield(at, at+count) {
				return
			}
			s.Spend(count * itemCycles)
			at += count
		}
	}
}

// isBrief reports, without dividing or overflowing, that work is too little for a second thread or a look at the context.
func isBrief(items, itemCycles int) bool { return uint(items|itemCycles) < 1<<8 }

// assignment is Parts in one range, for a kernel that calls Spend itself.
func (s *Schedule) assignment(items, itemCycles int) (first, end int) {
	switch {
	case s.isPart:
		return s.first, s.end
	case s.crew != nil && items > 1 && !isBrief(items, itemCycles) && s.crew.Divide(items, itemCycles, s.ownBytes):
		return 0, 0
	}
	return 0, items
}

// ownScratch returns scratch, or as much memory that no other thread uses. It must come before the division.
func ownScratch[T Number](s *Schedule, scratch []T) []T {
	const alignment = 64
	offset := s.ownBytes
	s.ownBytes += (len(scratch)*int(unsafe.Sizeof(T(0))) + alignment - 1) &^ (alignment - 1)
	if s.memory == nil || len(scratch) == 0 {
		return scratch
	}
	return unsafe.Slice((*T)(unsafe.Add(s.memory, offset)), len(scratch))
}

// clearLong is clear for a slice that may be long.
func clearLong[T any](data []T, s *Schedule) {
	for first, end := range s.Stretches(0, len(data), 1) {
		clear(data[first:end])
	}
}

// copyLong is copy for slices that may be long. src is no longer than dst.
func copyLong[T any](dst, src []T, s *Schedule) {
	for first, end := range s.Stretches(0, len(src), 1) {
		copy(dst[first:end], src[first:end])
	}
}
