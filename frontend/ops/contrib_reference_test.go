package ops_test

import (
	"fmt"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

const contribOpsets = "opset 21; opset com.microsoft 1; "

// addContrib adds a model that may use ONNX Runtime's operators.
func (l *caseList) addContrib(format string, args ...any) *reference.Case {
	return l.add(contribOpsets+format, args...)
}

func TestTwinsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{3, 6}}
	for _, elem := range []string{"int16", "int32", "int64", "float32", "float64"} {
		const bounds = "input a %s[]; const b %[1]s[1] 9; const c %[1]s[] -7; const d %[1]s[] -2; "
		l.addContrib(bounds+"y = com.microsoft.Range(a, b)", elem)
		l.addContrib(bounds+"y = com.microsoft.Range(a, c, d)", elem)
	}
	for _, mode := range []string{"constant", "reflect", "edge"} {
		l.addBothWays(contribOpsets+`input x float32[3, n]; const v float32[1] 7; y = com.microsoft.Pad(x, p, v) mode="`+mode+`"`, map[string][]int64{"p": {1, 2, 0, 1}})
	}
	l.addContrib("input x float32[3, n]; const p int64[1, 4] 1 -1 0 2; y = com.microsoft.Pad(x, p)")
	l.addContrib("input x float32[2, n, 4]; y = com.microsoft.Trilu(x)")
	l.addContrib("input x int64[n, 4]; input k int64[]; y = com.microsoft.Trilu(x, k) upper=0")
	l.addContrib("input x float32[5, 5, n]; input i int32[n, 2]; y = com.microsoft.GatherND(x, i)")
	l.addContrib("input x float32[n]; r = Round(x); y, inverse, counts = com.microsoft.Unique(r)")
	// ONNX Runtime crashes on a constant axis in raw form.
	l.addContrib("input x float32[n, 2]; input a int32[]; y = com.microsoft.ExpandDims(x, a)").Inputs = map[string]*ir.Tensor{"a": ir.TensorOf([]int32{-1})}
	l.addContrib("input x float32[n, 2, 3, 4]; input a int32[]; y = com.microsoft.ExpandDims(x, a)")
	for _, pads := range [][]int64{{0, 0, 0, 0}, {1, 2, 0, 3}} {
		l.addBothWays(contribOpsets+"input x float32[1, 4, n, 5]; const w float32[4, 3, 3, 4]; const b float32[6]; "+
			"y = com.microsoft.ConvTransposeWithDynamicPads(x, w, p, b) strides=[2, 3] group=2 output_padding=[1, 0]", map[string][]int64{"p": pads})
	}
	const large = "const k int16[] -2500; input s int16[2, n, 5]; a = Mul(s, k); "
	l.addContrib(large + "const b int16[5, 2] 1 -32768 300 32767 -129 128 255 256 -9000 7; y = com.microsoft.MatMulInteger16(a, b)")
	l.addContrib(large + "input b int16[5, 19]; y = com.microsoft.MatMulInteger16(a, b)")
	reference.Compare(t, l.cases)
}

// ONNX Runtime runs these only on a GPU, if at all, so it answers for the standard operators that they stand for.
func TestTwinsMatchTheirStandardForms(t *testing.T) {
	const image = "input x float32[2, 3, n, 4]; const s float32[4]; const b float32[4] 1 2 3 4; "
	const bytes = "input a uint8[n, 3]; input b uint8[3]; const z uint8[] 200; "
	const groups = "t = Transpose(x) perm=[0, 3, 1, 2]; g = GroupNormalization(t, s, b) num_groups=2; "
	twins := []struct{ inputs, twin, standard string }{
		{image, "GroupNorm(x, s, b) groups=2 activation=0", groups + "y = Transpose(g) perm=[0, 2, 3, 1]"},
		{image + "t = Transpose(x) perm=[0, 3, 1, 2]; ", "GroupNorm(t, s, b) groups=2 activation=1 channels_last=0 epsilon=0.5",
			"g = GroupNormalization(t, s, b) num_groups=2 epsilon=0.5; e = Sigmoid(g); y = Mul(g, e)"},
		{image + "const w float32[4, 2, 3, 2]; ", "NhwcConv(x, w, b) group=2 pads=[1, 0, 0, 1]",
			"t = Transpose(x) perm=[0, 3, 1, 2]; f = Transpose(w) perm=[0, 3, 1, 2]; c = Conv(t, f, b) group=2 pads=[1, 0, 0, 1]; y = Transpose(c) perm=[0, 2, 3, 1]"},
		{bytes, "MulInteger(a, z, b)", "p = Cast(a) to=6; q = Cast(z) to=6; r = Cast(b) to=6; d = Sub(p, q); y = Mul(d, r)"},
		{bytes + "h = Add(a, z); ", "ReduceSumInteger(h) axes=[0] keepdims=0", "const k int64[1] 0; w = Cast(h) to=6; r = ReduceSum(w, k) keepdims=0; y = Cast(r) to=12"},
		{"const w float32[5, 3]; input i int64[n, 2]; const p int64[] 0; ", "TorchEmbedding(w, i, p)", "y = Gather(w, i)"},
	}
	l := caseList{sizes: []int{3, 6}}
	for _, c := range twins {
		l.addContrib("%s%s", c.inputs, c.standard)
	}
	for i, folder := range reference.Folders(t, l.cases) {
		t.Run(twins[i].twin, func(t *testing.T) {
			model := onnxtext.Parse(withOutputs(contribOpsets + twins[i].inputs + "y = com.microsoft." + twins[i].twin))
			if _, err := onnx.Save(model, folder.Model, false); err != nil {
				t.Fatal(err)
			}
			reference.Check(t, folder)
		})
	}
}

func TestExportedOperatorsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 2, 7}}
	for _, shape := range []string{"n, n", "n, 3, 3", "2, n, 1, 1", "2, 9, 9"} {
		l.addContrib("input x float32[%s]; y = com.microsoft.Inverse(x)", shape).Tolerance.RelativeL2 = 1e-4
	}
	l.addContrib("input x float64[n, 20, 20]; y = com.microsoft.Inverse(x)")
	l.addContrib("input x float32[3, 3]; y = com.microsoft.Inverse(x)").Inputs = map[string]*ir.Tensor{"x": ir.TensorOf([]float32{0, 2, 0, 0, 0, 4, 1, 0, 0}, 3, 3)}
	const boxes = "const b float32[5, 4] 0 0 1 1 0.1 0.3 0.7 1 0.9 0.8 0.2 0.1 -0.2 0.5 0.6 1.3 0.5 0.25 0.5 0.25; const i int32[5] 1 0 1 1 0; "
	for _, mode := range []string{"bilinear", "nearest"} {
		for _, size := range []string{"1 1", "3 5", "7 1"} {
			l.addContrib(boxes+"input x float32[2, 3, n, 5]; const s int32[2] %s; y = com.microsoft.CropAndResize(x, b, i, s) mode=%q extrapolation_value=-9.0", size, mode)
		}
	}
	l.addContrib(boxes + "input x float32[2, 3, n, 5]; input s int32[2]; y = com.microsoft.CropAndResize(x, b, i, s)").Inputs = map[string]*ir.Tensor{"s": ir.VectorOf[int32](4, 2)}
	for _, window := range []string{"size=2", "dim=1 size=3 step=2", "dim=-3 size=1 step=5", "dim=1 size=8"} {
		l.addContrib("input x float32[n, 8, 3]; y = com.microsoft.UnfoldTensor(x) %s", window)
	}
	for _, shape := range []string{"n, 9", "9, n", "1, 30, 41"} {
		l.addContrib("input x float32[%s]; y = com.microsoft.DynamicTimeWarping(x)", shape)
		l.addContrib("input x float32[%s]; ties = Round(x); y = com.microsoft.DynamicTimeWarping(ties)", shape)
	}
	reference.Compare(t, l.cases)
}

// The sums are square, so that only values tell a row's scale from a column's.
func TestScalesOfIntegerProductsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{2}}
	const weights = "const w int8[3, 4] 1 -2 3 -4 5 6 -7 8 9 0 1 2; "
	shapes := []string{"", "4", "1, 4", "n, 4, 1"}
	for _, first := range shapes {
		for _, second := range shapes {
			l.addContrib(weights+"input a uint8[n, 4, 3]; const z uint8[] 2; input s float32[%s]; input u float32[%s]; "+
				"y = com.microsoft.MatMulIntegerToFloat(a, w, s, u, z)", first, second)
		}
	}
	const ofOneRow = weights + "const s float32[1, 4]; const b float32[1, 1, 4]; "
	l.addContrib(ofOneRow + "input a uint8[3]; input u float32[]; y = com.microsoft.MatMulIntegerToFloat(a, w, s, u, _, _, b)")
	l.addContrib(ofOneRow + "input x float32[3]; y = com.microsoft.DynamicQuantizeMatMul(x, w, s, _, b)")
	reference.Compare(t, l.cases)
}

func TestTokenizerMatchesONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1}}
	for _, how := range []string{
		`tokenexp="." mincharnum=1`, `tokenexp=".." mincharnum=1`, `separators=["."] mincharnum=1`, `separators=[" "] mincharnum=3`,
		`tokenexp="ab|bcd" mincharnum=3`, `tokenexp="\\bab|bcd\\b|^é" mincharnum=3`, `tokenexp="\\b\\w*" mincharnum=1`, `tokenexp="^a|\\Qb" mincharnum=1`,
	} {
		for _, texts := range [][]string{{"abcd é\nab\r\n", "", "aab bcde"}, {"", "", ""}, {"a", " ", "b c"}} {
			for mark := range 2 {
				l.addContrib(`input s string[3]; y = com.microsoft.Tokenizer(s) pad_value="#" mark=%d %s`, mark, how).Inputs = map[string]*ir.Tensor{"s": ir.VectorOf(texts...)}
			}
		}
	}
	reference.Compare(t, l.cases)
}

func TestGroupedPositionsAndScoresMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1}}
	for _, step := range []struct{ batch, past, fresh int }{{2, 0, 3}, {2, 0, 1}, {2, 4, 1}, {1, 2, 3}} {
		total := step.past + step.fresh
		operands := fmt.Sprintf("input q float32[%d, %d, 32]; input k float32[%[1]d, %[2]d, 16]; input past float32[%[1]d, 1, %[3]d, 16]; input last int32[%[1]d]; input total int32[]; "+
			"input ids int64[%[1]d, %[2]d]; input bias float32[%[1]d, 1, %[2]d, %[4]d]; const cos float32[9, 8]; const sin float32[9, 8]; ", step.batch, step.fresh, step.past, total)
		inputs := map[string]*ir.Tensor{
			"last": ir.VectorOf([]int32{int32(total - 1), int32(total - 1)}[:step.batch]...), "total": ir.TensorOf([]int32{int32(total)}),
			"ids": ir.TensorOf([]int64{2, 7, 1, 5, 0, 3}[:step.batch*step.fresh], step.batch, step.fresh),
		}
		for _, attributes := range []string{"qk_output=1", "qk_output=2", "qk_output=1 softcap=0.5 local_window_size=2"} {
			l.addContrib("%sy, keys, values, scores = com.microsoft.GroupQueryAttention(q, k, k, past, past, last, total, cos, sin, ids, bias) "+
				"num_heads=2 kv_num_heads=1 do_rotary=1 %s", operands, attributes).Inputs = inputs
		}
	}
	reference.Compare(t, l.cases)
}

func TestPaddingMasksMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{2}}
	const attention = "input x float32[n, 4, 8]; const w float32[8, 24]; const b float32[24]; input m int32[%s]; y = com.microsoft.Attention(x, w, b, m) num_heads=2"
	for _, mask := range [][]int32{{4, 2}, {4, 3, 1, 2}, {3, 2, 0, 4, 8, 0, 3, 5}} {
		inputs := map[string]*ir.Tensor{"m": ir.VectorOf(mask...)}
		for _, length := range []string{"length", fmt.Sprint(len(mask))} {
			l.addContrib(attention, length).Inputs = inputs
			if len(mask) != 4 {
				l.addContrib("input q float32[n, 3, 8]; input k float32[n, 4, 8]; input m int32[%s]; "+
					"y = com.microsoft.MultiHeadAttention(q, k, k, _, m) num_heads=2", length).Inputs = inputs
			}
		}
	}
	l.addContrib(attention, "n, 1").Inputs = map[string]*ir.Tensor{"m": ir.TensorOf([]int32{0, 1}, 2, 1)}
	reference.Compare(t, l.cases)
}
