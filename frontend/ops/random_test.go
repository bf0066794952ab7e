package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/ir"
)

// draws returns the elements of each output of a one-line model without inputs, at -O2, for
// this entropy and number of the run. The tests so see the same numbers every time.
func draws(t *testing.T, model string, entropy, run uint64) [][]float64 {
	t.Helper()
	p, err := lowerLine(model)
	if err == nil {
		err = evalcheck.Optimize(p, pipeline.Options{Level: 2})
	}
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := p.Eval([]*ir.Tensor{ir.VectorOf(entropy, run)})
	if err != nil {
		t.Fatal(err)
	}
	numbers := make([][]float64, len(outputs))
	for i, output := range outputs {
		for j := range output.Len() {
			numbers[i] = append(numbers[i], output.Float(j))
		}
	}
	return numbers
}

// expectDistribution is Kolmogorov and Smirnov's test, which a right sample fails once in 10,000 times.
func expectDistribution(t *testing.T, model string, xs []float64, cdf func(float64) float64) {
	t.Helper()
	n, distance := float64(len(xs)), 0.0
	for i, x := range slices.Sorted(slices.Values(xs)) {
		distance = max(distance, cdf(x)-float64(i)/n, float64(i+1)/n-cdf(x))
	}
	if limit := 2.23 / math.Sqrt(n); !(distance < limit) {
		t.Errorf("%s: the distribution is off by %.4f, and chance explains %.4f", model, distance, limit)
	}
}

// expectShare fails unless value has this share of xs, to within five standard deviations.
func expectShare(t *testing.T, what string, xs []float64, value, share float64) {
	t.Helper()
	n := float64(len(xs))
	got := n - float64(len(slices.DeleteFunc(slices.Clone(xs), func(x float64) bool { return x == value })))
	if math.Abs(got-n*share) > 5*math.Sqrt(n*share*(1-share)) {
		t.Errorf("%s: %v of %v are %v, want about %v", what, got, n, value, n*share)
	}
}

// expectIndependent applies the chi-squared test to pairs of numbers in [0, 1), on a grid of 16 by 16.
func expectIndependent(t *testing.T, what string, xs, ys []float64) {
	t.Helper()
	var counts [256]float64
	for i, y := range ys {
		counts[int(16*xs[i])*16+int(16*y)]++
	}
	want, sum := float64(len(ys))/256, 0.0
	for _, count := range counts {
		sum += (count - want) * (count - want) / want
	}
	if sum < 255-100 || sum > 255+110 {
		t.Errorf("%s: chi-squared is %.0f, for 255 degrees of freedom", what, sum)
	}
}

func TestContinuousDistributions(t *testing.T) {
	uniform := func(low, high float64) func(float64) float64 {
		return func(x float64) float64 { return (x - low) / (high - low) }
	}
	normal := func(mean, scale float64) func(float64) float64 {
		return func(x float64) float64 { return math.Erfc((mean-x)/scale/math.Sqrt2) / 2 }
	}
	for model, cdf := range map[string]func(float64) float64{
		"y = RandomUniform() shape=[100003]":                                 uniform(0, 1),
		"y = RandomUniform() shape=[333, 7, 9] low=-3.0 high=5.0 dtype=11":   uniform(-3, 5),
		"y = RandomUniform() shape=[20000] low=-3.0e38 high=3.0e38":          uniform(-3e38, 3e38),
		"const x int8[20000, 1]; y = RandomUniformLike(x) dtype=10 high=2.0": uniform(0, 2),
		"y = RandomNormal() shape=[100003]":                                  normal(0, 1),
		"y = RandomNormal() shape=[20000] mean=4.0 scale=0.5 dtype=11":       normal(4, 0.5),
		"const x float32[2, 10000]; y = RandomNormalLike(x) seed=3.0":        normal(0, 1),
	} {
		expectDistribution(t, model, draws(t, model, 1, 0)[0], cdf)
	}
}

func TestUniformNumbersStayBelowTheUpperEnd(t *testing.T) {
	for _, model := range []string{"y = RandomUniform() shape=[9999] low=1000.0 high=1001.0 dtype=10", "y = RandomUniform() shape=[99999] low=1000.0 high=1001.0"} {
		if xs := draws(t, model, 1, 0)[0]; slices.Min(xs) < 1000 || slices.Max(xs) >= 1001 {
			t.Errorf("%s: got numbers from %v to %v", model, slices.Min(xs), slices.Max(xs))
		}
	}
}

func TestDiscreteDistributions(t *testing.T) {
	const count = 20000
	const rows = "const s int64[2] 1 20000; "
	xs := draws(t, rows+"const p float32[3, 1] 0 0.3 1; all = Expand(p, s); y = Bernoulli(all) dtype=9", 1, 0)[0]
	for row, share := range []float64{0, 0.3, 1} {
		expectShare(t, "Bernoulli", xs[row*count:][:count], 1, share)
	}
	xs = draws(t, "const x float32[2, 4] 1000 -inf 1001.0986 -inf -inf 0 0 0.693147; y = Multinomial(x) sample_size=20000", 1, 0)[0]
	for row, shares := range [][]float64{{0.25, 0, 0.75, 0}, {0, 0.25, 0.25, 0.5}} {
		for class, share := range shares {
			expectShare(t, "Multinomial", xs[row*count:][:count], float64(class), share)
		}
	}
	dropped := draws(t, rows+"const one float32[] 3; x = Expand(one, s); const r float32[] 0.75; const on bool[] 1; y, mask = Dropout(x, r, on)", 1, 0)
	expectShare(t, "Dropout", dropped[1], 1, 0.25)
	for i, kept := range dropped[1] {
		if dropped[0][i] != 12*kept {
			t.Fatalf("Dropout gives %v where its mask is %v", dropped[0][i], kept)
		}
	}
}

func TestRandomNumbersAreIndependent(t *testing.T) {
	const twins = "a = RandomUniform() shape=[40000]; output a; b = RandomUniform() shape=[40000]"
	first := draws(t, twins, 1, 0)
	for _, lag := range []int{1, 2, 8, 255, 256, 257, 512} {
		expectIndependent(t, "elements", first[0], first[0][lag:])
	}
	expectIndependent(t, "equal nodes", first[0], first[1])
	expectIndependent(t, "runs", first[0], draws(t, twins, 2, 0)[0])

	const draw = "u = RandomUniform() shape=[5000]; output u; "
	for name, model := range map[string]string{
		"nested loops": "const two int64[] 2; y = Loop(two, _) body={; input i int64[]; input c bool[]; output c; " +
			"z = Loop(two, _) body={; input j int64[]; input d bool[]; output d; " + draw + "}; output z; }; all = Identity(y)",
		"Scan": "const x float32[4, 1]; y = Scan(x) num_scan_inputs=1 body={; input e float32[1]; " + draw + "}; all = Identity(y)",
		"SequenceMap": "const x float32[1]; s = SequenceConstruct(x, x, x, x); m = SequenceMap(s) body={; input e float32[1]; " + draw +
			"}; y = ConcatFromSequence(m) axis=0",
	} {
		xs := draws(t, model, 1, 0)[0]
		for lag := 5000; lag < len(xs); lag += 5000 {
			expectIndependent(t, name, xs, xs[lag:])
		}
	}
}

func TestSeedsServeRunsWithoutASource(t *testing.T) {
	const model = "a = RandomUniform() shape=[8] seed=5.0; output a; b = RandomUniform() shape=[8] seed=6.0; output b; c = RandomUniform() shape=[8]"
	first, other, second := draws(t, model, 1, 1), draws(t, model, 2, 1), draws(t, model, 1, 2)
	if !slices.Equal(first[0], other[0]) || slices.Equal(first[2], other[2]) {
		t.Error("only the node without a seed is to follow the entropy")
	}
	if slices.Equal(first[0], second[0]) || slices.Equal(first[0], first[1]) {
		t.Error("another run, or another seed, gives the same numbers")
	}
	if slices.Equal(draws(t, model, 1, 0)[0], draws(t, model, 2, 0)[0]) {
		t.Error("a seed overrides the caller's source")
	}
}
