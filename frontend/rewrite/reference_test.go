package rewrite

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
)

// reference collects pairs of models for testdata/reference.py.
type reference struct {
	zoo, dir string
	pairs    []string
}

func newReference(t *testing.T) *reference {
	zoo := os.Getenv("ONNXC_ZOO")
	if zoo == "" {
		t.Skip("ONNXC_ZOO is not set")
	}
	return &reference{zoo: zoo, dir: t.TempDir()}
}

func (r *reference) save(name string, m *onnx.Model, external bool) string {
	path := filepath.Join(r.dir, strings.ReplaceAll(name, "/", "-")+".onnx")
	must(onnx.Save(m, path, external))
	return path
}

func (r *reference) check(t *testing.T) {
	python := filepath.Join(r.zoo, "env", "reference", "bin", "python")
	if output, err := exec.Command(python, append([]string{"testdata/reference.py"}, r.pairs...)...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestRewritesAgreeWithONNXRuntime(t *testing.T) {
	r := newReference(t)
	eachCase(t, func(t *testing.T, m *onnx.Model, options Options) string {
		optimised := must(Optimize(m, options)).Model
		r.pairs = append(r.pairs, r.save(t.Name()+".original", m, false), r.save(t.Name(), optimised, false))
		return optimised.Graph.Listing()
	})
	r.check(t)
}

func TestZoo(t *testing.T) {
	r := newReference(t)
	most := map[string]int{"gtcrn_raw": 415, "minilm": 370, "ultraface": 160, "mnist": 8}
	for _, folder := range must(testfolder.Find(filepath.Join(r.zoo, "cases"), filepath.Join(r.zoo, "models"))) {
		t.Run(folder.Name, func(t *testing.T) {
			m := must(onnx.Load(folder.Model))
			result := optimize(t, m, Options{})
			t.Logf("%d nodes, from %d; %v", result.After, result.Before, result.Notes)
			if limit, ok := most[folder.Name]; ok && result.After > limit {
				t.Errorf("%d nodes are left, want at most %d", result.After, limit)
			}
			if _, err := frontend.Lower(result.Model, frontend.Options{}); err != nil {
				t.Error(err)
			}
			r.pairs = append(r.pairs, folder.Model, r.save(folder.Name, result.Model, len(m.DataFiles) > 0))
			if m.Opsets[""] >= 20 || must(os.Stat(folder.Model)).Size() > 100<<20 || len(m.DataFiles) > 0 {
				return
			}
			raised := optimize(t, m, Options{Opset: 20}).Model
			r.pairs = append(r.pairs, folder.Model, r.save(folder.Name+".opset20", raised, true))
			counts := map[string]int{}
			for _, n := range raised.Graph.Nodes {
				counts[n.OpType]++
			}
			if folder.Name == "minilm" && (counts["LayerNormalization"] != 13 || counts["Gelu"] != 6) {
				t.Errorf("at opset 20, got %v", counts)
			}
		})
	}
	r.check(t)
}
