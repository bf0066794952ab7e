package plan_test

import (
	"fmt"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// updating is a loop over the rows of a table. Its body makes new from old, and a scan output called seen.
const updating = `opset 24
	input x float32[%s, 16]
	input n int64[]
	const zero int64[] 0
	const two int64[] 2
	const ones int64[2] 1 1
	const one int64[1] 1
	const first int64[1] 0
	const third int64[1] 2
	const line int64[2] 1 16
	const cube int64[3] 1 -1 16
	const flat int64[2] -1 16
	const fixed float32[1, 16]
	y, all = Loop(n, _, x) body={
		input i
		input c
		input old
		at = Reshape(i, ones)
		from = Reshape(i, one)
		to = Add(from, one)
		count = Cast(i) to=1
		row = Add(fixed, count)
		odd = Mod(i, two)
		even = Equal(odd, zero)
		%s
		output c
		output new
		output seen
	}
	output y
	output all`

const seesRow = "\nseen = Identity(row)"

func TestLoopsUpdateInPlace(t *testing.T) {
	for name, body := range map[string]string{
		"ScatterND":       "new = ScatterND(old, at, row)" + seesRow,
		"adding":          `new = ScatterND(old, at, row) reduction="add"` + seesRow,
		"ScatterElements": "places = Expand(at, line)\nnew = ScatterElements(old, places, row)" + seesRow,
		"TensorScatter": `cache = Reshape(old, cube)
			token = Reshape(row, cube)
			written = TensorScatter(cache, token, from)
			new = Reshape(written, flat)` + seesRow,
		"transposed": `turned = Transpose(old)
			column = Transpose(row)
			places = Expand(at, line)
			down = Transpose(places)
			written = ScatterElements(turned, down, column) axis=1
			new = Transpose(written)` + seesRow,
		"adding to a transpose": `const lines int64[3] 0 2 8
			const whole int64[2] 0 16
			const halved int64[2] 2 8
			const halves int64[2, 1] 0 1
			parts = Reshape(old, lines)
			turned = Transpose(parts) perm=[1, 0, 2]
			twice = Concat(at, at) axis=0
			places = Concat(halves, twice) axis=1
			values = Reshape(row, halved)
			written = ScatterND(turned, places, values) reduction="add"
			back = Transpose(written) perm=[1, 0, 2]
			new = Reshape(back, whole)` + seesRow,
		"twice": `half = ScatterND(old, at, row)
			seen = Gather(half, first)
			new = ScatterND(half, at, seen) reduction="add"`,
		"from its own row": `seen = Slice(old, first, one)
			new = ScatterND(old, at, seen) reduction="add"`,
		"old row read later": `new = ScatterND(old, at, row)
			before = Gather(old, from)
			after = Gather(new, from)
			seen = Sub(after, before)`,
		"old row is an output": "seen = Slice(old, first, one)\nnew = ScatterND(old, at, row)",
		"sometimes": `new = If(even) then_branch={
				written = ScatterND(old, at, row)
				output written
			} else_branch={ output old }` + seesRow,
		"either way": `top = Slice(old, first, one)
			new, seen = If(even) then_branch={
				written = ScatterND(old, at, row)
				output written
				output top
			} else_branch={
				added = ScatterND(old, at, top) reduction="add"
				minus = Neg(top)
				output added
				output minus
			}`,
		"nested": `new = Loop(two, _, old) body={
				input j
				input d
				input inner
				next = If(even) then_branch={ output inner } else_branch={
					added = ScatterND(inner, at, row) reduction="add"
					output added
				}
				output d
				output next
			}` + seesRow,
	} {
		for _, rows := range []string{"rows", "6"} {
			for level := range 3 {
				if tables := tablesInLoops(checkedPlan(t, fmt.Sprintf(updating, rows, body), level)); tables != 1 {
					t.Errorf("%s, with %s rows at -O%d: an iteration uses %d tables", name, rows, level, tables)
				}
			}
		}
	}
}

func TestUpdatingLeavesOtherValuesAlone(t *testing.T) {
	for _, body := range []string{
		"new = ScatterND(old, at, row)\nseen = Identity(old)",
		"new = ScatterND(old, at, row)\nseen = Sub(new, old)",
		"seen = ScatterND(old, at, fixed)\nnew = ScatterND(old, at, row)",
		"written = ScatterND(old, at, row)\nnew = If(even) then_branch={ output written } else_branch={ output old }" + seesRow,
		`const back int64[1] -1
		const start int64[1] -100
		new, seen = If(even) then_branch={
			written = ScatterND(old, at, row)
			output written
			output old
		} else_branch={
			reversed = Slice(old, back, start, first, back)
			output reversed
			output old
		}`,
		`new = If(even) then_branch={ output old } else_branch={
			total = ReduceSum(old, first)
			moved = Add(old, total)
			output moved
		}` + seesRow,
		`top = Slice(old, first, third)
		new, seen = Loop(two, _, old, row) body={
			input j
			input d
			input inner
			input sum
			added = ScatterND(inner, at, row) reduction="add"
			both = ReduceSum(top, first)
			more = Add(sum, both)
			output d
			output added
			output more
		}`,
		`new, seen = Loop(two, _, old, old) body={
			input j
			input d
			input a
			input b
			added = ScatterND(a, at, row) reduction="add"
			output d
			output b
			output added
		}`,
	} {
		for _, rows := range []string{"rows", "6"} {
			for _, level := range []int{0, 2} {
				checkedPlan(t, fmt.Sprintf(updating, rows, body), level)
			}
		}
	}
}

// tablesInLoops counts the buffers of a table's size that the steps in loops use.
func tablesInLoops(p *plan.Plan) int {
	tables := map[*kernel.Buffer]bool{}
	for _, step := range p.Steps {
		if loop, ok := step.Action.(*plan.Loop); ok {
			plan.Walk(loop.Body, func(s *plan.Step) {
				for _, o := range s.Operands() {
					if dim.Product(o.Buffer.Shape...) == dim.Product(p.Inputs[0].Shape...) {
						tables[o.Buffer] = true
					}
				}
			})
		}
	}
	return len(tables)
}

// checkedPlan returns the plan of a model made from updating, having checked it against the evaluator.
func checkedPlan(t *testing.T, model string, level int) *plan.Plan {
	t.Helper()
	planned, _ := planAndRun(t, model, level, launchtest.Random(0, ir.Float32, 6, 16), ir.TensorOf([]int64{5}))
	return planned
}

// planAndRun checks a model's plan against the evaluator, and returns it with the bytes that its plain copies write.
func planAndRun(t *testing.T, model string, level int, inputs ...*ir.Tensor) (_ *plan.Plan, copied int) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v\n%s", err, model)
		}
	}
	program, err := frontend.Lower(onnxtext.Parse(model), frontend.Options{})
	must(err)
	want, err := program.Eval(inputs)
	must(err)
	must(pipeline.Run(program, pipeline.Options{Level: level, Verify: true}))
	planned, err := plan.Build(program)
	must(err)
	got, err := plantest.Runner{Machine: vectest.Machines[0], Written: func(bytes int) { copied += bytes }}.Run(planned, inputs...)
	must(err)
	for i := range want {
		if err := (testfolder.Tolerance{Rtol: 1e-6, Atol: 1e-6}).CompareTensors(got[i], want[i]); err != nil {
			t.Errorf("output %d at -O%d: %v\n%s", i, level, err, model)
		}
	}
	return planned, copied
}
