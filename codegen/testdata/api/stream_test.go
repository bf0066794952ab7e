package api

import (
	"context"
	"testing"

	"harness/cache"
	"harness/cache0"
)

func stepInputs(batch, count int) *cache.StepInputs {
	return &cache.StepInputs{X: floats{[]int{batch, 2, count, 3}, ramp(batch*6*count + count)[count:]}, Pick: cache.Tensor[int64]{Data: []int64{1}}}
}

func TestStreamMatchesFeedingByHand(t *testing.T) {
	m, ctx := open(cache.New())(t), t.Context()
	stream, plain := m.NewStream(), open(cache0.New())(t).NewStream()
	for _, batch := range []int{3, 1, 4} {
		in := cache.Inputs{Past: floats{Shape: []int{batch, 2, 0, 3}}, Sum: floats{[]int{batch, 2, 1, 3}, make([]float32, batch*6)}}
		var want cache.Outputs
		var got cache.StepOutputs
		var got0 cache0.StepOutputs
		for i := range 40 {
			step := stepInputs(batch, 1+i%3)
			in.X, in.Pick = step.X, step.Pick
			ok(t, m.Run(ctx, &in, &want))
			in.Past, in.Sum = want.Present, want.SumOut
			ok(t, stream.Step(ctx, step, &got))
			ok(t, plain.Step(ctx, &cache0.StepInputs{X: floats(step.X), Pick: cache0.Tensor[int64](step.Pick)}, &got0))
			equal(t, got.Y.Data, want.Y.Data)
			equal(t, got0.Y.Data, want.Y.Data)
			state := stream.State()
			equal(t, state.Past.Shape, want.Present.Shape)
			equal(t, state.Past.Data, want.Present.Data)
			if i == 20 {
				stream = m.NewStream()
				ok(t, stream.SetState(state))
				clear(state.Past.Data) // the stream has its own copy
			}
		}
		stream.Reset()
		plain.Reset()
	}
}

func TestStreamFailures(t *testing.T) {
	m, ctx := open(cache.New())(t), t.Context()
	stream, good := m.NewStream(), stepInputs(2, 1)
	var out cache.StepOutputs
	ok(t, stream.SetState(stream.State()))
	ok(t, stream.Step(ctx, good, &out))
	saved := stream.State()

	// What is refused before the step starts leaves the stream usable.
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	fails(t, stream.Step(cancelled, good, &out), context.Canceled, "canceled")
	fails(t, stream.Step(ctx, &cache.StepInputs{X: floats{[]int{1}, ramp(1)}}, &out), cache.ErrInput, `input "x"`)
	fails(t, stream.SetState(&cache.State{Past: saved.Past, Sum: floats{saved.Sum.Shape, ramp(1)}}), cache.ErrInput, `input "sum"`)
	fails(t, stream.SetState(nil), cache.ErrInput, "nil")
	twin := stream.Clone()
	ok(t, stream.Step(ctx, good, &out))
	want := append([]float32{}, out.Y.Data...)

	bad := stepInputs(2, 1)
	bad.Pick.Data[0] = 3
	fails(t, stream.Step(ctx, bad, &out), cache.ErrInput, "out of range")
	fails(t, stream.Truncate(1), cache.ErrInput, `input "sum" is state that steps rewrite`)
	equal(t, []int{stream.Len()}, []int{2})
	fails(t, twin.Step(ctx, bad, &out), cache.ErrInput, "out of range")
	ok(t, twin.Step(ctx, good, &out))
	equal(t, out.Y.Data, want)
	ok(t, stream.SetState(saved))
	ok(t, stream.Step(ctx, good, &out))
	equal(t, out.Y.Data, want)

	ok(t, m.Close())
	fails(t, stream.Step(ctx, good, &out), cache.ErrClosed, "closed")
}

func TestStreamAllocatesNothingOnceGrown(t *testing.T) {
	stream, in := open(cache.New())(t).NewStream(), stepInputs(2, 1)
	var out cache.StepOutputs
	session := func() {
		stream.Reset()
		for range 100 {
			ok(t, stream.Step(context.Background(), in, &out))
		}
	}
	if n := testing.AllocsPerRun(3, session); n > 0 {
		t.Errorf("%v allocations in 100 steps", n)
	}
}
