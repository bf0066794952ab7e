package quantize

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

var modes = []struct {
	name      string
	options   Options
	mostError float64
	mostSize  float64 // of the original's
}{
	{"dynamic", Options{To: Int8}, 0.025, 0.55},
	{"static", Options{To: Int8, Static: true}, 0.04, 0.55},
	{"symmetric", Options{To: Int8, Static: true, Symmetric: true, ReduceRange: true}, 0.06, 0.55},
	{"signed", Options{To: Int8, Symmetric: true}, 0.025, 0.55},
	{"int4", Options{To: Int4}, 0.15, 0.55},
	{"float16", Options{To: Float16}, 0.001, 0.62},
	// A tied table is stored in 16 bits for its rows, and in 8 for the product.
	{"qnn", Options{To: Int8, Static: true, For: QNN}, 0.025, 0.8},
	{"tensorrt", Options{To: Int8, Static: true, For: TensorRT}, 0.06, 0.8},
}

// parse builds a model whose matrices are normal, at the size that keeps activations near 1.
func parse(text string) *onnx.Model {
	m, random := onnxtext.Parse(text), rand.New(rand.NewPCG(1, 2))
	for g := range m.Graph.Graphs() {
		for _, init := range g.Initializers {
			t := init.Tensor
			for i := 0; t.Elem == ir.Float32 && len(t.Shape) >= 2 && i < t.Len(); i++ {
				t.SetFloat(i, random.NormFloat64()/math.Sqrt(float64(t.Len()/t.Shape[0])))
			}
		}
	}
	return m
}

// samplesFor returns random inputs, of another length for each run.
func samplesFor(m *onnx.Model, seed uint64) (samples [][]onnx.Value) {
	random := rand.New(rand.NewPCG(seed, 4))
	for run := range 4 {
		var inputs []onnx.Value
		for _, in := range m.Graph.RunInputs() {
			var shape []int
			for _, d := range in.Type.Shape {
				shape = append(shape, int(d.Size))
				if d.Size < 0 {
					shape[len(shape)-1] = 4 + 2*run
				}
			}
			t := ir.NewTensor(in.Type.Elem, shape...)
			for i := range t.Len() {
				if t.Elem.IsInteger() {
					t.SetInt(i, random.Int64N(100)-50)
				} else { // the mean's sign alternates, so that both sides of a branch are taken
					t.SetFloat(i, random.NormFloat64()+float64(run%2)-0.5)
				}
			}
			inputs = append(inputs, onnx.Value{Tensor: t})
		}
		samples = append(samples, inputs)
	}
	return samples
}

func evaluate(t *testing.T, m *onnx.Model, samples [][]onnx.Value, more ...onnx.Value) (results [][]onnx.Value) {
	t.Helper()
	program, err := frontend.Lower(m, frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, inputs := range samples {
		outputs, err := evalcheck.Eval(program, slices.Concat(inputs, more))
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, outputs)
	}
	return results
}

// calibrated returns a Quantizer that has seen the samples, if there are any.
func calibrated(t *testing.T, m *onnx.Model, options Options, samples [][]onnx.Value) *Quantizer {
	t.Helper()
	q, err := New(m, options)
	if err != nil {
		t.Fatal(err)
	}
	if len(samples) == 0 {
		return q
	}
	probe := q.Probe(len(samples))
	for _, results := range evaluate(t, probe.Model, samples) {
		outputs := map[string]onnx.Value{}
		for i, port := range probe.Model.Graph.Outputs {
			outputs[port.Name] = results[i]
		}
		if err := probe.Observe(outputs); err != nil {
			t.Fatal(err)
		}
	}
	probe.Finish()
	return q
}

func marshal(t *testing.T, m *onnx.Model) []byte {
	t.Helper()
	data, err := onnx.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// saved returns the chosen layers quantised, as they come back from a file.
func saved(t *testing.T, q *Quantizer, layers []*Layer) *onnx.Model {
	t.Helper()
	m, err := onnx.Parse(marshal(t, q.Quantize(Choose(layers...))))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// worstError returns the largest relative L2 error of an output.
func worstError(t *testing.T, got, want [][]onnx.Value) (worst float64) {
	t.Helper()
	for output := range want[0] {
		var squares, size float64
		for run := range want {
			a, b := got[run][output].Tensor, want[run][output].Tensor
			if !slices.Equal(a.Shape, b.Shape) {
				t.Fatalf("output %d has shape %v, want %v", output, a.Shape, b.Shape)
			}
			for i := range b.Len() {
				squares += math.Pow(a.Float(i)-b.Float(i), 2)
				size += b.Float(i) * b.Float(i)
			}
		}
		worst = max(worst, math.Sqrt(squares/size))
	}
	return worst
}

func count(m *onnx.Model, op string) (nodes int) {
	for n := range m.Graph.AllNodes() {
		if n.OpType == op {
			nodes++
		}
	}
	return nodes
}

func TestEveryModeShrinksEverySpellingAndStaysClose(t *testing.T) {
	for _, model := range sampleModels {
		m := parse(model.text)
		original, samples := marshal(t, m), samplesFor(m, 1)[:2]
		want := evaluate(t, m, samples)
		for _, mode := range modes {
			t.Run(model.name+"/"+mode.name, func(t *testing.T) {
				q := calibrated(t, m, mode.options, samples)
				if len(q.Layers) != model.layers || len(q.Notes) > 0 && mode.options.For != QNN {
					t.Errorf("found %d layers, want %d; notes: %q", len(q.Layers), model.layers, q.Notes)
				}
				result := saved(t, q, q.Layers)
				if e := worstError(t, evaluate(t, result, samples), want); !(e > 0 && e <= mode.mostError) {
					t.Errorf("the error is %g, want some, up to %g", e, mode.mostError)
				}
				if share := float64(len(marshal(t, result))) / float64(len(original)); share > mode.mostSize {
					t.Errorf("the result has %.2f of the size", share)
				}
				if !bytes.Equal(marshal(t, m), original) {
					t.Error("the original was changed")
				}
				if _, err := New(result, mode.options); err == nil || !strings.Contains(err.Error(), "already quantised") {
					t.Errorf("quantising again: %v", err)
				}
			})
		}
	}
}

func TestSwitchesComputeWhatIsWritten(t *testing.T) {
	for _, model := range sampleModels {
		m := parse(model.text)
		samples := samplesFor(m, 1)[:2]
		for _, mode := range append(modes[:2:2], modes[len(modes)-2:]...) {
			t.Run(model.name+"/"+mode.name, func(t *testing.T) {
				q := calibrated(t, m, mode.options, samples)
				s := q.Switchable()
				for _, layers := range [][]*Layer{q.Layers[1:], q.Layers[:(len(q.Layers)+1)/2]} {
					got := evaluate(t, s.Model, samples[:1], onnx.Value{Tensor: s.Switches(Choose(layers...))})
					if e := worstError(t, got, evaluate(t, saved(t, q, layers), samples[:1])); !(e < 1e-6) {
						t.Errorf("with %d layers, they differ by %g", len(layers), e)
					}
				}
			})
		}
	}
}

func TestFormsAreThoseThatRuntimesRecognise(t *testing.T) {
	products, convolutions := parse(sampleModels[0].text), parse(sampleModels[3].text)
	for _, c := range []struct {
		model   *onnx.Model
		options Options
		opset   int
		want    map[string]int
	}{
		{products, Options{To: Int8}, 17, map[string]int{"QuantizeLinear": 2, "MatMulInteger": 2, "MatMul": 0}},
		{products, Options{To: Int8, Exclude: []string{"MatMul"}}, 17, map[string]int{"MatMulInteger": 1, "MatMul": 1}},
		{products, Options{To: Int8, Static: true}, 17, map[string]int{"QuantizeLinear": 2, "DequantizeLinear": 4, "MatMul": 2}},
		{products, Options{To: Int4}, 21, map[string]int{"DequantizeLinear": 2, "MatMul": 2}},
		{convolutions, Options{To: Int8}, 11, map[string]int{"ConvInteger": 1, "Conv": 3}},
		// The input, each of four convolutions, the sum, the pool, the gated value and the Concat.
		{convolutions, Options{To: Int8, Static: true}, 13, map[string]int{"QuantizeLinear": 9}},
	} {
		q := calibrated(t, c.model, c.options, samplesFor(c.model, 1)[:1])
		result := saved(t, q, q.Layers)
		if result.Opsets[""] != c.opset {
			t.Errorf("%+v: opset %d, want %d", c.options, result.Opsets[""], c.opset)
		}
		for op, want := range c.want {
			if got := count(result, op); got != want {
				t.Errorf("%+v: %d of %s, want %d", c.options, got, op, want)
			}
		}
	}
}

func TestATiedTableIsStoredOnce(t *testing.T) {
	m := parse(sampleModels[5].text)
	for _, mode := range modes[:2] {
		q, tables := calibrated(t, m, mode.options, samplesFor(m, 1)), 0
		for _, init := range saved(t, q, q.Layers).Graph.Initializers {
			if init.Tensor.Len() == 50*72 {
				tables++
			}
		}
		if tables != 1 {
			t.Errorf("%s: it is stored %d times", mode.name, tables)
		}
	}
}

func TestFloat16ModelsAreWidenedFirst(t *testing.T) {
	m := parse(`
		input x float16[rows, 32]
		const w float16[32, 32]
		y = MatMul(x, w)
		output y`)
	samples := samplesFor(m, 1)
	q := calibrated(t, m, Options{To: Int8}, samples)
	result := saved(t, q, q.Layers)
	if e := worstError(t, evaluate(t, result, samples), evaluate(t, m, samples)); e > 0.02 || result.Graph.Outputs[0].Type.Elem != ir.Float16 {
		t.Errorf("the error is %g, and the output %v", e, result.Graph.Outputs[0].Type)
	}
}

func TestALayerThatTheDataMissesKeepsFloatActivations(t *testing.T) {
	m := parse(sampleModels[7].text)
	samples := samplesFor(m, 1)
	q := calibrated(t, m, Options{To: Int8, Static: true}, samples[:1])
	if len(q.Notes) != 1 || !strings.Contains(q.Notes[0], "no range to the input of 1 of the layers") {
		t.Errorf("notes: %q", q.Notes)
	}
	result, positive := saved(t, q, q.Layers), [][]onnx.Value{{{Tensor: ir.TensorOf(slices.Repeat([]float32{0.5}, 32), 1, 32)}}}
	if e := worstError(t, evaluate(t, result, positive), evaluate(t, m, positive)); e > 0.04 || count(result, "QuantizeLinear") != 2 {
		t.Errorf("the error in the other branch is %g, with %d QuantizeLinear", e, count(result, "QuantizeLinear"))
	}
}

func TestADeadChannelKeepsItsBias(t *testing.T) {
	m := parse(`
		input x float32[rows, 16]
		const w float32[16, 16]
		const b float32[16]
		y = Gemm(x, w, b) transB=1
		output y`)
	for i, w := 0, m.Graph.Initializers[0].Tensor; i < 32; i++ {
		w.SetFloat(i, w.Float(i)*1e-20*float64(i/16))
	}
	samples := samplesFor(m, 1)
	q := calibrated(t, m, Options{To: Int8, Static: true}, samples)
	result := saved(t, q, q.Layers)
	if e := worstError(t, evaluate(t, result, samples), evaluate(t, m, samples)); e > 0.02 || count(result, "DequantizeLinear") != 3 {
		t.Errorf("the error is %g, with %d DequantizeLinear", e, count(result, "DequantizeLinear"))
	}
}

// Channels of very different sizes are what trained models have, after a BatchNormalization.
func TestEqualisingRescuesSmallChannels(t *testing.T) {
	for _, activation := range []string{"Relu(a)", "LeakyRelu(a)"} {
		m := parse(`
			input x float32[1, 8, rows, 8]
			const first float32[16, 8, 1, 1]
			const second float32[16, 1, 3, 3]
			a = Conv(x, first)
			b = ` + activation + `
			y = Conv(b, second) group=16
			output y`)
		for i, init := range m.Graph.Initializers {
			for k, w := 0, init.Tensor; k < w.Len(); k++ {
				w.SetFloat(k, w.Float(k)*math.Pow(1.4, float64((1-2*i)*(k*16/w.Len()))))
			}
		}
		q, unseen := calibrated(t, m, Options{To: Int8, Static: true}, samplesFor(m, 1)), samplesFor(m, 2)
		want := evaluate(t, m, unseen)
		if e := worstError(t, evaluate(t, q.Float, unseen), want); e > 1e-6 {
			t.Errorf("%s: the float model moved by %g", activation, e)
		}
		if e := worstError(t, evaluate(t, saved(t, q, q.Layers), unseen), want); e > 0.05 { // and above 0.3 without
			t.Errorf("%s: the error is %g", activation, e)
		}
	}
}

func TestEqualisingLeavesALayerThatAlsoAddsItsInput(t *testing.T) {
	m := parse(`
		input x float32[64, 16]
		const first float32[16, 16]
		const second float32[16, 16]
		h = MatMul(x, first)
		y = Gemm(h, second, h)
		output y`)
	first, second := m.Graph.Initializers[0].Tensor, m.Graph.Initializers[1].Tensor
	for k := range first.Len() {
		first.SetFloat(k, first.Float(k)*math.Pow(1.4, float64(k%16)))
		second.SetFloat(k, second.Float(k)/math.Pow(1.4, float64(k/16)))
	}
	samples := samplesFor(m, 1)
	q := calibrated(t, m, Options{To: Int8}, samples)
	if e := worstError(t, evaluate(t, q.Float, samples), evaluate(t, m, samples)); e > 1e-6 {
		t.Errorf("the float model moved by %g", e)
	}
}

func TestEachGroupOfAConvTransposeHasItsOwnScale(t *testing.T) {
	m := parse(`
		input x float32[1, 2, rows, 4]
		const w float32[2, 1, 3, 3]
		both = ConvTranspose(x, w) group=2
		y, z = Split(both) axis=1
		output y
		output z`)
	for i, w := 0, m.Graph.Initializers[0].Tensor; i < 9; i++ {
		w.SetFloat(i, 1000*w.Float(i))
	}
	q, samples := calibrated(t, m, Options{To: Int8}, nil), samplesFor(m, 1)
	if e := worstError(t, evaluate(t, saved(t, q, q.Layers), samples), evaluate(t, m, samples)); e > 0.01 {
		t.Errorf("the error is %g", e)
	}
}

func TestRefusals(t *testing.T) {
	const product = "input x float32[1, 2]\ny = MatMul(x, w)\noutput y\n"
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"input x float32[2]\ny = Relu(x)\noutput y", Options{To: Int8}, "nothing to store as int8"},
		{"const w float32[2, 1] 1 NaN\n" + product, Options{To: Int4}, `weights "w" hold NaN`},
		{"const w float32[2, 1] 1 70000\n" + product, Options{To: Float16}, "nothing to store as float16"},
		{"const w float32[2, 1]\n" + product, Options{To: Int8, Exclude: []string{"other"}}, "--exclude other"},
		{"const w float32[2, 1]\n" + product, Options{To: Int8, Exclude: []string{"MatMul"}}, "leaves no layer"},
		{"const q int8[2, 1] 1 2\nconst s float32[] 1\nw = DequantizeLinear(q, s)\n" + product, Options{To: Int4}, "already quantised"},
		{"input x float16[1, 2]\nconst w float16[2, 2]\ny = MatMul(x, w)\noutput y", Options{To: Float16}, "already quantised"},
	} {
		if _, err := New(onnxtext.Parse(c.text), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	bytesAtThePort := "input q uint8[1, 2]\nconst s float32[] 1\nconst w float32[2, 2]\nx = DequantizeLinear(q, s)\ny = MatMul(x, w)\noutput y"
	if _, err := New(onnxtext.Parse(bytesAtThePort), Options{To: Int8}); err != nil {
		t.Error(err)
	}
}
