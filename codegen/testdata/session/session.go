// Package session drives the streams of any generated decoder, and holds the checks that they share.
package session

import (
	"context"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"
)

// Tensor is a generated package's Tensor.
type Tensor[T any] = struct {
	Shape []int
	Data  []T
}

// Stream is a generated Stream of type S.
type Stream[S, In, Out, State any] interface {
	Step(ctx context.Context, in *In, out *Out) error
	Len() int
	Truncate(n int) error
	Clone() S
	State() *State
	SetState(state *State) error
}

// Decoder is a model whose first output has a row for each token.
type Decoder[S Stream[S, In, Out, State], In, Out, State any] struct {
	NewStream func() S                           // of a new Model
	Inputs    func(past int, tokens []int64) *In // a token of 1<<40 is out of range
}

// New returns a Decoder.
func New[S Stream[S, In, Out, State], In, Out, State any](newStream func() S, inputs func(int, []int64) *In) Decoder[S, In, Out, State] {
	return Decoder[S, In, Out, State]{newStream, inputs}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Step feeds tokens to a stream and returns the first output.
func (d Decoder[S, In, Out, State]) Step(t *testing.T, s S, tokens ...int64) []float32 {
	t.Helper()
	var out Out
	Must(t, s.Step(t.Context(), d.Inputs(s.Len(), tokens), &out))
	return reflect.ValueOf(out).Field(0).FieldByName("Data").Interface().([]float32)
}

// impatient is a context that is cancelled once it has been asked so many times.
type impatient struct {
	context.Context
	patience chan struct{}
}

func (c impatient) Err() error {
	select {
	case <-c.patience:
		return nil
	default:
		return context.Canceled
	}
}

func (c impatient) Done() <-chan struct{} {
	done := make(chan struct{})
	if c.Err() != nil {
		close(done)
	}
	return done
}

func cancelledAfter(polls int) context.Context {
	c := impatient{context.Background(), make(chan struct{}, polls)}
	for range polls {
		c.patience <- struct{}{}
	}
	return c
}

// CheckDisturbances checks that nothing that is undone, or fails, changes a bit of what follows.
func (d Decoder[S, In, Out, State]) CheckDisturbances(t *testing.T) {
	prompt := []int64{3, 1, 4, 1, 5}
	calm := d.NewStream()
	first := d.Step(t, calm, prompt...)
	state := calm.State()
	want := d.Step(t, calm, 2)
	same := func(after string, got, want []float32) {
		t.Helper()
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return a == b && math.Float32bits(a) == math.Float32bits(b) }) {
			t.Errorf("after %s, the results differ", after)
		}
	}
	s := d.NewStream()
	check := func(after string) {
		t.Helper()
		if s.Len() != len(prompt) || !reflect.DeepEqual(s.State(), state) {
			t.Errorf("after %s, the state differs; Len is %d", after, s.Len())
		}
		same(after, d.Step(t, s, 2), want)
		Must(t, s.Truncate(len(prompt)))
	}
	var out Out
	if s.Step(t.Context(), d.Inputs(0, []int64{1, 1 << 40}), &out) == nil || s.Len() != 0 {
		t.Errorf("a bad first step passed, or left %d positions", s.Len())
	}
	d.Step(t, s, 7, 7)
	Must(t, s.Truncate(0))
	same("Truncate(0)", d.Step(t, s, prompt...), first)
	for range 30 {
		d.Step(t, s, 6)
	}
	Must(t, s.Truncate(len(prompt)))
	check("Truncate")
	if s.Truncate(len(prompt)+1) == nil || s.Truncate(-1) == nil {
		t.Error("Truncate takes a length that the stream never had")
	}

	original := s
	s = original.Clone()
	d.Step(t, original, 7, 6)
	check("Clone")
	if s.Step(t.Context(), d.Inputs(s.Len(), []int64{6, 1 << 40}), &out) == nil {
		t.Error("a bad token passed")
	}
	check("a bad token")
	for polls := 0; ; polls += 1 + polls/3 {
		err := s.Step(cancelledAfter(polls), d.Inputs(s.Len(), slices.Repeat([]int64{6}, 40)), &out)
		if err == nil && polls > 0 {
			break
		}
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("a cancelled step gave %v", err)
		}
		check("a cancellation")
	}
	Must(t, s.SetState(state))
	check("SetState")
}

// CheckNoCopy checks that a step at 4,096 positions, on a Model that has no working memory yet,
// allocates less than one of its caches takes: a copy would have nowhere to go.
func (d Decoder[S, In, Out, State]) CheckNoCopy(t *testing.T) {
	const positions = 4096
	short := d.NewStream()
	d.Step(t, short, 1, 2, 3)
	state, cacheBytes := short.State(), 0
	for fields, i := reflect.ValueOf(state).Elem(), 0; i < fields.NumField(); i++ {
		shape, data := fields.Field(i).FieldByName("Shape").Interface().([]int), fields.Field(i).FieldByName("Data")
		if shape[len(shape)-2] == 3 {
			shape[len(shape)-2], cacheBytes = positions+1, data.Len()/3*positions*4
			data.Set(reflect.ValueOf(make([]float32, data.Len()/3*(positions+1))))
		}
	}
	s := d.NewStream()
	Must(t, s.SetState(state))
	Must(t, s.Truncate(positions))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d.Step(t, s, 1)
	runtime.ReadMemStats(&after)
	if used := int(after.TotalAlloc - before.TotalAlloc); used >= cacheBytes || s.Len() != positions+1 {
		t.Errorf("the step allocated %d bytes, where a cache has %d, and left %d positions", used, cacheBytes, s.Len())
	}
}

// Row returns a tensor of one row.
func Row[T any](data ...T) Tensor[T] { return Tensor[T]{[]int{1, len(data)}, data} }
