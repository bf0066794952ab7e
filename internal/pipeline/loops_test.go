package pipeline_test

import (
	"testing"

	"github.com/onnxc/onnxc/ir"
)

// Work that comes before a Loop is done once, even if only the body reads its result.
func TestWorkBeforeALoopStaysThere(t *testing.T) {
	for name, c := range map[string]struct{ before, inside string }{
		"a product, before its epilogue": {"kept = MatMul(x, w)", "sum = Add(kept, state)"},
		"elementwise work":               {"kept = Erf(x)", "sum = Add(kept, state)"},
		"through a view":                 {"e = Erf(x)\nkept = Transpose(e)", "sum = Add(kept, state)"},
		"a gather":                       {"const rows int64[16] 3 1 4 1 5 9 2 6 5 3 5 8 9 7 9 3\nkept = Gather(x, rows)", "sum = Add(kept, state)"},
		"a softmax, before its product":  {"s = MatMul(x, x)\nkept = Softmax(s)", "sum = MatMul(kept, state)"},
	} {
		t.Run(name, func(t *testing.T) {
			p := optimisedAlike(t, `input x float32[16, 16]
				const w float32[16, 16]
				const steps int64[] 3
				const start float32[16, 16]
				`+c.before+`
				y = Loop(steps, _, start) body={
				input i int64[]
				input go bool[]
				input state float32[16, 16]
				`+c.inside+`
				next = Tanh(sum)
				again = Identity(go)
				output again
				output next
				}
				output y`)
			nodesOf[*ir.Loop](p)[0].Regions[0].Walk(func(n *ir.Node) {
				for _, v := range n.Inputs {
					if source, _ := ir.SplitView(v); source == p.Body.Params[0] {
						t.Fatalf("each iteration starts again from x:\n%v", p)
					}
				}
			})
		})
	}
}
