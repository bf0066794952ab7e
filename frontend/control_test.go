package frontend

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// ramp returns a tensor that holds 1, 2, 3 and so on.
func ramp(shape ...int) *ir.Tensor {
	t := ir.NewTensor(ir.Int64, shape...)
	for i := range t.Len() {
		t.SetInt(i, int64(i+1))
	}
	return t
}

func integer(x int64) *ir.Tensor { return ir.TensorOf([]int64{x}) }

func truth(x bool) *ir.Tensor { return ir.TensorOf([]bool{x}) }

// expectRun compares the shapes and elements of the results, or the end of an error.
func expectRun(t *testing.T, p *ir.Program, want string, inputs ...*ir.Tensor) {
	t.Helper()
	outputs, err := p.Eval(inputs)
	var got []string
	for _, y := range outputs {
		got = append(got, fmt.Sprintf("%v%v", y.Shape, y.Ints()))
	}
	if err != nil && !strings.HasSuffix(err.Error(), want) || err == nil && strings.Join(got, " ") != want {
		t.Errorf("got %s, error %v; want %s", strings.Join(got, " "), err, want)
	}
}

func expectIfs(t *testing.T, p *ir.Program, want int) {
	t.Helper()
	p.Body.Walk(func(n *ir.Node) {
		if _, ok := n.Op.(*ir.If); ok {
			want--
		}
	})
	if want != 0 {
		t.Errorf("the number of Ifs is off by %d in\n%v", -want, p)
	}
}

// squeezeIfOne is how PyTorch exports x.squeeze(0) for a dynamic axis.
func squeezeIfOne(in, out string) string {
	return strings.NewReplacer("IN", in, "OUT", out).Replace(`
		OUT.rows = Shape(IN) end=1
		OUT.single = Equal(OUT.rows, one)
		OUT = If(OUT.single) then_branch={
			t = Squeeze(IN, zero)
			output t
		} else_branch={
			t = Identity(IN)
			output t
		}
	`)
}

const rowsModel = `
	input x int64[rows, 2]
	const zero int64[1] 0
	const one int64[1] 1
	const column int64[2] -1 1
`

func TestRanksRejoinAfterEachIf(t *testing.T) {
	model, last := rowsModel, "x"
	for i := range 20 {
		next := fmt.Sprint("y", i)
		model += squeezeIfOne(last, next+".s") + fmt.Sprintf("%[1]s.n = Neg(%[1]s.s)\n%[1]s = Flatten(%[1]s.n) axis=-1\n", next)
		last = next
	}
	p := lowerVerified(t, model+"output "+last, Options{})
	expectIfs(t, p, 20)
	expectRun(t, p, "[1 2][1 2]", ramp(1, 2))
	expectRun(t, p, "[2 2][1 2 3 4]", ramp(2, 2))
}

func TestIllTypedContinuationBecomesAGuard(t *testing.T) {
	p := lowerVerified(t, rowsModel+squeezeIfOne("x", "s")+"y = Transpose(s) perm=[1, 0]\noutput y", Options{})
	expectIfs(t, p, 0)
	expectRun(t, p, "[2 2][1 3 2 4]", ramp(2, 2))
	if _, err := p.Eval([]*ir.Tensor{ramp(1, 2)}); err == nil || !strings.Contains(err.Error(), `then branch, after which the node that computes "y" (Transpose`) {
		t.Error(err)
	}
}

func TestRankLeavesANestedIf(t *testing.T) {
	p := lowerVerified(t, rowsModel+"input c bool[]\nr = If(c) then_branch={"+squeezeIfOne("x", "s")+`output s
		} else_branch={
			s = Neg(x)
			output s
		}
		dims = Shape(r)
		y = Reshape(r, column)
		output y
		output dims`, Options{})
	expectRun(t, p, "[2 1][1 2] [1][2]", ramp(1, 2), truth(true))
	expectRun(t, p, "[4 1][1 2 3 4] [2][2 2]", ramp(2, 2), truth(true))
	expectRun(t, p, "[2 1][-1 -2] [2][1 2]", ramp(1, 2), truth(false))
}

func TestOutputOfTwoRanks(t *testing.T) {
	model := rowsModel + squeezeIfOne("x", "y") + "output y"
	p := lowerVerified(t, model, Options{})
	expectRun(t, p, "[1 2][1 2] [][1]", ramp(1, 2))
	expectRun(t, p, "[2 2][1 2 3 4] [][2]", ramp(2, 2))
	expectRun(t, lowerVerified(t, model, Options{Dims: map[string]int{"rows": 1}}), "[2][1 2]", ramp(1, 2))
	// The dead branch would be ill-typed.
	expectRun(t, lowerVerified(t, model, Options{Dims: map[string]int{"rows": 2}}), "[2 2][1 2 3 4]", ramp(2, 2))
}

func TestLoopGrowsAValueAndStopsEarly(t *testing.T) {
	p := lowerVerified(t, `
		input x int64[n]
		input trips int64[]
		const yes bool[] 1
		const most int64[] 6
		y, sizes = Loop(trips, yes, x) body={
			input i
			input c
			input v
			twice = Concat(v, v) axis=0
			size = Size(twice)
			more = Less(size, most)
			output more
			output twice
			output size
		}
		output y
		output sizes`, Options{})
	expectRun(t, p, "[8][1 2 1 2 1 2 1 2] [2][4 8]", ramp(2), integer(9))
	expectRun(t, p, "[2][1 1] [1][2]", ramp(1), integer(1))
	expectRun(t, p, "[1][1] [0][]", ramp(1), integer(-1))
}

func TestCountedLoopHeedsABreak(t *testing.T) {
	p := lowerVerified(t, `
		input trips int64[]
		const last int64[] 2
		counts = Loop(trips, _) body={
			input i
			input c
			more = Less(i, last)
			output more
			output i
		}
		output counts`, Options{})
	expectRun(t, p, "[3][0 1 2]", integer(9))
	expectRun(t, p, "[2][0 1]", integer(2))
}

// Each iteration puts one more axis before x, and the iteration says how many there are.
func TestShortLoopWhoseIterationSetsARank(t *testing.T) {
	const model = `
		input x int64[2]
		input go.on bool[]
		const yes bool[] 1
		const trips int64[] 2
		const sizes int64[3] 1 1 2
		const one int64[1] 1
		const end int64[1] 3
		y, ranks = Loop(trips, _, x) body={
			input i
			input c
			input old
			start = Sub(one, i)
			shape = Slice(sizes, start, end)
			next = Expand(old, shape)
			rank = Size(shape)
			output %s
			output next
			output rank
		}
		output y
		output ranks`
	expectRun(t, lowerVerified(t, fmt.Sprintf(model, "yes"), Options{}), "[1 1 2][1 2] [2][2 3]", ramp(2), truth(true))
	_, err := Lower(onnxtext.Parse(fmt.Sprintf(model, "go.on")), Options{})
	if err == nil || !strings.Contains(err.Error(), "its length must be known at compile time") {
		t.Errorf("a loop that may end early gives %v", err)
	}
}

const runningSum = `num_scan_inputs=1 body={
		input sum
		input item
		next = Add(sum, item)
		output next
		output next
	}
	output total
	output sums`

func TestScanAxesAndDirections(t *testing.T) {
	p := lowerVerified(t, `
		input x int64[2, n]
		const start int64[2] 0 0
		total, sums = Scan(start, x) scan_input_axes=[-1] scan_input_directions=[1] scan_output_axes=[1] scan_output_directions=[1] `+runningSum, Options{})
	expectRun(t, p, "[2][6 15] [2 3][6 5 3 15 11 6]", ramp(2, 3))
	expectRun(t, p, "[2][0 0] [2 0][]", ramp(2, 0))
}

func TestScanOfOpset8HasALengthForEachRow(t *testing.T) {
	p := lowerVerified(t, `
		opset 8
		input x int64[2, 3]
		input lengths int64[2]
		const start int64[2] 0 0
		total, sums = Scan(lengths, start, x) directions=[1] `+runningSum, Options{})
	expectRun(t, p, "[2][6 9] [2 3][3 5 6 5 9 0]", ramp(2, 3), ir.VectorOf[int64](3, 2))
	expectRun(t, p, "a sequence length of 4 exceeds the inputs' 3", ramp(2, 3), ir.VectorOf[int64](4, 2))
}

func TestSequenceOfUnevenParts(t *testing.T) {
	p := lowerVerified(t, `
		input x int64[2, n]
		input sizes int64[parts]
		input at int64[]
		const first int64[] 0
		parts = SplitToSequence(x, sizes) axis=1
		item = SequenceAt(parts, at)
		fewer = SequenceErase(parts, at)
		moved = SequenceInsert(fewer, item, first)
		y = ConcatFromSequence(moved) axis=-1
		output item
		output y`, Options{})
	sizes := ir.VectorOf[int64](1, 0, 2, 1)
	expectRun(t, p, "[2 2][2 3 6 7] [2 4][2 3 1 4 6 7 5 8]", ramp(2, 4), sizes, integer(-2))
	expectRun(t, p, "[2 0][] [2 4][1 2 3 4 5 6 7 8]", ramp(2, 4), sizes, integer(1))
	expectRun(t, p, "position 4 is out of range for a sequence of length 4", ramp(2, 4), sizes, integer(4))
	expectRun(t, p, "the parts add up to 4, but the axis has size 3", ramp(2, 3), sizes, integer(0))
}

func TestLoopCollectsASequence(t *testing.T) {
	p := lowerVerified(t, `
		input x int64[n, 2]
		rows = SplitToSequence(x) keepdims=0
		count = SequenceLength(rows)
		empty = SequenceEmpty()
		negated = Loop(count, _, empty) body={
			input i
			input c
			input so.far
			row = SequenceAt(rows, i)
			minus = Neg(row)
			longer = SequenceInsert(so.far, minus)
			output c
			output longer
		}
		y = ConcatFromSequence(negated) axis=1 new_axis=1
		output y`, Options{})
	expectRun(t, p, "[2 3][-1 -3 -5 -2 -4 -6]", ramp(3, 2))
	expectRun(t, p, "the sequence is empty", ramp(0, 2))
}

func TestLoopFillsAnOptional(t *testing.T) {
	model := onnxtext.Parse(`
		input x int64[2]
		input trips int64[]
		none = Optional() type=0
		last = Loop(trips, _, none) body={
			input i
			input c
			input previous
			has = OptionalHasElement(previous)
			next = If(has) then_branch={
				old = OptionalGetElement(previous)
				sum = Add(old, x)
				output sum
			} else_branch={ output x }
			wrapped = Optional(next)
			output c
			output wrapped
		}
		y = OptionalGetElement(last)
		output y`)
	declared := model.Graph.Nodes[0].Attrs[0]
	declared.Kind, declared.Type = onnx.AttrType, &onnx.Type{Elem: ir.Int64}
	p, err := Lower(model, Options{})
	if err != nil {
		t.Fatal(err)
	}
	expectRun(t, p, "[2][3 6]", ramp(2), integer(3))
	expectRun(t, p, "the optional is empty", ramp(2), integer(0))
}

func TestSumThatStartsAsAScalar(t *testing.T) {
	p := lowerVerified(t, `
		input x int64[n]
		input trips int64[]
		const zero int64[] 0
		total, sums = Loop(trips, _, zero) body={
			input i
			input c
			input sum
			term = Mul(x, i)
			next = Add(sum, term)
			output c
			output next
			output next
		}
		output total
		output sums`, Options{})
	// The total is followed by its rank.
	expectRun(t, p, "[2][3 6] [][1] [3 2][0 0 1 2 3 6]", ramp(2), integer(3))
	expectRun(t, p, "[2][0 0] [][1] [1 2][0 0]", ramp(2), integer(1))
	expectRun(t, p, "[1][0] [][0] [0 2][]", ramp(2), integer(0))
}
