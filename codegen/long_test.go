package codegen_test

import (
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	spectrumModel = `input x float32[batch, samples, 1]
const hop int64[] 128
const size int64[] 512
window = HannWindow(size)
y = STFT(x, hop, window)
output y`
	// plainModel has operators that run as plain Go.
	plainModel = `opset 20
opset ai.onnx.ml 3
input x float32[rows, 400]
const k int64[1] 40
const few int64[1] 3
const axis int64[] 1
const squares int64[3] -1 20 20
const corners int64[3] -1 100 4
const scores int64[3] -1 4 100
const signals int64[3] 0 -1 1
const half float32[1] 0.5
top, at = TopK(x, k)
best, first = TopK(x, few)
sums = CumSum(x, axis)
m = Reshape(x, squares)
det = Det(m)
b = Reshape(x, corners)
s = Reshape(x, scores)
kept = NonMaxSuppression(b, s, k, half)
distinct = Unique(at)
wide = Cast(x) to=11
signal = Reshape(wide, signals)
bins = DFT(signal)
narrow = Cast(x) to=17
rounded = Cast(narrow) to=1
score = ai.onnx.ml.TreeEnsembleRegressor(x) n_targets=1 nodes_treeids=[0, 0, 0] nodes_nodeids=[0, 1, 2] nodes_featureids=[1, 0, 0] ` +
		`nodes_values=[0.5, 0.0, 0.0] nodes_truenodeids=[1, 0, 0] nodes_falsenodeids=[2, 0, 0] nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] ` +
		`target_treeids=[0, 0] target_nodeids=[1, 2] target_ids=[0, 0] target_weights=[0.25, 0.75]
output top
output first
output sums
output det
output kept
output distinct
output bins
output rounded
output score`
)

func TestLongRuns(t *testing.T) {
	w := newWorkspace(t)
	for name, model := range map[string]string{"spectrum": spectrumModel, "plain": plainModel} {
		add(t, w, onnxtext.Parse(model), compile.Options{Package: name, Level: 2, Targets: []string{"native"}})
	}
	addTests(t, w, "long")
	runGo(t, w, "test", "-vet=off", "-count=1", "-timeout=5m", "./long")
}
