package engine

import (
	"context"
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

// Frame holds everything that one run reads and writes.
type Frame struct {
	size    Sizes
	arena   unsafe.Pointer // for values of constant size
	weights [SegmentCount]unsafe.Pointer
	slots   [SlotCount]memoryBlock // for the other values
	inputs  [InputCount]inputPort
	outputs [OutputCount]outputPort
	symbols [SymbolCount]int64 // the sizes that the inputs give; -1 until one does
	static  memoryBlock        // holds the arena
	scratch memoryBlock
	zeros   [2]memoryBlock // numbers and strings, for absent inputs

	results    []*customResult
	resizer    interface{ trim() } // an *imageResizer, which only a package with pictures declares
	plain      *plainCall
	randomness [2]uint64 // the last input of a model that draws random numbers

	engine   *Engine
	spec     *Spec // of the graph that runs
	ctx      context.Context
	caller   *caller // the goroutine that runs the steps; nil if that is a worker
	used     int64   // bytes counted against the memory limit
	surplus  int64   // at least the bytes that blocks have beyond what they are charged
	overflow bool    // a size does not fit in an int64
	// The work in launches that could be shared: so far, and in the last run.
	cycles, lastCycles int64

	// The arguments of the launch under way, for its threads.
	operands [OperandCount]unsafe.Pointer
	extents  [ExtentCount]int

	ints     [2 * ShapeInts]int // a ring of the shapes and strides that kernels are given
	nextInts int

	batchItem

	inBlocks    *blockRun // kept for the next run
	parent      *Frame    // of the run whose blocks this frame takes
	failedBlock int       // the first of those, or 0

	released, trimmed int // in the engine's ticks
}

// memoryBlock is memory that grows on demand.
type memoryBlock struct {
	data    unsafe.Pointer
	size    int
	text    bool // it holds strings
	charged int  // the most that this run has asked for
	peak    int  // the most that any run has asked for since the last trim
}

// TextSize stands for the size of a string, in arguments that give the size of an element.
const TextSize = -int(unsafe.Sizeof(""))

const (
	cacheLine = 64
	// maxBlockBytes leaves room to round a size up and to double it.
	maxBlockBytes = min(math.MaxInt/2-2*cacheLine, 1<<44)
)

// allocateBytes returns zeroed memory. Unless it is for strings, it is aligned to a cache line.
func allocateBytes(size int, text bool) unsafe.Pointer {
	switch {
	case text:
		return unsafe.Pointer(&make([]string, size/-TextSize+1)[0])
	case Instrumented:
		return TestAllocator(size)
	}
	start := unsafe.Pointer(&make([]byte, size+cacheLine)[0])
	return unsafe.Add(start, -uintptr(start)%cacheLine)
}

// poison fills memory with what reads as NaN, or as -1.
func poison(data unsafe.Pointer, size int) {
	for i := range size {
		*(*byte)(unsafe.Add(data, i)) = 0xff
	}
}

func moveBytes(dst, src unsafe.Pointer, size int, text bool) {
	if text {
		copy(Elements[string](dst, size/-TextSize), Elements[string](src, size/-TextSize))
	} else {
		copy(Elements[byte](dst, size), Elements[byte](src, size))
	}
}

func clearBytes(data unsafe.Pointer, size int, text bool) {
	if text {
		clear(Elements[string](data, size/-TextSize))
	} else {
		clear(Elements[byte](data, size))
	}
}

// serves notes a request, and reports whether the block meets it as it is. An instrumented one never does.
func (b *memoryBlock) serves(size int, text bool) bool {
	b.peak = max(b.peak, size)
	return size <= b.size && b.data != nil && text == b.text && !Instrumented
}

// fit makes the block hold size bytes, of garbage. New memory for a block that has grown, and so
// tends to grow again, has up to headroom bytes more.
func (b *memoryBlock) fit(size, headroom int, text bool) unsafe.Pointer {
	b.peak = max(b.peak, size)
	if size > b.size || b.data == nil || text != b.text || Instrumented && size != b.size {
		if b.size > 0 && !Instrumented {
			size += headroom &^ (cacheLine - 1)
		}
		b.data, b.size, b.text = allocateBytes(size, text), size, text
	}
	if Instrumented && !text {
		poison(b.data, size)
	}
	return b.data
}

func (b *memoryBlock) forget() {
	b.charged = 0
	if b.text {
		clearBytes(b.data, b.size, true)
	}
}

func (b *memoryBlock) trim() {
	const slack = 32 << 10 // so little is not worth giving up
	if b.size/2 > b.peak+slack {
		*b = memoryBlock{}
	}
	b.peak = 0
}

// trim gives up the memory that recent runs have not needed.
func (f *Frame) trim() {
	for i := range f.slots {
		f.slots[i].trim()
	}
	for i := range f.outputs {
		f.outputs[i].spare.trim()
	}
	f.static.trim()
	for _, r := range f.results {
		r.memory.trim()
	}
	if f.resizer != nil {
		f.resizer.trim()
	}
	f.scratch.trim()
	f.arena = f.static.data
}

// forget readies the frame for another run, and drops what it holds of the caller's.
func (f *Frame) forget() {
	f.static.charged = 0
	f.surplus = int64(f.static.size) + int64(f.scratch.size)
	for i := range f.slots {
		f.slots[i].forget()
		f.surplus += int64(f.slots[i].size)
	}
	for i := range f.inputs {
		in := &f.inputs[i]
		in.data, in.given, in.fed = nil, nil, false
	}
	for i := range f.outputs {
		out := &f.outputs[i]
		out.data, out.home, out.homeShape, out.bytes, out.offered = nil, nil, nil, 0, false
		out.carried = nil
		out.spare.forget()
		f.surplus += int64(out.spare.size)
	}
	clear(f.operands[:])
	f.ctx, f.used, f.overflow, f.scratch.charged = nil, 0, false, 0
	f.cycles, f.lastCycles = 0, f.cycles
	if f.steps != nil {
		f.batchItem = batchItem{}
	}
}

// Start is the first step of a run whose inputs have been bound.
func (f *Frame) Start(arenaBytes int64) {
	f.Poll()
	f.used += arenaBytes
	if f.used > f.engine.memoryLimit || arenaBytes > maxBlockBytes {
		f.exceed("the model", "its working memory")
	}
	f.surplus -= f.static.raiseCharge(int(arenaBytes))
	f.keepWithinLimit()
	f.arena = f.fit(&f.static, int(arenaBytes), 0, false)
}

func (f *Frame) exceed(who, what string) {
	f.fail(ErrLimit, who, what+" would take the run beyond its memory limit of "+
		strconv.FormatInt(f.engine.memoryLimit, 10)+" bytes; see WithMemoryLimit")
}

// charge counts a tensor that goes into b against the limit, and returns its bytes. Even an
// empty tensor must have sizes whose product, zeros aside, does not overflow.
func (f *Frame) charge(who string, b *memoryBlock, elemSize int, shape []int64) int {
	product, kept, excess := uint64(max(elemSize, -elemSize)), uint64(1), uint64(0)
	for _, size := range shape {
		if size == 0 {
			kept = 0
			continue
		}
		high, low := bits.Mul64(product, uint64(size))
		product, excess = low, excess|high
	}
	overflow := f.overflow || excess != 0 || product > maxBlockBytes
	product *= kept
	if overflow {
		product = 0
	}
	if bytes := int(product); bytes > b.charged {
		f.used += int64(bytes - b.charged)
		f.surplus -= b.raiseCharge(bytes)
	}
	if overflow || f.used+f.surplus > f.engine.memoryLimit {
		f.makeRoom(who, shape, overflow)
	}
	return int(product)
}

// makeRoom ends the run unless giving up its surplus brings it within the limit.
func (f *Frame) makeRoom(who string, shape []int64, overflow bool) {
	if overflow || f.used > f.engine.memoryLimit {
		f.exceed(who, "a tensor of shape "+shapeText(shape))
	}
	f.giveUpSurplus()
}

// Reserve makes a slot hold a tensor, of garbage.
func (f *Frame) Reserve(who string, slot, elemSize int, shape ...int64) {
	b := &f.slots[slot]
	size := f.charge(who, b, elemSize, shape)
	f.fit(b, size, size/4, elemSize < 0)
}

// Enlarge is Reserve that keeps what the slot holds.
func (f *Frame) Enlarge(who string, slot, elemSize int, shape ...int64) {
	b := &f.slots[slot]
	size := f.charge(who, b, elemSize, shape)
	if old := *b; size > old.size || old.data == nil {
		f.fit(b, size, min(old.size, maxBlockBytes-size), elemSize < 0)
		moveBytes(b.data, old.data, old.size, b.text)
	}
	b.peak = max(b.peak, size)
}

// InSlot points some bytes into a slot. An empty tensor may start outside it, where the garbage
// collector must never see a pointer, and then gets the slot's start.
//
//go:noinline
func (f *Frame) InSlot(slot int, bytes int64) unsafe.Pointer {
	if b := &f.slots[slot]; uint64(bytes) < uint64(b.size) {
		return unsafe.Add(b.data, bytes)
	}
	return f.slots[slot].data
}

// Scratch returns memory for one call of a kernel.
func (f *Frame) Scratch(who string, bytes int64) unsafe.Pointer {
	if bytes > 0 && bytes <= maxBlockBytes {
		bytes = (bytes + cacheLine - 1) &^ (cacheLine - 1)
	}
	size := f.charge(who, &f.scratch, 1, []int64{bytes})
	return f.fit(&f.scratch, size, size/4, false)
}
