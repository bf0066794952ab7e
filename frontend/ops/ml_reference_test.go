package ops_test

import (
	_ "embed"
	"math"
	"testing"

	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

//go:embed testdata/pipelines.py
var pipelinesScript string

func TestScikitLearnPipelinesMatchONNXRuntime(t *testing.T) {
	root := t.TempDir()
	reference.Python(t, "export", pipelinesScript, root)
	reference.Answer(t, root)
	folders, err := testfolder.Find(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range folders {
		t.Run(folder.Name, func(t *testing.T) { reference.Check(t, folder) })
	}
}

func TestClassicalOperatorsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 12}}
	const ml = "opset ai.onnx.ml 3; input x float32[n, 2]; "
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	edges := map[string]*ir.Tensor{"x": ir.TensorOf([]float32{0, 1, float32(math.Copysign(0, -1)), 0.5, nan, nan, inf, -inf, -inf, inf, 1e-45, 0.50000006, -1e-45, nan}, 7, 2)}
	const stumps = "nodes_treeids=[0, 0, 0, 1, 1, 1] nodes_nodeids=[0, 1, 2, 0, 1, 2] nodes_featureids=[0, 0, 0, 1, 0, 0] nodes_values=[0.0, 0.0, 0.0, 0.5, 0.0, 0.0] " +
		`nodes_truenodeids=[1, 0, 0, 2, 0, 0] nodes_falsenodeids=[2, 0, 0, 1, 0, 0] nodes_modes=["BRANCH_%[1]s", "LEAF", "LEAF", "BRANCH_%[1]s", "LEAF", "LEAF"] ` +
		"nodes_missing_value_tracks_true=[1, 0, 0, 0, 0, 0] "
	for _, mode := range []string{"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"} {
		for _, aggregate := range []string{"SUM", "AVERAGE", "MIN", "MAX"} {
			l.add(ml+"y = ai.onnx.ml.TreeEnsembleRegressor(x) "+stumps+"n_targets=2 aggregate_function=%[2]q base_values=[0.5, 0.0] "+
				"target_treeids=[0, 0, 0, 1, 1] target_nodeids=[1, 1, 2, 1, 2] target_ids=[0, 1, 0, 0, 1] target_weights=[1.0, 2.0, -4.0, 8.0, 16.0]", mode, aggregate).Inputs = edges
		}
	}
	for _, transform := range []string{"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"} {
		l.add(ml+"c, y = ai.onnx.ml.TreeEnsembleClassifier(x) "+stumps+`post_transform=%[2]q classlabels_strings=["a", "b", "c"] `+
			"class_treeids=[0, 0, 1, 1] class_nodeids=[1, 2, 1, 2] class_ids=[0, 1, 2, 1] class_weights=[1.0, 2.0, 1.5, 0.25]", "LEQ", transform)
		l.add(ml+"y = ai.onnx.ml.LinearRegressor(x) targets=2 coefficients=[1.0, 2.0, 3.0, -1.0] intercepts=[0.5, 0.25] post_transform=%q", transform)
	}
	for _, base := range []string{"", "base_values=[0.3]"} {
		for _, transform := range []string{"NONE", "LOGISTIC"} {
			l.add(ml+"c, y = ai.onnx.ml.TreeEnsembleClassifier(x) "+stumps+"post_transform=%[2]q classlabels_int64s=[0, 1] %[3]s "+
				"class_treeids=[0, 0, 1, 1] class_nodeids=[1, 2, 1, 2] class_ids=[0, 0, 0, 0] class_weights=[1.0, -2.0, 1.5, 0.25]", "LEQ", transform, base)
		}
	}
	l.add(ml + "c, y = ai.onnx.ml.LinearClassifier(x) classlabels_ints=[3, 5] coefficients=[1.0, 2.0] intercepts=[0.5]")
	l.add(ml + "c, y = ai.onnx.ml.SVMClassifier(x) classlabels_ints=[3, 5, 7] coefficients=[1.0, 2.0, -1.0, 0.5, 0.25, -2.0] rho=[0.5] kernel_params=[0.0, 0.0, 0.0]")
	l.add(ml + "y = ai.onnx.ml.SVMRegressor(x) coefficients=[1.0, 2.0] rho=[0.5] one_class=1 kernel_params=[0.0, 0.0, 0.0]")
	l.add(ml + "y = ai.onnx.ml.FeatureVectorizer(x, x) inputdimensions=[1, 3]")
	l.add(ml + `y = ai.onnx.ml.Normalizer(x) norm="MAX"`)
	l.add(ml + `y = ai.onnx.ml.LabelEncoder(x) keys_floats=[0.5, 0.0] values_strings=["half", "none"]`).Inputs = edges
	l.add(ml + `input i int64[n]; s = ai.onnx.ml.CategoryMapper(i) cats_int64s=[3, 1] cats_strings=["c", "a"]; ` +
		`y = ai.onnx.ml.CategoryMapper(s) cats_int64s=[7, 9] cats_strings=["a", "c"]`)
	l.add(ml + "input i int64[n, 2]; y = ai.onnx.ml.Imputer(i) imputed_value_int64s=[7, 9] replaced_value_int64=2")
	l.add(ml + "input i int64[n, 2]; y = ai.onnx.ml.OneHotEncoder(i) cats_int64s=[4, 1, 2]")
	l.add(`input i int64[2, n]; y = TfIdfVectorizer(i) mode="TFIDF" min_gram_length=1 max_gram_length=3 max_skip_count=2 ` +
		"ngram_counts=[0, 2, 6] ngram_indexes=[4, 0, 1, 3, 2] pool_int64s=[1, 2, 1, 3, 0, 0, 4, 1, 3] weights=[1.0, 2.0, 3.0, 4.0, 5.0]")
	for _, how := range []string{`separators=[" ", ",+"] mincharnum=2`, `separators=[""] mincharnum=1`, `tokenexp="[a-zé]+" mincharnum=2`} {
		for mark := range 2 {
			l.add(`opset com.microsoft 1; input s string[3]; y = com.microsoft.Tokenizer(s) pad_value="#" mark=%d %s`, mark, how).Inputs =
				map[string]*ir.Tensor{"s": ir.VectorOf("a bc,,é  déf", "", "gh")}
		}
	}
	reference.Compare(t, l.cases)
}
