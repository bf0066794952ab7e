package calibrate

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// Three layers of one size, of which the second gives most of the result.
const unevenModel = `
	input x float32[rows, 32]
	const a float32[32, 32]
	const b float32[32, 32]
	const c float32[32, 32]
	p = MatMul(x, a)
	q = MatMul(x, b)
	r = MatMul(x, c)
	y = Sum(p, q, r)
	output y`

func normal(random *rand.Rand, t *ir.Tensor, deviation float64) *ir.Tensor {
	for i := range t.Len() {
		t.SetFloat(i, deviation*random.NormFloat64())
	}
	return t
}

func prepare(t *testing.T, maxError float64) (*quantize.Quantizer, Options) {
	t.Helper()
	m, dir, random := onnxtext.Parse(unevenModel), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for i, deviation := range []float64{1, 20, 2} {
		normal(random, m.Graph.Initializers[i].Tensor, deviation)
		if err := tensorfile.WriteNPY(filepath.Join(dir, strconv.Itoa(i)+".npy"), normal(random, ir.NewTensor(ir.Float32, 8, 32), 1)); err != nil {
			t.Fatal(err)
		}
	}
	q, err := quantize.New(m, quantize.Options{To: quantize.Int4})
	if err != nil {
		t.Fatal(err)
	}
	data, err := FindData([]string{dir}, q, q.Float.Graph.Inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	return q, Options{Data: data, MaxError: maxError}
}

func TestTheBoundKeepsOnlyTheSensitiveLayer(t *testing.T) {
	t.Parallel()
	q, options := prepare(t, 0.02)
	stages := map[string]int{}
	options.Progress = func(stage string, _, total int) { stages[stage] = total }
	result, err := Run(t.Context(), q, options)
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Choice) != 2 || result.Choice[q.Layers[1]] {
		t.Errorf("%d layers are quantised, and the second: %v", len(result.Choice), result.Choice[q.Layers[1]])
	}
	// Four bits are about 7.5% off, and these two layers give a ninth of the result.
	if e := result.Errors[0].Relative(); e < 0.006 || e > 0.011 {
		t.Errorf("the error is %g", e)
	}
	if s := result.Sensitivity[q.Layers[1]]; s < 0.06 || s > 0.09 {
		t.Errorf("the second layer's sensitivity is %g", s)
	}
	if stages["calibrating"] != 3 || stages["ranking layers"] != 3 || stages["measuring"] != 3 {
		t.Errorf("progress: %v", stages)
	}
}

func TestABoundThatNothingMeetsIsRefused(t *testing.T) {
	t.Parallel()
	q, options := prepare(t, 0.001)
	if _, err := Run(t.Context(), q, options); err == nil || !strings.Contains(err.Error(), `cannot be met with anything quantised to int4: the least sensitive layer, "MatMul"`) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsOfUnusualOutputs(t *testing.T) {
	infinity := float32(math.Inf(-1))
	numbers := func(values ...float32) answer { return answer{Shapes: []int{len(values)}, Numbers: values} }
	for _, c := range []struct {
		name       string
		got, want  answer
		relative   float64
		mismatched int
	}{
		{"plain", numbers(3, 5), numbers(3, 4), 0.2, 0},
		{"a mask's infinity", numbers(3, 5, infinity), numbers(3, 4, infinity), 0.2, 0},
		{"a new NaN", numbers(3, float32(math.NaN())), numbers(3, 4), 1, 1},
		{"a box too few", numbers(3), numbers(3, 4), 1, 1},
		{"zeros", numbers(0), numbers(0), 0, 0},
		{"labels", answer{Texts: []string{"a", "b", "c", "d"}}, answer{Texts: []string{"a", "b", "c", "e"}}, 0.5, 0},
	} {
		var e OutputError
		e.add(c.got, c.want)
		if math.Abs(e.Relative()-c.relative) > 1e-9 || e.Mismatched != c.mismatched {
			t.Errorf("%s: error %g and %d mismatched, want %g and %d", c.name, e.Relative(), e.Mismatched, c.relative, c.mismatched)
		}
	}
}

func TestEachPartOfEachSampleHasItsOwnError(t *testing.T) {
	var e OutputError
	sample := func(box, score float32) answer {
		return answer{Shapes: []int{2}, Numbers: []float32{box, score}, Parts: []int32{0, 1}}
	}
	e.add(sample(1e6, 0.5), sample(1e6, 0.5))
	e.add(sample(101, 0.25), sample(100, 0.5))
	if e.Relative() > 2e-6 || math.Abs(e.Worst-0.0103) > 1e-4 || e.WorstPart != 0.5 {
		t.Errorf("the error is %g in all, %g in a sample and %g in a part", e.Relative(), e.Worst, e.WorstPart)
	}
}

func TestSamplesOfSeveralInputs(t *testing.T) {
	m := onnxtext.Parse("input a/b int64[n]\ninput mask float32[n]\nconst w float32[4, 2]\nx = Gather(w, a/b)\ny = MatMul(mask, x)\noutput y")
	q, err := quantize.New(m, quantize.Options{To: quantize.Int8})
	if err != nil {
		t.Fatal(err)
	}
	inputs, dir := m.Graph.Inputs, t.TempDir()
	write := func(name string) {
		if err := os.WriteFile(filepath.Join(dir, name), tensorfile.EncodeNPY(ir.VectorOf[int32](1, 2)), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("a_b.npy")
	if _, err := FindData([]string{dir}, q, inputs, nil); err == nil || !strings.Contains(err.Error(), `has no file for input "mask"`) {
		t.Errorf("got %v", err)
	}
	write("mask.npy")
	data, err := FindData([]string{dir}, q, inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	if values, err := data.read(0); err != nil || data.Len() != 1 || !values["a/b"].Tensor.Equal(ir.VectorOf[int64](1, 2)) {
		t.Errorf("got %v and %v, in %d samples", values, err, data.Len())
	}
}

func TestASampleMayHaveAPictureBesideItsArrays(t *testing.T) {
	t.Parallel()
	m := onnxtext.Parse(`
		input photo float16[1, 2, 1, 3]
		input gain float16[]
		const w float16[3, 2]
		scaled = Mul(photo, gain)
		y = MatMul(scaled, w)
		output y`)
	q, err := quantize.New(m, quantize.Options{To: quantize.Int8})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	photo, err := os.ReadFile("../picturefile/testdata/turned.jpg")
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "photo.jpeg"), photo, 0o666), tensorfile.WriteNPY(filepath.Join(dir, "gain.npy"), ir.TensorOf([]float32{2}))); err != nil {
		t.Fatal(err)
	}
	data, err := FindData([]string{dir}, q, m.Graph.Inputs, map[string]string{"photo": "bgr,mean=0.5"})
	if err != nil {
		t.Fatal(err)
	}
	s := &session{Options: Options{Data: data, Progress: func(string, int, int) {}}, dir: t.TempDir()}
	if err := s.convertPictures(t.Context()); err != nil {
		t.Fatal(err)
	}
	values, err := data.read(0)
	if err != nil {
		t.Fatal(err)
	}
	redAboveBlue := []float32{-0.5, -0.5, 0.5, 0.5, -0.5, -0.5}
	for i, want := range redAboveBlue {
		if got := values["photo"].Tensor.Float(i); math.Abs(got-float64(want)) > 0.01 {
			t.Errorf("element %d is %g, want %g", i, got, want)
		}
	}
}
