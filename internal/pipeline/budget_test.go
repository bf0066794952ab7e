package pipeline_test

import (
	"math"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
)

const smallNetwork = `input x float32[1, 8, 6, 6]
const w float32[16, 8, 3, 3]
const v float32[8, 16, 1, 1]
a = Conv(x, w) pads=[1, 1, 1, 1]
b = Relu(a)
c = Conv(b, v)
d = Add(c, x)
y = Softmax(d) axis=1
output y`

func TestStoppingAfterAnyRewriteIsRight(t *testing.T) {
	x := launchtest.Random(1, ir.Float32, 1, 8, 6, 6)
	want, err := lowered(t, smallNetwork).Eval([]*ir.Tensor{x})
	if err != nil {
		t.Fatal(err)
	}
	all := &ir.Budget{Limit: math.MaxInt}
	if err := pipeline.Run(lowered(t, smallNetwork), pipeline.Options{Level: 2, Budget: all}); err != nil || all.Used < 10 {
		t.Fatalf("%d rewrites: %v", all.Used, err)
	}
	for limit := 1; limit <= all.Used; limit++ {
		p, budget := lowered(t, smallNetwork), &ir.Budget{Limit: limit}
		if err := pipeline.Run(p, pipeline.Options{Level: 2, Verify: true, Budget: budget}); err != nil || budget.Used != limit {
			t.Fatalf("%d rewrites of %d: %v", budget.Used, limit, err)
		}
		planned, err := plan.Build(p)
		if err != nil {
			t.Fatalf("after %d rewrites: %v", limit, err)
		}
		got, err := plantest.Runner{Machine: vectest.Machines[0]}.Run(planned, x)
		if err == nil {
			err = testfolder.Tolerance{Rtol: 1e-4, Atol: 1e-5}.CompareTensors(got[0], want[0])
		}
		if err != nil {
			t.Fatalf("after %d rewrites: %v", limit, err)
		}
	}
}

func TestVerifyNamesThePassAfterABreak(t *testing.T) {
	breakIt := func(_ string, p *ir.Program) error {
		p.Body.Results[0].Elem = ir.Int32
		return nil
	}
	err := pipeline.Run(lowered(t, smallNetwork), pipeline.Options{Level: 1, Verify: true, After: breakIt})
	if err == nil || !strings.HasPrefix(err.Error(), "pass cse: ") {
		t.Errorf("got %v, want an error of the second pass", err)
	}
}
