package pipeline_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
)

func TestSearchesBecomeReductions(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	x := ir.TensorOf([]float32{1, 3, 3, 1, 2, nan, 5, nan, -inf, -inf, -inf, -inf, inf, 0, inf, 0}, 4, 4)
	for i := range 8 {
		text := fmt.Sprintf("opset 13\ninput x float32[n, 4]\ny = %s(x) axis=%d select_last_index=%d\noutput y", []string{"ArgMax", "ArgMin"}[i%2], i/2%2, i/4)
		if p := optimisedAlike(t, text, x); strings.Contains(p.String(), "FindExtreme") {
			t.Errorf("the search remains:\n%v", p)
		}
	}
	_, err := optimised(t, "opset 13\ninput x float32[n, 4]\ny = ArgMax(x)\noutput y", 2).Eval([]*ir.Tensor{ir.NewTensor(ir.Float32, 0, 4)})
	if err == nil || !strings.Contains(err.Error(), "an empty axis") {
		t.Errorf("an empty axis gives %v", err)
	}
}

func TestPartialProductsDoNotOverflow(t *testing.T) {
	const length = 1600
	alternating := slices.Repeat([]float32{0x1p-30, 0x1p30}, length/2)
	afterZero := append([]float32{0}, slices.Repeat([]float32{0x1p30}, length-1)...)
	x := ir.TensorOf(slices.Concat(alternating, afterZero, alternating, afterZero), 4, length)
	for _, shape := range []string{"4, 1600", "n, 1600", "n, m"} {
		for _, product := range []string{
			"y = ReduceProd(x) axes=[1]",
			"y = ReduceProd(x)",
			"v = Transpose(x)\ny = ReduceProd(v) axes=[0]",
			"v = Cast(x) to=11\ny = ReduceProd(v) axes=[1]",
		} {
			requireSameInKernels(t, fmt.Sprintf("opset 13\ninput x float32[%s]\n%s\noutput y", shape, product), x)
		}
	}
}

func TestLargeWindowsAreSeparated(t *testing.T) {
	for pool, maps := range map[string]int{
		"MaxPool(x) kernel_shape=[5, 7] pads=[2, 3, 2, 3]":                   2,
		"AveragePool(x) kernel_shape=[9, 7] strides=[1, 2] dilations=[1, 2]": 2,
		"MaxPool(x) kernel_shape=[3, 3] pads=[1, 1, 1, 1]":                   1,
		"MaxPool(x) kernel_shape=[4, 4] strides=[4, 4]":                      1,
	} {
		p := optimisedAlike(t, "opset 19\ninput x float32[1, 2, 24, 25]\ny = "+pool+"\noutput y", launchtest.Random(1, ir.Float32, 1, 2, 24, 25))
		if got := countOps(p, "map"); got != maps {
			t.Errorf("%s takes %d maps, want %d", pool, got, maps)
		}
	}
}

func TestGathersAreFused(t *testing.T) {
	const text = `opset 13
		input x float32[2, 6, 7]
		input rows int64[9]
		const columns int64[5] 6 0 -1 2 2
		const bias float32[5]
		wide = Gather(x, rows) axis=1
		both = Gather(wide, columns) axis=2
		y = Add(both, bias)
		output y`
	x := launchtest.Random(1, ir.Float32, 2, 6, 7)
	p := optimisedAlike(t, text, x, ir.VectorOf[int64](0, 5, -6, 1, 1, 2, -1, 3, 4))
	if countOps(p, "gathering") != 1 || countOps(p, "gather")+countOps(p, "map") != 0 {
		t.Errorf("want one kernel:\n%v", p)
	}
	_, err := p.Eval([]*ir.Tensor{x, ir.VectorOf[int64](0, 0, 0, 6, 0, 0, 0, 0, 0)})
	if err == nil || !strings.Contains(err.Error(), "index 6 is out of range for an axis of size 6") {
		t.Errorf("a bad index gives %v", err)
	}
}

func TestTableIsTransposedBeforeItGrows(t *testing.T) {
	const text = `opset 13
		input x float32[2, 9, 3]
		const rows int64[8] 0 0 0 1 0 1 1 1
		planes = Transpose(x) perm=[2, 0, 1]
		tall = Gather(planes, rows) axis=1
		y = Relu(tall)
		output y`
	p := optimisedAlike(t, text, launchtest.Random(1, ir.Float32, 2, 9, 3))
	if countOps(p, "map") != 1 || p.Body.Results[0].Node.Op.Name() != "gathering" {
		t.Errorf("want a copy and then the gather:\n%v", p)
	}
}
