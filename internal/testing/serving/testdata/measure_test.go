// Package serving measures the figures of docs/serving.md. Each benchmark times two ways of doing the same work in turn.
package serving

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// tensor is assignable to every package's Tensor.
type tensor[T any] = struct {
	Shape []int
	Data  []T
}

func noise(seed int, shape ...int) tensor[float32] {
	random, count := rand.New(rand.NewPCG(uint64(seed), 0)), 1
	for _, size := range shape {
		count *= size
	}
	data := make([]float32, count)
	for i := range data {
		data[i] = float32(random.NormFloat64())
	}
	return tensor[float32]{shape, data}
}

// row has count integers, from first on in steps.
func row(count, first, step int) tensor[int64] {
	data := make([]int64, count)
	for i := range data {
		data[i] = int64(first + i*step)
	}
	return tensor[int64]{[]int{1, count}, data}
}

func tokens(seed, count int) tensor[int64] {
	t := row(count, 7*seed, 31)
	for i := range t.Data {
		t.Data[i] %= 1000
	}
	return t
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// open makes a Model that lasts as long as the benchmark.
func open[M interface{ Close() error }, O any](b *testing.B, newModel func(...O) (M, error), options ...O) M {
	m, err := newModel(options...)
	must(b, err)
	b.Cleanup(func() { must(b, m.Close()) })
	return m
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func reportTime(b *testing.B, name string, d time.Duration) {
	b.ReportMetric(d.Seconds()*1000, name+"-ms")
	b.ReportMetric(0, "ns/op")
}

// compare reports the median time of each way, and the first's over the second's.
func compare(b *testing.B, firstName string, first func(), secondName string, second func()) {
	first()
	second()
	var firsts, seconds []time.Duration
	for b.Loop() {
		firsts, seconds = append(firsts, timed(first)), append(seconds, timed(second))
	}
	reportTime(b, firstName, median(firsts))
	reportTime(b, secondName, median(seconds))
	b.ReportMetric(float64(median(firsts))/float64(median(seconds)), "ratio")
}

func checkAlike(b *testing.B, got, want []float32) {
	var difference, norm float64
	for i, x := range want {
		difference, norm = math.Hypot(difference, float64(got[i]-x)), math.Hypot(norm, float64(x))
	}
	if len(got) != len(want) || !(difference <= 1e-3*norm) {
		b.Fatalf("the answers differ by %g", difference/norm)
	}
}
