package serving

import (
	"testing"
	"time"

	"serving/qwen"
	"serving/qwen16"
	"serving/qwen4"
)

type conversation[I, O any] interface {
	stream[I, O]
	Len() int
	Truncate(int) error
}

// decoder is one build of qwen3.
type decoder[S conversation[I, O], I, O any] struct {
	streamModel[S, I, O]
	inputs func(ids, mask, positions tensor[int64]) I
	logits func(*O) []float32
}

// next returns the inputs that add count tokens to a conversation.
func (d decoder[S, I, O]) next(s S, count int) I {
	return d.inputs(tokens(s.Len(), count), row(s.Len()+count, 1, 0), row(count, s.Len(), 1))
}

func (d decoder[S, I, O]) prompted(b *testing.B, count int) S {
	s := d.NewStream()
	in := d.next(s, count)
	must(b, s.Step(b.Context(), &in, new(O)))
	return s
}

// together compares a token of each of eight conversations.
func (d decoder[S, I, O]) together(b *testing.B) {
	lengths := []int{10, 25, 50, 80, 120, 170, 230, 300}
	streams := generate(len(lengths), func(i int) S { return d.prompted(b, lengths[i]) })
	in := generate(len(streams), func(i int) I { return d.next(streams[i], 1) })
	want, got := make([]O, len(in)), make([]O, len(in))
	rewind := func() {
		for i, s := range streams {
			must(b, s.Truncate(lengths[i]))
		}
	}
	compare(b, "apart", func() {
		for i, s := range streams {
			must(b, s.Step(b.Context(), &in[i], &want[i]))
		}
		rewind()
	}, "together", func() {
		must(b, d.StepAll(b.Context(), streams, in, got))
		rewind()
	})
	for i := range in {
		checkAlike(b, d.logits(&got[i]), d.logits(&want[i]))
	}
}

// growth reports the greatest ratio of a step's time to the median of its neighbours', and the time of a late step.
func (d decoder[S, I, O]) growth(b *testing.B, prompt, length int) {
	const reach = 8
	var out O
	var times []time.Duration
	for b.Loop() {
		times = nil
		for s := d.prompted(b, prompt); s.Len() < length; {
			in := d.next(s, 1)
			times = append(times, timed(func() { must(b, s.Step(b.Context(), &in, &out)) }))
		}
	}
	worst := 0.0
	for i, took := range times {
		worst = max(worst, float64(took)/float64(median(times[max(i-reach, 0):min(i+reach+1, len(times))])))
	}
	b.ReportMetric(worst, "worst-ratio")
	reportTime(b, "last", median(times[len(times)-reach:]))
}

func floatDecoder(b *testing.B) decoder[*qwen.Stream, qwen.StepInputs, qwen.StepOutputs] {
	return decoder[*qwen.Stream, qwen.StepInputs, qwen.StepOutputs]{
		open(b, qwen.New, qwen.WithThreads(1), qwen.WithWeightsFile("qwen/weights.bin")),
		func(ids, mask, positions tensor[int64]) qwen.StepInputs {
			return qwen.StepInputs{InputIDs: ids, AttentionMask: mask, PositionIDs: positions}
		},
		func(o *qwen.StepOutputs) []float32 { return o.Logits.Data },
	}
}

func roundedDecoder(b *testing.B) decoder[*qwen16.Stream, qwen16.StepInputs, qwen16.StepOutputs] {
	return decoder[*qwen16.Stream, qwen16.StepInputs, qwen16.StepOutputs]{
		open(b, qwen16.New, qwen16.WithThreads(1), qwen16.WithWeightsFile("qwen16/weights.bin")),
		func(ids, mask, positions tensor[int64]) qwen16.StepInputs {
			return qwen16.StepInputs{InputIDs: ids, AttentionMask: mask, PositionIDs: positions}
		},
		func(o *qwen16.StepOutputs) []float32 { return o.Logits.Data },
	}
}

func int4Decoder(b *testing.B) decoder[*qwen4.Stream, qwen4.StepInputs, qwen4.StepOutputs] {
	return decoder[*qwen4.Stream, qwen4.StepInputs, qwen4.StepOutputs]{
		open(b, qwen4.New, qwen4.WithThreads(1), qwen4.WithWeightsFile("qwen4/weights.bin")),
		func(ids, mask, positions tensor[int64]) qwen4.StepInputs {
			return qwen4.StepInputs{InputIDs: ids, AttentionMask: mask, PositionIDs: positions}
		},
		func(o *qwen4.StepOutputs) []float32 { return o.Logits.Data },
	}
}

func BenchmarkConversations(b *testing.B) {
	b.Run("float32", func(b *testing.B) { floatDecoder(b).together(b) })
	b.Run("precision16", func(b *testing.B) { roundedDecoder(b).together(b) })
	b.Run("int4", func(b *testing.B) { int4Decoder(b).together(b) })
}

// BenchmarkGrowth takes int4 all the way, since its steps are the shortest, and the others through their last move.
func BenchmarkGrowth(b *testing.B) {
	b.Run("float32", func(b *testing.B) { floatDecoder(b).growth(b, 2700, 4096) })
	b.Run("precision16", func(b *testing.B) { roundedDecoder(b).growth(b, 2700, 4096) })
	b.Run("int4", func(b *testing.B) { int4Decoder(b).growth(b, 16, 4096) })
}
