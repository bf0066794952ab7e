package quantize

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/internal/testing/tiers"
)

// checkScript runs each folder's model in ONNX Runtime. Its optimiser may add rounding of its own.
const checkScript = `
import sys
from pathlib import Path
import numpy as np, onnx, onnxruntime as ort

faults = []
for folder in sorted(Path(sys.argv[1]).iterdir()):
    read = lambda role: {t.name: onnx.numpy_helper.to_array(t) for t in map(onnx.load_tensor, folder.glob(role + "_*.pb"))}
    try:
        onnx.checker.check_model(folder / "model.onnx", full_check=True)
        for level, tolerance in ((ort.GraphOptimizationLevel.ORT_DISABLE_ALL, 0.005), (ort.GraphOptimizationLevel.ORT_ENABLE_ALL, 0.03)):
            if folder.name.endswith("unoptimised") and level != ort.GraphOptimizationLevel.ORT_DISABLE_ALL:
                continue
            options = ort.SessionOptions()
            options.graph_optimization_level, options.intra_op_num_threads = level, 1
            want = read("output")
            for got, name in zip(ort.InferenceSession(folder / "model.onnx", options).run(list(want), read("input")), want):
                error = np.linalg.norm(got - want[name]) / np.linalg.norm(want[name])
                assert error <= tolerance, f"{name} is off by {error} at {level}"
    except Exception as fault:
        faults.append(f"{folder.name}: {fault}")
sys.exit("\n".join(faults) or None)
`

// runtimeSaturates reports whether ONNX Runtime needs int8 weights to have 7 bits on this processor.
func runtimeSaturates() bool {
	hasDots := slices.ContainsFunc(tiers.OnHost(), func(tier tiers.Tier) bool { return tier.Dots })
	return runtime.GOARCH == "amd64" && !hasDots
}

func TestResultsAreValidAndRunAlikeInONNXRuntime(t *testing.T) {
	reference.Zoo(t)
	root := t.TempDir()
	write := func(path string, data []byte, err error) {
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err == nil {
			err = os.WriteFile(path, data, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, model := range sampleModels {
		m := parse(model.text)
		samples := samplesFor(m, 1)[:2]
		writeCase := func(name string, options Options) {
			q, dir := calibrated(t, m, options, samples), filepath.Join(root, model.name+", "+name)
			result := saved(t, q, q.Layers)
			write(filepath.Join(dir, "model.onnx"), marshal(t, result), nil)
			writeAll := func(role string, ports []*onnx.ValueInfo, values []onnx.Value) {
				for i, port := range ports {
					data, err := onnx.MarshalTensor(port.Name, values[i].Tensor)
					write(filepath.Join(dir, fmt.Sprintf("%s_%d.pb", role, i)), data, err)
				}
			}
			writeAll("input", result.Graph.Inputs, samples[1])
			writeAll("output", result.Graph.Outputs, evaluate(t, result, samples[1:])[0])
		}
		for _, mode := range modes {
			options := mode.options
			if hasSignedWeights := options.Static || options.Symmetric; hasSignedWeights && !options.ReduceRange && runtimeSaturates() {
				if options.Static { // unoptimised, its products are in float32
					writeCase(mode.name+", unoptimised", options)
				}
				options.ReduceRange = true
			}
			writeCase(mode.name, options)
		}
	}
	reference.Python(t, "reference", checkScript, root)
}
