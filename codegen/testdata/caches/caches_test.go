package caches

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"harness/exported"
	"harness/grouped"
	"harness/listening"
	"harness/session"
	"harness/stacked"
)

type (
	floats = session.Tensor[float32]
	ints   = session.Tensor[int32]
)

// stepLengths has prompts, single tokens, and enough in all for several chunks of keys.
var stepLengths = []int{5, 1, 1, 3, 8, 9, 40, 1, 400, 1, 2}

func tokens(batch, count int) session.Tensor[int64] {
	t := session.Tensor[int64]{Shape: []int{batch, count}}
	for i := range batch * count {
		t.Data = append(t.Data, int64((i*i+count)%7))
	}
	return t
}

// near allows a relative L2 error.
func near(t *testing.T, what string, got, want floats, tolerance float64) {
	t.Helper()
	if !slices.Equal(got.Shape, want.Shape) {
		t.Fatalf("%s has the shape %v, want %v", what, got.Shape, want.Shape)
	}
	var difference, norm float64
	for i, x := range want.Data {
		difference, norm = math.Hypot(difference, float64(got.Data[i])-float64(x)), math.Hypot(norm, float64(x))
	}
	if !(difference <= tolerance*norm) {
		t.Fatalf("%s of shape %v has an error of %g", what, got.Shape, difference/norm)
	}
}

const cacheError, resultError = 5e-5, 2e-3

func exportedInputs(batch, count int, gains ...float32) *exported.StepInputs {
	return &exported.StepInputs{Tokens: tokens(batch, count), Gain: floats{Shape: []int{len(gains), 1, 1}, Data: gains}}
}

func TestExportedCachesFollowRun(t *testing.T) {
	m, err := exported.New()
	session.Must(t, err)
	stream, empty := m.NewStream(), floats{Shape: []int{2, 2, 0, 32}}
	want := exported.Outputs{PresentKey: empty, PresentValue: empty, PresentRows: floats{Shape: []int{2, 0, 64}}}
	for i, count := range stepLengths {
		step := exportedInputs(2, count, 1.0/3, 1e30)
		if i%3 == 2 {
			step = exportedInputs(2, count, 3)
		}
		in := exported.Inputs{Tokens: step.Tokens, Gain: step.Gain, PastKey: want.PresentKey, PastValue: want.PresentValue, PastRows: want.PresentRows}
		var got exported.StepOutputs
		session.Must(t, m.Run(t.Context(), &in, &want))
		session.Must(t, stream.Step(t.Context(), step, &got))
		state := stream.State()
		near(t, "y", got.Y, want.Y, resultError)
		near(t, "the keys", state.PastKey, want.PresentKey, cacheError)
		near(t, "the values", state.PastValue, want.PresentValue, cacheError)
		near(t, "state that is no cache", state.PastRows, want.PresentRows, 0)
		for j, x := range want.PresentRows.Data[:32] {
			if want.PresentValue.Data[j] != x*(1.0/3) || slices.Equal(state.PastValue.Data[:32], want.PresentValue.Data[:32]) {
				t.Fatal("Run has rounded the values, or the stream has not")
			}
		}
		session.Must(t, stream.SetState(state))
		if !reflect.DeepEqual(stream.State(), state) {
			t.Fatal("SetState(State()) changes the state")
		}
	}
}

func TestExportedStream(t *testing.T) {
	m, err := exported.New()
	session.Must(t, err)
	session.New(m.NewStream, func(_ int, tokens []int64) *exported.StepInputs {
		return &exported.StepInputs{Tokens: session.Row(tokens...), Gain: floats{Data: []float32{1}}}
	}).CheckDisturbances(t)

	streams, out := []*exported.Stream{m.NewStream(), m.NewStream()}, make([]exported.StepOutputs, 2)
	twin, nan := m.NewStream(), float32(math.NaN())
	for i, count := range stepLengths {
		in := []exported.StepInputs{*exportedInputs(1, count, 1), *exportedInputs(1, 1, 1)}
		if i == 0 {
			in[1].Gain.Data[0] = nan
		}
		var want exported.StepOutputs
		session.Must(t, m.StepAll(t.Context(), streams, in, out))
		session.Must(t, twin.Step(t.Context(), &in[0], &want))
		near(t, "y", out[0].Y, want.Y, resultError)
		if !math.IsNaN(float64(out[1].Y.Data[0])) || !math.IsNaN(float64(streams[1].State().PastValue.Data[0])) {
			t.Fatal("a NaN has left the cache")
		}
	}
}

// Sequences of different lengths write over the padding of the shorter, which a failure must put back.
func TestRaggedGroupedQueries(t *testing.T) {
	m, err := grouped.New()
	session.Must(t, err)
	stream, empty := m.NewStream(), floats{Shape: []int{2, 2, 0, 64}}
	want := grouped.Outputs{PresentKey: empty, PresentValue: empty}
	for i, count := range []int{390, 1, 1, 1} {
		total := int32(stream.Len() + count)
		step := grouped.StepInputs{Tokens: tokens(2, count), Last: ints{Data: []int32{total - 1, total - 20}}, Total: ints{Data: []int32{total}}}
		var got grouped.StepOutputs
		before, bad := stream.State(), step
		bad.Last.Data = []int32{0, 1000}
		if i > 0 && (stream.Step(t.Context(), &bad, &got) == nil || !reflect.DeepEqual(stream.State(), before)) {
			t.Fatalf("step %d: a bad length passed, or changed the state", i)
		}
		in := grouped.Inputs{Tokens: step.Tokens, Last: step.Last, Total: step.Total, PastKey: want.PresentKey, PastValue: want.PresentValue}
		session.Must(t, m.Run(t.Context(), &in, &want))
		session.Must(t, stream.Step(t.Context(), &step, &got))
		near(t, "y", got.Y, want.Y, resultError)
		near(t, "the values", stream.State().PastValue, want.PresentValue, cacheError)
	}
}

func stackedDecoder(t *testing.T, options ...stacked.Option) session.Decoder[*stacked.Stream, stacked.StepInputs, stacked.StepOutputs, stacked.State] {
	return session.New(func() *stacked.Stream {
		m, err := stacked.New(options...)
		session.Must(t, err)
		return m.NewStream()
	}, func(_ int, tokens []int64) *stacked.StepInputs {
		return &stacked.StepInputs{Tokens: session.Row(tokens...)}
	})
}

func TestKeysAndValuesInOneTensor(t *testing.T) {
	d := stackedDecoder(t)
	d.CheckDisturbances(t)
	d.CheckNoCopy(t)
}

func TestACacheTakesHalfTheMemory(t *testing.T) {
	const positions, floatBytes = 8192, 8192 * 2 * 2 * 64 * 4
	d := stackedDecoder(t, stacked.WithMemoryLimit(floatBytes*6/10))
	stream := d.NewStream()
	session.Must(t, stream.SetState(&stacked.State{Past: floats{Shape: []int{2, 1, 2, positions, 64}, Data: make([]float32, floatBytes/4)}}))
	d.Step(t, stream, 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	stream.Clone() // which has room for half as much again
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > floatBytes*8/10 {
		t.Errorf("a clone takes %d bytes for %d of floats", used, floatBytes)
	}
}

func TestCacheThatIsSetOnce(t *testing.T) {
	m, err := listening.New()
	session.Must(t, err)
	audio := floats{Shape: []int{1, 1, 500, 16}}
	for i := range 500 * 16 {
		audio.Data = append(audio.Data, float32(math.Sin(float64(i*i))))
	}
	d := session.New(m.NewStream, func(past int, tokens []int64) *listening.StepInputs {
		return &listening.StepInputs{Tokens: session.Row(tokens...), Audio: audio, Cached: session.Tensor[bool]{Data: []bool{past > 0}}}
	})
	d.CheckDisturbances(t)

	stream, want := m.NewStream(), listening.Outputs{PresentSelf: floats{Shape: []int{1, 1, 0, 16}}}
	for _, count := range stepLengths {
		step := d.Inputs(stream.Len(), tokens(1, count).Data)
		in := listening.Inputs{Tokens: step.Tokens, Audio: audio, Cached: step.Cached, PastSelf: want.PresentSelf, PastEncoder: audio}
		var got listening.StepOutputs
		session.Must(t, m.Run(t.Context(), &in, &want))
		session.Must(t, stream.Step(t.Context(), step, &got))
		near(t, "y", got.Y, want.Y, resultError)
		near(t, "the encoder's cache", stream.State().PastEncoder, audio, cacheError)
	}
}
