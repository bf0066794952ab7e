// Package engine is what surrounds the kernels in a generated package: frames, workers,
// streams and weights.
package engine

import (
	"context"
	"math"
	"runtime"
	"sync"
	"time"
	"unsafe"
	"weak"
)

// Info describes the model that the package was generated from.
type Info struct {
	Producer, ProducerVersion string
	Graph, Doc, Domain        string
	ModelVersion              int64
	Properties                map[string]string // the model's metadata_props
	SourceHash                string            // SHA-256 of the ONNX file followed by its external data
	CompilerVersion           string            // of onnxc
}

// Option configures a Model.
type Option func(*settings)

type settings struct {
	threads     int
	maxRuns     int
	maxBatch    int
	memoryLimit int64
	custom      map[string]any // the functions of custom operators, each of its own type
	weights     weightsSource
}

// WithThreads bounds the threads that the Model's runs use together, counting the callers'
// own. 0, the default, follows GOMAXPROCS. Results do not depend on it.
func WithThreads(n int) Option { return func(s *settings) { s.threads = n } }

// WithMemoryLimit bounds the working memory and outputs that each run holds, with what it
// keeps from earlier runs; one that needs more fails with ErrLimit.
// 0 means the default: 4 GiB, or 1 GiB where addresses have 32 bits.
func WithMemoryLimit(bytes int64) Option { return func(s *settings) { s.memoryLimit = bytes } }

// Spec describes a graph's boundary to the code that checks it.
type Spec struct {
	Name    string // of the package and, if that has named graphs, of the graph
	Inputs  []InputSpec
	Outputs []string // as errors name them
	States  []StateSpec
	// Likely has, for each symbol, a size or ^k for the first symbol that it goes with. It settles
	// an input that has no Shape, where nothing else does. It is nil if no two go together.
	Likely []int
	Rules  []SizeRule
}

// Engine holds what the runs of one Model share.
type Engine struct {
	settings
	name        string // of the package; empty until Open has succeeded
	segments    [SegmentCount]unsafe.Pointer
	unmap       func() error
	weightsHash string // see WeightsHash
	extraPace   int64
	turns       runTurns

	mu      sync.Mutex
	drained sync.Cond // signals that running has come down to 0
	running int
	closed  bool
	pool    *workerPool
	admission
	combiner
	// Frames that no run holds. The latest is reused first, so that surplus ones grow old,
	// and the old are left to the garbage collector.
	recent []*Frame
	old    []weak.Pointer[Frame]
	timer  *time.Timer // counts ticks for as long as there are frames
	ticks  int
	timing bool
}

// tickPeriod is the unit in which idle memory ages.
const tickPeriod = time.Second

// Open applies the options. supported tells whether the kernels can run on this processor.
func (e *Engine) Open(name string, supported bool, options []Option) error {
	spec := Spec{Name: name}
	for _, option := range options {
		if option != nil {
			option(&e.settings)
		}
	}
	switch {
	case !supported:
		return spec.Error(nil, "the package has no kernels for this processor or for the purego tag; regenerate it with purego in --target")
	case e.threads < 0:
		return spec.Error(ErrInput, "WithThreads: the count is negative")
	case e.maxRuns < 0:
		return spec.Error(ErrInput, "WithMaxRuns: the count is negative")
	case e.maxBatch < 0:
		return spec.Error(ErrInput, "WithMaxBatch: the count is negative")
	case e.memoryLimit < 0:
		return spec.Error(ErrInput, "WithMemoryLimit: the limit is negative")
	case e.memoryLimit == 0 && (math.MaxInt == math.MaxInt32 || runtime.GOARCH == "wasm"):
		e.memoryLimit = 1 << 30
	case e.memoryLimit == 0:
		e.memoryLimit = 4 << 30
	}
	if e.maxBatch == 0 {
		e.maxBatch = defaultMaxBatch
	}
	if e.maxRuns > 0 {
		e.turns.taken, e.turns.bubbled = make(chan struct{}, e.maxRuns), inBubble()
	}
	e.name, e.drained.L = name, &e.mu
	return nil
}

// Acquire starts a run of a graph, in a frame that any graph may have used.
// The caller must defer the frame's Release.
func (e *Engine) Acquire(ctx context.Context, spec *Spec) (*Frame, error) {
	c, err := e.beginCall(ctx, spec)
	if err != nil {
		return nil, err
	}
	f := e.takeFrame()
	e.mu.Unlock()
	f.ctx, f.spec, f.caller = ctx, spec, c
	return f, nil
}

// beginCall waits until a call may compute, or its context has ended. Unless it fails, it returns
// with mu locked, and endCall must follow.
func (e *Engine) beginCall(ctx context.Context, spec *Spec) (*caller, error) {
	switch {
	case e.name == "":
		return nil, &runError{"the Model was not made by New", ErrClosed}
	case ctx == nil:
		return nil, spec.Error(ErrInput, "the context is nil")
	}
	if err := e.turns.await(ctx); err != nil {
		return nil, spec.Error(err, "run stopped while it waited for its turn: "+err.Error())
	}
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		e.turns.end()
		return nil, spec.Error(ErrClosed, "the model is closed")
	}
	e.running++
	c := e.newCaller()
	c.enter(ctx)
	return c, nil
}

// endCall needs mu, which it unlocks.
func (e *Engine) endCall(c *caller) {
	c.leave(false)
	e.idle = append(e.idle, c)
	e.running--
	if e.running == 0 && e.closed {
		e.drained.Broadcast()
	}
	e.mu.Unlock()
	e.turns.end()
}

// takeFrame returns the frame that was last released, or else an old or a new one. The caller holds mu.
func (e *Engine) takeFrame() *Frame {
	if last := len(e.recent) - 1; last >= 0 {
		f := e.recent[last]
		e.recent[last] = nil
		e.recent = e.recent[:last]
		return f
	}
	for last := len(e.old) - 1; last >= 0; last-- {
		f := e.old[last].Value()
		e.old = e.old[:last]
		if f != nil {
			return f
		}
	}
	return e.newFrame()
}

func (e *Engine) newFrame() *Frame { return &Frame{engine: e, weights: e.segments, trimmed: e.ticks} }

// putFrame keeps a frame that has forgotten its run. The caller holds mu.
func (e *Engine) putFrame(f *Frame) {
	f.released = e.ticks
	if f.released-f.trimmed >= 2 {
		f.trimmed = f.released
		f.trim()
	}
	if !e.timing && !inBubble() {
		e.startTimer()
	}
	switch {
	case Instrumented:
	case e.timing:
		e.recent = append(e.recent, f)
	default: // no timer would age it
		e.old = append(e.old, weak.Make(f))
	}
}

// Release ends a run, and stores in err the error with which a step ended it.
func (f *Frame) Release(err *error) {
	e, spec, c, failure := f.engine, f.spec, f.caller, recover()
	f.forget()
	e.mu.Lock()
	e.putFrame(f)
	e.endCall(c)
	if failure != nil {
		*err = spec.errorFor(failure)
	}
}

// errorFor returns the error of a run that has panicked.
func (s *Spec) errorFor(failure any) error {
	switch failure := failure.(type) {
	case *runError:
		return failure
	case runtime.Error:
		return s.Error(failure, "internal error: "+failure.Error())
	}
	panic(failure)
}

func (e *Engine) startTimer() {
	e.timing = true
	if e.timer == nil {
		e.timer = time.AfterFunc(tickPeriod, e.tick)
	} else {
		e.timer.Reset(tickPeriod)
	}
}

// tick lets go of frames that have lain idle for a whole period, and with the last, of the workers.
func (e *Engine) tick() {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := e.recent[:0]
	for _, f := range e.recent {
		if f.released < e.ticks {
			e.old = append(e.old, weak.Make(f))
		} else {
			kept = append(kept, f)
		}
	}
	clear(e.recent[len(kept):])
	e.recent, e.timing = kept, false
	e.ticks++
	if len(kept) > 0 || e.running > 0 {
		e.startTimer()
	} else {
		e.rest()
	}
}

// rest gives up what an engine without runs does not need.
func (e *Engine) rest() {
	e.idle, e.batches = nil, nil
	if e.pool != nil {
		e.pool.dismiss()
		e.pool = nil
	}
}

// Close waits for the runs under way and frees everything. Later calls do nothing.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	for e.running > 0 {
		e.drained.Wait()
	}
	if e.timer != nil {
		e.timer.Stop()
	}
	e.rest()
	unmap := e.unmap
	e.recent, e.old, e.unmap, e.weights.data, e.segments = nil, nil, nil, nil, [SegmentCount]unsafe.Pointer{}
	if unmap != nil {
		return unmap()
	}
	return nil
}
