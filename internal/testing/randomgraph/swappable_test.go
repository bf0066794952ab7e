package randomgraph_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/outline"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/randomgraph"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
)

// withOnes returns a model whose sealed initialisers are all ones instead.
func withOnes(sealed *onnx.Model) *onnx.Model {
	model := *sealed
	model.Graph = sealed.Graph.Clone()
	for _, init := range model.Graph.Initializers {
		if init.Tensor.IsSealed() {
			init.Tensor = ir.NewTensor(init.Tensor.Elem, init.Tensor.Shape...)
			for i := range init.Tensor.Len() {
				init.Tensor.SetFloat(i, 1)
			}
		}
	}
	return &model
}

// checkSwappable checks the results with sealed weights, and that other weights give the same layout.
func checkSwappable(c *randomgraph.Case, runner plantest.Runner) error {
	drawn, err := outline.Of(c.Model(), frontend.Options{})
	if err != nil {
		return err
	}
	var plans [2]*plan.Plan
	model := c.Model()
	for i := range plans {
		filled, err := outline.Fill(drawn, model, frontend.Options{}, "")
		if err != nil {
			return err
		}
		plans[i], err = compile.Plan(filled.Model, compile.Options{Level: 2, VerifyIR: true})
		if err != nil {
			return err
		}
		model = withOnes(filled.Model)
	}
	if plans[0].Digest() != plans[1].Digest() {
		return errors.New("weights that are all ones have another layout")
	}
	return checkSets(c, func(inputs []*ir.Tensor) ([]*ir.Tensor, error) { return runner.Run(plans[0], inputs...) })
}

func TestSwappableWeights(t *testing.T) {
	for _, seed := range seeds(8) {
		runner := plantest.Runner{Machine: vectest.Machines[seed%len(vectest.Machines)]}
		check := func(c *randomgraph.Case) error { return checkSwappable(c, runner) }
		c := randomgraph.Numbered(seed)
		if err := check(c); err != nil && (!c.HasExtremeValue() || !strings.Contains(err.Error(), "must be finite")) {
			t.Logf("seed %d fails", seed)
			report(t, c, check)
		}
	}
}
