package ops_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// firstOutput lowers and runs a model that has no inputs.
func firstOutput(body string) (*ir.Tensor, error) {
	p, err := frontend.Lower(onnxtext.Parse("opset 23\nopset com.microsoft 1\noutput y\n"+body), frontend.Options{})
	if err != nil {
		return nil, err
	}
	outputs, err := p.Eval(nil)
	if err != nil {
		return nil, err
	}
	return outputs[0], nil
}

func TestNetworkOperatorValues(t *testing.T) {
	const row = "const x float32[1, 1, 4] 1 2 3 4\nconst w float32[1, 1, 3] 1 10 100\n"
	for _, c := range []struct {
		body string
		want []float64
	}{
		{row + `y = Conv(x, w) auto_pad="SAME_LOWER" strides=[2]`, []float64{210, 432}},
		{row + "y = ConvTranspose(x, w) strides=[2] pads=[1, 0]", []float64{10, 102, 20, 203, 30, 304, 40, 400}},
		{row + "y = ConvTranspose(x, w) strides=[4] pads=[2, 7]", []float64{100, 0, 2, 20, 200, 0}},
		{row + "y = ConvTranspose(x, w) dilations=[2] pads=[4, 3]", []float64{130}},
		{row + "y = AveragePool(x) kernel_shape=[3] strides=[2] pads=[1, 0] ceil_mode=1 count_include_pad=1", []float64{1, 3}},
		{row + "y = AveragePool(x) kernel_shape=[3] strides=[2] ceil_mode=1 count_include_pad=1", []float64{2, 3.5}},
		{row + "y = MaxPool(x) kernel_shape=[1] strides=[2] ceil_mode=1", []float64{1, 3}},
		{"const x int8[1, 1, 3] -128 -128 -5\n_, y = MaxPool(x) kernel_shape=[2] pads=[1, 0]", []float64{0, 0, 2}},
		{row + "const s float32[3] 1 1 1.5\ny = Resize(x, _, s) mode=\"linear\"", []float64{1, 1.5, 13.0 / 6, 17.0 / 6, 3.5, 4}},
		{"const x uint8[2] 0 255\nconst n int64[1] 4\ny = Resize(x, _, _, n) mode=\"cubic\"", []float64{0, 58, 197, 255}},
		{"const x float32[5] 0.5 1.5 -9 9 2.5\nconst s float32[] 1\nconst z int4[] 1\ny = QuantizeLinear(x, s, z)", []float64{1, 3, -8, 7, 3}},
		{"const q int8[3] 1 2 3\nconst s float32[2] 10 100\ny = DequantizeLinear(q, s) axis=0 block_size=2", []float64{10, 20, 300}},
		{"const x float32[2] 0 0\n_, y = DynamicQuantizeLinear(x)", []float64{1}},
		{"const a uint8[1, 2] 255 255\nconst b int8[2, 1] -128 -128\nconst z int8[] 127\ny = MatMulInteger(a, b, _, z)", []float64{-130050}},
		{`const x float32[1, 2] 1 10
			const w uint8[1, 1, 8] 41 0 0 0 0 0 0 0
			const s float32[1] 0.5
			y = com.microsoft.MatMulNBits(x, w, s) K=2 N=1 block_size=16`, []float64{-29.5}},
		{`const q float32[1, 2, 1] 0 0
			const v float32[1, 2, 1] 2 4
			const lengths int32[1] 1
			const total int32[] 2
			y = com.microsoft.GroupQueryAttention(q, q, v, _, _, lengths, total) num_heads=1 kv_num_heads=1`, []float64{2, 3}},
	} {
		y, err := firstOutput(c.body)
		if err != nil {
			t.Errorf("%s\n%v", c.body, err)
			continue
		}
		got := make([]float64, y.Len())
		for i := range got {
			got[i] = y.Float(i)
		}
		if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
			t.Errorf("%s\ngives %v, want %v", c.body, got, c.want)
		}
	}
}

func TestNetworkOperatorErrors(t *testing.T) {
	const image = "const x float32[1, 2, 4, 4]\nconst w float32[2, 2, 3, 3]\n"
	for body, want := range map[string]string{
		image + "y = Conv(x, w) group=2":                                           "weight has 4 input channels, input has 2",
		image + "y = Conv(x, w) strides=[0, 1]":                                    `attribute "strides" is [0 1]`,
		image + "y = Conv(x, w) kernel_shape=[2, 2]":                               "kernel_shape",
		image + "y = Conv(x, w) dilations=[4, 4]":                                  "does not fit",
		image + "y = ConvTranspose(x, w) pads=[4, 4, 4, 4]":                        "would have size -2",
		image + "y = MaxPool(x) kernel_shape=[2]":                                  "must have 2 values",
		image + "const s float32[3]\ny = InstanceNormalization(x, s, s)":           "the scale has size 3",
		image + "const s float32[4] 1 1 -2 2\ny = Resize(x, _, s)":                 "a scale of -2",
		image + "y = Resize(x)":                                                    "scales or sizes",
		image + "const r float32[1, 4]\nconst i int64[1] 3\ny = RoiAlign(x, r, i)": "index 3 is out of range",
		`const q float32[1, 1, 1]
			const past float32[1, 1, 2, 1]
			const lengths int32[1] 7
			const total int32[] 3
			y = com.microsoft.GroupQueryAttention(q, q, q, past, past, lengths, total) num_heads=1 kv_num_heads=1`: "does not fit the cache",
	} {
		if _, err := firstOutput(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives error %v, want one with %q", body, err, want)
		}
	}
}
