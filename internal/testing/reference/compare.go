package reference

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
)

// Compare checks each case as Check does, in a subtest of its own. With ONNXC_FULL set, it also
// builds them and runs the generated code. Python starts once, so give many cases at a time.
func Compare(t *testing.T, cases []Case) {
	t.Helper()
	folders := Folders(t, cases)
	for i, folder := range folders {
		t.Run(cases[i].Name, func(t *testing.T) {
			Check(t, folder)
			if t.Failed() {
				t.Log(cases[i].Model)
			}
		})
	}
	if os.Getenv("ONNXC_FULL") == "" {
		return
	}
	verifier := harness.Verifier{Compile: compile.Options{Level: 2, Targets: []string{"native"}}, Timeout: time.Minute}
	err := verifier.Verify(t.Context(), folders, func(folder testfolder.Folder, err error) {
		if err != nil {
			t.Errorf("%s, in generated code: %v", folder.Name, err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Check runs a folder on the evaluator at -O0 and -O2, and then runs its vector kernels on the
// interpreter, as each machine would.
func Check(t *testing.T, folder testfolder.Folder) {
	t.Helper()
	if complaint, err := os.ReadFile(filepath.Join(folder.Dir, "error.txt")); err == nil {
		t.Errorf("ONNX Runtime: %s", complaint)
		return
	}
	for _, level := range []int{0, 2} {
		err := evalcheck.Folder(folder, func(p *ir.Program) error { return evalcheck.Optimize(p, pipeline.Options{Level: level}) })
		if err != nil {
			t.Errorf("-O%d: %v", level, err)
			return
		}
	}
	for _, machine := range vectest.Machines {
		err := evalcheck.FolderWith(folder, func(p *ir.Program) (evalcheck.Run, error) { return interpreted(p, plantest.Runner{Machine: machine}) })
		if err != nil {
			t.Errorf("with the kernels for %s: %v", machine.Name, err)
			return
		}
	}
}

// interpreted optimises and plans a program. The interpreter has no strings, so it leaves a program that does to the evaluator.
func interpreted(p *ir.Program, runner plantest.Runner) (evalcheck.Run, error) {
	if err := pipeline.Run(p, pipeline.Options{Level: 2}); err != nil || hasStrings(p) {
		return p.Eval, err
	}
	planned, err := plan.Build(p)
	if err != nil {
		return nil, fmt.Errorf("planning: %w", err)
	}
	return func(params []*ir.Tensor) ([]*ir.Tensor, error) { return runner.Run(planned, params...) }, nil
}

func hasStrings(p *ir.Program) bool {
	values := slices.Clone(p.Body.Params)
	p.Body.Walk(func(n *ir.Node) { values = append(values, n.Outputs...) })
	return slices.ContainsFunc(values, func(v *ir.Value) bool { return v.Elem == ir.String })
}
