package ops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

const twoSteps = "const x float32[2, 1, 1] 1 2; "

func TestRecurrentValues(t *testing.T) {
	for model, want := range map[string]float32{ // the last hidden state, worked by hand
		`const w float32[1, 1, 1] 0.5; y, h = RNN(x, w, w) activations=["Relu"] direction="reverse"`:              1,
		`const w float32[1, 3, 1] 0.5 0.5 0.5; y, h = GRU(x, w, w) activations=["Relu", "Relu"]`:                  0.138671875,
		`const w float32[1, 4, 1] 0.5 0.5 0.5 0.5; y, h = LSTM(x, w, w) activations=["Relu", "Relu", "Relu"]`:     1.481689453125,
		`const w float32[1, 1, 1] 0.5; y, h = RNN(x, w, w) activations=["Affine"] activation_beta=[4.0] clip=2.0`: 6,
	} {
		got, err := evalLine(twoSteps+model, false)
		if err != nil {
			t.Errorf("%s: %v", model, err)
		} else if h := ir.Data[float32](got[len(got)-1])[0]; h != want {
			t.Errorf("%s: got %v, want %v", model, h, want)
		}
	}
}

func TestRecurrentAndFourierErrors(t *testing.T) {
	const weight = "const w float32[1, 1, 1] 1; "
	for model, want := range map[string]string{
		weight + `y = RNN(x, w, w) activations=["Swish"]`:   `"Swish" is not an activation`,
		weight + `y = GRU(x, w, w) activations=["Relu"]`:    "has 1 entries, but must have 2",
		weight + `y = LSTM(x, w, w)`:                        "R has size 1 along axis 1, but must have size 4",
		weight + `y = RNN(x, w, w) clip=-1.0`:               "must be positive",
		"opset 20; const a int64[] 2; y = DFT(x, _, a)":     "axis 2 is not an axis of samples",
		"opset 20; const n int64[] 0; y = DFT(x, n)":        "length is 0",
		"opset 17; const n int64[] 2; y = STFT(x, n, _, n)": "a frame of 2 samples does not fit a signal of 1",
	} {
		for _, fold := range []bool{false, true} {
			if _, err := evalLine(twoSteps+model, fold); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", model, err, want)
			}
		}
	}
}

func TestRecurrentAgainstReference(t *testing.T) {
	var cases []reference.Case
	for i, c := range []struct {
		gates int
		node  string
	}{
		{1, `RNN(x, w, r, b, lengths, h) activations=["Softsign", "Softplus"]`},
		{1, `RNN(x, w, r) clip=0.6`},
		{3, `GRU(x, w, r, b, lengths, h)`},
		{3, `GRU(x, w, r, b, _, h) linear_before_reset=1 clip=0.6`},
		{3, `GRU(x, w, r) activations=["HardSigmoid", "Elu", "Sigmoid", "ScaledTanh"] activation_alpha=[0.3, 0.5, 0.7] activation_beta=[0.4, 0.9]`},
		{4, `LSTM(x, w, r, b, lengths, h, h, p) clip=0.6`},
		{4, `LSTM(x, w, r, b, _, h, h, p) input_forget=1`},
		{4, `LSTM(x, w, r, b) activations=["Sigmoid", "LeakyRelu", "Affine", "Sigmoid", "ThresholdedRelu", "Relu"] activation_alpha=[0.1, 0.5, 0.2] activation_beta=[0.3]`},
	} {
		cases = append(cases, reference.Case{
			Name: fmt.Sprint(i, c.node[:3]),
			Model: fmt.Sprintf(`opset 14
				input x float32[steps, 3, 2]
				input h float32[2, 3, 5]
				const lengths int32[3] 4 0 2
				const w float32[2, %[1]d, 2]
				const r float32[2, %[1]d, 5]
				const b float32[2, %d]
				const p float32[2, 15]
				y, last = %s direction="bidirectional" hidden_size=5
				output y
				output last`, 5*c.gates, 10*c.gates, c.node),
			Sizes: []map[string]int{{"steps": 4}, {"steps": 5}},
		})
	}
	reference.Compare(t, cases)
}
