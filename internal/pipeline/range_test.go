package pipeline_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
)

// requireAtBothEnds checks a model's one output at -O0, and in the vector kernels of every machine.
func requireAtBothEnds(t *testing.T, text string, tolerance testfolder.Tolerance, x, want *ir.Tensor) {
	t.Helper()
	requireOutputs(t, optimised(t, text, 0), tolerance, []*ir.Tensor{x}, want)
	planned, err := plan.Build(optimised(t, text, 2))
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range vectest.Machines {
		got, err := plantest.Runner{Machine: m}.Run(planned, x)
		if err == nil {
			err = tolerance.CompareTensors(got[0], want)
		}
		if err != nil {
			t.Fatalf("%s: %v\n%s", m.Name, err, text)
		}
	}
}

func TestLogarithmsUndoSmallExponentials(t *testing.T) {
	x := ir.VectorOf[float32](-50, -87, -88, -90, -95, float32(math.Inf(-1)))
	for _, exponential := range []string{
		"p = Exp(x)",
		"p = Sigmoid(x)",
		"p = Softplus(x)",
		"p = Pow(e, x)",
		"v = Concat(x, zero) axis=0\ns = Softmax(v)\np = Slice(s, start, end)",
		"v = Concat(x, zero) axis=0\nm = ReduceMax(v)\nd = Sub(v, m)\nw = Exp(d)\nt = ReduceSum(w)\ns = Div(w, t)\np = Slice(s, start, end)",
	} {
		text := "opset 13\ninput x float32[n]\nconst e float32[] 2.7182818\nconst zero float32[1] 0\nconst start int64[1] 0\nconst end int64[1] -1\n" +
			exponential + "\ny = Log(p)\noutput y"
		requireAtBothEnds(t, text, testfolder.Tolerance{Atol: 1e-3}, x, x)
	}
}

func TestConstantPowersFollowC(t *testing.T) {
	bases := slices.Repeat([]float64{math.Inf(-1), -4, math.Copysign(0, -1), 0, 1e-10, 4, 1e20, math.Inf(1), math.NaN()}, 4)
	for _, elem := range []ir.DType{ir.Float32, ir.Float64} {
		for _, exponent := range []float64{2, 3, 4, 0.5, 1.5, -0.5, -1, -2} {
			x, want := ir.NewTensor(elem, len(bases)), ir.NewTensor(elem, len(bases))
			for i, base := range bases {
				x.SetFloat(i, base)
				want.SetFloat(i, math.Pow(x.Float(i), exponent))
			}
			text := fmt.Sprintf("input x %[1]v[%[2]d]\nconst e %[1]v[] %[3]v\ny = Pow(x, e)\noutput y", elem, len(bases), exponent)
			requireAtBothEnds(t, text, testfolder.Tolerance{Rtol: 1e-6, Atol: 3e-45}, x, want)
		}
	}
}

// Ten times 0.1 is 1 in float32, and their sum is not.
func TestScaledCountsStayExact(t *testing.T) {
	const text = `input x float32[1, 1, 12]
		const ones float32[1, 1, 10] 1 1 1 1 1 1 1 1 1 1
		const tenth float32[] 0.1
		count = Conv(x, ones)
		y = Mul(count, tenth)
		output y`
	ones := func(count int) *ir.Tensor { return ir.TensorOf(slices.Repeat([]float32{1}, count), 1, 1, count) }
	requireAtBothEnds(t, text, testfolder.Tolerance{}, ones(12), ones(3))
}

func TestAttentionScaleDoesNotOverflowTheQueries(t *testing.T) {
	const text = `opset 13
		input q float32[1, 2]
		const k float32[2, 2] 1e-3 0 0 1e-3
		const v float32[2, 2] 1 2 3 4
		const scale float32[] 100
		p = MatMul(q, k)
		s = Mul(p, scale)
		w = Softmax(s)
		y = MatMul(w, v)
		output y`
	requireAtBothEnds(t, text, testfolder.Tolerance{}, ir.TensorOf([]float32{1e37, 0}, 1, 2), ir.TensorOf([]float32{1, 2}, 1, 2))
}
