package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

var update = flag.Bool("update", false, "rewrite testdata/kernels.txt")

// A recogniser that stops firing leaves results right, and only makes them slow. This shows it.
func TestZooModelsKeepTheirKernels(t *testing.T) {
	var got strings.Builder
	for _, set := range []string{"models", "jobs", "loads"} {
		for _, folder := range find(t, reference.Zoo(t), set) {
			model, err := onnx.Load(folder.Model)
			if err != nil {
				t.Fatal(err)
			}
			p, err := compile.Plan(model, compile.Options{Level: 2})
			if err != nil {
				t.Fatalf("%s: %v", folder.Name, err)
			}
			fmt.Fprintf(&got, "%s/%s\n", set, folder.Name)
			counts := countKernels(p)
			for _, name := range slices.Sorted(maps.Keys(counts)) {
				fmt.Fprintf(&got, "\t%s %d\n", name, counts[name])
			}
		}
	}
	path := filepath.Join("testdata", "kernels.txt")
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got.String()); diff != "" {
		t.Errorf("the steps that call each kernel differ from %s (-want +got); if that is meant, run this test with -update:\n%s", path, diff)
	}
}

// countKernels counts the steps of the usual run by their kernels' names, less the serial numbers.
// Those in plain Go start with "rt.".
func countKernels(p *plan.Plan) map[string]int {
	counts := map[string]int{}
	plan.Walk(p.Steps, func(s *plan.Step) {
		switch action := s.Action.(type) {
		case *plan.Launch:
			name, _, _ := strings.Cut(action.Kernel, "_")
			counts[name]++
		case *plan.Call:
			counts["rt."+string(action.Func)]++
		}
	})
	return counts
}
