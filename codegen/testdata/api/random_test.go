package api

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"harness/noisy"
	"harness/noisy0"
)

func noisyInputs(count int, source rand.Source) *noisy.Inputs {
	zeros := noisy.Tensor[float32]{Data: make([]float32, count)}
	return &noisy.Inputs{Rand_2: zeros, Sum: zeros, Rand: source}
}

func TestSameSourceGivesSameNumbers(t *testing.T) {
	const count = 1_000_003
	var one, many noisy.Outputs
	m, in := open(noisy.New(noisy.WithThreads(1)))(t), noisyInputs(count, rand.NewPCG(1, 2))
	ok(t, m.Run(t.Context(), in, &one))
	ok(t, open(noisy.New(noisy.WithThreads(4)))(t).Run(t.Context(), noisyInputs(count, rand.NewPCG(1, 2)), &many))
	equal(t, many.SumOut.Data, one.SumOut.Data)
	equal(t, many.Seeded.Data, one.Seeded.Data)

	var plain noisy0.Outputs
	zeros := noisy0.Tensor[float32](in.Sum)
	ok(t, open(noisy0.New())(t).Run(t.Context(), &noisy0.Inputs{Rand_2: zeros, Sum: zeros, Rand: rand.NewPCG(1, 2)}, &plain))
	equal(t, plain.Seeded.Data, one.Seeded.Data)
	for i, want := range plain.SumOut.Data {
		if got := one.SumOut.Data[i]; !(math.Abs(float64(got-want)) < 1e-5) {
			t.Fatalf("normal number %d is %v, but %v at -O0", i, got, want)
		}
	}

	ok(t, m.Run(t.Context(), in, &many))
	if slices.Equal(many.SumOut.Data, one.SumOut.Data) {
		t.Error("the source has not advanced")
	}
}

func TestRunsWithoutASourceDiffer(t *testing.T) {
	var first, second, other noisy.Outputs
	m, in := open(noisy.New())(t), noisyInputs(100, nil)
	ok(t, m.Run(t.Context(), in, &first))
	ok(t, m.Run(t.Context(), in, &second))
	ok(t, open(noisy.New())(t).Run(t.Context(), in, &other))
	equal(t, other.Seeded.Data, first.Seeded.Data)
	if slices.Equal(first.Seeded.Data, second.Seeded.Data) || slices.Equal(first.SumOut.Data, second.SumOut.Data) || slices.Equal(first.SumOut.Data, other.SumOut.Data) {
		t.Error("two runs drew the same numbers")
	}
	for _, in.Rand = range []rand.Source{nil, rand.NewPCG(1, 2)} {
		if allocs := testing.AllocsPerRun(20, func() { ok(t, m.Run(t.Context(), in, &first)) }); allocs != 0 {
			t.Errorf("a run allocates %v times", allocs)
		}
	}
}

func TestStepsDrawAsRunsDo(t *testing.T) {
	m, in := open(noisy.New())(t), noisyInputs(300, rand.NewPCG(3, 4))
	stream, step := m.NewStream(), &noisy.StepInputs{Rand_2: in.Rand_2, Rand: rand.NewPCG(3, 4)}
	for range 3 {
		var want noisy.Outputs
		ok(t, m.Run(t.Context(), in, &want))
		in.Sum = want.SumOut
		ok(t, stream.Step(t.Context(), step, &noisy.StepOutputs{}))
		equal(t, stream.State().Sum.Data, want.SumOut.Data)
		ok(t, stream.SetState(stream.State()))
	}
}
