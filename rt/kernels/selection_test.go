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

// checkTopK holds both kernels to a stable sort.
func checkTopK[T Number](t *testing.T, random *rand.Rand, row []T) {
	t.Helper()
	x, k, largest := vectorOf(row...), 1+random.IntN(1+random.IntN(len(row))), random.IntN(2) == 0
	want := make([]int64, len(row))
	Arange(vectorOf(want...), &Schedule{})
	slices.SortStableFunc(want, func(a, b int64) int {
		return int(oneIf(ranksBefore(row[b], row[a], largest))) - int(oneIf(ranksBefore(row[a], row[b], largest)))
	})
	room := min(k+1+random.IntN(100), len(row))
	inserted, selected, values := vectorOf(make([]int64, k)...), vectorOf(make([]int64, k)...), vectorOf(make([]T, k)...)
	TopK(values, inserted, x, largest, &Schedule{})
	TopKBySelection(values, selected, Tensor[int64]{[]int{2, room, 2}, make([]int64, 4*room)}, x, largest, &Schedule{})
	if !slices.Equal(inserted.Data, want[:k]) || !slices.Equal(selected.Data, want[:k]) {
		t.Fatalf("the top %d of %v are at %v and at %v, want %v", k, row, inserted.Data, selected.Data, want[:k])
	}
}

// checkUnique holds the radix sort to the kernel that compares.
func checkUnique[T Number](t *testing.T, row []T, sorted bool) {
	t.Helper()
	var results [2][]int64
	for i, kernel := range []func(_, _, _, _, _ Tensor[int64], _ Tensor[T], _ bool, _ *Schedule){UniqueRows[T], UniqueNumbers[T]} {
		n := len(row)
		all := slices.Repeat([]int64{-7}, 1+7*n)
		kernel(vectorOf(all[:1]...), vectorOf(all[1:][:n]...), vectorOf(all[1+n:][:n]...), vectorOf(all[1+2*n:][:n]...), vectorOf(all[1+3*n:]...), vectorOf(row...), sorted, &Schedule{})
		results[i] = all[:1+3*n]
	}
	if !slices.Equal(results[0], results[1]) {
		t.Fatalf("the groups of %v are %v, want %v", row, results[1], results[0])
	}
}

func checkOrders[T Number](t *testing.T, random *rand.Rand, convert func(float32) T) {
	t.Helper()
	for trial := range 60 {
		var row []T
		for _, v := range awkward(random, 1+random.IntN(600)) {
			row = append(row, convert(v))
		}
		checkTopK(t, random, row)
		checkUnique(t, row, trial%2 == 0)
	}
}

func TestRanksAndGroupsAgreeWithASort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	scattered := func(v float32) uint64 { return mixBits(uint64(math.Float32bits(v))) }
	checkOrders(t, random, func(v float32) float32 { return v })
	checkOrders(t, random, func(v float32) float64 { return float64(v) / 3 })
	checkOrders(t, random, scattered)
	checkOrders(t, random, func(v float32) int64 { return int64(scattered(v)) })
	checkOrders(t, random, func(v float32) int8 { return int8(scattered(v)) })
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
		count, kept, chosen := vectorOf[int64](0), vectorOf(make([]int64, 3*limit)...), Tensor[int64]{[]int{1, 1, limit}, make([]int64, limit)}
		err := SuppressOverlaps(chosen, vectorOf(make([]int64, size)...), vectorOf(make([]float32, 4*limit)...), vectorOf(corners...),
			Tensor[float32]{[]int{1, 1, size}, scores}, vectorOf[float32](0.3), vectorOf(float32(math.NaN())), false, &Schedule{})
		ListChosen(count, kept, chosen, &Schedule{})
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
	LookupInTable(found, vectorOf(math.Copysign(0, -1), 1.5, -math.NaN(), 7, -7), keys, slots, &Schedule{})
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

func TestSortedByKey(t *testing.T) {
	var keys []int64
	for i := range uint64(100) {
		keys = append(keys, int64(mixBits(i)))
	}
	want := slices.Sorted(slices.Values(keys))
	if values := SortedByKey(keys, slices.Clone(keys)); !slices.Equal(keys, want) || !slices.Equal(values, want) {
		t.Errorf("got the keys %v and the values %v, want %v", keys, values, want)
	}
}
