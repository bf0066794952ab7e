package batch

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"harness/cells"
	"harness/dense"
	"harness/listener"
	"harness/quantised"
	"harness/talker"
	"harness/wanderer"
)

// Workers and queues must be tested on a machine of any size.
func init() { runtime.GOMAXPROCS(3) }

// tensor is any package's Tensor.
type tensor[T any] = struct {
	Shape []int
	Data  []T
}

func noise(seed int, shape ...int) tensor[float32] {
	count, random := 1, rand.New(rand.NewPCG(uint64(seed), 0))
	for _, size := range shape {
		count *= size
	}
	data := make([]float32, count)
	for i := range data {
		data[i] = float32(random.NormFloat64()) * float32(1+seed%3)
	}
	return tensor[float32]{shape, data}
}

func list[T any](values ...T) tensor[T] { return tensor[T]{Data: values} }

func open[M interface{ Close() error }](m M, err error) func(*testing.T) M {
	return func(t *testing.T) M {
		t.Helper()
		ok(t, err)
		t.Cleanup(func() { ok(t, m.Close()) })
		return m
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// alike fails unless two results differ only by rounding.
func alike(t *testing.T, got, want tensor[float32]) {
	t.Helper()
	if !slices.Equal(got.Shape, want.Shape) {
		t.Errorf("the shape is %v, want %v", got.Shape, want.Shape)
		return
	}
	var errors, squares float64
	for i, w := range want.Data {
		errors, squares = errors+math.Pow(float64(got.Data[i]-w), 2), squares+math.Pow(float64(w), 2)
	}
	if !(errors <= 1e-9*squares) {
		t.Errorf("shape %v: the relative error is %g", want.Shape, math.Sqrt(errors/squares))
	}
}

// rowCounts has empty items, items that meet, and one that is too large to. They are more than one product takes.
var rowCounts = []int{1, 0, 3, 40, 1, 32, 2, 31, 30, 29, 28, 1}

// checkRunAll compares RunAll with Run, twice so that frames are used again.
func checkRunAll[I, O any](t *testing.T, run func(context.Context, *I, *O) error, runAll func(context.Context, []I, []O) error,
	input func(i, rows int) I, result func(O) tensor[float32]) {
	t.Helper()
	var in []I
	for i, rows := range rowCounts {
		in = append(in, input(i, rows))
	}
	out := make([]O, len(in))
	for range 2 {
		slices.Reverse(in)
		ok(t, runAll(t.Context(), in, out))
		for i := range in {
			var want O
			ok(t, run(t.Context(), &in[i], &want))
			alike(t, result(out[i]), result(want))
		}
	}
}

func wandering(i, rows int) wanderer.Inputs {
	return wanderer.Inputs{X: noise(i, rows, 512), Turns: list(int64(i % 4)), Left: list(i%3 == 0)}
}

func listening(i, rows int) listener.Inputs {
	frames := min(rows, 5) + 1
	return listener.Inputs{X: noise(i, 2, 256, frames), Lengths: list(int32(frames), int32(i%frames))}
}

func TestItemsGetWhatTheyWouldAlone(t *testing.T) {
	for _, c := range []struct{ threads, maxBatch int }{{1, 0}, {3, 0}, {2, 5}, {1, 1}} {
		w := open(wanderer.New(wanderer.WithThreads(c.threads), wanderer.WithMaxBatch(c.maxBatch)))(t)
		checkRunAll(t, w.Run, w.RunAll, wandering, func(o wanderer.Outputs) tensor[float32] { return o.Y })
		l := open(listener.New(listener.WithThreads(c.threads), listener.WithMaxBatch(c.maxBatch)))(t)
		checkRunAll(t, l.Run, l.RunAll, listening, func(o listener.Outputs) tensor[float32] { return o.Y })
		q := open(quantised.New(quantised.WithThreads(c.threads), quantised.WithMaxBatch(c.maxBatch)))(t)
		checkRunAll(t, q.Run, q.RunAll, func(i, rows int) quantised.Inputs { return quantised.Inputs{X: noise(i, max(rows, 1), 1024)} },
			func(o quantised.Outputs) tensor[float32] { return o.Y })
		d := open(dense.New(dense.WithThreads(c.threads), dense.WithMaxBatch(c.maxBatch)))(t)
		checkRunAll(t, d.Run, d.RunAll, func(i, rows int) dense.Inputs { return dense.Inputs{X: noise(i, 20*rows, 64)} },
			func(o dense.Outputs) tensor[float32] { return o.Y })
	}
}

func TestCellsInALoopAgreeWithTheirKernel(t *testing.T) {
	looped, kernel := open(listener.New())(t), open(cells.New())(t)
	for i := range 6 {
		in := listening(i, i)
		in.Lengths.Data[1] = int32(i / 2)
		var got listener.Outputs
		var want cells.Outputs
		ok(t, looped.Run(t.Context(), &in, &got))
		ok(t, kernel.Run(t.Context(), &cells.Inputs{X: tensor[float32](in.X), Lengths: tensor[int32](in.Lengths)}, &want))
		alike(t, got.Y, want.Y)
		alike(t, got.H, want.H)
	}
}

func talking(seed, tokens int) talker.StepInputs {
	return talker.StepInputs{X: noise(seed, 1, tokens, 512), Pick: list[int64](0)}
}

func failedItems(err error) (indices []int) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, item := range joined.Unwrap() {
			indices = append(indices, item.(*talker.ItemError).Index)
		}
	}
	return indices
}

func TestAFailedItemLeavesTheOthersWhole(t *testing.T) {
	m := open(talker.New())(t)
	var streams, twins []*talker.Stream
	for range 8 {
		streams, twins = append(streams, m.NewStream()), append(twins, m.NewStream())
	}
	out := make([]talker.StepOutputs, len(streams))
	for step := range 4 {
		var in []talker.StepInputs
		for i := range streams {
			in = append(in, talking(step+i, rowCounts[(step+i)%len(rowCounts)]+1))
		}
		given := slices.Clone(streams)
		var failing []int
		if step%2 == 1 {
			in[1].Pick.Data[0], in[2].X.Shape = 999, []int{7}
			given[4], given[5], given[7] = nil, given[0], open(talker.New())(t).NewStream()
			failing = []int{1, 2, 4, 5, 7}
		}
		err := m.StepAll(t.Context(), given, in, out)
		if !slices.Equal(failedItems(err), failing) || err != nil && (!errors.Is(err, talker.ErrInput) || !strings.HasPrefix(err.Error(), "talker: item 1: ")) {
			t.Fatalf("step %d: %v", step, err)
		}
		for i, twin := range twins {
			if !slices.Contains(failing, i) {
				var want talker.StepOutputs
				ok(t, twin.Step(t.Context(), &in[i], &want))
				alike(t, out[i].Y, want.Y)
			}
			if streams[i].Len() != twin.Len() {
				t.Errorf("step %d: stream %d has %d positions, want %d", step, i, streams[i].Len(), twin.Len())
			}
		}
	}
}

func TestCallsThatAreWrongAsAWhole(t *testing.T) {
	if _, err := talker.New(talker.WithMaxBatch(-1)); !errors.Is(err, talker.ErrInput) {
		t.Errorf("a negative batch: %v", err)
	}
	m := open(talker.New())(t)
	streams, in, out := []*talker.Stream{m.NewStream(), m.NewStream()}, []talker.StepInputs{talking(0, 1), talking(1, 1)}, make([]talker.StepOutputs, 2)
	ok(t, m.StepAll(t.Context(), nil, nil, nil))
	if err := m.StepAll(t.Context(), streams, in, out[:1]); !errors.Is(err, talker.ErrInput) {
		t.Errorf("too few outputs: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := m.StepAll(ctx, streams, in, out); !errors.Is(err, context.Canceled) || streams[0].Len()+streams[1].Len() != 0 {
		t.Errorf("a cancelled call: %v", err)
	}
	ok(t, m.Close())
	if err := m.StepAll(t.Context(), streams, in, out); !errors.Is(err, talker.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestABatchKeepsToTheMemoryLimit(t *testing.T) {
	const limit, items = 1 << 20, 64
	m := open(wanderer.New(wanderer.WithMemoryLimit(limit)))(t)
	in, out := slices.Repeat([]wanderer.Inputs{wandering(1, 32)}, items), make([]wanderer.Outputs, items)
	for i := range out {
		out[i].Y = noise(0, 32, 300)
	}
	before := heapBytes()
	ok(t, m.RunAll(t.Context(), in, out))
	if grown := heapBytes() - before; grown > limit*3/2 {
		t.Errorf("the Model holds %d bytes", grown)
	}
	alike(t, out[items-1].Y, out[0].Y)
	runtime.KeepAlive(in)
}

func TestBatchesAllocateNothing(t *testing.T) {
	m := open(talker.New())(t)
	var streams []*talker.Stream
	var in []talker.StepInputs
	for i, rows := range rowCounts {
		streams, in = append(streams, m.NewStream()), append(in, talking(i, rows+1))
	}
	out := make([]talker.StepOutputs, len(in))
	step := func() {
		ok(t, m.StepAll(t.Context(), streams, in, out))
		for _, s := range streams {
			ok(t, s.Truncate(1))
		}
	}
	step()
	if allocs := testing.AllocsPerRun(50, step); allocs > 0 {
		t.Errorf("a call allocates %v times", allocs)
	}
}

func TestBatchesInABubble(t *testing.T) {
	m := open(wanderer.New())(t)
	for range 2 {
		check := func(t *testing.T) {
			checkRunAll(t, m.Run, m.RunAll, wandering, func(o wanderer.Outputs) tensor[float32] { return o.Y })
		}
		synctest.Test(t, check)
		check(t)
	}
}
