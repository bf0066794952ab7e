package engine

import (
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// A model whose rows are independent takes a huge batch a block of rows at a time, each on a frame
// that sees only those. Its memory then stays small, and mostly in the cache.

// Blocking describes such a model. Every output has the rows along its first axis.
type Blocking struct {
	Inputs    []int // that have the rows along their first axis
	ElemSizes []int // of the outputs
	// Bytes is a good size for the largest tensor of a block.
	Bytes  int64
	Serial bool // blocks must not run at the same time
}

// fewestBlocks is how many are worth more than one run of all the rows.
const fewestBlocks = 8

// blockRun is a run in blocks that is under way. It has a frame for each thread.
type blockRun struct {
	model        *Blocking
	steps        func(*Frame)
	rows, blocks int
	frames       []*Frame
}

// RunInBlocks reports whether it has run the steps, which start by reading the sizes, on blocks of the
// rows. rowBytes is a row's part of the largest tensor. The blocks do not depend on the threads, so neither do results.
func (f *Frame) RunInBlocks(b *Blocking, rowBytes int64, steps func(*Frame)) bool {
	const shareOfLimit = 64 // lets a batch that is not cut fit, with a few tensors of that size
	rowsOf := func(input int) int64 { return f.symbols[^f.spec.Inputs[input].Shape[0]] }
	rows := rowsOf(b.Inputs[0])
	if rows < 2*fewestBlocks || f.parent != nil || f.overflow {
		return false
	}
	blocks := rows / max(min(b.Bytes, f.engine.memoryLimit/shareOfLimit)/max(rowBytes, 1), 2)
	if blocks < fewestBlocks {
		return false
	}
	for _, input := range b.Inputs {
		if rowsOf(input) != rows {
			return false
		}
	}
	if f.inBlocks == nil {
		f.inBlocks = new(blockRun)
	}
	r := f.inBlocks
	r.model, r.steps, r.rows, r.blocks = b, steps, int(rows), int(blocks)
	defer f.returnBlockFrames()
	f.computeFirstBlock()
	next := 1
	if !b.Serial {
		next = f.shareBlocks()
	}
	for ; next < r.blocks; next++ {
		r.frames[0].computeBlock(next)
	}
	return true
}

// addBlockFrames brings the frames up to a number. The first is the calling goroutine's.
func (f *Frame) addBlockFrames(count int) {
	e, r := f.engine, f.inBlocks
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(r.frames) < count {
		g := e.takeFrame()
		g.ctx, g.spec, g.caller, g.parent = f.ctx, f.spec, nil, f
		r.frames = append(r.frames, g)
	}
	r.frames[0].caller = f.caller
}

func (f *Frame) returnBlockFrames() {
	e, r := f.engine, f.inBlocks
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := len(r.frames) - 1; i >= 0; i-- {
		g := r.frames[i]
		g.forget()
		g.parent, g.failedBlock, r.frames[i] = nil, 0, nil
		e.putFrame(g)
	}
	r.frames = r.frames[:0]
}

// computeFirstBlock also reserves the outputs, since it shows what shape their rows have.
func (f *Frame) computeFirstBlock() {
	f.addBlockFrames(1)
	g := f.inBlocks.frames[0]
	g.computeBlock(0)
	for i, elemSize := range f.inBlocks.model.ElemSizes {
		var sizes [kernels.MaxRank]int64
		part := &g.outputs[i]
		for axis, size := range part.shape {
			sizes[axis] = int64(size)
		}
		sizes[0] = int64(f.inBlocks.rows)
		f.ReserveOutput(i, elemSize, sizes[:len(part.shape)]...)
		moveBytes(f.outputs[i].data, part.data, part.bytes, elemSize < 0)
	}
}

// computeBlock runs the steps on the rows of a block. After the first, they write to the whole run's outputs.
func (g *Frame) computeBlock(block int) {
	f := g.parent
	r, ctx := f.inBlocks, f.ctx
	edge := func(block int) int { return int(int64(block) * int64(r.rows) / int64(r.blocks)) }
	first, count := edge(block), edge(block+1)-edge(block)
	g.forget()
	g.ctx, g.used, g.inputs, g.symbols = ctx, f.used, f.inputs, f.symbols
	for _, i := range r.model.Inputs {
		in := &g.inputs[i]
		rowBytes := in.bytes / r.rows
		in.data, in.bytes, in.count = unsafe.Add(in.data, first*rowBytes), count*rowBytes, in.count/r.rows*count
		g.symbols[^f.spec.Inputs[i].Shape[0]] = int64(count)
	}
	for i := 0; i < len(r.model.ElemSizes) && block > 0; i++ {
		if out := &f.outputs[i]; out.bytes > 0 {
			g.outputs[i].data = unsafe.Add(out.data, first*(out.bytes/r.rows))
		}
	}
	r.steps(g)
}

// shareBlocks has threads run the blocks after the first, if those are enough for them and the
// memory limit has room. It returns the block from which the caller is to go on: the first that has
// failed, so that the error is the same on any number of threads.
func (f *Frame) shareBlocks() (next int) {
	e, r := f.engine, f.inBlocks
	threads := e.threadLimit()
	if threads < 2 || r.blocks <= threads {
		return 1
	}
	pool, threads := e.borrowPool(int(min(int64(threads), f.room()/(2*r.frames[0].heldBytes()+1))))
	if pool == nil {
		return 1
	}
	func() {
		defer pool.finish()
		f.addBlockFrames(threads)
		pool.start(shareJob{
			frame: f, body: computeBlocks, scratch: unsafe.Pointer(&r.frames[0]), scratchStride: int(unsafe.Sizeof(f)), least: 1, most: 1,
		}, int64(r.blocks-1), threads)
		pool.work(0)
	}()
	next = r.blocks
	for _, g := range r.frames {
		if g.failedBlock > 0 {
			next = min(next, g.failedBlock)
		}
	}
	return next
}

func computeBlocks(_ *Frame, seat unsafe.Pointer, first, end int) {
	g := *(**Frame)(seat)
	for block := first + 1; block <= end; block++ {
		if (g.failedBlock == 0 || block < g.failedBlock) && g.attempt(func(g *Frame) { g.computeBlock(block) }) != nil {
			g.failedBlock = block
		}
	}
}
