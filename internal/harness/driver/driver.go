// Package driver is the main program of the binaries that the harness builds. It serves
// requests to run generated packages, and imports the standard library only.
package driver

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"time"
	"unsafe"
)

// Package gives access to a generated package. The fields of type any hold its
// declarations of those names, whose types differ from one package to the next.
type Package struct {
	New, WithThreads, WithWeightsFile any
	Inputs, Outputs                   any // zero values
	Run                               func(ctx context.Context, model, in, out any) error
	RunAll                            func(ctx context.Context, model, in, out any) error // takes slices; nil without --batch
	Profile                           func() (totals, counts []int64)
	Instrument                        func(allocate func(bytes int) unsafe.Pointer)
	Streams                           *Streams // nil if the model has no state
}

// Request asks for one run, and perhaps for timing.
type Request struct {
	Package     string
	Inputs      []Value
	Threads     int
	Seeded      bool // the last field of the inputs is to be a source with this Seed
	Seed        uint64
	WeightsFile string
	Duration    time.Duration // if not 0, how long to time further runs for
	Callers     int           // if not 0, so many goroutines do those runs at once
	Cancel      bool          // further runs are to show how long a cancellation takes
}

// Response answers a Request.
type Response struct {
	Error        string
	Outputs      []Value
	Timing       Timing
	Cancellation time.Duration
}

// Timing is what timed runs measured.
type Timing struct {
	Backend          string // the tier that ran
	Runs             int
	Median, P99, Min time.Duration
	PerSecond        float64       // the runs of all callers, if there are some
	Allocs           int           // in a run, rounded down
	New              time.Duration // of the call that made the Model
	Totals, Counts   []int64       // as Package.Profile gives them, over the undisturbed runs
}

// Main answers requests on standard input until that ends.
func Main(packages map[string]Package) {
	requests, out := gob.NewDecoder(os.Stdin), bufio.NewWriter(os.Stdout)
	responses := gob.NewEncoder(out)
	var s server
	for {
		var request Request
		err := requests.Decode(&request)
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			err = errors.Join(responses.Encode(s.answer(packages[request.Package], request)), out.Flush())
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "driver:", err)
			os.Exit(1)
		}
	}
}

// model is the methods of a generated Model that name none of its own types.
type model interface {
	io.Closer
	Backend() string
}

// server keeps the last Model and its outputs, so that a series of runs reuses memory as a program's would.
type server struct {
	name    string
	threads int
	model   model
	out     reflect.Value
	newTime time.Duration
	memory  guardedMemory
}

func (s *server) answer(p Package, request Request) Response {
	response, err := s.run(p, request)
	if p.Instrument != nil {
		err = errors.Join(err, s.close(), s.memory.free())
	}
	if err != nil {
		return Response{Error: err.Error()}
	}
	return response
}

func (s *server) close() error {
	if s.model == nil {
		return nil
	}
	err := s.model.Close()
	s.model = nil
	return err
}

func (s *server) open(p Package, request Request) error {
	if s.model != nil && s.name == request.Package && s.threads == request.Threads {
		return nil
	}
	if err := s.close(); err != nil {
		return err
	}
	call := func(f any, args ...reflect.Value) []reflect.Value { return reflect.ValueOf(f).Call(args) }
	options := call(p.WithThreads, reflect.ValueOf(request.Threads))
	if p.WithWeightsFile != nil {
		options = append(options, call(p.WithWeightsFile, reflect.ValueOf(request.WeightsFile))...)
	}
	start := time.Now()
	results := call(p.New, options...)
	s.newTime = time.Since(start)
	if !results[1].IsNil() {
		return results[1].Interface().(error)
	}
	s.name, s.threads = request.Package, request.Threads
	s.model, s.out = results[0].Interface().(model), reflect.New(reflect.TypeOf(p.Outputs))
	return nil
}

func (s *server) run(p Package, request Request) (response Response, err error) {
	allocate := heapMemory
	if p.Instrument != nil {
		allocate = s.memory.allocate
		p.Instrument(allocate)
	}
	if err := s.open(p, request); err != nil {
		return response, err
	}
	in := reflect.New(reflect.TypeOf(p.Inputs))
	for i, v := range request.Inputs {
		at := inputField(in.Type().Elem(), i)
		if err := v.store(in.Elem().Field(at), allocate); err != nil {
			return response, fmt.Errorf("input %q: %w", in.Type().Elem().Field(at).Tag.Get("onnx"), err)
		}
	}
	if request.Seeded {
		in.Elem().Field(in.Elem().NumField() - 1).Set(reflect.ValueOf(rand.NewPCG(request.Seed, 0)))
	}
	ctx, inputs, outputs := context.Background(), in.Interface(), s.out.Interface()
	if p.RunAll != nil {
		err = s.runInCompany(p, in.Elem())
	} else {
		err = p.Run(ctx, s.model, inputs, outputs)
	}
	if err != nil {
		return response, err
	}
	for i, v := range request.Inputs {
		if at := inputField(in.Type().Elem(), i); !v.isIn(in.Elem().Field(at)) {
			return response, fmt.Errorf("the run changed input %q", in.Type().Elem().Field(at).Tag.Get("onnx"))
		}
	}
	switch {
	case request.Cancel:
		response.Cancellation, err = measureCancellation(func(ctx context.Context) error { return p.Run(ctx, s.model, inputs, outputs) })
	case request.Duration > 0:
		response.Timing, err = s.timing(p, in, request)
	default:
		for i := range s.out.Elem().NumField() {
			response.Outputs = append(response.Outputs, load(s.out.Elem().Field(i)))
		}
	}
	return response, err
}

// runInCompany runs the inputs as the first of two like items, so that their products are those of a batch.
func (s *server) runInCompany(p Package, inputs reflect.Value) error {
	pair := func(first reflect.Value) reflect.Value {
		return reflect.Append(reflect.Zero(reflect.SliceOf(first.Type())), first, first)
	}
	in, out := pair(inputs), pair(s.out.Elem())
	out.Index(1).SetZero()
	err := p.RunAll(context.Background(), s.model, in.Interface(), out.Interface())
	s.out.Elem().Set(out.Index(0))
	if items, ok := err.(interface{ Unwrap() []error }); ok {
		return errors.Unwrap(items.Unwrap()[0])
	}
	return err
}

// timing times further runs or, if the model has state, a stream's steps on the same inputs.
func (s *server) timing(p Package, in reflect.Value, request Request) (t Timing, err error) {
	callers := make([]caller, max(request.Callers, 1))
	for i := range callers {
		inputs, outputs := in.Interface(), reflect.New(reflect.TypeOf(p.Outputs)).Interface()
		callers[i].run = func() error { return p.Run(context.Background(), s.model, inputs, outputs) }
		if p.Streams != nil {
			// The time of a rewind would count against the callers, so a state that does not grow goes on.
			if callers[i], err = p.Streams.at(s.model, in.Elem(), request.Callers == 0); err != nil {
				return t, err
			}
		}
		if err := callers[i].once(); err != nil {
			return t, err
		}
	}
	if request.Callers > 0 {
		t, err = measureCallers(callers, request.Duration)
	} else {
		t, err = measure(callers[0], p.Profile, request.Duration)
	}
	t.New, t.Backend = s.newTime, s.model.Backend()
	return t, err
}
