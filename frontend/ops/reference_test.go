package ops_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

// withOutputs expands a model written on one line, whose last statement makes the outputs.
func withOutputs(statements string) string {
	lines := strings.Split(statements, "; ")
	names, _, _ := strings.Cut(lines[len(lines)-1], " = ")
	for _, name := range strings.Split(names, ", ") {
		lines = append(lines, "output "+name)
	}
	return strings.Join(lines, "\n")
}

// caseList gathers one-line models for ONNX Runtime. Each runs with its dim n at each of sizes.
type caseList struct {
	sizes []int
	cases []reference.Case
}

func (l *caseList) add(format string, args ...any) *reference.Case {
	text := fmt.Sprintf(format, args...)
	_, last, _ := strings.Cut(text[strings.LastIndex(text, "; "):], " = ")
	c := reference.Case{Name: last[:strings.Index(last, "(")], Model: withOutputs(text)}
	for _, n := range l.sizes {
		c.Sizes = append(c.Sizes, map[string]int{"n": n})
	}
	l.cases = append(l.cases, c)
	return &l.cases[len(l.cases)-1]
}

// addBothWays adds a model whose integer vectors are constants, and one where they are inputs.
func (l *caseList) addBothWays(statements string, vectors map[string][]int64) {
	var constants, inputs string
	given := map[string]*ir.Tensor{}
	for name, values := range vectors {
		constants += fmt.Sprintf("const %s int64[%d] %s; ", name, len(values), strings.Trim(fmt.Sprint(values), "[]"))
		inputs += fmt.Sprintf("input %s int64[%d]; ", name, len(values))
		given[name] = ir.VectorOf(values...)
	}
	l.add("%s", constants+statements)
	l.add("%s", inputs+statements).Inputs = given
}

func TestSlicesMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{0, 1, 2, 5}}
	bounds := []int64{math.MinInt64, -3, -1, 0, 1, 4, math.MaxInt64 - 1}
	for _, start := range bounds {
		for _, end := range bounds {
			for _, step := range []int64{1, 2, -1, -3} {
				l.addBothWays("input x float32[2, n]; y = Slice(x, s, e, a, t)", map[string][]int64{"s": {start}, "e": {end}, "a": {-1}, "t": {step}})
			}
		}
	}
	l.addBothWays("input x int32[4, n, 3]; y = Slice(x, s, e, a)", map[string][]int64{"s": {1, -3}, "e": {1e9, -1}, "a": {2, 0}})
	l.add("opset 9; input x float32[n, 4]; y = Slice(x) starts=[1, -3] ends=[2147483647, 3]")
	l.add("input x float32[n]; input w float32[3]; e = Shape(x); s = Neg(e); y = Slice(w, s, e)")
	reference.Compare(t, l.cases)
}

func TestShapeOperatorsMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{3, 4, 6}}
	for _, mode := range []string{"constant", "reflect", "edge", "wrap"} {
		for _, pads := range [][]int64{{0, 2, 1, 0}, {1, 1, 2, 2}, {-1, 0, 1, 1}} {
			if pads[0] >= 0 || mode != "wrap" { // ONNX Runtime wraps what it has cropped away
				l.addBothWays(`opset 19; input x float32[4, n]; y = Pad(x, p) mode="`+mode+`"`, map[string][]int64{"p": pads})
			}
		}
		l.addBothWays(`opset 19; input x int32[2, n, 2]; y = Pad(x, p, _, a) mode="`+mode+`"`, map[string][]int64{"p": {2, 1}, "a": {-2}})
	}
	l.add(`opset 10; input x float32[2, n]; y = Pad(x) pads=[0, 1, -1, 2] value=1.5`)
	for _, shape := range [][]int64{{0, -1}, {-1, 0, 2}, {2, 0, -1, 1}, {-1}} {
		l.addBothWays("input x float32[2, n, 4]; y = Reshape(x, s)", map[string][]int64{"s": shape})
	}
	for _, axes := range [][]int64{{0}, {-1, 1}, {3, 0}} {
		l.addBothWays("input x float32[n, 2]; y = Unsqueeze(x, a)", map[string][]int64{"a": axes})
		l.addBothWays("input x float32[n, 2]; u = Unsqueeze(x, a); y = Squeeze(u, a)", map[string][]int64{"a": axes})
	}
	l.addBothWays("input x float32[n, 2]; y = Tile(x, r)", map[string][]int64{"r": {2, 3}})
	l.addBothWays("input x bool[n, 1]; y = Expand(x, s)", map[string][]int64{"s": {2, 1, 3}})
	l.addBothWays("input x float32[n, 5]; a, b, c = Split(x, s) axis=-1", map[string][]int64{"s": {2, 0, 3}})
	l.addBothWays("opset 18; input x float32[n, 5]; y = CenterCropPad(x, s)", map[string][]int64{"s": {4, 2}})
	l.add("opset 18; input x float32[n]; a, b = Split(x) num_outputs=2")
	l.add("opset 11; input x float32[n, 3]; a, b = Split(x) split=[1, 2] axis=1")
	l.add(`input x float32[1, 8, n, 2]; y = DepthToSpace(x) blocksize=2 mode="CRD"`)
	l.add("input x float32[n, 2, 4, 6]; y = SpaceToDepth(x) blocksize=2")
	l.add("input x float32[n, 2, 3]; y = Flatten(x) axis=3")
	l.add("input x float32[n, 4]; const k int64[] -1; y = Trilu(x, k) upper=0")
	l.add("input x float32[n, 4]; y = EyeLike(x) k=1 dtype=7")
	for _, arithmetic := range []string{"Mul(f, c)", "Div(f, c)", "Sub(c, f)"} {
		for _, c := range []string{"0.5", "3", "0.7", "1.25"} {
			for _, rounding := range []string{"Floor", "Ceil", "Identity"} {
				l.add("input x float32[n]; const c float32[] %s; s = Shape(x); f = Cast(s) to=1; g = %s; h = %s(g); y = Cast(h) to=7", c, arithmetic, rounding)
			}
		}
	}
	for _, elem := range []int{1, 6, 7} {
		l.add("input x float32[n]; const a int64[] 9; const b int64[] -2; s = Size(x); f = Cast(s) to=%d; c = CastLike(a, f); d = CastLike(b, f); y = Range(c, f, d)", elem)
	}
	reference.Compare(t, l.cases)
}

func TestIndexingMatchesONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{5, 7}}
	for _, size := range []string{"5", "n"} {
		for _, indices := range []string{"0 1 0 2 1 1 1 2", "0 1 1 1 0 2 1 2", "0 0 0 2 1 0 1 2", "0 2 0 4 1 2 1 4", "1 4 1 3 1 2 1 1", "0 -1 1 -1 0 -2 1 -2", "1 0 0 3 1 4 0 0", "0 1 0 4 1 1 1 4"} {
			data := fmt.Sprintf("opset 18; input x float32[2, %s, 3]; const i int64[2, 2, 2] %s", size, indices)
			l.add("%s; y = GatherND(x, i)", data)
			for _, reduction := range []string{"none", "add", "max"} {
				l.add("%s; input u float32[2, 2, 3]; y = ScatterND(x, i, u) reduction=%q", data, reduction)
			}
		}
		for _, indices := range []string{"1 2 1 2", "0 3 0 3", "3 3 3 3", "-1 0 2 1", "4 2 4 2"} {
			data := fmt.Sprintf("opset 18; input x float32[3, %s]; const i int32[2, 2] %s", size, indices)
			l.add("%s; y = GatherElements(x, i) axis=1", data)
			l.add(`%s; input u float32[2, 2]; y = ScatterElements(x, i, u) axis=1 reduction="mul"`, data)
		}
	}
	l.add("input x float32[2, n, 3]; input i int64[2, 4, 1]; y = GatherND(x, i) batch_dims=1")
	l.add("input x float32[2, n]; const i int64[2, 2, 1] 1 3 1 3; y = GatherND(x, i) batch_dims=1")
	l.add("opset 9; input x float32[n, 2]; input i int64[1, 2]; input u float32[1, 2]; y = Scatter(x, i, u)")
	l.addBothWays("input x float32[n, 3, 2]; y = ReverseSequence(x, s)", map[string][]int64{"s": {5, 1, 2}})
	l.add("input i int64[n, 2]; const d int64[] 3; const v float32[2] -1 2; y = OneHot(i, d, v) axis=1")
	reference.Compare(t, l.cases)
}

func TestReductionsAndSearchesMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 9}}
	for _, op := range []string{"Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"} {
		for keep := range 2 {
			l.addBothWays(fmt.Sprintf("opset 18; input x float32[2, n, 3]; y = Reduce%s(x, a) keepdims=%d", op, keep), map[string][]int64{"a": {-1, 0}})
			if op != "LogSumExp" {
				l.add("opset 11; input x int32[2, n]; y = Reduce%s(x) axes=[0] keepdims=%d", op, keep)
			}
		}
	}
	for flag := range 2 {
		l.add("input x int32[3, n, 2]; y = ArgMax(x) axis=1 select_last_index=%d", flag)
		l.add("input x int32[n, 2]; y = ArgMin(x) keepdims=0 select_last_index=%d", flag)
		l.addBothWays(fmt.Sprintf("input x int64[20, n]; v, i = TopK(x, k) axis=0 largest=%d", flag), map[string][]int64{"k": {7}})
		l.add("input x int64[n, 2]; y, i, j, c = Unique(x) sorted=%d", flag)
		l.add("input x int64[2, n]; y, i, j, c = Unique(x) sorted=%d axis=1", flag)
		l.add("input x float32[2, n, 3]; const a int32[] -2; y = CumSum(x, a) exclusive=%d reverse=1", flag)
		l.add("input b float32[2, n, 4]; input s float32[2, 3, n]; const m int64[1] 4; const o float32[1] 0.1; const f float32[1] -1; a = Abs(b); "+
			"y = NonMaxSuppression(a, s, m, o, f) center_point_box=%d", flag)
	}
	l.add("opset 9; input x float32[n, 5]; v, i = TopK(x) k=2")
	l.add("input x int32[2, n, 2]; y = NonZero(x)")
	l.add("input x float32[n, 2]; input c bool[n]; y = Compress(x, c) axis=0")
	l.add("input x float32[n, 4, 4]; y = Det(x)")
	l.add("input x float32[n, 2, 17, 17]; y = Det(x)")
	for _, c := range [][]string{
		{"bij,bjk->bik", "n, 2, 3", "n, 3, 4"}, {"...ij,...kj", "n, 2, 3", "1, 4, 3"}, {"iij,j->i", "3, 3, n", "n"}, {"za,ab", "n, 2", "2, 3"},
		{"i,j->ji", "n", "3"}, {"abc,cd,db->a", "n, 2, 3", "3, 4", "4, 2"}, {"ij,kl->", "n, 2", "2, 3"}, {"bhqd,bkhd->bhqk", "1, 2, n, 3", "1, 4, 2, 3"},
	} {
		var declarations, names string
		for i, shape := range c[1:] {
			declarations, names = declarations+fmt.Sprintf("input x%d float32[%s]; ", i, shape), names+fmt.Sprintf("x%d, ", i)
		}
		l.add("%sy = Einsum(%s) equation=%q", declarations, names, c[0])
	}
	reference.Compare(t, l.cases)
}

func TestArithmeticMatchesONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{0, 17}}
	for _, exponent := range []string{"1", "2", "3", "4", "0.5", "1.5", "-0.5", "-1", "-2", "2.5", "0"} {
		l.add("input x float32[n]; const e float32[1, 1] %s; y = Pow(x, e)", exponent)
	}
	for _, op := range []string{"Elu(x) alpha=0.3", "Celu(x) alpha=2.0", "Selu(x)", "LeakyRelu(x) alpha=1.5", "HardSigmoid(x) alpha=0.7", "HardSwish(x)", "Mish(x)",
		"Gelu(x)", `Gelu(x) approximate="tanh"`, "Shrink(x) bias=0.25", "ThresholdedRelu(x)", "Softsign(x)", "Sign(x)", "Cast(x) to=10", "Cast(x) to=9", "Cast(x) to=3"} {
		l.add("opset 20; input x float32[n]; y = %s", op)
	}
	l.add("input x int32[n]; input e float32[n]; a = Abs(e); y = Pow(x, a)")
	l.add("input x int64[n]; const d int64[] -3; y = Mod(x, d)")
	l.add("opset 10; input x float32[n]; y = Clip(x) max=0.5")
	l.add("input x int64[n]; s = Cast(x) to=8; y = Cast(s) to=11")
	reference.Compare(t, l.cases)
}
