package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func describe(m *onnx.Model) *Report { return must(New("model.onnx", m, compile.Options{Level: 2})) }

const network = `
	input image float32[1, 2, 6, 6]
	input ids int64[1]
	const w float32[4, 2, 3, 3]
	const table float32[64, 5]
	conv = Conv(image, w)
	relu = Relu(conv)
	flat = Flatten(relu)
	scores = MatMul(flat, table)
	picked = Gather(scores, ids) axis=1
	output picked float32[9, 9]`

func TestReport(t *testing.T) {
	r := describe(onnxtext.Parse(network))
	if !r.Compiles || r.Parameters != 72+320 || *r.MultiplyAdds != 64*18+320 || r.WeightBytes < 4*392 || r.ArenaBytes == 0 {
		t.Errorf("got %+v", r)
	}
	want := []Port{
		{"image", "float32[1, 2, 6, 6]", "Image", "Tensor[float32]"}, {"ids", "int64[1]", "IDs", "Tensor[int64]"},
		{"picked", "float32[1, 1]", "Picked", "Tensor[float32]"},
	}
	if diff := cmp.Diff(want, slices.Concat(r.Inputs, r.Outputs)); diff != "" {
		t.Error(diff)
	}
	var nodes []string
	for _, k := range r.Kernels {
		nodes = append(nodes, k.Nodes...)
		if k.SourceBytes == 0 || k.Vector != (k.Instructions > 0) {
			t.Errorf("kernel %+v has no size", k)
		}
	}
	for _, name := range []string{"conv", "relu", "scores", "picked"} {
		if !slices.Contains(nodes, name) {
			t.Errorf("no kernel is needed by %s", name)
		}
	}
}

func TestCountsThatDependOnSizes(t *testing.T) {
	r := describe(onnxtext.Parse("input x float32[batch, ?, 3]\nconst w float32[3, 4]\nm = MatMul(x, w)\ny = Softmax(m)\noutput y"))
	if r.MultiplyAdds != nil || r.MultiplyAddsFormula != "12*batch*x[1]" || r.Outputs[0].Type != "float32[batch, ?, 4]" {
		t.Errorf("got %q and %v", r.MultiplyAddsFormula, r.Outputs)
	}
}

func TestProductsByPackedWeightsAreCounted(t *testing.T) {
	r := describe(onnxtext.Parse(`opset com.microsoft 1
		input x float32[3, 32]
		const packed uint8[16, 1, 16]
		const scales float32[16]
		y = com.microsoft.MatMulNBits(x, packed, scales) K=32 N=16 bits=4 block_size=32
		output y`))
	if r.MultiplyAdds == nil || *r.MultiplyAdds != 3*32*16 {
		t.Errorf("got %v (%s)", r.figures(), r.Error)
	}
}

func TestOptionalInputIsDescribedByItsTensor(t *testing.T) {
	m := onnxtext.Parse("opset 18\ninput x float32[?, 3]\nconst w float32[3, 4]\nv = OptionalGetElement(x)\ny = MatMul(v, w)\noutput y")
	x := m.Graph.Inputs[0]
	x.Type = &onnx.Type{Kind: onnx.KindOptional, Inner: x.Type}
	r := describe(m)
	if r.MultiplyAddsFormula != "12*x[0]" {
		t.Fatalf("got %q (%s)", r.MultiplyAddsFormula, r.Error)
	}
	if got := r.drawProgram().Boxes[0].Caption; got != r.Inputs[0].Type {
		t.Errorf("the input is drawn as %s, want %s", got, r.Inputs[0].Type)
	}
}

func TestCustomOperatorIsDrawnAsSupported(t *testing.T) {
	options := compile.Options{Level: 2}
	options.CustomOps = map[string]string{"custom.Warp": "in0"}
	r := must(New("model.onnx", onnxtext.Parse("opset custom 1\ninput x float32[2]\ny = custom.Warp(x)\noutput y"), options))
	if !r.Compiles || len(r.Unsupported) > 0 || strings.Contains(pageOf(t, r), `"kind":"unsupported"`) {
		t.Errorf("got %+v, or a page that marks the node", r)
	}
}

func TestStatesWithStars(t *testing.T) {
	options := compile.Options{Level: 2}
	options.States = [][2]string{{"past*", "present*"}}
	model := onnxtext.Parse("input x float32[2]\ninput past0 float32[2]\ny = Add(x, past0)\npresent0 = Neg(y)\noutput y\noutput present0")
	if r, err := New("model.onnx", model, options); err != nil || !r.Compiles {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestModelThatDoesNotCompile(t *testing.T) {
	m := onnxtext.Parse("opset custom 1\ninput x float32[2]\na = custom.Warp(x)\ny = ImageDecoder(a)\noutput y")
	m.Producer = "red\x1b[31m"
	r := describe(m)
	if r.Compiles || r.Error == "" || !slices.Equal(r.Unsupported, []string{"ImageDecoder", "custom.Warp"}) || r.Inputs[0].Field != "X" {
		t.Errorf("got %+v", r)
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil || strings.Count(text.String(), "unsupported") != 2 || strings.Contains(text.String(), "\x1b") {
		t.Errorf("got %q, %v", &text, err)
	}
}

func TestOpsConfig(t *testing.T) {
	var operators []Operator
	for _, text := range []string{
		"opset 11\nb = Relu(a)\nc = If(b) then_branch={ d = Add(b, b) }\ne = Relu(c)",
		"opset 11\nopset com.microsoft 1\nb = com.microsoft.Gelu(a)\nc = Relu(b)\nd = Abs(c)",
		"opset 9\nb = Neg(a)",
	} {
		operators = append(operators, Operators(onnxtext.Parse(text))...)
	}
	comment, lines, _ := strings.Cut(must(OpsConfig(operators)), "\n")
	if want := "ai.onnx;9;Neg\nai.onnx;11;Abs,Add,If,Relu\ncom.microsoft;1;Gelu\n"; lines != want || !strings.Contains(comment, "ORT_DISABLE_ALL") {
		t.Errorf("got %s\n%s", comment, lines)
	}
	if _, err := OpsConfig([]Operator{{Domain: "d", Name: "A\n!no_ops_specified"}}); err == nil {
		t.Error("a name became a line of the file")
	}
}

func TestGeneralStepsCanBeTimed(t *testing.T) {
	model := onnxtext.Parse("input a float32[n]\ninput b float32[n]\ny = Add(a, b)\noutput y")
	generated := must(compile.Model(model, compile.Options{Level: 2}))
	if err := describe(model).SetTimes(generated.Steps, make([]time.Duration, len(generated.Steps))); err != nil || len(generated.Steps) != 2 {
		t.Errorf("%d steps, error %v", len(generated.Steps), err)
	}
}
