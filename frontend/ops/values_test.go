package ops_test

import (
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func lowerLine(model string) (*ir.Program, error) {
	return frontend.Lower(onnxtext.Parse(withOutputs(model)), frontend.Options{})
}

// evalLine runs a one-line model. Its constants become run-time inputs unless fold is set.
func evalLine(text string, fold bool) ([]*ir.Tensor, error) {
	var declarations []string
	var inputs []*ir.Tensor
	for _, statement := range strings.Split(text, "; ") {
		if rest, ok := strings.CutPrefix(statement, "const "); ok && !fold {
			inputs = append(inputs, onnxtext.Parse(statement).Graph.Initializers[0].Tensor)
			statement = "input " + rest[:strings.Index(rest, "]")+1]
		}
		declarations = append(declarations, statement)
	}
	program, err := lowerLine(strings.Join(declarations, "; "))
	if err != nil {
		return nil, err
	}
	if program.Randomness != nil {
		inputs = append(inputs, ir.VectorOf[uint64](0, 1))
	}
	return program.Eval(inputs)
}

const (
	sixFloats = "const x float32[2, 3] 1 2 3 4 5 6; "
	oneToken  = "opset com.microsoft 1; const x float32[1, 1] 2; "
	// evenAttention has queries and keys that weigh alike all the values that a query sees.
	evenAttention = "opset 25; const z float32[1, 1, 4, 1] 0 0 0 0; const v float32[1, 1, 4, 1] 1 2 4 8; "
	stumpNodes    = `nodes_treeids=[0, 0, 0] nodes_nodeids=[0, 1, 2] nodes_featureids=[1, 0, 0] nodes_values=[2.0, 0.0, 0.0] nodes_falsenodeids=[2, 0, 0] ` +
		`nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"] classlabels_int64s=[5, 7] `
	oneStump = stumpNodes + "class_treeids=[0, 0] class_nodeids=[1, 2] class_ids=[0, 0] class_weights=[0.25, 0.75] "
)

func TestOperatorValues(t *testing.T) {
	for _, c := range []struct{ model, want string }{ // want is the last output
		{"opset 6; " + sixFloats + "const b float32[2] 10 20; y = Add(x, b) broadcast=1 axis=0", "float32[2, 3] 11 12 13 24 25 26"},
		{"opset 1; " + sixFloats + `y = Cast(x) to="INT32"`, "int32[2, 3] 1 2 3 4 5 6"},
		{"opset 1; " + sixFloats + "y = Reshape(x) shape=[-1, 2]", "float32[3, 2] 1 2 3 4 5 6"},
		{"opset 1; " + sixFloats + "const t float32[] 2; const a float32[] 0; y = Tile(x, t, a)", "float32[4, 3] 1 2 3 4 5 6 1 2 3 4 5 6"},
		{"const a float32[] 0.1; const b float32[] 1.1; const d float32[] 0.5; y = Range(a, b, d)", "float32[2] 0.1 0.6"},
		{"opset com.microsoft 1; const a uint16[1, 2] 65535 2; const b uint16[2, 1] 65535 3; y = com.microsoft.MatMulInteger16(a, b)", "uint32[1, 1] 4294836231"},
		{"opset com.microsoft 1; const a uint16[1, 2] 65535 2; const b int16[2, 1] -2 3; y = com.microsoft.MatMulInteger16(a, b)", "int32[1, 1] -131064"},
		{"opset com.microsoft 1; const x float32[1, 1] 0; y = com.microsoft.Inverse(x)", "float32[1, 1] inf"},
		{"opset com.microsoft 1; const z float32[1, 2, 1] 0 0; const v float32[1, 2, 1] 2 4; const m int32[1, 1, 3, 3] 0 1 0 1 1 0 0 0 1; " +
			"y = com.microsoft.MultiHeadAttention(z, z, v, _, m) num_heads=1", "float32[1, 2, 1] 4 3"},
		{"const x float32[4] nan -0.5 0 inf; y = Sign(x)", "float32[4] nan -1 0 1"},
		{"const x int64[2] 3 -2; const e int32[2] 39 3; y = Pow(x, e)", "int64[2] 4052555153018976267 -8"},
		{"const x float32[3] 2049 1e6 -7.9; y = Cast(x) to=10", "float32[3] 2048 inf -7.8984375"},
		{"opset 21; const x int32[3] 7 8 -9; y = Cast(x) to=22", "int8[3] 7 -8 7"},
		{"const x float32[4] 314.15927 1e-7 -inf 3; y = Cast(x) to=8", `string[4] "314.15927" "1e-07" "-INF" "3"`},
		{`const x string[3] "100.5" " -7" "9007199254740993"; y = Cast(x) to=7`, "int64[3] 100 -7 9007199254740993"},
		{"opset 26; const x float16[2] 1 -2; y = BitCast(x) to=5", "int16[2] 15360 -16384"},
		{"const x int32[3] 1 2 3; const p int64[2] 5 1; y = Pad(x, p) mode=\"reflect\"", "int32[9] 2 1 2 3 2 1 2 3 2"},
		{"opset 19; const x int32[2] 1 2; const p int64[2] 3 0; y = Pad(x, p) mode=\"wrap\"", "int32[5] 2 1 2 1 2"},
		{sixFloats + "const s int64[1] -1; const e int64[1] -9223372036854775808; const a int64[1] 1; y = Slice(x, s, e, a, e)", "float32[2, 1] 3 6"},
		{"const x int32[2] 2147483647 2147483645; y = ReduceMean(x) keepdims=0", "int32[] 2147483646"},
		{"const x float32[2, 2] -inf -inf 1000 1000; y = ReduceLogSumExp(x) axes=[1]", "float32[2, 1] -inf 1000.6931"},
		{"opset 18; " + sixFloats + "y = ReduceSumSquare(x) noop_with_empty_axes=1", "float32[2, 3] 1 4 9 16 25 36"},
		{"const x float32[4] 1 nan 5 5; const k int64[1] 3; v, i = TopK(x, k)", "int64[3] 1 2 3"},
		{"const x float32[4] 1 nan -5 nan; y = ArgMin(x)", "int64[1] 1"},
		{"const x int32[4] 7 3 7 1; y, i, j = Unique(x) sorted=0", "int64[4] 0 1 0 2"},
		{"const x bool[2, 2] 0 1 1 0; y = NonZero(x)", "int64[2, 2] 0 1 1 0"},
		{"const x float32[2, 2] 0 2 3 1; y = Det(x)", "float32[] -6"},
		{"opset 26; const x int32[3] 2 3 4; const a int64[] 0; y = CumProd(x, a) exclusive=1", "int32[3] 1 2 6"},
		{sixFloats + `const w float32[3, 1] 1 0 1; y = Einsum(x, w) equation="ba,aB"`, "float32[1, 2] 4 10"},
		{"const x int32[5] 0 0 0 0 0; const i int64[2, 1] 2 4; const u int32[2] 7 8; y = ScatterND(x, i, u)", "int32[5] 0 0 7 0 8"},
		{"const x int32[2, 2] 1 2 3 4; const s int64[2] 0 2; y = ReverseSequence(x, s)", "int32[2, 2] 1 4 3 2"},
		{"const b float32[1, 3, 4] 0 0 2 2 0 0 2 1.9 5 5 6 6; const s float32[1, 1, 3] 0.5 0.9 0.1; const m int64[] 9; const o float32[] 0.5; " +
			"y = NonMaxSuppression(b, s, m, o)", "int64[2, 3] 0 0 1 0 0 2"},
		{`opset 20; const x string[2] " a  b c " ""; y = StringSplit(x) maxsplit=1`, `string[2, 2] "a" "b c" "" ""`},
		{`opset 20; const x string[2] "ab" "abc"; y = RegexFullMatch(x) pattern="a|ab"`, "bool[2] 1 0"},
		{`opset ai.onnx.ml 1; const x string[2] "b" "z"; y = ai.onnx.ml.LabelEncoder(x) classes_strings=["a", "b"]`, "int64[2] 1 -1"},
		{`opset ai.onnx.ml 4; const x float32[2] nan 1; y = ai.onnx.ml.LabelEncoder(x) keys_tensor=float32[3] 1 nan 1 values_int64s=[4, 5, 6]`, "int64[2] 5 6"},
		{"opset ai.onnx.ml 3; " + sixFloats + "c, y = ai.onnx.ml.TreeEnsembleClassifier(x) nodes_truenodeids=[1, 0, 0] " + oneStump, "float32[2, 2] 0.75 0.25 0.25 0.75"},
		{"opset ai.onnx.ml 5; const x float64[5, 1] 1 2 3 0.1 nan; y = ai.onnx.ml.TreeEnsemble(x) n_targets=1 tree_roots=[0] nodes_modes=uint8[1] 6 nodes_featureids=[0] " +
			"nodes_splits=float64[1] 0 nodes_trueleafs=[1] nodes_falseleafs=[1] nodes_truenodeids=[0] nodes_falsenodeids=[1] nodes_missing_value_tracks_true=[1] " +
			"membership_values=float64[4] 3 0.1 1 nan leaf_targetids=[0, 0] leaf_weights=float64[2] 10 20", "float64[5, 1] 10 20 10 10 10"},

		// Two base values, as early sklearn-onnx and as CatBoost write them. Both mean the logistic of 1 plus a leaf.
		{"opset ai.onnx.ml 3; " + sixFloats + `c, y = ai.onnx.ml.TreeEnsembleClassifier(x) nodes_truenodeids=[1, 0, 0] post_transform="LOGISTIC" base_values=[1.0, 1.0] ` + oneStump,
			"float32[2, 2] 0.22270014 0.77729986 0.1480472 0.8519528"},
		{"opset ai.onnx.ml 3; " + sixFloats + `c, y = ai.onnx.ml.TreeEnsembleClassifier(x) nodes_truenodeids=[1, 0, 0] post_transform="LOGISTIC" base_values=[-1.0, 1.0] ` +
			stumpNodes + "class_treeids=[0, 0, 0, 0] class_nodeids=[1, 1, 2, 2] class_ids=[0, 1, 0, 1] class_weights=[-0.25, 0.25, -0.75, 0.75]",
			"float32[2, 2] 0.22270014 0.77729986 0.1480472 0.8519528"},

		// What ONNX 1.23 adds.
		{"opset 28; const a float32[2] 0 2; const b float32[2] 3 5; y = SwiGLU(a, b) alpha=0.5", "float32[2] 0 7.310586"},
		{`opset 28; const x int8[5] -8 -8 4 -8 4; const s int8[5] 1 9 8 -1 -1; y = BitShift(x, s) direction="RIGHT"`, "int8[5] -4 -1 0 -1 0"},
		{`opset 28; const x int8[3] 64 -8 4; const s int8[3] 1 8 -1; y = BitShift(x, s) direction="LEFT"`, "int8[3] -128 0 0"},
		{"opset 28; const x float32[4] -4.5 4.5 -1 1; const d float32[4] 2 -2 inf inf; y = Mod(x, d)", "float32[4] 1.5 -1.5 inf 1"},
		{"opset 28; const x float32[2] -4 4; const d float32[2] 2 -2; m = Mod(x, d); y = Reciprocal(m)", "float32[2] inf -inf"},
		{`opset 28; const x int32[1, 2, 2, 2] 1 2 3 4 5 6 7 8; y = SpaceToDepth(x) blocksize=2 mode="CRD"`, "int32[1, 8, 1, 1] 1 2 3 4 5 6 7 8"},
		{"opset 28; const x float32[5] 25 -inf 0.0625 0.19 1.06; y = Cast(x) to=27", "float32[5] 7.5 -7.5 0 0.25 1"},
		{"opset 28; const x float32[5] 25 -inf 0.0625 0.19 1.13; y = Cast(x) to=28", "float32[5] 24 -28 0.0625 0.1875 1.25"},
		{evenAttention + "y = Attention(z, z, v) left_window_size=1 right_window_size=1", "float32[1, 1, 4, 1] 1.5 2.3333333 4.6666667 6"},
		{evenAttention + "y = Attention(z, z, v) left_window_size=1 is_causal=1", "float32[1, 1, 4, 1] 1 1.5 3 6"},
		{evenAttention + "const n int64[1] 3; y = Attention(z, z, v, _, _, _, n) left_window_size=0 right_window_size=0", "float32[1, 1, 4, 1] 0 1 2 4"},
		{evenAttention + "const q float32[1, 1, 2, 1] nan nan; const m bool[2, 4] 1 1 1 1 0 0 0 0; y = Attention(q, z, v, m)", "float32[1, 1, 2, 1] nan 0"},

		// Forms that ONNX Runtime describes, but does not compute on a CPU or without shared buffers.
		{oneToken + "const r float32[1, 3] 1 0.99 0.5; const a float32[3, 1, 1] 1 1 1; const b float32[3, 1, 1] 1 10 100; " +
			"y = com.microsoft.MoE(x, r, a, _, b) k=2 use_sparse_mixer=1", "float32[1, 1] 21.005"},
		{oneToken + "const a float32[1, 1, 1] 3; const b float32[1, 1, 1] 7; const c float32[1, 1, 1] 5; y = com.microsoft.MoE(x, x, a, _, b, _, c)", "float32[1, 1] 420"},
		{oneToken + "const a float32[1, 4, 1] 1 2 3 4; const b float32[1, 1, 2] 1 10; " +
			`y = com.microsoft.MoE(x, x, a, _, b) activation_type="swiglu" swiglu_fusion=2 activation_alpha=0.0`, "float32[1, 1] 166"},
		{oneToken + "const w uint8[1] 53; y = com.microsoft.MatMulBnb4(x, w, x) K=2 N=1 block_size=16 quant_type=0 transB=0", "float32[1, 2] 4 2"},
		{"opset com.microsoft 1; const q float32[1, 4, 2] 0 0 0 0 0 0 0 0; const v float32[1, 4, 1] 1 2 4 8; const p float32[1, 1, 4, 1] 0 0 0 0; " +
			"const rows int32[2, 3] 0 1 2 0 1 3; const columns int32[2, 3] 0 1 -1 0 0 1; const n int32[1] 4; " +
			"y = com.microsoft.SparseAttention(q, v, v, p, p, rows, columns, n, n) num_heads=2 kv_num_heads=1 sparse_block_size=2",
			"float32[1, 4, 2] 1 1 1.5 1.5 4 2.3333333 6 3.75"},
	} {
		want := onnxtext.Parse("const y " + c.want).Graph.Initializers[0].Tensor
		for _, fold := range []bool{false, true} {
			got, err := evalLine(c.model, fold)
			if err == nil {
				err = testfolder.Tolerance{Rtol: 1e-6}.CompareTensors(got[len(got)-1], want)
			}
			if err != nil {
				t.Errorf("%s (constant operands: %v): %v", c.model, fold, err)
			}
		}
	}
}

func TestOperatorErrors(t *testing.T) {
	for _, c := range []struct{ model, want string }{
		{sixFloats + "const s int64[2] -1 -1; y = Reshape(x, s)", "-1 more than once"},
		{sixFloats + "const s int64[2] 4 -1; y = Reshape(x, s)", "6 elements cannot take"},
		{sixFloats + "const s int64[2] -2 3; y = Reshape(x, s)", "must not be negative"},
		{sixFloats + "const a int64[1] 0; y = Squeeze(x, a)", "cannot be squeezed"},
		{sixFloats + "const a int64[2] 1 -1; y = ReduceSum(x, a)", "twice"},
		{sixFloats + "const a int64[1] 2; y = ReduceSum(x, a)", "axis 2 is out of range"},
		{sixFloats + "const z int64[1] 0; y = Slice(x, z, z, z, z)", "step is 0"},
		{sixFloats + "const s int64[2] 1 2; a, b = Split(x, s)", "add up to 3"},
		{sixFloats + "const k int64[1] 4; v, i = TopK(x, k)", "k is 4"},
		{sixFloats + "const i int64[1, 2] 0 3; y = GatherND(x, i)", "index 3 is out of range"},
		{sixFloats + "const i int64[2, 3] 0 0 0 0 0 -3; y = ScatterElements(x, i, x)", "index -3 is out of range"},
		{sixFloats + "const r float32[] 1; const t bool[] 1; y = Dropout(x, r, t)", "less than 1"},
		{"const x float32[1, 2] -inf -inf; y = Multinomial(x)", "no class can be drawn"},
		{"const x int32[1] 1; y = RandomNormalLike(x)", "not int32"},
		{"y = RandomUniform() shape=[2, -1]", "must not be negative"},
		{sixFloats + "y = Relu(x, x)", `input 1, "x", is not supported`},
		{evenAttention + "y = Attention(z, z, v, _, _, _, _, z)", `input 7, "z", is not supported`},
		{oneToken + "const a float32[1, 1, 1] 3; y = com.microsoft.MoE(x, x, a, _, a) k=2", "2 of 1 experts"},
		{"opset 8; const x float32[1, 1, 1, 2] 1 2; y = Crop(x) border=[2, 0, 1, 0]", "borders are wider"},
		{sixFloats + `y = Einsum(x) equation="ij->k"`, "label 'k'"},
		{`const x string[1] "one"; y = Cast(x) to=1`, `"one" is not a number`},
		{`opset 20; const x string[1] "a"; y = RegexFullMatch(x) pattern="("`, "pattern is not valid"},
		{"opset ai.onnx.ml 3; const x int64[1] 3; y = ai.onnx.ml.OneHotEncoder(x) cats_int64s=[1] zeros=0", "category"},
		{"opset ai.onnx.ml 3; " + sixFloats + "c, y = ai.onnx.ml.TreeEnsembleClassifier(x) nodes_truenodeids=[0, 0, 0] " + oneStump, "cycle"},
		{"opset ai.onnx.ml 3; const x float32[1, 1] 0; c, y = ai.onnx.ml.TreeEnsembleClassifier(x) nodes_truenodeids=[1, 0, 0] " + oneStump, "read 2 features"},
	} {
		for _, fold := range []bool{false, true} {
			if _, err := evalLine(c.model, fold); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s (constant operands: %v): got error %v, want %q", c.model, fold, err, c.want)
			}
		}
	}
}

func TestMapsBecomeTensors(t *testing.T) {
	for node, want := range map[string]*ir.Tensor{
		"DictVectorizer(m) int64_vocabulary=[3, 2, 1]":               ir.VectorOf[float32](30.5, 0, 10),
		`CastMap(m) cast_to="TO_INT64"`:                              ir.VectorOf[int64](10, 30),
		`CastMap(m) cast_to="TO_STRING" map_form="SPARSE" max_map=4`: ir.VectorOf("0", "10", "0", "30.5"),
	} {
		model := onnxtext.Parse(withOutputs("opset ai.onnx.ml 1; input m float32[]; y = ai.onnx.ml." + node))
		input := model.Graph.Inputs[0]
		input.Type = &onnx.Type{Kind: onnx.KindMap, Key: ir.Int64, Inner: input.Type}
		program, err := frontend.Lower(model, frontend.Options{})
		if err != nil {
			t.Fatalf("%s: %v", node, err)
		}
		got, err := program.Eval([]*ir.Tensor{ir.VectorOf[int64](1, 3), ir.VectorOf[float32](10, 30.5)})
		if err == nil {
			err = testfolder.Tolerance{}.CompareTensors(got[0], want.Reshaped(1, want.Len()))
		}
		if err != nil {
			t.Errorf("%s: %v", node, err)
		}
	}
}

// Shape arithmetic and regular constant indices must leave nothing to do at run time but moving data.
func TestShapesStaySymbolic(t *testing.T) {
	const x = "input x float32[n, 6]; "
	n, six := dim.Size(0), dim.Of(6)
	for _, c := range []struct {
		model string
		want  []dim.Dim
	}{
		{x + "const r int64[2] -1 2; s = Shape(x) end=1; c = Concat(s, r) axis=0; y = Reshape(x, c)", []dim.Dim{n, dim.Of(3), dim.Of(2)}},
		{x + "const s int64[1] 0; const e int64[1] 1000000000; y = Slice(x, s, e)", []dim.Dim{n, six}},
		{x + "const s int64[1] -1; const e int64[1] -9223372036854775807; const a int64[1] 0; y = Slice(x, s, e, a, s)", []dim.Dim{n, six}},
		{x + "const h float32[] 0.5; s = Shape(x); f = Cast(s) to=1; g = Mul(f, h); i = Cast(g) to=7; y = ConstantOfShape(i)", []dim.Dim{n.Div(dim.Of(2)), dim.Of(3)}},
		{x + "const i int64[2, 2, 2] 0 1 0 3 1 1 1 3; input u float32[2, 2]; y = ScatterND(x, i, u)", []dim.Dim{n, six}},
		{x + "const i int64[2, 2] 5 3 5 3; y = GatherElements(x, i) axis=1", dim.List(2, 2)},
	} {
		program, err := lowerLine(c.model)
		if err != nil {
			t.Fatalf("%s: %v", c.model, err)
		}
		program.Sweep()
		if got, want := program.Body.Results[0].String(), ir.TypeOf(ir.Float32, c.want...).String(); got != want {
			t.Errorf("%s: got %s, want %s", c.model, got, want)
		}
		program.Body.Walk(func(node *ir.Node) {
			switch node.Op.(type) {
			case *ir.ReadDim, ir.Library:
				t.Errorf("%s: left %v", c.model, node)
			}
		})
	}
}
