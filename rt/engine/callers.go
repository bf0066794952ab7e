package engine

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// No more calls compute at once than there are processors. Any further one would add nothing but
// a whole time slice to the wait of every other goroutine. They wait here instead, in order.
//
// As with a sync.Mutex, a call that finds a processor free takes it even if others wait, so that
// brief runs do not switch goroutines each time. A waiter that has lost out once is next.

// caller is a goroutine that is in a call of the Model. The engine's mu guards admitted.
type caller struct {
	engine   *Engine
	admitted bool          // it counts among those that compute
	wake     chan struct{} // says that something has changed; made outside any bubble
	timer    *time.Timer   // likewise

	polls, pollsPerClock int // until the clock is read again, and between two readings
	lastClock            time.Duration
	nextYield, turn      time.Duration // by the clock: when to yield, and when to let a waiting call compute
}

// admission is who computes, and who waits to.
type admission struct {
	computing int
	waiting   []*caller
	roused    bool   // the first waiter has been told to try
	overdue   bool   // it has tried in vain
	progress  uint32 // counts the signs that those who compute are not blocked
	idle      []*caller

	nextPark time.Duration // by the clock
	parked   atomic.Pointer[caller]
	parkedAt atomic.Int64
}

// newCaller returns one that is not admitted. It needs mu.
func (e *Engine) newCaller() *caller {
	if last := len(e.idle) - 1; last >= 0 {
		c := e.idle[last]
		e.idle = e.idle[:last]
		return c
	}
	return &caller{engine: e}
}

// hasFreeProcessor needs mu.
func (e *Engine) hasFreeProcessor() bool {
	return e.computing == 0 || e.computing < runtime.GOMAXPROCS(0)
}

// enter returns once the caller may compute, or its context has ended. It needs mu, which it
// unlocks while it waits. In a bubble it never waits, since the others may be outside.
func (c *caller) enter(ctx context.Context) {
	if e := c.engine; !e.overdue && e.hasFreeProcessor() || inBubble() {
		c.admitted = true
		e.computing++
		return
	}
	c.awaitAdmission(ctx)
}

// awaitAdmission is enter behind all who wait.
func (c *caller) awaitAdmission(ctx context.Context) {
	e := c.engine
	c.listen()
	e.waiting = append(e.waiting, c)
	for e.admitWaiters(); !c.admitted; e.admitWaiters() {
		progress, patience := e.progress, patienceBehind(len(e.waiting))
		e.mu.Unlock()
		done := ctx.Done()
		impatient := !c.await(done, patience)
		e.mu.Lock()
		switch {
		case c.admitted:
		case impatient && progress == e.progress: // the others are blocked in the program's own code, such as an image's
			e.waiting, e.roused, e.overdue = without(e.waiting, c), false, false
			c.admitted = true
			e.computing++
		case isClosed(done):
			e.waiting, e.roused, e.overdue = without(e.waiting, c), false, false
			e.admitWaiters()
			return
		case e.roused && e.waiting[0] == c:
			e.roused, e.overdue = false, true
		}
	}
	c.turn = 0
}

// patienceBehind returns how long the last of so many waiters sleeps before it looks whether the others are
// stalled. It is longer in a long line, which would otherwise keep the timers busy.
func patienceBehind(waiters int) time.Duration {
	const stallTime, waitersPerStall = 50 * time.Millisecond, 64
	return stallTime * time.Duration(1+waiters/waitersPerStall)
}

// without removes an element from a list, and keeps the order.
func without[T comparable](list []T, element T) []T {
	kept := list[:0]
	for _, other := range list {
		if other != element {
			kept = append(kept, other)
		}
	}
	clear(list[len(kept):])
	return kept
}

// admitWaiters gives the free processors to those who have waited longest. It needs mu.
func (e *Engine) admitWaiters() {
	for len(e.waiting) > 0 && e.hasFreeProcessor() {
		c := e.waiting[0]
		e.waiting, e.roused, e.overdue = e.waiting[:copy(e.waiting, e.waiting[1:])], false, false
		c.admitted = true
		e.computing++
		c.signal()
	}
}

// leave frees the caller's processor, if it has one. It needs mu. Unless the goroutine is about
// to block, it may be back before a waiter could start.
func (c *caller) leave(blocks bool) {
	if !c.admitted {
		return
	}
	e := c.engine
	c.admitted = false
	e.computing--
	e.progress++
	if parked := e.parked.Load(); parked != nil { // no other thread may be left to wake it
		parked.signal()
	}
	switch {
	case len(e.waiting) == 0:
	case blocks || e.overdue:
		e.admitWaiters()
	case !e.roused:
		e.roused = true
		e.waiting[0].signal()
	}
}

// giveWay lets the calls that wait compute first. It needs mu, like enter.
func (c *caller) giveWay(ctx context.Context) {
	if len(c.engine.waiting) > 0 {
		c.leave(true)
		c.awaitAdmission(ctx)
	}
}

// listen comes before the caller is put where others may signal it.
func (c *caller) listen() {
	if c.wake == nil {
		c.wake = make(chan struct{}, 1)
	}
}

func (c *caller) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// await blocks until a signal comes or done is closed, and reports whether that was within some time.
func (c *caller) await(done <-chan struct{}, most time.Duration) bool {
	if c.timer == nil {
		c.timer = time.NewTimer(most)
	} else {
		c.timer.Reset(most)
	}
	defer c.timer.Stop()
	select {
	case <-c.wake:
	case <-done:
	case <-c.timer.C:
		return false
	}
	return true
}

// stepAside runs code that may block, or call the Model, without holding a processor.
func (f *Frame) stepAside(do func()) {
	e := f.engine
	e.mu.Lock()
	f.caller.leave(false)
	e.mu.Unlock()
	do()
	e.mu.Lock()
	f.caller.enter(f.ctx)
	e.mu.Unlock()
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
