package pipeline_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
)

// requireSameInKernels checks the vector kernels of a model against its operators taken one by one.
func requireSameInKernels(t *testing.T, text string, x *ir.Tensor) {
	t.Helper()
	want, err := optimised(t, text, 0).Eval([]*ir.Tensor{x})
	if err != nil {
		t.Fatal(err)
	}
	planned, err := plan.Build(optimised(t, text, 2))
	if err != nil {
		t.Fatal(err)
	}
	got, err := plantest.Runner{Machine: vectest.Machines[0]}.Run(planned, x)
	if err != nil {
		t.Fatal(err)
	}
	for i := range want[0].Len() {
		if w := want[0].Float(i); !(math.Abs(got[0].Float(i)-w) <= 1e-4*math.Abs(w)+1e-9) {
			t.Fatalf("element %d is %v, want %v\n%s", i, got[0].Float(i), w, text)
		}
	}
}

func TestPiecesOfALongRowRoundAlike(t *testing.T) {
	for _, producer := range []string{"p = Mul(x, a)\nv = Add(p, b)", "v = Div(x, b)", "p = Mul(x, huge)\nv = Sub(p, a)"} {
		for _, reader := range []string{"ArgMax(v) axis=1", "ArgMin(v) axis=1", "Softmax(v)", "Hardmax(v)"} {
			text := fmt.Sprintf("opset 13\ninput x float32[3, n]\nconst a float32[] 1.3\nconst b float32[] 0.7\nconst huge float32[] 3e20\n%s\ny = %s\noutput y", producer, reader)
			requireSameInKernels(t, text, launchtest.Random(len(text), ir.Float32, 3, 33_000))
		}
	}
}

func TestJumpsSeeUnfusedValues(t *testing.T) {
	// 10 * 0.7 rounds up to 7, so the difference is 1; in one rounding it is just below.
	const line = "opset 13\ninput x float32[n]\nconst a float32[] 0.7\nconst b float32[] 6\nconst one float32[] 1\n" +
		"const first int64[1] 0\np = Mul(x, a)\nv = Sub(p, b)\n"
	for _, rest := range []string{
		"y = Cast(v) to=7\noutput y",
		"y = Cast(v) to=12\noutput y",
		"y = Floor(v)\noutput y\noutput v",
		"y = Mod(v, one) fmod=1\noutput y",
		"w = Concat(v, x) axis=0\ny = Less(w, one)\noutput y",
		"w = Gather(v, first)\ny = Cast(w) to=6\noutput y",
		"w = Cast(v) to=11\ny = Floor(w)\noutput y",
		"k = Gather(x, first)\nd = Greater(k, b)\nw = If(d) then_branch={\nu = Identity(v)\noutput u\n} else_branch={\nz = Neg(v)\noutput z\n}\ny = Floor(w)\noutput y",
	} {
		requireSameInKernels(t, line+rest, ir.VectorOf[float32](10, 20, 30, 10, 40, 50, 10, 60, 70))
	}
}

func TestZerosOfEitherSignAreNotShared(t *testing.T) {
	optimisedAlike(t, `input x float32[40]
		const one float32[] 1
		const zero float32[] 0
		const negative float32[] -0
		a = Mul(x, zero)
		b = Mul(x, negative)
		y = Div(one, a)
		z = Div(one, b)
		output y
		output z`)
}

func TestScaleThatWouldOverflowTheWeightsStaysApart(t *testing.T) {
	optimisedAlike(t, `input x float32[1, 2]
		const w float32[2, 2] 1e30 1 1 1.5
		const scale float32[2] 1e10 2
		p = MatMul(x, w)
		y = Mul(p, scale)
		output y`, ir.TensorOf([]float32{0, 1}, 1, 2))
}
