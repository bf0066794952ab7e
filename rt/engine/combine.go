package engine

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// A call runs on its own goroutine as far as its first site. If threads are free it then leads a
// batch, at first of itself alone. Otherwise it queues, and a leader takes it along. A leader whose
// own run has ended puts the others back in the queue, where the first takes over.

// standing is where a combined call is. The engine's mu guards it.
type standing struct {
	place place
	owner *caller // that waits for the run
}

type place uint8

const (
	queued place = iota
	boarded
	leading
	returned
)

// combiner is the calls that have reached a site. The engine's mu guards all but the atomics.
type combiner struct {
	queue   []*Frame
	queued  atomic.Int32  // len(queue)
	passed  atomic.Uint32 // counts the sites that leaders come to
	inside  int           // calls that have not been handed back
	leaders int
	stalled int      // leaders that have been found to pass no site
	batches []*batch // that no goroutine leads
	calls   uint64   // numbers those with several items
}

// gatherTime is how long a leader waits for the next of the calls that are on their way.
const gatherTime = 20 * time.Microsecond

// Combine runs the steps, together with other calls if every thread is busy.
func (f *Frame) Combine(steps func(*Frame)) {
	e, c := f.engine, f.caller
	if e.maxBatch > 1 && e.custom == nil {
		f.steps = steps
	}
	steps(f)
	if f.resume == 0 {
		return
	}
	if inBubble() { // the others may be outside
		f.steps, f.role, f.resume = nil, Alone, f.site.Number
		steps(f)
		return
	}
	e.mu.Lock()
	e.inside++
	f.owner = c
	if e.needsLeader(f.site, len(e.queue)+1) {
		f.place = leading
		e.leaders++
	} else {
		f.awaitLeader()
	}
	if f.place == leading {
		e.lead(f)
	}
	e.mu.Unlock()
	f.caller = c
	f.Conclude()
}

// needsLeader reports whether so many calls, the first at this site, should start a batch now.
// A full one is worth a single thread, and any other as many as its products can use. It needs mu.
func (e *Engine) needsLeader(site *Site, calls int) bool {
	busy := e.leaders - e.stalled
	if busy == 0 {
		return true
	}
	if calls >= e.maxBatch {
		return busy < e.threadLimit()
	}
	return (busy+1)*site.Threads <= e.threadLimit()
}

func (e *Engine) setQueue(queue []*Frame) {
	e.queue = queue
	e.queued.Store(int32(len(queue)))
}

// awaitLeader queues the run, until it has ended or is to lead. It needs mu, which it unlocks while it waits.
func (f *Frame) awaitLeader() {
	e, c, ctx := f.engine, f.owner, f.ctx
	c.listen()
	f.place = queued
	e.setQueue(append(e.queue, f))
	c.leave(true)
	for cancelled := false; f.place == queued || f.place == boarded; {
		passed, patience := e.passed.Load(), patienceBehind(len(e.queue))
		e.mu.Unlock()
		var done <-chan struct{}
		if !cancelled { // a leader notices it too, and hands the run back
			done = ctx.Done()
		}
		impatient := !c.await(done, patience)
		cancelled = isClosed(done) || cancelled
		e.mu.Lock()
		switch {
		case f.place != queued:
		case cancelled:
			e.setQueue(without(e.queue, f))
			f.failure = f.attempt((*Frame).heedContext)
			handBack(f)
		case impatient && e.passed.CompareAndSwap(passed, passed+1):
			e.stalled = e.leaders
			e.appointLeader()
		}
	}
	if f.place == leading {
		c.enter(ctx)
	}
}

// appointLeader has the first call of the queue start a batch, if threads are free for one. It needs mu.
func (e *Engine) appointLeader() {
	if len(e.queue) == 0 || !e.needsLeader(e.queue[0].site, len(e.queue)) {
		return
	}
	f := e.queue[0]
	e.setQueue(without(e.queue, f))
	f.place = leading
	e.leaders++
	f.owner.signal()
}

// lead takes a batch along until the leader's own run has ended. It needs mu, which it unlocks meanwhile.
func (e *Engine) lead(own *Frame) {
	e.gather(own)
	e.mu.Unlock()
	b := e.takeBatch(context.Background(), own.owner)
	b.items, b.combines, own.batch = append(b.items, own), true, b
	for {
		b.board()
		b.sweep()
		e.passed.Add(1)
		e.mu.Lock()
		b.removeEnded(handBack)
		if own.place == returned {
			break
		}
		e.mu.Unlock()
	}
	for _, f := range b.items {
		f.place, f.batch = queued, nil
	}
	b.items = append(b.items, e.queue...)
	e.setQueue(append(e.queue[:0], b.items...))
	e.putBatch(b)
	e.leaders--
	e.stalled = max(e.stalled-1, 0)
	e.appointLeader()
}

// handBack ends a call's stay. From then on a leader counts it as on its way back, even before its goroutine wakes.
func handBack(f *Frame) {
	if f.place == boarded {
		f.owner.signal()
	}
	f.place = returned
	f.engine.inside--
}

// gather gives the calls that are under way, but at no site yet, a moment to join the queue. Callers
// that a batch has just answered would otherwise be back right after the next has left. It needs mu.
func (e *Engine) gather(own *Frame) {
	for last, deadline := -1, time.Duration(0); e.running > e.inside && len(e.queue)+1 < e.maxBatch && own.owner.admitted; {
		if len(e.queue) > last {
			last, deadline = len(e.queue), readClock()+gatherTime
		} else if readClock() > deadline {
			return
		}
		own.owner.giveWay(own.ctx)
		e.mu.Unlock()
		runtime.Gosched()
		e.mu.Lock()
	}
}

// board takes in queued calls at sites that the sweep has yet to pass.
func (b *batch) board() {
	e := b.engine
	if e.queued.Load() == 0 || len(b.items) >= e.maxBatch {
		return
	}
	if b.nextSite() == nil {
		b.position = 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := e.queue[:0]
	for _, f := range e.queue {
		if f.site.Number >= b.position && len(b.items) < e.maxBatch {
			f.place, f.batch, b.items = boarded, b, append(b.items, f)
		} else {
			kept = append(kept, f)
		}
	}
	clear(e.queue[len(kept):])
	e.setQueue(kept)
}

// passesAlone reports whether a batch's only item need not stop at a site, since no call could join it.
func (b *batch) passesAlone(site *Site) bool {
	if !b.combines || len(b.items) > 1 || b.engine.queued.Load() > 0 {
		return false
	}
	b.position = site.Number + 1
	b.engine.passed.Add(1)
	return true
}
