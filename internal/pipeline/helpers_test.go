package pipeline_test

import (
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// lowered returns a model's program before any pass.
func lowered(t *testing.T, text string) *ir.Program {
	t.Helper()
	p, err := frontend.Lower(onnxtext.Parse(text), frontend.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return p
}

// optimised returns a model's program after the passes of a level.
func optimised(t *testing.T, text string, level int) *ir.Program {
	t.Helper()
	p := lowered(t, text)
	if err := evalcheck.Optimize(p, pipeline.Options{Level: level}); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return p
}

func evaluate(t *testing.T, p *ir.Program, inputs ...*ir.Tensor) []*ir.Tensor {
	t.Helper()
	outputs, err := p.Eval(inputs)
	if err != nil {
		t.Fatalf("%v\n%v", err, p)
	}
	return outputs
}

// requireOutputs checks what a program makes of the inputs.
func requireOutputs(t *testing.T, p *ir.Program, tolerance testfolder.Tolerance, inputs []*ir.Tensor, want ...*ir.Tensor) {
	t.Helper()
	got := evaluate(t, p, inputs...)
	for i := range want {
		if err := tolerance.CompareTensors(got[i], want[i]); err != nil {
			t.Fatalf("output %d: %v\n%v", i, err, p)
		}
	}
}

// optimisedAlike returns a model's program at -O2, having checked it against the unoptimised one.
// Without inputs it takes random ones, in which every size that is not constant is 3.
func optimisedAlike(t *testing.T, text string, inputs ...*ir.Tensor) *ir.Program {
	t.Helper()
	plain, p := lowered(t, text), optimised(t, text, 2)
	if len(inputs) == 0 {
		inputs = randomInputs(plain)
	}
	requireOutputs(t, p, testfolder.Tolerance{Rtol: 1e-5, Atol: 1e-5}, inputs, evaluate(t, plain, inputs...)...)
	return p
}

func randomInputs(p *ir.Program) []*ir.Tensor {
	var inputs []*ir.Tensor
	for i, param := range p.Body.Params {
		var shape []int
		for _, d := range param.Shape {
			shape = append(shape, int(d.Eval(func(int) int64 { return 3 })))
		}
		inputs = append(inputs, launchtest.Random(i, param.Elem, shape...))
	}
	return inputs
}

func nodesOf[T ir.Op](p *ir.Program) []*ir.Node {
	var nodes []*ir.Node
	p.Body.Walk(func(n *ir.Node) {
		if _, ok := n.Op.(T); ok {
			nodes = append(nodes, n)
		}
	})
	return nodes
}

func countOps(p *ir.Program, name string) (count int) {
	p.Body.Walk(func(n *ir.Node) {
		if n.Op.Name() == name {
			count++
		}
	})
	return count
}
