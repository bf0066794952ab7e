package report_test

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/report"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

//go:embed testdata/saved_graphs.py
var savedGraphsScript string

func load(t *testing.T, path string) *onnx.Model {
	t.Helper()
	m, err := onnx.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func loadInlined(t *testing.T, path string) *onnx.Model {
	t.Helper()
	m, err := load(t, path).InlineFunctions()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func configOf(t *testing.T, m *onnx.Model) string {
	t.Helper()
	config, err := report.OpsConfig(report.RuntimeOperators(m))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// missing returns the operators that one file holds, and the configuration for another lacks.
func missing(t *testing.T, listed, run string) (names []string) {
	config := configOf(t, loadInlined(t, listed))
	for _, op := range report.Operators(loadInlined(t, run)) {
		line := regexp.MustCompile(fmt.Sprintf(`(?m)^%s;%d;(.*)$`, regexp.QuoteMeta(op.Domain), op.Opset)).FindStringSubmatch(config)
		if line == nil || !slices.Contains(strings.Split(line[1], ","), op.Name) {
			names = append(names, op.FullName())
		}
	}
	return names
}

// modelsThatGainOperators returns zoo models that the optimiser changes, and models that ONNX Runtime spells out or converts.
func modelsThatGainOperators(t *testing.T) map[string]*onnx.Model {
	models := map[string]*onnx.Model{}
	for _, name := range []string{
		"models/gtcrn", "models/gtcrn_int8", "models/ultraface", "models/silero_vad", "models/reachy_fk_qdq", "models/squeezenet_fp16", "models/skl_linear",
		"cases/nested_local_functions", "onnx/node/test_castlike_FLOAT_to_DOUBLE", "onnx/node/test_center_crop_pad_crop_axes_chw",
		"onnx/node/test_group_normalization_example", "onnx/node/test_nllloss_NCd1_weight_ii", "onnx/node/test_sce_mean_weight_ii_3d_log_prob",
		"onnx/node/test_sequence_map_add_1_sequence_1_tensor", "onnx/node/test_swish",
	} {
		models[filepath.Base(name)] = load(t, filepath.Join(reference.Zoo(t), name, "model.onnx"))
	}
	for _, node := range []string{"Bernoulli(x)", "HardSwish(x)", "Mish(x)", "Gelu(x)", "LeakyRelu(x)", "PRelu(x, x)", "Softmax(x)", "LogSoftmax(x)", "ReduceL2(x)", "LessOrEqual(x, x)"} {
		for _, elem := range []string{"float32", "float16"} {
			name, _, _ := strings.Cut(node, "(")
			models[name+"_"+elem] = onnxtext.Parse(fmt.Sprintf("opset 21\ninput x %s[2, 3]\ny = %s\noutput y", elem, node))
		}
	}
	return models
}

func TestOpsConfigAdviceIsTrue(t *testing.T) {
	dir, models := t.TempDir(), modelsThatGainOperators(t)
	for name, m := range models {
		if _, err := onnx.Save(m, filepath.Join(dir, name+".onnx"), false); err != nil {
			t.Fatal(err)
		}
	}
	advised := regexp.MustCompile(`must run at (ORT_\w+)`).FindStringSubmatch(configOf(t, models["gtcrn"]))[1]
	const optimised = "ORT_ENABLE_EXTENDED"
	reference.Python(t, "reference", savedGraphsScript, dir, advised, optimised)
	for name := range models {
		stem := filepath.Join(dir, name+".")
		if lacks := missing(t, stem+"onnx", stem+advised+".saved"); lacks != nil {
			t.Errorf("%s at %s also needs %v", name, advised, lacks)
		}
		if lacks := missing(t, stem+optimised+".saved", stem+optimised+".reloaded"); lacks != nil {
			t.Errorf("%s, optimised and saved, also needs %v", name, lacks)
		}
	}
	if stem := filepath.Join(dir, "gtcrn."); !slices.Contains(missing(t, stem+"onnx", stem+optimised+".saved"), "Gemm") {
		t.Error("the optimiser no longer adds Gemm to gtcrn, so this test may see nothing")
	}
}
