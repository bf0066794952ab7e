package engine

import (
	"context"
	"unsafe"
)

// WithMaxBatch bounds the items that share one run: those of a call such as RunAll, and calls that
// are combined because every thread is busy. 0 means the default, 64, and 1 combines nothing.
func WithMaxBatch(n int) Option { return func(s *settings) { s.maxBatch = n } }

const (
	defaultMaxBatch = 64
	// mostStackedRows is so many that reading the weights once more for further rows costs nothing.
	mostStackedRows = 128
)

// batch is the items that one goroutine takes through their sites. It sweeps the sites in order,
// as a lift does floors, so that an item in a long loop keeps no other waiting.
type batch struct {
	engine   *Engine
	leader   *caller
	host     *Frame // runs the products
	items    []*Frame
	position int  // the site that the sweep has come to
	combines bool // its items are separate calls

	group   []*Frame // the items that go on together
	stacked [2]memoryBlock
}

// takeBatch returns an empty batch, whose products stop when ctx ends.
func (e *Engine) takeBatch(ctx context.Context, leader *caller) *batch {
	var b *batch
	e.mu.Lock()
	if last := len(e.batches) - 1; last >= 0 {
		b, e.batches[last] = e.batches[last], nil
		e.batches = e.batches[:last]
	} else {
		b = &batch{engine: e, host: e.newFrame()}
	}
	e.mu.Unlock()
	b.leader, b.position, b.combines = leader, 0, false
	b.host.ctx, b.host.caller, b.host.batch = ctx, leader, b
	return b
}

// putBatch keeps a batch for later, until the Model is idle. It needs mu.
func (e *Engine) putBatch(b *batch) {
	b.host.forget()
	clear(b.items)
	clear(b.group[:cap(b.group)])
	b.items = b.items[:0]
	if !Instrumented {
		e.batches = append(e.batches, b)
	}
}

// itemThreads returns the threads on which items may run. A custom operator stays on its caller's goroutine.
func (e *Engine) itemThreads() int {
	if e.custom != nil {
		return 1
	}
	return e.threadLimit()
}

// nextSite returns the first site at which an item waits, from the position on, or nil.
func (b *batch) nextSite() (next *Site) {
	for _, f := range b.items {
		if !f.ended && f.site.Number >= b.position && (next == nil || f.site.Number < next.Number) {
			next = f.site
		}
	}
	return next
}

// sweep takes the items at the next site to the one after that, or to their end.
func (b *batch) sweep() {
	for _, f := range b.items {
		if !f.ended && f.ctx.Err() != nil {
			f.failure, f.ended = f.attempt((*Frame).heedContext), true
		}
	}
	site := b.nextSite()
	if site == nil {
		b.position = 0
		return
	}
	b.position, b.group = site.Number+1, b.group[:0]
	rows := 0
	for _, f := range b.items {
		if !f.ended && f.site == site {
			b.group, rows = append(b.group, f), rows+f.rows
		}
	}
	most := int(max(min(b.engine.memoryLimit/4/int64(site.RowBytes+site.SumBytes), mostStackedRows), 1))
	for waiting := b.group; len(waiting) > 0; {
		parts := (rows + most - 1) / most
		count, taken := 1, waiting[0].rows
		for ; count < len(waiting) && taken*parts < rows && taken+waiting[count].rows <= most; count++ {
			taken += waiting[count].rows
		}
		b.convene(site, waiting[:count], taken)
		waiting, rows = waiting[count:], rows-taken
	}
}

// convene multiplies the rows of some items, and lets them go on.
func (b *batch) convene(site *Site, items []*Frame, rows int) {
	role := Alone
	if len(items) > 1 && b.host.attempt(func(*Frame) { b.multiply(site, items, rows) }) == nil {
		role = Collect
	}
	for _, f := range items {
		f.role = role
	}
	b.proceed(items, b.host.cycles >= wakeCycles)
}

func (b *batch) multiply(site *Site, items []*Frame, rows int) {
	host, sizes := b.host, [2]int{site.RowBytes, site.SumBytes}
	host.spec = items[0].spec
	for i, size := range sizes {
		host.stacked[i] = b.stacked[i].fit(rows*size, int(min(int64(rows*size/2), b.engine.memoryLimit/16)), false)
	}
	first := 0
	for _, f := range items {
		for i, size := range sizes {
			f.stacked[i] = unsafe.Add(host.stacked[i], first*size)
		}
		f.role, first = Deposit, first+f.rows
		f.proceed(b.leader)
	}
	site.Multiply(host, int64(rows))
}

// proceed runs items until they wait or end. If they are enough for the threads, and those
// are worth waking, each thread takes whole items; otherwise the threads share each launch.
func (b *batch) proceed(items []*Frame, worthThreads bool) {
	if threads := b.engine.itemThreads(); worthThreads && threads > 1 && len(items) >= threads {
		if pool, threads := b.engine.borrowPool(threads); pool != nil {
			defer pool.finish()
			// The items must all have their turn, and will notice a cancellation themselves.
			ctx := b.host.ctx
			b.host.ctx = context.Background()
			pool.start(shareJob{frame: b.host, body: proceedInShares, scratch: unsafe.Pointer(&items[0]), least: 1, most: 1}, int64(len(items)), threads)
			pool.work(0)
			b.host.ctx = ctx
			return
		}
	}
	for _, f := range items {
		f.proceed(b.leader)
	}
}

func proceedInShares(_ *Frame, items unsafe.Pointer, first, end int) {
	for _, f := range Elements[*Frame](items, end)[first:] {
		f.proceed(nil)
	}
}

// removeEnded takes the items that have ended out of the batch, the last first, and hands each to retire.
func (b *batch) removeEnded(retire func(*Frame)) {
	kept := len(b.items)
	for i := kept - 1; i >= 0; i-- {
		if f := b.items[i]; f.ended {
			retire(f)
		} else {
			kept--
			b.items[kept] = f
		}
	}
	count := copy(b.items, b.items[kept:])
	clear(b.items[count:])
	b.items = b.items[:count]
}
