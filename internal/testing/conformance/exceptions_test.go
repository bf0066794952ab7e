package conformance

import (
	"errors"
	"math"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/ir"
)

// exceptions are the node tests that `onnxc verify` fails, for the reasons in docs/testing.md,
// each with what it is held to instead.
var exceptions = map[string]func(*testing.T, *harness.Test){
	// The input is 10 real rows of 10, so the middle row of its transform is real.
	"test_dft_inverse":         corrected(realMiddleRow),
	"test_dft_inverse_opset19": corrected(realMiddleRow),

	// These values are ONNX Runtime's.
	"test_resize_downsample_scales_linear_align_corners": corrected(elements(1, 4)),
	"test_resize_downsample_scales_cubic_align_corners":  corrected(elements(1, 2.5, 4, 7, 8.5, 10, 13, 14.5, 16)),
	"test_maxunpool_export_with_output_shape":            corrected(elements(0, 0, 0, 0, 0, 5, 0, 6, 0, 0, 0, 0, 0, 7, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0)),

	"test_bernoulli":                 bernoulliTrials,
	"test_bernoulli_expanded":        expandedBernoulliTrials,
	"test_bernoulli_double":          bernoulliTrials,
	"test_bernoulli_double_expanded": expandedBernoulliTrials,
	"test_bernoulli_seed":            bernoulliTrials,
	"test_bernoulli_seed_expanded":   expandedBernoulliTrials,

	"test_training_dropout":              dropoutTrials,
	"test_training_dropout_mask":         dropoutTrials,
	"test_training_dropout_default":      dropoutTrials,
	"test_training_dropout_default_mask": dropoutTrials,
}

func checkExceptions(t *testing.T, folders []testfolder.Folder) {
	workspace, err := harness.New(harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	tests := make([]*harness.Test, len(folders))
	for i := 0; i < len(folders) && err == nil; i++ {
		tests[i], err = workspace.AddFolder(folders[i], compile.Options{Level: 2, Targets: []string{"native"}})
	}
	if err == nil {
		err = workspace.Build(t.Context())
	}
	for i := 0; i < len(folders) && err == nil; i++ {
		t.Run(folders[i].Name, func(t *testing.T) { exceptions[folders[i].Name](t, tests[i]) })
	}
	if err := errors.Join(err, workspace.Close()); err != nil {
		t.Error(err)
	}
}

// corrected holds a test to its own tolerance, once correct has changed its one expected output.
func corrected(correct func(*ir.Tensor)) func(*testing.T, *harness.Test) {
	return func(t *testing.T, test *harness.Test) {
		correct(test.Sets[0].Outputs[test.Outputs[0].Name].Tensor)
		if err := test.Check(t.Context(), 1); err != nil {
			t.Error(err)
		}
	}
}

func realMiddleRow(y *ir.Tensor) {
	for column := range 10 {
		y.SetFloat((5*10+column)*2+1, 0)
	}
}

func elements(values ...float32) func(*ir.Tensor) {
	return func(y *ir.Tensor) { copy(ir.Data[float32](y), values) }
}

// trials runs a test with many seeds. Its outputs must have the expected types and shapes, and
// each element of the first must be 0, or else hit(i), which it is with probability chance(i).
func trials(t *testing.T, test *harness.Test, hit, chance func(i int) float64) {
	const runs = 2000
	set, first := test.Sets[0], test.Outputs[0].Name
	hits := make([]float64, set.Outputs[first].Tensor.Len())
	for seed := range uint64(runs) {
		test.Seed = &seed
		outputs, err := test.Run(t.Context(), set.Inputs, 1)
		if err != nil {
			t.Fatal(err)
		}
		// Given which elements were hit, every output is settled.
		want := map[string]*ir.Tensor{}
		for name, v := range set.Outputs {
			want[name] = ir.NewTensor(v.Tensor.Elem, v.Tensor.Shape...)
		}
		for i := range min(len(hits), outputs[first].Tensor.Len()) {
			if outputs[first].Tensor.Float(i) == 0 {
				continue
			}
			hits[i]++
			want[first].SetFloat(i, hit(i))
			for _, mask := range test.Outputs[1:] {
				want[mask.Name].SetInt(i, 1)
			}
		}
		for name, settled := range want {
			if err := test.Tolerance.CompareTensors(outputs[name].Tensor, settled); err != nil {
				t.Fatalf("output %q: %v", name, err)
			}
		}
	}
	for i, count := range hits {
		if p := chance(i); math.Abs(count-runs*p) > 5*math.Sqrt(runs*p*(1-p)) {
			t.Errorf("element %d is hit in %v of %d runs, want about %.0f", i, count, runs, runs*p)
		}
	}
}

func bernoulliTrials(t *testing.T, test *harness.Test) {
	trials(t, test, func(int) float64 { return 1 }, test.Sets[0].Inputs["x"].Tensor.Float)
}

// ONNX spells Bernoulli out as Greater(uniform, p), which contradicts its own description.
func expandedBernoulliTrials(t *testing.T, test *harness.Test) {
	trials(t, test, func(int) float64 { return 1 }, func(i int) float64 { return 1 - test.Sets[0].Inputs["x"].Tensor.Float(i) })
}

func dropoutTrials(t *testing.T, test *harness.Test) {
	x, kept := test.Sets[0].Inputs["x"].Tensor, 1-test.Sets[0].Inputs["r"].Tensor.Float(0)
	trials(t, test, func(i int) float64 { return x.Float(i) / kept }, func(int) float64 { return kept })
}
