package frontend_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// shapeCase gives the shapes of the inputs, which hold 1, 2, 3 and so on, and then the shapes
// and elements of the outputs, or a part of the error.
type shapeCase struct {
	shapes [][]int
	want   string
}

func on(want string, shapes ...[]int) shapeCase { return shapeCase{shapes, want} }

func expectShapes(t *testing.T, model string, cases ...shapeCase) {
	t.Helper()
	for _, level := range []int{0, 2} {
		p, err := frontend.Lower(onnxtext.Parse(model), frontend.Options{})
		if err == nil {
			err = evalcheck.Optimize(p, pipeline.Options{Level: level})
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			var inputs []onnx.Value
			for _, shape := range c.shapes {
				x := ir.NewTensor(ir.Int32, shape...)
				for i := range x.Len() {
					x.SetInt(i, int64(i+1))
				}
				inputs = append(inputs, onnx.Value{Tensor: x})
			}
			outputs, err := evalcheck.Eval(p, inputs)
			var got []string
			for _, y := range outputs {
				got = append(got, fmt.Sprintf("%v%v", y.Tensor.Shape, y.Tensor.Ints()))
			}
			if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && strings.Join(got, " ") != c.want {
				t.Errorf("-O%d on %v: got %s, error %v; want %s", level, c.shapes, strings.Join(got, " "), err, c.want)
			}
		}
	}
}

func TestSqueezeWithoutAxes(t *testing.T) {
	expectShapes(t, "input x int32[a, 1, b]\ns = Squeeze(x)\ny = Neg(s)\nsizes = Shape(s)\noutput y\noutput sizes",
		on("[][-1] [0][]", []int{1, 1, 1}), on("[2][-1 -2] [1][2]", []int{2, 1, 1}), on("[2][-1 -2] [1][2]", []int{1, 1, 2}),
		on("[2 2][-1 -2 -3 -4] [2][2 2]", []int{2, 1, 2}), on("[0][] [1][0]", []int{1, 1, 0}))
	expectShapes(t, "input x int32[a, 2]\ns = Squeeze(x)\ny = Transpose(s) perm=[1, 0]\noutput y",
		on("[2 2][1 3 2 4]", []int{2, 2}), on("another rank, after which", []int{1, 2}))
}

// Twelve ranks that are all still open would take 4,096 copies of the rest.
func TestManyOpenRanks(t *testing.T) {
	var squeezes, sums string
	shapes := [][]int{{2, 1}}
	for i := range 12 {
		squeezes += fmt.Sprintf("input x%[1]d int32[n%[1]d]\ns%[1]d = Squeeze(x%[1]d)\n", i)
		sums += fmt.Sprintf("t%d = Add(t%d, s%[2]d)\n", i+1, i)
		shapes = append(shapes, []int{1 + i/11})
	}
	expectShapes(t, "input t0 int32[2, 1]\n"+squeezes+sums+"output t12", on("[2 2][13 14 14 15]", shapes...))
}

func TestRankInALoop(t *testing.T) {
	const head = "input x int32[n, 2]\nconst trips int64[] 2\nconst zero int64[1] 0\nconst one int64[1] 1\n"
	expectShapes(t, head+`y = Loop(trips, _) body={
			input i
			input c
			s = Squeeze(x)
			output c
			output s
		}
		output y`, on("[2 2][1 2 1 2]", []int{1, 2}), on("[2 2 2][1 2 3 4 1 2 3 4]", []int{2, 2}))
	// The first i+1 rows: the rank differs between iterations.
	expectShapes(t, head+`none = SequenceEmpty()
		last, all = Loop(trips, _, x, none) body={
			input i
			input c
			input old
			input items
			end = Add(i, one)
			rows = Slice(x, zero, end)
			s = Squeeze(rows)
			more = SequenceInsert(items, s)
			output c
			output s
			output more
		}
		first = SequenceAt(all, zero)
		output last
		output first`, on("[2][1 2] [2][1 2]", []int{1, 2}), on("[2 2][1 2 3 4] [2][1 2]", []int{3, 2}))
}

func TestSequenceMapChangesRanks(t *testing.T) {
	expectShapes(t, `input x int32[n, 2]
		const two int64[] 2
		parts = SplitToSequence(x, two)
		squeezed = SequenceMap(parts) body={
			input part
			s = Squeeze(part)
			output s
		}
		y = ConcatFromSequence(squeezed) axis=0
		output y`,
		on("[2][1 2]", []int{1, 2}), on("[4 2][1 2 3 4 5 6 7 8]", []int{4, 2}), on("do not have the rank of the first", []int{3, 2}))
}

func TestLongReflection(t *testing.T) {
	expectShapes(t, "input x int32[n]\nconst pads int64[2] 3 2\ny = Pad(x, pads) mode=\"reflect\"\noutput y",
		on("[9][4 3 2 1 2 3 4 3 2]", []int{4}), on("[8][2 3 2 1 2 3 2 1]", []int{3}), on("[6][1 1 1 1 1 1]", []int{1}), on("an empty axis", []int{0}))
}

// The new size, n+1 or n+2, is a multiple of the old one, but no constant multiple.
func TestResizeToAComputedSize(t *testing.T) {
	const model = "input x int32[1]\ninput like int32[n]\nconst more int64[1] %d\nn = Shape(like)\nsize = Add(n, more)\ny = Resize(x, _, _, size)\noutput y"
	expectShapes(t, fmt.Sprintf(model, 1), on("[1][1]", []int{1}, []int{0}), on("[3][1 1 1]", []int{1}, []int{2}))
	expectShapes(t, fmt.Sprintf(model, 2), on("[3][1 1 1]", []int{1}, []int{1}))
}

func TestAxesOfOneNameMayDiffer(t *testing.T) {
	model := "input a int32[n]\ninput b int32[n]\ny0 = Add(a, b)\n"
	for i := range 200 {
		model += fmt.Sprintf("y%d = Neg(y%d)\n", i+1, i)
	}
	expectShapes(t, model+"output y200\noutput a",
		on("[2][2 4] [2][1 2]", []int{2}, []int{2}), on("[2][2 3] [1][1]", []int{1}, []int{2}), on("do not broadcast", []int{3}, []int{2}))
}

func TestBranchNotTakenChecksNothing(t *testing.T) {
	expectShapes(t, `input a int32[n, 2]
		input b int32[n, 2]
		const one int64[1] 1
		rows = Shape(a) end=1
		single = Equal(rows, one)
		y = If(single) then_branch={
			sum = Add(a, b)
			both = Concat(sum, b) axis=1
			output both
		} else_branch={ output a }
		output y`,
		on("[1 4][2 4 1 2]", []int{1, 2}, []int{1, 2}), on("[2 2][1 2 3 4]", []int{2, 2}, []int{3, 2}))
}

func TestEmptyPartsOfAConcat(t *testing.T) {
	expectShapes(t, "input a int32[b, p]\ninput c int32[d, s]\ny = Concat(a, c) axis=1\noutput y",
		on("[2 2][1 1 2 2]", []int{2, 1}, []int{2, 1}), on("[2 1][1 2]", []int{1, 0}, []int{2, 1}),
		on("[2 1][1 2]", []int{2, 1}, []int{3, 0}), on("[2 0][]", []int{2, 0}, []int{3, 0}), on("sizes 2 and 1", []int{1, 1}, []int{2, 1}))
	expectShapes(t, "input a int32[1, 0]\ninput c int32[2, 1]\ny = Concat(a, c) axis=1\noutput y", on("[2 1][1 2]", []int{1, 0}, []int{2, 1}))
}

func TestComputedZeroCopiesASize(t *testing.T) {
	const head = "input x int32[2, 3]\ninput other int32[n]\nconst rest int64[1] -1\n"
	const tail = "shape = Concat(rows, rest) axis=0\ny = Reshape(x, shape)\noutput y"
	for _, rows := range []string{"rows = Shape(other)\n", "found = NonZero(other)\nrows = Shape(found) start=1\n"} {
		expectShapes(t, head+rows+tail, on("[3 2][1 2 3 4 5 6]", []int{2, 3}, []int{3}), on("[2 3][1 2 3 4 5 6]", []int{2, 3}, []int{0}))
	}
}

// Were the 0 copied, the list of sizes would have another length, and the result another rank.
func TestUsualRunOutlivesAGeneralOneThatCannotBeCompiled(t *testing.T) {
	expectShapes(t, `input x int32[n, 2]
		const rest int64[1] -1
		const first int64[] 0
		rows = Shape(x) end=1
		flat = Reshape(x, rest)
		shape = Concat(rest, rows) axis=0
		tall = Unsqueeze(flat, rest)
		back = Reshape(tall, shape)
		column = Gather(back, first) axis=1
		sizes = Cast(column) to=7
		y = Expand(first, sizes)
		output y`, on("[1 2][0 0]", []int{1, 2}), on("with these shapes", []int{0, 2}))
}

func TestScanThatMayNotStartKeepsItsRank(t *testing.T) {
	expectShapes(t, `input x int32[n, 2]
		const zero int32[] 0
		total = Scan(zero, x) num_scan_inputs=1 body={
			input sum
			input row
			next = Add(sum, row)
			output next
		}
		output total`, on("[2][4 6]", []int{2, 2}), on("[][0]", []int{0, 2}))
}
