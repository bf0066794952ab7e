package kernels

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func vectorOf[T any](data ...T) Tensor[T] { return Tensor[T]{[]int{len(data)}, data} }

// awkward returns numbers with many ties, both zeros, infinities and NaN.
func awkward(random *rand.Rand, count int) []float32 {
	special := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1)}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.IntN(200)-100) / 8
		if random.IntN(20) == 0 {
			values[i] = float32(special[random.IntN(len(special))])
		}
	}
	return values
}

func TestSelectionAgreesWithTheHeap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 300 {
		x := vectorOf(awkward(random, 1+random.IntN(600))...)
		k, largest := 1+random.IntN(len(x.Data)), trial%2 == 0
		got, want, values := vectorOf(make([]int64, k)...), vectorOf(make([]int64, k)...), vectorOf(make([]float32, k)...)
		TopK(values, want, x, largest)
		TopKBySelection(values, got, vectorOf(make([]int64, len(x.Data))...), x, largest)
		if !slices.Equal(got.Data, want.Data) {
			t.Fatalf("the top %d of %v are at %v, want %v", k, x.Data, got.Data, want.Data)
		}
	}
}

func TestLazySuppressionAgreesWithAFullSort(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 60 {
		size := 1 + random.IntN(1500)
		limit, scores, corners := 1+random.IntN(size), awkward(random, size), make([]float32, 4*size)
		for i := range corners {
			corners[i] = float32(random.IntN(4 + trial))
		}
		order := make([]int, size)
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		var want []int64
		for _, i := range order {
			overlaps := func(j int64) bool { return readBox(corners[4*i:], false).overlap(readBox(corners[4*j:], false)) > 0.3 }
			if len(want) < limit && !slices.ContainsFunc(want, overlaps) {
				want = append(want, int64(i))
			}
		}
		count, kept := vectorOf[int64](0), vectorOf(make([]int64, 3*limit)...)
		err := SuppressOverlaps(count, kept, vectorOf(make([]int64, size)...), vectorOf(make([]float32, 4*limit)...), vectorOf(corners...),
			Tensor[float32]{[]int{1, 1, size}, scores}, vectorOf[float32](0.3), vectorOf(float32(math.NaN())), limit, false)
		var got []int64
		for row := range count.Data[0] {
			got = append(got, kept.Data[3*row+2])
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("trial %d keeps %v (%v), want %v", trial, got, err, want)
		}
	}
}

func TestTableFindsTheLastOfEqualKeys(t *testing.T) {
	keys, slots, found := vectorOf(1.5, math.NaN(), 0, 1.5, -7), vectorOf(make([]int32, 16)...), vectorOf(make([]int64, 5)...)
	MakeTable(slots, keys)
	LookupInTable(found, vectorOf(math.Copysign(0, -1), 1.5, -math.NaN(), 7, -7), keys, slots)
	if want := []int64{2, 3, 1, 5, 4}; !slices.Equal(found.Data, want) {
		t.Errorf("the keys are at %v, want %v", found.Data, want)
	}
}

func TestRemainderOfFloat32IsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	x, y := awkward(random, 4000), awkward(random, 4000)
	for i := 0; i < len(x); i += 2 {
		x[i], y[i] = float32(math.Ldexp(random.NormFloat64(), random.IntN(40))), float32(random.NormFloat64())
	}
	got := vectorOf(make([]float32, len(x))...)
	if err := Rem(got, vectorOf(x...), vectorOf(y...)); err != nil {
		t.Fatal(err)
	}
	for i, r := range got.Data {
		if want := float32(math.Mod(float64(x[i]), float64(y[i]))); math.Float32bits(r) != math.Float32bits(want) && (r == r || want == want) {
			t.Fatalf("the remainder of %v by %v is %v, want %v", x[i], y[i], r, want)
		}
	}
}
