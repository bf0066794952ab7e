package engine

import (
	"sync/atomic"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// PlainFunc calls a plain Go kernel with the seat's Work. It captures nothing, so making one is free.
type PlainFunc func(f *Frame, s *Seat) error

// Seat is what one thread needs to call a plain Go kernel.
type Seat struct {
	Work   kernels.Schedule
	memory unsafe.Pointer // for scratch; nil in the first seat, which has the kernel's own
	ints   [ShapeInts]int // the shapes and strides that the kernel is given
	used   int
	_      [cacheLine]byte
}

// plainCall is the plain Go kernel under way.
type plainCall struct {
	body   PlainFunc
	caller Seat
	seats  []Seat
	failed atomic.Bool
}

// Ints returns a copy of ns that lasts for the present call, without allocating.
func (s *Seat) Ints(ns ...int) []int {
	kept := s.ints[s.used:][:len(ns):len(ns)]
	s.used += len(ns)
	for i, n := range ns { //nolint:staticcheck // a call of copy takes longer for so few
		kept[i] = n
	}
	return kept
}

// TensorOn is TensorAt for one thread's call.
func TensorOn[T any](s *Seat, data unsafe.Pointer, shape ...int) kernels.Tensor[T] {
	return kernels.Tensor[T]{Shape: s.Ints(shape...), Data: Elements[T](data, kernels.ElementCount(shape))}
}

// StridedOn returns a strided part of the count elements at data, for one thread's call.
func StridedOn[T any](s *Seat, data unsafe.Pointer, count, offset int, strides ...int) kernels.Strided[T] {
	return kernels.Strided[T]{Data: Elements[T](data, count), Offset: offset, Strides: s.Ints(strides...)}
}

// PartAt returns some of the elements at data, for a kernel that goes element by element and so needs no shape.
func PartAt[T any](data unsafe.Pointer, first, end int) kernels.Tensor[T] {
	return kernels.Tensor[T]{Data: Elements[T](data, end)[first:]}
}

// Schedule runs a plain Go kernel, which may divide its work among threads, and ends the run if that refuses its data.
func (f *Frame) Schedule(who string, body PlainFunc) {
	if f.plain == nil {
		f.plain = &plainCall{caller: Seat{Work: kernels.WholeSchedule(f)}}
	}
	caller := &f.plain.caller
	f.plain.body, caller.used = body, 0
	caller.Work.Restart()
	f.Check(who, body(f, caller))
}

// Divide implements kernels.Crew.
func (f *Frame) Divide(items, itemCycles, ownBytes int) bool {
	cycles := int64(min(uint(max(itemCycles, 1)), CallCycles))
	wanted := f.threadsFor(int64(items), int64(items)*cycles)
	if wanted < 2 {
		return false
	}
	f.plain.failed.Store(false)
	if !f.tryThreads(int64(items), cycles, wanted, ownBytes) {
		return false
	}
	for i := range f.plain.seats {
		f.plain.seats[i].memory = nil // the frame may give it up
	}
	f.Poll()
	return !f.plain.failed.Load()
}

// tryThreads shares the items among threads, and reports whether it found any.
func (f *Frame) tryThreads(items, itemCycles int64, wanted, ownBytes int) bool {
	pool, threads := f.engine.borrowPool(wanted)
	if pool == nil {
		return false
	}
	defer pool.finish()
	seats := f.seatsFor(threads, ownBytes)
	job := shareJob{
		frame: f, body: runPart, scratch: unsafe.Pointer(&seats[0]), scratchStride: int(unsafe.Sizeof(seats[0])),
		least: claimCycles/itemCycles + 1, most: CallCycles / itemCycles,
	}
	pool.start(job, items, len(seats))
	pool.work(0)
	return true
}

// seatsFor returns a seat for each thread, or for as many as there is room for. Their memory is
// surplus, so that the threads never decide whether a run is within its limit.
func (f *Frame) seatsFor(threads, ownBytes int) []Seat {
	var memory unsafe.Pointer
	if ownBytes > 0 {
		fitting := min(int64(max(f.scratch.size, f.scratch.charged))+f.room(), maxBlockBytes) / int64(ownBytes)
		threads = int(min(int64(threads), 1+fitting))
		memory = f.fit(&f.scratch, (threads-1)*ownBytes, 0, false)
	}
	if len(f.plain.seats) < threads {
		f.plain.seats = make([]Seat, threads)
	}
	seats := f.plain.seats[:threads]
	for i := 1; i < threads; i++ {
		seats[i].memory = unsafe.Add(memory, (i-1)*ownBytes)
	}
	return seats
}

// runPart only notes a failure or a panic. The caller's goroutine meets it again, in order.
func runPart(f *Frame, seat unsafe.Pointer, first, end int) {
	call, s := f.plain, (*Seat)(seat)
	if call.failed.Load() {
		return
	}
	defer func() {
		s.Work = kernels.Schedule{}
		if recover() != nil {
			call.failed.Store(true)
		}
	}()
	s.Work, s.used = kernels.PartSchedule((*partCrew)(f), first, end, s.memory), 0
	if call.body(f, s) != nil {
		call.failed.Store(true)
	}
}

// partCrew is the kernels.Crew of a part, which may run on a worker.
type partCrew Frame

func (*partCrew) Divide(_, _, _ int) bool { return false }
func (c *partCrew) Poll()                 { (*Frame)(c).heedContext() }
