package engine

import "unsafe"

// The items of a batch run their own steps, each on its own frame, and meet at products by large
// weights: one launch multiplies the rows of all who are there, and so reads the weights once.
//
// A frame holds all of a run's state, so an item needs no goroutine to wait. Its steps are generated
// to return from a meeting without doing any more, and to skip to that meeting when called again.

// Site is a product at which items meet.
type Site struct {
	Number int // from 1, in the order of the package's steps
	// RowBytes and SumBytes are the distances between the stacked rows, and between their products.
	RowBytes, SumBytes int
	Threads            int // that the product of even one row is worth
	// Multiply runs on a frame of the batch's own.
	Multiply func(f *Frame, rows int64)
}

// Role is what an item's steps do at a site.
type Role uint8

// The roles.
const (
	Pass    Role = iota // nothing, as they are on their way out or to another site
	Alone               // the whole product
	Deposit             // copy the item's rows to Frame.stacked[0], and return
	Collect             // finish the sums at Frame.stacked[1]
)

// MostOwnRows bounds the rows of an item that meets others. More hide the reading of the weights by themselves.
const MostOwnRows = 32

// suspended, as a frame's resume, skips every step.
const suspended = -1

// batchItem is the part of a frame that lets its run wait for others.
type batchItem struct {
	// resume is 0 while steps run, and else the number of the site that they are skipping to.
	resume  int
	stacked [2]unsafe.Pointer // the item's place among a meeting's rows, and among their sums

	steps   func(*Frame) // nil if the run meets no others
	site    *Site        // where it waits; nil if it does not
	rows    int
	role    Role
	ended   bool
	failure any    // the panic that ended its steps
	batch   *batch // that it is in, or that it multiplies for
	call    uint64 // with several items, of which it is one
	index   int    // among those
	standing
}

// Reaches reports whether steps run among which are the sites from first to last.
func (f *Frame) Reaches(first, last int) bool { return f.resume == 0 || f.Seeks(first, last) }

// Seeks reports whether the steps are skipping to one of the sites from first to last.
func (f *Frame) Seeks(first, last int) bool { return first <= f.resume && f.resume <= last }

// Meet tells the steps what to do at a site.
func (f *Frame) Meet(site *Site, rows int64) Role {
	switch {
	case f.resume == site.Number && f.role == Deposit:
		f.resume = suspended
		return Deposit
	case f.resume == site.Number:
		f.resume, f.site = 0, nil
		return f.role
	case f.resume != 0:
		return Pass
	case f.steps == nil || rows < 1 || rows > MostOwnRows || f.batch != nil && f.batch.passesAlone(site):
		return Alone
	}
	f.resume, f.site, f.rows = suspended, site, int(rows)
	return Pass
}

// proceed runs an item's steps until they wait or end. c is the goroutine, or nil for a worker.
func (f *Frame) proceed(c *caller) {
	if f.ended {
		return
	}
	if f.site != nil {
		f.resume = f.site.Number
	}
	f.caller = c
	f.failure = f.attempt(f.steps)
	f.ended = f.failure != nil || f.resume == 0
}

// attempt returns the panic of some steps, or nil.
func (f *Frame) attempt(steps func(*Frame)) (failure any) {
	defer func() { failure = recover() }()
	steps(f)
	return nil
}

// Conclude ends the run if its steps have failed in a batch.
func (f *Frame) Conclude() {
	if f.failure != nil {
		panic(f.failure)
	}
}

// heldBytes returns the frame's working memory.
func (f *Frame) heldBytes() int64 {
	held := int64(f.static.size) + int64(f.scratch.size)
	for i := range f.slots {
		held += int64(f.slots[i].size)
	}
	for i := range f.outputs {
		held += int64(f.outputs[i].spare.size)
	}
	return held
}
