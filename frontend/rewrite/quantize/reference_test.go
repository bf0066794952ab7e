package quantize

import (
	"slices"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/quantizers"
	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

// caseOf returns the model with every layer quantised, to be run on the samples.
func caseOf(t *testing.T, name string, q *Quantizer, samples, want [][]onnx.Value, mostError float64) quantizers.Case {
	t.Helper()
	products := slices.DeleteFunc(slices.Clone(q.Layers), func(l *Layer) bool {
		isBatched := l.Op == "MatMul" && l.weights[0].input == 1
		return !l.takesBytes() && (!isBatched || q.Options.For != QNN)
	})
	return quantizers.Case{
		Name: name, Model: saved(t, q, q.Layers), Inputs: samples, Want: want, MostError: mostError,
		For: string(q.Options.For), Products: len(products),
	}
}

func TestResultsAreValidAndRunAlikeInONNXRuntime(t *testing.T) {
	reference.Zoo(t)
	var cases []quantizers.Case
	for _, model := range sampleModels {
		m := parse(model.text)
		samples := samplesFor(m, 1)[:2]
		for _, mode := range modes {
			const tolerance = 0.02 // its optimiser adds rounding of its own
			c := caseOf(t, model.name+", "+mode.name, calibrated(t, m, mode.options, samples), samples, nil, tolerance)
			c.Want = evaluate(t, c.Model, samples)
			cases = append(cases, c)
		}
	}
	quantizers.Judge(t, cases)
}

func TestTheZoosHazardsInEveryMode(t *testing.T) {
	var cases []quantizers.Case
	for _, hazard := range []struct {
		name     string
		mostSize float64 // of the original's, in 16 bits
	}{
		{"audio_front_end", 1.01},
		{"gemm_transposed_row_bias", 0.56},
		{"keeps_zeros_unstored", 0.65},
		{"nan_in_padded_rows", 0.65},
		{"row_beside_a_loud_one", 0.56},
		{"weights_behind_cast", 1.03},
	} {
		m, samples, want := quantizers.Load(t, "quantizing/"+hazard.name)
		for _, mode := range modes {
			if hazard.name == "row_beside_a_loud_one" && mode.options.Static { // which has one range by definition
				continue
			}
			for _, data := range [][][]onnx.Value{samples, nil} {
				name := hazard.name + ", " + mode.name
				if data == nil && mode.options.Static {
					continue
				} else if data == nil {
					name += ", without data"
				}
				c := caseOf(t, name, calibrated(t, m, mode.options, data), samples, want, 2*mode.mostError) // of one sample
				if share := float64(len(marshal(t, c.Model))) / float64(len(marshal(t, m))); share > hazard.mostSize {
					t.Errorf("%s: the result has %.2f of the size", name, share)
				}
				cases = append(cases, c)
			}
		}
	}
	for _, folder := range quantizers.Judge(t, cases) {
		if err := evalcheck.Folder(folder, func(p *ir.Program) error { return evalcheck.Optimize(p, pipeline.Options{Level: 2}) }); err != nil {
			t.Errorf("%s: %v", folder.Name, err)
		}
	}
}

func TestAcceleratorsTakeRealModels(t *testing.T) {
	var cases []quantizers.Case
	for _, name := range []string{"quantizing/boxes_beside_scores", "models/mnist", "models/ultraface"} {
		m, samples, want := quantizers.Load(t, name)
		for _, accelerator := range []Accelerator{QNN, TensorRT} {
			q := calibrated(t, m, Options{To: Int8, Static: true, For: accelerator}, samples[:1])
			cases = append(cases, caseOf(t, name+", "+string(accelerator), q, samples[:1], want[:1], 0.05))
		}
	}
	quantizers.Judge(t, cases)
}
