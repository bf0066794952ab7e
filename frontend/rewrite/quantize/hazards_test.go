package quantize

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// The tests here are of models that rounding every weight in the obvious way would ruin, or make larger.

// fill sets each element of a constant from its index along the first axis, and its place among the rest.
func fill(m *onnx.Model, name string, value func(row, column float64) float64) {
	t := constantsOf(m.Graph)[name]
	columns := t.Len() / t.Shape[0]
	for i := range t.Len() {
		t.SetFloat(i, value(float64(i/columns), float64(i%columns)))
	}
}

func hann(k, length float64) float64 { return 0.5 - 0.5*math.Cos(2*math.Pi*k/length) }

func triangle(bin, band float64) float64 {
	edge := func(band float64) float64 { return 4 * (math.Pow(1.19, band) - 1) }
	return max(min((bin-edge(band))/(edge(band+1)-edge(band)), (edge(band+2)-bin)/(edge(band+2)-edge(band+1))), 0)
}

func TestFixedBasesAreToldFromTrainedWeights(t *testing.T) {
	for name, value := range map[string]func(k, channel float64) float64{
		"trained":          nil,
		"Fourier":          func(k, f float64) float64 { return math.Sin(2 * math.Pi * k * f / 128) },
		"windowed Fourier": func(k, f float64) float64 { return hann(k, 128) * math.Cos(2*math.Pi*k*f/128) },
		"inverse Fourier":  func(f, k float64) float64 { return hann(k, 64) * math.Cos(2*math.Pi*k*f/256) },
		"cosine transform": func(k, f float64) float64 { return math.Cos(math.Pi * (k + 0.5) * f / 128) },
		"Gabor": func(k, f float64) float64 {
			return math.Exp(-(k-64)*(k-64)/(1600-22*f)) * math.Cos(0.05*math.Pow(1.06, f)*k)
		},
		"low-pass": func(k, f float64) float64 { return hann(k, 127) * math.Sin((k-63.5)*(0.5+f/64)) / (k - 63.5) },
		"mel":      func(bin, band float64) float64 { return triangle(bin, band*18/64) },
	} {
		m := parse(`
			input x float32[rows, 128]
			const w float32[128, 64]
			const v float32[64, 32]
			h = MatMul(x, w)
			y = MatMul(h, v)
			output y`)
		want := 0
		if value != nil {
			fill(m, "w", value)
			want = 1
		}
		if q := calibrated(t, m, Options{To: Int8}, nil); len(q.Bases) != want || len(q.Layers) != 2-want || len(q.Notes) != want {
			t.Errorf("%s: %d bases and %d other layers; notes: %q", name, len(q.Bases), len(q.Layers), q.Notes)
		}
	}
}

// The filters are random, as if they were trained. Only the logarithm shows that quiet bands count.
func TestAFrontEndStaysExactAndTheRestShrinks(t *testing.T) {
	m := parse(`
		input wave float32[1, 1, 400]
		const filters float32[65, 1, 64]
		const bands float32[65, 16]
		const floor float32[] 1e-10
		const w float32[16, 128]
		c = Conv(wave, filters) strides=[16]
		power = Mul(c, c)
		frames = Transpose(power) perm=[0, 2, 1]
		mel = MatMul(frames, bands)
		floored = Max(mel, floor)
		features = Log(floored)
		y = MatMul(features, w)
		output features
		output y`)
	fill(m, "bands", triangle)
	samples := samplesFor(m, 1)
	want := evaluate(t, m, samples)
	for _, mode := range modes {
		q := calibrated(t, m, mode.options, samples)
		got := evaluate(t, saved(t, q, q.Layers), samples)
		if len(q.Layers) != 1 || !got[0][0].Tensor.Equal(want[0][0].Tensor) {
			t.Errorf("%s: the features have changed, with %d layers quantised", mode.name, len(q.Layers))
		}
		if e := worstError(t, got, want); !(e > 0 && e <= mode.mostError) {
			t.Errorf("%s: the error is %g", mode.name, e)
		}
	}
}

func TestAnItemsAnswerDoesNotDependOnItsBatch(t *testing.T) {
	for _, text := range []string{
		"input x float32[rows, 3, 64]\nconst w float32[64, 32]\ny = MatMul(x, w)\noutput y",
		"input x float32[rows, 64]\nconst w float32[32, 64]\ny = Gemm(x, w) transB=1\noutput y",
		"input x float32[rows, 8, 3, 3]\nconst w float32[128, 8, 3, 3]\ny = Conv(x, w) pads=[1, 1, 1, 1]\noutput y",
	} {
		m := parse(text)
		q := calibrated(t, m, Options{To: Int8}, nil)
		result, samples := saved(t, q, q.Layers), samplesFor(m, 1)[:1]
		firstItem := func() []float32 {
			y := evaluate(t, result, samples)[0][0].Tensor
			return ir.Data[float32](y)[:y.Len()/y.Shape[0]]
		}
		want, x := firstItem(), samples[0][0].Tensor
		for _, loud := range []float64{1e4, math.Inf(-1), math.NaN()} {
			x.SetFloat(x.Len()-1, loud)
			if !slices.Equal(firstItem(), want) || count(result, "QuantizeLinear") != 1 {
				t.Errorf("beside %g, the answer differs in:\n%s", loud, result.Graph.Listing())
			}
		}
	}
}

func TestNaNThatTheModelDropsDoesNoHarm(t *testing.T) {
	for _, text := range []string{`
		input x float32[6, 64]
		const w float32[64, 32]
		h = MatMul(x, w)
		y, padding = Split(h) axis=0
		output y`, `
		input x float32[1, 64, 6]
		const w float32[128, 64, 1]
		h = Conv(x, w)
		y, padding = Split(h) axis=2
		output y`,
	} {
		m := parse(text)
		samples := samplesFor(m, 1)
		for _, sample := range samples {
			sample[0].Tensor.SetFloat(6*64-1, math.NaN())
		}
		for _, mode := range modes {
			q := calibrated(t, m, mode.options, samples)
			if e := worstError(t, evaluate(t, saved(t, q, q.Layers), samples), evaluate(t, m, samples)); !(e <= mode.mostError) || !q.MayDrop("x") {
				t.Errorf("%s, %s: the error is %g", q.Layers[0].Op, mode.name, e)
			}
		}
	}
}

func TestAWeightIsStoredOnceHoweverItIsRead(t *testing.T) {
	for name, readers := range map[string]string{
		"along both axes":     "h = Gemm(x, w) transB=1\ny = Gemm(h, w)",
		"through a Transpose": "turned = Transpose(w)\nh = MatMul(x, turned)\ny = MatMul(h, w)",
		"on both sides":       "turned = Transpose(x)\nh = MatMul(w, turned)\ny = Gemm(h, w) transA=1",
		"by another operator": "h = Gemm(x, w) transB=1\nscaled = Mul(w, x)\ny = MatMul(h, scaled)",
	} {
		m := parse("input x float32[1, 96]\nconst w float32[128, 96]\n" + readers + "\noutput y")
		samples := samplesFor(m, 1)
		for _, mode := range modes {
			q, copies := calibrated(t, m, mode.options, samples), 0
			result := saved(t, q, q.Layers)
			for _, init := range result.Graph.Initializers {
				copies += init.Tensor.Len() / (128 * 96)
			}
			if copies != 1 && mode.options.For == "" {
				t.Errorf("%s, %s: it is stored %d times", name, mode.name, copies)
			}
			if len(marshal(t, result)) > len(marshal(t, m)) {
				t.Errorf("%s, %s: the result is larger", name, mode.name)
			}
			if e := worstError(t, evaluate(t, result, samples), evaluate(t, m, samples)); !(e <= 1.5*mode.mostError) {
				t.Errorf("%s, %s: the error is %g", name, mode.name, e)
			}
		}
	}
}

func TestWhatASmallNodeMakesIsNotStored(t *testing.T) {
	for _, maker := range []string{"ConstantOfShape(size)", "Expand(row, size)", "Tile(row, repeats)", "Add(row, column)"} {
		m := parse(`
			input x float32[1, 64]
			const w float32[64, 64]
			const size int64[2] 200 64
			const repeats int64[2] 200 1
			const row float32[1, 64]
			const column float32[200, 1]
			made = ` + maker + `
			h = MatMul(x, w)
			y = Max(h, made)
			output y`)
		for _, mode := range modes {
			q := calibrated(t, m, mode.options, samplesFor(m, 1))
			if before, after := len(marshal(t, m)), len(marshal(t, saved(t, q, q.Layers))); float64(after) > 0.65*float64(before) {
				t.Errorf("%s, %s: %d bytes, from %d", maker, mode.name, after, before)
			}
		}
	}
}

func TestWeightsBehindACastAreFloats(t *testing.T) {
	for _, elem := range []ir.DType{ir.Float16, ir.BFloat16} {
		m := parse(fmt.Sprintf("input x float32[rows, 64]\nconst narrow %v[64, 64]\nw = Cast(narrow) to=1\ny = MatMul(x, w)\noutput y", elem))
		m.Graph.Initializers[0].Tensor = parse("const w float32[64, 64]\noutput w").Graph.Initializers[0].Tensor.As(elem)
		stored := ir.Data[float32](m.Graph.Initializers[0].Tensor)
		for i, x := range stored {
			stored[i] = kernels.RoundFloat(float64(x), kernels.FloatFormat(elem), false)
		}
		samples := samplesFor(m, 1)
		for _, mode := range modes {
			q := calibrated(t, m, mode.options, samples)
			if e := worstError(t, evaluate(t, saved(t, q, q.Layers), samples), evaluate(t, m, samples)); len(q.Layers) != 1 || !(e <= mode.mostError) {
				t.Errorf("%v, %s: the error is %g, with %d layers", elem, mode.name, e, len(q.Layers))
			}
		}
	}
}

func TestTinyWeightsKeepTheirPrecision(t *testing.T) {
	for _, layer := range []string{
		"input x float32[rows, 64]\nconst w float32[64, 64]\ny = MatMul(x, w)",
		"input x float32[1, 8, rows, 4]\nconst w float32[16, 8, 3, 3]\ny = Conv(x, w)",
		"input x int64[rows]\nconst w float32[50, 64]\ny = Gather(w, x)",
	} {
		m := parse(layer + "\noutput y")
		w := m.Graph.Initializers[0].Tensor
		for i := range w.Len() {
			w.SetFloat(i, 1e-7*w.Float(i))
		}
		samples := samplesFor(m, 1)
		for _, mode := range modes {
			q := calibrated(t, m, mode.options, samples)
			if e := worstError(t, evaluate(t, saved(t, q, q.Layers), samples), evaluate(t, m, samples)); !(e <= mode.mostError) {
				t.Errorf("%s, %s: the error is %g", q.Layers[0].Op, mode.name, e)
			}
		}
	}
}

// x86 without VNNI adds the products of two neighbours in an int16.
func TestSignedWeightsCannotSaturate(t *testing.T) {
	for _, mode := range modes {
		if mode.name != "static" && mode.name != "signed" {
			continue
		}
		m := parse("input x float32[1, 64, 4, 4]\nconst w float32[128, 64, 1, 1]\ny = Conv(x, w)\noutput y")
		q := calibrated(t, m, mode.options, samplesFor(m, 1))
		for pair := range slices.Chunk(q.round(q.Layers[0], q.Layers[0].weights[0], false).codes, 2) {
			if sum := math.MaxUint8 * (int(pair[0]) + int(pair[1])); max(sum, -sum) > math.MaxInt16 {
				t.Fatalf("%s: the codes %d are neighbours", mode.name, pair)
			}
		}
	}
}

func TestQNNIsToldOfOpenSizes(t *testing.T) {
	q := calibrated(t, parse(sampleModels[0].text), Options{To: Int8, Static: true, For: QNN}, nil)
	if len(q.Notes) != 1 || !strings.Contains(q.Notes[0], `QNN needs fixed sizes, and input "x"`) {
		t.Errorf("notes: %q", q.Notes)
	}
}

// QNN's grid for a Sigmoid has no room for the scores of a picture with nothing in it.
func TestForQNNWhatFollowsAFloatLayerStaysFloat(t *testing.T) {
	m := parse(`
		input x float32[rows, 32]
		const boxes float32[32, 32]
		const kinds float32[32, 32]
		const prior float32[] -14
		y = MatMul(x, boxes)
		logits = MatMul(x, kinds)
		unlikely = Add(logits, prior)
		scores = Sigmoid(unlikely)
		output y
		output scores`)
	samples := samplesFor(m, 1)
	q := calibrated(t, m, Options{To: Int8, Static: true, For: QNN}, samples)
	if e := worstError(t, evaluate(t, saved(t, q, q.Layers[:1]), samples), evaluate(t, m, samples)); !(e > 0 && e < 0.02) {
		t.Errorf("the error is %g", e)
	}
}
