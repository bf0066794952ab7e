package decoders

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"harness/grouped"
	"harness/grouped0"
	"harness/half"
	"harness/merged"
	"harness/session"
	"harness/stacked"
	"harness/standard"
)

type (
	floats = session.Tensor[float32]
	ints   = session.Tensor[int32]
)

func streams[M interface{ NewStream() S }, S, O any](t *testing.T, open func(...O) (M, error)) func() S {
	return func() S {
		m, err := open()
		session.Must(t, err)
		return m.NewStream()
	}
}

func groupedInputs(past int, tokens []int64) *grouped.StepInputs {
	total := int32(past + len(tokens))
	return &grouped.StepInputs{Tokens: session.Row(tokens...), Last: ints{Data: []int32{total - 1}}, Total: ints{Data: []int32{total}}}
}

func TestGroupQueryAttention(t *testing.T) {
	d := session.New(streams(t, grouped.New), groupedInputs)
	d.CheckDisturbances(t)
	d.CheckNoCopy(t)
}

// Sequences of different lengths write over the padding of the shorter, which a failure must put back.
func TestRaggedBatchMatchesFeedingByHand(t *testing.T) {
	m, err := grouped0.New()
	session.Must(t, err)
	stream, ctx := streams(t, grouped.New)(), t.Context()
	empty := floats{Shape: []int{2, 2, 0, 64}}
	in := grouped0.Inputs{PastKey: empty, PastValue: empty}
	var want grouped0.Outputs
	var got grouped.StepOutputs
	for i := range int32(20) {
		step := grouped.StepInputs{Tokens: grouped.Tensor[int64]{Shape: []int{2, 1}, Data: []int64{int64(i % 8), 2}}}
		if i == 0 {
			step.Tokens = grouped.Tensor[int64]{Shape: []int{2, 4}, Data: []int64{1, 2, 3, 4, 5, 6, 0, 0}}
		}
		step.Last.Data, step.Total.Data = []int32{3 + i, 1 + i}, []int32{4 + i}

		before, bad := stream.State(), step
		bad.Last.Data = []int32{0, 1000}
		if i > 0 && (stream.Step(ctx, &bad, &got) == nil || !reflect.DeepEqual(stream.State(), before)) {
			t.Fatalf("step %d: a bad length passed, or changed the state", i)
		}

		in.Tokens, in.Last, in.Total = session.Tensor[int64](step.Tokens), ints(step.Last), ints(step.Total)
		session.Must(t, m.Run(ctx, &in, &want))
		in.PastKey, in.PastValue = want.PresentKey, want.PresentValue
		session.Must(t, stream.Step(ctx, &step, &got))
		near(t, got.Y.Data, want.Y.Data)
		near(t, stream.State().PastValue.Data, want.PresentValue.Data)
	}
}

func near(t *testing.T, got, want []float32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
		t.Fatalf("got %v, want %v", got[:min(len(got), 8)], want[:min(len(want), 8)])
	}
}

func TestAttention(t *testing.T) {
	d := session.New(streams(t, standard.New), func(_ int, tokens []int64) *standard.StepInputs {
		return &standard.StepInputs{Tokens: session.Row(tokens...)}
	})
	d.CheckDisturbances(t)
	d.CheckNoCopy(t)
}

func TestKeysAndValuesInOneTensor(t *testing.T) {
	d := session.New(streams(t, stacked.New), func(_ int, tokens []int64) *stacked.StepInputs {
		return &stacked.StepInputs{Tokens: session.Row(tokens...)}
	})
	d.CheckDisturbances(t)
	d.CheckNoCopy(t)
}

func TestFloat16Cache(t *testing.T) {
	d := session.New(streams(t, half.New), func(_ int, tokens []int64) *half.StepInputs {
		return &half.StepInputs{Tokens: session.Row(tokens...)}
	})
	d.CheckDisturbances(t)
	d.CheckNoCopy(t)
}

func TestStateThatIsSetOnce(t *testing.T) {
	audio := float32(10)
	d := session.New(streams(t, merged.New), func(past int, tokens []int64) *merged.StepInputs {
		return &merged.StepInputs{Tokens: session.Row(tokens...), Audio: session.Row(audio, 1), Cached: merged.Tensor[bool]{Data: []bool{past > 0}}}
	})
	d.CheckDisturbances(t)
	s := d.NewStream()
	near(t, d.Step(t, s, 1, 2), []float32{3 - 11})
	audio = 20
	near(t, d.Step(t, s, 4), []float32{7 - 11})
	near(t, d.Step(t, s.Clone(), 1), []float32{8 - 11})
	session.Must(t, s.Truncate(0))
	near(t, d.Step(t, s, 5), []float32{5 - 21})
	near(t, d.Step(t, s, 1), []float32{6 - 21})
}
