package serving

import (
	"context"
	"testing"

	"serving/conformer"
	"serving/gtcrn"
	"serving/lstm"
	"serving/minilm"
	"serving/silero"
)

type stream[I, O any] interface {
	Step(context.Context, *I, *O) error
}

type streamModel[S, I, O any] interface {
	NewStream() S
	StepAll(context.Context, []S, []I, []O) error
}

func generate[T any](count int, item func(i int) T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func compareSteps[S stream[I, O], I, O any](b *testing.B, m streamModel[S, I, O], in []I, result func(*O) []float32) {
	newStream := func(int) S { return m.NewStream() }
	apart, together := generate(len(in), newStream), generate(len(in), newStream)
	want, got := make([]O, len(in)), make([]O, len(in))
	compare(b, "apart", func() {
		for i, s := range apart {
			must(b, s.Step(b.Context(), &in[i], &want[i]))
		}
	}, "together", func() { must(b, m.StepAll(b.Context(), together, in, got)) })
	for i := range in {
		checkAlike(b, result(&got[i]), result(&want[i]))
	}
}

func lstmFrame(i int) (in lstm.StepInputs) {
	in.Frame = noise(i, 1, 1, 257)
	return in
}

func text(seed, length int) minilm.Inputs {
	return minilm.Inputs{InputIDs: tokens(seed, length), AttentionMask: row(length, 1, 0)}
}

func compareTexts(b *testing.B, in []minilm.Inputs) {
	m := open(b, minilm.New, minilm.WithThreads(1))
	want, got := make([]minilm.Outputs, len(in)), make([]minilm.Outputs, len(in))
	compare(b, "apart", func() {
		for i := range in {
			must(b, m.Run(b.Context(), &in[i], &want[i]))
		}
	}, "together", func() { must(b, m.RunAll(b.Context(), in, got)) })
	for i := range in {
		checkAlike(b, got[i].LastHiddenState.Data, want[i].LastHiddenState.Data)
	}
}

func BenchmarkTogether(b *testing.B) {
	b.Run("lstm_stream", func(b *testing.B) {
		compareSteps(b, open(b, lstm.New, lstm.WithThreads(1)), generate(64, lstmFrame), func(o *lstm.StepOutputs) []float32 { return o.Y.Data })
	})
	b.Run("conformer_stream", func(b *testing.B) {
		in := generate(16, func(i int) conformer.StepInputs { return conformer.StepInputs{Frames: noise(i, 1, 4, 256)} })
		compareSteps(b, open(b, conformer.New, conformer.WithThreads(1)), in, func(o *conformer.StepOutputs) []float32 { return o.Y.Data })
	})
	b.Run("gtcrn", func(b *testing.B) {
		in := generate(64, func(i int) gtcrn.StepInputs { return gtcrn.StepInputs{Mix: noise(i, 1, 257, 1, 2)} })
		compareSteps(b, open(b, gtcrn.New, gtcrn.WithThreads(1)), in, func(o *gtcrn.StepOutputs) []float32 { return o.Enh.Data })
	})
	b.Run("silero_vad", func(b *testing.B) {
		in := generate(64, func(i int) silero.StepInputs { return silero.StepInputs{Input: noise(i, 1, 576)} })
		compareSteps(b, open(b, silero.New, silero.WithThreads(1)), in, func(o *silero.StepOutputs) []float32 { return o.Output.Data })
	})
	b.Run("short_texts", func(b *testing.B) { compareTexts(b, generate(32, func(i int) minilm.Inputs { return text(i, 8) })) })
	b.Run("uneven_texts", func(b *testing.B) {
		lengths := []int{5, 12, 20, 33, 60, 100, 180, 512}
		compareTexts(b, generate(len(lengths), func(i int) minilm.Inputs { return text(i, lengths[i]) }))
	})
}
