package long

import (
	"context"
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"

	"harness/plain"
	"harness/spectrum"
)

func noise(count int) []float32 {
	values, random := make([]float32, count), rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = random.Float32()
	}
	return values
}

// countingContext ends once it has been asked a number of times.
type countingContext struct {
	context.Context
	asked atomic.Int64
	most  int64
}

func (c *countingContext) Err() error {
	if c.asked.Add(1) > c.most {
		return context.Canceled
	}
	return nil
}

func checkSpectrum(t *testing.T, m *spectrum.Model, batch, frames int) {
	t.Helper()
	samples := 512 + 128*(frames-1)
	in, out := spectrum.Inputs{X: spectrum.Tensor[float32]{Shape: []int{batch, samples, 1}, Data: noise(batch * samples)}}, spectrum.Outputs{}
	if err := m.Run(t.Context(), &in, &out); err != nil {
		t.Fatal(err)
	}
	for row := batch*frames - 1; row >= 0; row -= 1 + frames/2000 {
		bin, frame := row%257, in.X.Data[row/frames*samples+row%frames*128:][:512]
		var want complex128
		for i, v := range frame {
			turn := 2 * math.Pi * float64(i) / 512
			want += cmplx.Rect(float64(v)*(1-math.Cos(turn))/2, -turn*float64(bin))
		}
		if got := out.Y.Data[2*(row*257+bin):]; !(cmplx.Abs(complex(float64(got[0]), float64(got[1]))-want) < 1e-3) {
			t.Fatalf("%d by %d frames: bin %d of row %d is %v, want %v", batch, frames, bin, row, got[:2], want)
		}
	}
}

// Ten minutes at 16 kHz have a spectrum of 154 MB.
func TestSpectrumNeedsLittleBesidesItself(t *testing.T) {
	m, _ := spectrum.New(spectrum.WithMemoryLimit(160e6))
	defer m.Close()
	for _, size := range [][2]int{{1, 1}, {0, 5}, {3, 128}, {2, 129}, {1, 1001}, {1, 75_000}} {
		checkSpectrum(t, m, size[0], size[1])
	}
}

func TestRunBeyondItsLimitDoesNoWork(t *testing.T) {
	m, _ := plain.New(plain.WithMemoryLimit(12e6))
	defer m.Close()
	ctx, out := &countingContext{Context: t.Context(), most: 1}, plain.Outputs{}
	err := m.Run(ctx, &plain.Inputs{X: plain.Tensor[float32]{Data: noise(1000 * 400)}}, &out)
	if !errors.Is(err, plain.ErrLimit) {
		t.Errorf("got %v after %d looks at the context", err, ctx.asked.Load())
	}
}

func TestPlainOperatorsShareThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	in := plain.Inputs{X: plain.Tensor[float32]{Data: noise(500 * 400)}}
	var results [2]plain.Outputs
	for i, threads := range []int{1, 4} {
		m, _ := plain.New(plain.WithThreads(threads))
		defer m.Close()
		ctx := &countingContext{Context: t.Context(), most: math.MaxInt64}
		if err := m.Run(ctx, &in, &results[i]); err != nil {
			t.Fatal(err)
		}
		const steps = 50 // more than the model has
		if ctx.asked.Load() < 2*steps {
			t.Errorf("a run on %d threads asks its context only %d times", threads, ctx.asked.Load())
		}
		for _, most := range []int64{5, 20, steps, 90} {
			if err := m.Run(&countingContext{Context: t.Context(), most: most}, &in, &plain.Outputs{}); !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled on %d threads at look %d: got %v", threads, most, err)
			}
		}
		if n := testing.AllocsPerRun(2, func() { _ = m.Run(context.Background(), &in, &results[i]) }); n > 0 {
			t.Errorf("%v allocations on %d threads", n, threads)
		}
	}
	if !reflect.DeepEqual(results[0], results[1]) {
		t.Error("the results depend on the number of threads")
	}
}
