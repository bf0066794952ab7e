// Package zoo uses packages generated from the zoo's models as a program would.
package zoo

import (
	"context"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"harness/gtcrn"
	"harness/minilm"
	silero "harness/silero_vad"
	smollm "harness/smollm_decoder"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

func noise(n int) []float32 {
	data, random := make([]float32, n), rand.New(rand.NewPCG(1, 2))
	for i := range data {
		data[i] = random.Float32() - 0.5
	}
	return data
}

func noAllocation(t *testing.T, runs int, step func() error) {
	if n := testing.AllocsPerRun(runs, func() { ok(t, step()) }); n > 0 {
		t.Errorf("%v allocations a step", n)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// length returns short, or full if ONNXC_FULL is set.
func length(short, full int) int {
	if os.Getenv("ONNXC_FULL") != "" {
		return full
	}
	return short
}

func TestGTCRNStream(t *testing.T) {
	m := must(gtcrn.New())
	defer m.Close()
	stream, signal := m.NewStream(), noise(600*514)
	start := stream.State()
	in := gtcrn.Inputs{ConvCache: start.ConvCache, TraCache: start.TraCache, InterCache: start.InterCache}
	var step gtcrn.StepInputs
	var got gtcrn.StepOutputs
	var want gtcrn.Outputs
	for frame := range slices.Chunk(signal, 514) {
		in.Mix.Data, step.Mix.Data = frame, frame
		ok(t, m.Run(ctx, &in, &want))
		in.ConvCache, in.TraCache, in.InterCache = want.ConvCacheOut, want.TraCacheOut, want.InterCacheOut
		ok(t, stream.Step(ctx, &step, &got))
		if !slices.Equal(got.Enh.Data, want.Enh.Data) {
			t.Fatal("Step differs from Run")
		}
	}
	noAllocation(t, 100, func() error { return stream.Step(ctx, &step, &got) })

	bytes, goroutines, steps := liveBytes(), runtime.NumGoroutine(), length(5000, 1_000_000)
	for range steps {
		ok(t, stream.Step(ctx, &step, &got))
	}
	growth := liveBytes() - bytes
	t.Logf("%d steps add %d bytes", steps, growth)
	if growth > 100_000 || runtime.NumGoroutine() > goroutines+runtime.GOMAXPROCS(0) {
		t.Error("memory or goroutines grew")
	}

	streams := make([]*gtcrn.Stream, 1000)
	for i := range streams {
		streams[i] = m.NewStream()
		ok(t, streams[i].Step(ctx, &step, &got))
		ok(t, streams[i].Step(ctx, &step, &got))
	}
	growth = liveBytes() - bytes
	t.Logf("1,000 streams take %d bytes", growth)
	if growth > 150e6 {
		t.Error("that is over 150 MB")
	}
	runtime.KeepAlive(streams)
}

func TestSileroStream(t *testing.T) {
	m := must(silero.New())
	defer m.Close()
	stream := m.NewStream()
	var in silero.Inputs
	in.State.Data, in.Sr.Data, in.Input.Shape = make([]float32, 2*2*128), []int64{16000}, []int{2, 576}
	var step silero.StepInputs
	var got silero.StepOutputs
	var want silero.Outputs
	for frame := range slices.Chunk(noise(600*2*576), 2*576) {
		in.Input.Data = frame
		step.Input, step.Sr = in.Input, in.Sr
		ok(t, m.Run(ctx, &in, &want))
		in.State = want.StateN
		ok(t, stream.Step(ctx, &step, &got))
		if !slices.Equal(got.Output.Data, want.Output.Data) {
			t.Fatal("Step differs from Run")
		}
	}
	noAllocation(t, 100, func() error { return stream.Step(ctx, &step, &got) })
}

func TestDecoderStream(t *testing.T) {
	m := must(smollm.New())
	defer m.Close()
	stream, ones := m.NewStream(), slices.Repeat([]int64{1}, 100)
	var in smollm.Inputs
	var step smollm.StepInputs
	var got smollm.StepOutputs
	var want smollm.Outputs
	inputs, outputs := reflect.ValueOf(&in).Elem(), reflect.ValueOf(&want).Elem()
	step.InputIDs.Data = []int64{5, 700, 31}
	for total := 3; total < 53; total++ {
		step.AttentionMask.Data = ones[:total]
		in.InputIDs, in.AttentionMask = step.InputIDs, step.AttentionMask
		ok(t, m.Run(ctx, &in, &want))
		for i := 1; i < outputs.NumField(); i++ {
			inputs.Field(i + 1).Set(outputs.Field(i))
		}
		ok(t, stream.Step(ctx, &step, &got))
		if !slices.Equal(got.Logits.Data, want.Logits.Data) {
			t.Fatalf("Step differs from Run at %d tokens", total)
		}
		last := got.Logits.Data[len(got.Logits.Data)-got.Logits.Shape[2]:]
		step.InputIDs.Data = []int64{int64(slices.Index(last, slices.Max(last)))}
	}
	stream.Reset()
	total := 0
	noAllocation(t, 10, func() error {
		total++
		step.AttentionMask.Data = ones[:total]
		return stream.Step(ctx, &step, &got)
	})
}

func TestManyShapesTakeNoMoreMemory(t *testing.T) {
	m := must(minilm.New())
	defer m.Close()
	var in minilm.Inputs
	var out minilm.Outputs
	ones := slices.Repeat([]int64{1}, 400)
	run := func(batch, tokens int) {
		for i := range reflect.TypeOf(in).NumField() {
			reflect.ValueOf(&in).Elem().Field(i).Set(reflect.ValueOf(minilm.Tensor[int64]{Shape: []int{batch, tokens}, Data: ones[:batch*tokens]}))
		}
		ok(t, m.Run(ctx, &in, &out))
	}
	// 2,000 shapes have at most 400 tokens in all, and the first 40 at most 16.
	most, shapes := length(16, 400), length(40, 2000)
	run(1, most)
	run(most, 1)
	bytes, count, peak := liveBytes(), 0, int64(0)
	for area := 1; count < shapes; area++ {
		for batch := 1; batch <= area && count < shapes; batch++ {
			if area%batch == 0 {
				run(batch, area/batch)
				count++
			}
		}
		peak = max(peak, liveBytes())
	}
	t.Logf("%d bytes after the largest shape, at most %d over %d others", bytes, peak, shapes)
	if peak > bytes*3/2 {
		t.Error("memory grew")
	}
}

func BenchmarkGTCRN(b *testing.B) {
	m := must(gtcrn.New())
	defer m.Close()
	stream := m.NewStream()
	start, mix := stream.State(), gtcrn.Tensor[float32]{Data: noise(514)}
	b.Run("Run", func(b *testing.B) {
		in := gtcrn.Inputs{Mix: mix, ConvCache: start.ConvCache, TraCache: start.TraCache, InterCache: start.InterCache}
		for out := new(gtcrn.Outputs); b.Loop(); {
			ok(b, m.Run(ctx, &in, out))
		}
	})
	b.Run("Step", func(b *testing.B) {
		for in, out := (&gtcrn.StepInputs{Mix: mix}), new(gtcrn.StepOutputs); b.Loop(); {
			ok(b, stream.Step(ctx, in, out))
		}
	})
}
