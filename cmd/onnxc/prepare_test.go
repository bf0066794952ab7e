package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/report"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// modelSession runs commands in a folder that has a.onnx, which compiles, and custom.onnx, which does not.
type modelSession struct{ *testing.T }

func newModelSession(t *testing.T) modelSession {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"a.onnx":      "input x float32[n, 20]\nconst w float32[20, 20]\nconst b float32[20]\nm = MatMul(x, w)\ny = Add(m, b)\noutput y float32[n, 20]",
		"custom.onnx": "opset custom 1\ninput x float32[2]\ny = custom.Warp(x)\noutput y float32[2]",
	} {
		if _, err := onnx.Save(onnxtext.Parse(text), path, true); err != nil {
			t.Fatal(err)
		}
	}
	return modelSession{t}
}

// run checks the exit status and that the output has each of texts, and returns standard output.
func (t modelSession) run(line string, status int, texts ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := execute(strings.Fields(line), &stdout, &stderr)
	output := strings.Join(strings.Fields(stdout.String()+stderr.String()), " ")
	for _, text := range texts {
		if got != status || !strings.Contains(output, text) {
			t.Errorf("onnxc %s: got status %d and %q, want %d and %q", line, got, output, status, text)
		}
	}
	return stdout.String()
}

func TestOptimizeCommand(t *testing.T) {
	s := newModelSession(t)
	s.run("optimize a.onnx -o b.onnx --dump-ir all", 0, "scale-and-bias 1 2 1", "b.onnx: 2 nodes before, 1 after", "y = Gemm(x, w, b)")
	s.run("optimize a.onnx -o b.onnx --disable-pass scale-and-bias", 0, "2 nodes before, 2 after")
	s.run("optimize a.onnx -o b.onnx -O0 --opset 20 --external-data", 0, "2 after; opset 20, from 17; weights in b.onnx.data")
	s.run("optimize a.onnx -o a.onnx --dim n=3 --external-data", 0, "1 after")
	s.run("inspect a.onnx", 0, "y float32[3, 20] Y Tensor[float32]", "Gemm 1", "multiply-adds 1,200")
	s.run("optimize custom.onnx -o b.onnx", 0, `left as they are: "custom.Warp"`)

	s.run("optimize a.onnx", 2, "needs -o")
	s.run("optimize a.onnx -o never.onnx --disable-pass x", 2, `no pass "x"`)
	s.run("optimize a.onnx -o never.onnx --opset 9", 1, "can only be raised")
	s.run("optimize a.onnx -o never.onnx --shape x=1,19", 1, "Gemm")
	s.run("optimize a.onnx -o missing/never.onnx", 1, "writing missing/never.onnx")
	if _, err := os.Stat("never.onnx"); err == nil {
		t.Error("a failed command wrote its output")
	}
}

func TestInspectCommand(t *testing.T) {
	s := newModelSession(t)
	s.run("inspect a.onnx --rename y=Scores", 0, "y float32[n, 20] Scores", "parameters 420", "multiply-adds 400*n", "The model compiles.")
	s.run("inspect custom.onnx absent.onnx a.onnx", 1, "custom.Warp 1 unsupported", "does not compile", "absent.onnx: ", "The model compiles.")
	s.run("inspect --ops-config a.onnx custom.onnx", 0, "ai.onnx;17;Add,MatMul custom;1;Warp")
	s.run("inspect a.onnx custom.onnx --html page.html", 2, "one model")
	s.run("inspect a.onnx --html a.onnx", 2, "would overwrite")

	var reports []report.Report
	if err := json.Unmarshal([]byte(s.run("inspect --json a.onnx custom.onnx", 1, "{")), &reports); err != nil || len(reports) != 2 || !reports[0].Compiles || reports[1].Compiles {
		t.Errorf("got %+v, %v", reports, err)
	}
	var profiled report.Report
	if err := json.Unmarshal([]byte(s.run("inspect --json a.onnx --dim n=500 --profile --html page.html", 0, "{")), &profiled); err != nil {
		t.Fatal(err)
	}
	total := 0.0
	for _, k := range profiled.Kernels {
		total += k.Nanos
	}
	if page, err := os.ReadFile("page.html"); err != nil || total == 0 || !strings.Contains(string(page), "<meter") {
		t.Errorf("the profile is missing: %v ns, %v", total, err)
	}
}

func TestOpsConfigOfZooModel(t *testing.T) {
	zoo := os.Getenv("ONNXC_ZOO")
	if zoo == "" {
		t.Skip("ONNXC_ZOO is not set")
	}
	t.Chdir(filepath.Join(zoo, "models", "gtcrn_int8"))
	lines := strings.Fields(modelSession{t}.run("inspect --ops-config model.onnx", 0, "operators. ai.onnx;11;Add,BatchNormalization,Cast,"))
	if last := lines[len(lines)-1]; strings.Count(last, ",") != 25 {
		t.Errorf("got %s, want 26 operators", last)
	}
}
