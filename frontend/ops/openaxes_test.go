package ops_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

// openLists declares integer vectors as inputs whose lengths the model does not give.
func openLists(vectors map[string][]int64) (declarations string, given map[string]*ir.Tensor) {
	given = map[string]*ir.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(vectors)) {
		declarations += fmt.Sprintf("input %s int64[%[1]s_length]; ", name)
		given[name] = ir.VectorOf(vectors[name]...)
	}
	return declarations, given
}

func TestListsOfOpenLengthMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{1, 4}}
	add := func(statements string, vectors map[string][]int64) {
		declarations, given := openLists(vectors)
		l.add("opset 18; input x float32[n, 1, 3]; %s%s", declarations, statements).Inputs = given
	}
	for _, axes := range [][]int64{{}, {-1, 0}, {1, -1}} {
		for _, node := range []string{"y = ReduceSum(m, a)", "r = ReduceMean(m, a) keepdims=0; y = Neg(r)", "y = ReduceMax(m, a) keepdims=0 noop_with_empty_axes=1"} {
			add("input m float32[n, 3]; "+node, map[string][]int64{"a": axes})
		}
	}
	for _, axes := range [][]int64{{}, {-2}} {
		add("s = Squeeze(x, a); y = Neg(s)", map[string][]int64{"a": axes})
	}
	for _, axes := range [][]int64{{0}, {-1, 1}, {4, 0, 3, 1}} {
		add("input v float32[n]; y = Unsqueeze(v, a)", map[string][]int64{"a": axes})
	}
	add("y = Slice(x, s, e)", map[string][]int64{"s": {-3, 0}, "e": {2, 99}})
	add("y = Slice(x, s, e, a, t)", map[string][]int64{"s": {-1, 0}, "e": {-99, 3}, "a": {-1, 0}, "t": {-2, 2}})
	add("const s int64[1] 1; const e int64[1] 3; y = Slice(x, s, e, a)", map[string][]int64{"a": {2}})
	add("y = Pad(x, p, _, a)", map[string][]int64{"p": {1, 2, -1, 0}, "a": {2, -3}})
	add(`input m float32[n, 3]; y = Pad(m, p) mode="edge"`, map[string][]int64{"p": {0, 1, 2, 0}})
	add("y = Tile(x, r)", map[string][]int64{"r": {2, 3, 1}})
	add("y, z = Split(x, s) axis=2", map[string][]int64{"s": {1, 2}})
	add("y = CenterCropPad(x, s) axes=[0, 2]", map[string][]int64{"s": {2, 5}})
	add("y, i = TopK(x, k)", map[string][]int64{"k": {2}})
	reference.Compare(t, l.cases)
}

func TestBadListsOfOpenLengthAreErrors(t *testing.T) {
	for _, c := range []struct {
		node string
		list []int64
		want string
	}{
		{"ReduceSum(x, a)", []int64{0, 2}, "out of range for a tensor of rank 2"},
		{"ReduceSum(x, a)", []int64{-3}, "out of range for a tensor of rank 2"},
		{"Squeeze(x, a)", []int64{1}, "axis 1 has size 3"},
		{"Unsqueeze(x, a)", []int64{0, 1, 2, 3, 4}, "fix its length with --shape"},
		{"Slice(x, a, a, a)", []int64{1, -1}, "axis 1 is named twice"},
	} {
		program, err := lowerLine("opset 18; input a int64[length]; " + sixFloats + "y = " + c.node)
		if err != nil {
			t.Fatalf("%s: %v", c.node, err)
		}
		if _, err := program.Eval([]*ir.Tensor{ir.VectorOf(c.list...)}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v: got %v, want an error that says %q", c.node, c.list, err, c.want)
		}
	}
}

// Where the iteration sets a list's length, a short loop is unrolled, and each iteration has its own rank.
func TestListsThatGrowInALoopMatchONNXRuntime(t *testing.T) {
	l := caseList{sizes: []int{2}}
	for _, body := range []string{"u = Unsqueeze(v, a)", "u = ReduceSum(v, a) keepdims=0 noop_with_empty_axes=1", "r = ReduceSum(x, a) keepdims=0; u = Add(v, r)"} {
		l.add("opset 18; input x float32[n, 2, 2, 2]; const m int64[] 3; const zero int64[] 0; const one int64[] 1; const go bool[] 1; "+
			"l = Loop(m, go, x) body={; input i int64[]; input c bool[]; input v float32; a = Range(zero, i, one); %s; d = Identity(c); output d; output u; }; y = Neg(l)", body)
	}
	reference.Compare(t, l.cases)
}
