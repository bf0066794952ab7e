package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// Amounts of work, in estimated processor cycles.
const (
	// ThreadCycles is the least work for which a thread that is awake pays.
	ThreadCycles = 40_000
	// CallCycles is the most work in one call of a kernel, which nothing can interrupt.
	CallCycles = 300_000
	// briefCycles is so little work that even thousands of steps of it need no look at the context.
	briefCycles = 1_000
	// claimCycles is the least work that a thread claims at a time.
	claimCycles = 8_000
	// wakeCycles is how much shareable work a run must have for threads to be woken for it.
	wakeCycles = 300_000
)

// usualPace is that of the processors for which kernels estimate their cycles.
const usualPace = 8

// SetPace tells how long the kernels take on this processor, where usualPace is as estimated.
func (e *Engine) SetPace(pace int) { e.extraPace = int64(pace - usualPace) }

const mostThreads = 1 << 10

// spinTime is how long a worker waits for the next launch before it sleeps.
const spinTime = 200 * time.Microsecond

// ShareFunc runs a kernel on a range of shares. It captures nothing, so making one is free.
type ShareFunc func(f *Frame, scratch unsafe.Pointer, first, end int)

// PassOperands keeps the pointers of the next launch, where its threads find them. Every
// launcher calls it, so inlining it would only slow the build.
//
//go:noinline
func (f *Frame) PassOperands(pointers ...unsafe.Pointer) {
	for i, pointer := range pointers { //nolint:staticcheck // a call of copy takes longer for so few
		f.operands[i] = pointer
	}
}

// PassExtents does the same for its integers.
//
//go:noinline
func (f *Frame) PassExtents(extents ...int64) {
	for i, extent := range extents {
		f.extents[i] = SaturateInt(extent)
	}
}

// Launch runs every share, in short calls, on as many threads as the work is worth. The
// caller has reserved any scratch memory, since that may move what the kernel is to work on.
func (f *Frame) Launch(who string, shares, shareCycles, scratchBytes int64, body ShareFunc) {
	switch {
	case shares == 1:
		body(f, f.scratch.data, 0, 1)
		if shareCycles > briefCycles {
			f.Poll()
		}
	case shares > maxBlockBytes:
		f.exceed(who, "its work")
	case shares > 1:
		f.launchSeveral(shares, shareCycles, scratchBytes, body)
	}
}

func (f *Frame) launchSeveral(shares, shareCycles, scratchBytes int64, body ShareFunc) {
	shareCycles = min(max(shareCycles, 1), 1<<20)
	shareCycles = min(max(shareCycles+shareCycles*f.engine.extraPace/usualPace, 1), 1<<18)
	job := shareJob{frame: f, body: body, most: int64(max(CallCycles/uint32(shareCycles), 1))}
	if scratchBytes > 0 {
		job.scratch = f.scratch.data
	}
	if threads := f.threadsFor(shares, shares*shareCycles); threads > 1 {
		if pool, threads := f.engine.borrowPool(threads); pool != nil {
			defer pool.finish()
			if scratchBytes > 0 {
				job.scratchStride = (int(scratchBytes) + 2*cacheLine - 1) &^ (cacheLine - 1)
				fitting := min(int64(max(f.scratch.size, f.scratch.charged))+f.room(), maxBlockBytes) / int64(job.scratchStride)
				threads = int(max(min(int64(threads), fitting), 1))
				if threads > 1 {
					job.scratch = f.fit(&f.scratch, threads*job.scratchStride, 0, false)
				}
			}
			job.least = claimCycles/shareCycles + 1
			pool.start(job, shares, threads)
			pool.work(0)
			return
		}
	}
	for first := int64(0); first < shares; first += job.most {
		body(f, job.scratch, int(first), int(min(first+job.most, shares)))
		f.Poll()
	}
}

// threadsFor returns how many threads a launch is worth. Waking one costs more than a short
// run could gain, so that is 1 until this run, or the last, has shown enough work to share.
func (f *Frame) threadsFor(shares, work int64) int {
	threads := int(min(work/ThreadCycles, shares, mostThreads))
	if threads < 2 || f.engine.threads == 1 {
		return 1
	}
	f.cycles = min(f.cycles+work, wakeCycles)
	if max(f.cycles, f.lastCycles) < wakeCycles {
		return 1
	}
	return threads
}

type shareJob struct {
	frame         *Frame
	body          ShareFunc
	scratch       unsafe.Pointer
	scratchStride int
	least, most   int64 // shares in one call
}

// threadRange is the range that one thread starts on. Keeping to its own range from launch
// to launch, a thread mostly reads what it wrote; when that is done, it takes from the others.
type threadRange struct {
	next atomic.Int64
	end  int64
	_    [2*cacheLine - 16]byte
}

// workerPool helps one launch at a time. The launch offers seats, which workers that are
// awake take; it never waits for one that has not.
type workerPool struct {
	engine  *Engine
	busy    atomic.Bool // its holder alone changes the plain fields
	job     shareJob
	ranges  []threadRange
	workers int

	_        [cacheLine]byte
	seats    atomic.Int32
	_        [cacheLine]byte
	finished atomic.Int32

	asleep    atomic.Int32
	awake     atomic.Int32
	wake      chan struct{} // made with the first worker
	dismissed atomic.Bool
	exited    sync.WaitGroup
}

// threadLimit returns the most threads that the Model may use.
func (e *Engine) threadLimit() int {
	if e.threads == 1 {
		return 1
	}
	limit := runtime.GOMAXPROCS(0)
	if e.threads > 0 {
		return min(limit, e.threads)
	}
	return limit
}

// borrowPool returns the pool, if it is free, and how many of the wanted threads other runs leave.
func (e *Engine) borrowPool(wanted int) (*workerPool, int) {
	limit := e.threadLimit()
	e.mu.Lock()
	defer e.mu.Unlock()
	threads := min(wanted, limit-max(e.computing-1, 0)-len(e.waiting))
	if threads < 2 {
		return nil, 1
	}
	if e.pool == nil {
		e.pool = &workerPool{engine: e}
	}
	if e.pool.busy.Swap(true) {
		return nil, 1
	}
	if e.pool.asleep.Load() > 0 { // a processor has been free to look at the network
		e.nextPark = readClock() + parkPeriod
	}
	return e.pool, threads
}

func (p *workerPool) start(job shareJob, shares int64, threads int) {
	if cap(p.ranges) < threads {
		p.ranges = make([]threadRange, threads)
	}
	p.job, p.ranges = job, p.ranges[:threads]
	for i := range p.ranges {
		p.ranges[i].next.Store(shares * int64(i) / int64(threads))
		p.ranges[i].end = shares * int64(i+1) / int64(threads)
	}
	p.finished.Store(0)
	p.seats.Store(int32(threads - 1))
	for guests := 0; p.workers+guests-int(p.asleep.Load()) < threads-1; {
		switch {
		case p.asleep.Load() > 0:
			p.asleep.Add(-1)
			p.wake <- struct{}{}
		case inBubble(): // where a goroutine may help once, but not wait for more
			guests++
			go p.help()
		default:
			p.addWorker()
		}
	}
}

func (p *workerPool) addWorker() {
	if p.workers == 0 {
		p.wake = make(chan struct{}, mostThreads)
	}
	p.workers++
	p.exited.Add(1)
	go p.serve()
}

// help works in a free seat, and reports whether there was one.
func (p *workerPool) help() bool {
	for seat := p.seats.Load(); seat > 0; seat = p.seats.Load() {
		if p.seats.CompareAndSwap(seat, seat-1) {
			p.work(int(seat))
			p.finished.Add(1)
			return true
		}
	}
	return false
}

// work runs shares until none is left to claim. Seat 0 is the run's own goroutine.
func (p *workerPool) work(seat int) {
	job := &p.job
	scratch := unsafe.Add(job.scratch, seat*job.scratchStride)
	for i := range p.ranges {
		own := &p.ranges[(seat+i)%len(p.ranges)]
		for first := own.next.Load(); first < own.end; first = own.next.Load() {
			end := min(first+min(max((own.end-first+1)/2, job.least), job.most), own.end)
			if !own.next.CompareAndSwap(first, end) {
				continue
			}
			job.body(job.frame, scratch, int(first), int(end))
			if seat == 0 {
				job.frame.Poll()
			} else {
				p.engine.wakeParked()
			}
		}
	}
}

// finish withdraws what is unclaimed, if the run has been cancelled, waits for the workers
// that took a seat, and frees the pool.
func (p *workerPool) finish() {
	taken := int32(len(p.ranges)-1) - p.seats.Swap(0)
	for i := range p.ranges {
		p.ranges[i].next.Store(p.ranges[i].end)
	}
	for spins := 1; p.finished.Load() < taken; spins++ {
		if spins%(1<<16) == 0 {
			runtime.Gosched()
		}
	}
	p.job = shareJob{}
	p.busy.Store(false)
}

func (p *workerPool) serve() {
	defer p.exited.Done()
	p.awake.Add(1)
	idleSince, yielded := time.Now(), time.Duration(0)
	for !p.dismissed.Load() {
		if p.help() {
			idleSince, yielded = time.Now(), 0
		}
		p.engine.wakeParked()
		switch idle := time.Since(idleSince); {
		case idle > spinTime:
			p.awake.Add(-1)
			p.asleep.Add(1)
			<-p.wake
			p.awake.Add(1)
			idleSince, yielded = time.Now(), 0
		case idle > yielded+spinTime/8:
			yielded = idle
			runtime.Gosched() // the host program may want this processor
		}
	}
}

// dismiss ends the workers of a pool that no run is using.
func (p *workerPool) dismiss() {
	p.dismissed.Store(true)
	if p.workers > 0 {
		close(p.wake)
	}
	p.exited.Wait()
}
