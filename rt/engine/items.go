package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ItemError is the failure of one item of a call such as RunAll, whose error joins them in order.
type ItemError struct {
	Index int
	Err   error // what the item would have returned alone

	prefix string
}

func (e *ItemError) Error() string {
	return e.prefix + "item " + strconv.Itoa(e.Index) + ": " + strings.TrimPrefix(e.Err.Error(), e.prefix)
}

func (e *ItemError) Unwrap() error { return e.Err }

// ItemFunc moves the values of an item's ports, on the calling goroutine.
type ItemFunc func(f *Frame, i int)

// RunItems runs count items as one call. Each gets a frame, on which prepare comes before the steps.
// If that succeeds, finish follows them whatever they do; it must call Frame.Conclude.
func (e *Engine) RunItems(ctx context.Context, spec *Spec, count int, steps func(*Frame), prepare, finish ItemFunc) error {
	c, err := e.beginCall(ctx, spec)
	if err != nil {
		return err
	}
	e.calls++
	call := itemsCall{ctx: ctx, spec: spec, number: e.calls, count: count, steps: steps, wave: 1}
	e.mu.Unlock()
	b := e.takeBatch(ctx, c)
	call.batch = b
	retire := func(f *Frame) { call.retire(f, finish) }
	defer func() {
		for _, f := range b.items { // there are some only if the goroutine is exiting
			f.ended, f.failure = true, &runError{"run stopped", context.Canceled}
		}
		b.removeEnded(retire)
		e.mu.Lock()
		e.putBatch(b)
		e.endCall(c)
	}()
	for call.started < count {
		for call.hasRoom() {
			call.startWave(prepare)
			b.removeEnded(retire)
		}
		for b.position = 0; len(b.items) > 0; b.removeEnded(retire) {
			b.sweep()
		}
	}
	slices.SortFunc(call.failures, func(a, b error) int { return a.(*ItemError).Index - b.(*ItemError).Index })
	return errors.Join(call.failures...)
}

// itemsCall is a call of RunItems.
type itemsCall struct {
	batch          *batch
	ctx            context.Context
	spec           *Spec
	number         uint64
	steps          func(*Frame)
	count, started int
	wave           int   // how many items to start at once
	largest        int64 // the most bytes that an item has been expected to hold
	failures       []error
}

// hasRoom reports whether the batch can take another item, if that is no larger than those that have
// waited before. The items get half of the memory limit, and the products the rest.
func (c *itemsCall) hasRoom() bool {
	e, items := c.batch.engine, len(c.batch.items)
	return c.started < c.count && items < e.maxBatch && (items == 0 || int64(items+1)*c.largest <= e.memoryLimit/2)
}

// startWave takes items as far as their first site. One at a time, those that never wait all use
// one frame. Several share the threads, where each is too small to use them, but all are worth it.
func (c *itemsCall) startWave(prepare ItemFunc) {
	const leastEach, leastInAll, wavesPerThread = 2 * time.Microsecond, 200 * time.Microsecond, 8
	b, e := c.batch, c.batch.engine
	first, threads := len(b.items), e.itemThreads()
	for len(b.items)-first < c.wave && c.hasRoom() {
		c.add(prepare)
	}
	wave, timed, start := b.items[first:], c.wave == 1 && threads > 1, time.Duration(0)
	if timed {
		start = readClock()
	}
	b.proceed(wave, c.wave > 1)
	if timed {
		took := readClock() - start
		if took >= leastEach && took*time.Duration(c.count-c.started) >= leastInAll {
			c.wave = wavesPerThread * threads
		}
	}
	for _, f := range wave {
		if !f.ended || c.wave > 1 {
			c.largest = max(c.largest, 2*f.heldBytes()) // it has yet to reserve what its loops and its data decide
		}
		if f.cycles >= wakeCycles {
			c.wave = 1
		}
	}
}

func (c *itemsCall) add(prepare ItemFunc) {
	b, e := c.batch, c.batch.engine
	e.mu.Lock()
	f := e.takeFrame()
	e.mu.Unlock()
	f.ctx, f.spec, f.caller, f.call, f.index = c.ctx, c.spec, b.leader, c.number, c.started
	b.items = append(b.items, f)
	c.started++
	f.failure = f.attempt(func(f *Frame) { prepare(f, f.index) })
	if f.failure != nil {
		f.ended = true
	} else {
		f.steps = c.steps
	}
}

func (c *itemsCall) retire(f *Frame, finish ItemFunc) {
	e, index, failure := c.batch.engine, f.index, f.failure
	if f.role != Pass { // it has waited
		c.largest = max(c.largest, f.heldBytes())
	}
	if f.steps != nil {
		failure = f.attempt(func(f *Frame) { finish(f, index) })
	}
	f.batchItem = batchItem{}
	f.forget()
	e.mu.Lock()
	e.putFrame(f)
	e.mu.Unlock()
	if failure != nil {
		c.failures = append(c.failures, &ItemError{Index: index, Err: c.spec.errorFor(failure), prefix: c.spec.Name + ": "})
	}
}

// CheckStream ends an item's run unless its stream is the Model's.
func (f *Frame) CheckStream(isOwn bool) {
	if !isOwn {
		f.fail(ErrInput, "the stream", "it is nil, or another Model's")
	}
}

// Enlist ends an item's run if an earlier item of the call has the same stream.
func (c *Carry) Enlist(f *Frame) {
	if c.call == f.call {
		f.fail(ErrInput, "the stream", "an earlier item has it too")
	}
	c.call = f.call
}
