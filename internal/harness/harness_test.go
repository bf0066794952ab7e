package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

func TestOnePackageSpoilsNoOther(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := New(Options{})
	must(err)
	defer func() { must(w.Close()) }()
	// sabotage adds a package whose run starts with a statement.
	sabotage := func(statement string) *Package {
		p, err := w.Add(onnxtext.Parse("input x float32[3]\ny = Neg(x)\noutput y"), compile.Options{Instrument: true})
		must(err)
		path := filepath.Join(w.Dir, p.Dir, "steps.go")
		source, err := os.ReadFile(path)
		must(err)
		must(os.WriteFile(path, regexp.MustCompile(`f\.Start\(\d*\)`).ReplaceAll(source, []byte("${0}\n"+statement)), 0o666))
		return p
	}
	broken, panics, endless := sabotage("nonsense"), sabotage(`panic("boom")`), sabotage("for f != nil {}")
	overruns, scribbles, sound := sabotage("println((*[4]float32)(f.inputs[0].data)[3])"), sabotage("*(*float32)(f.inputs[0].data) = 9"), sabotage("")
	must(w.Build(t.Context()))

	inputs := map[string]onnx.Value{"x": {Tensor: ir.VectorOf[float32](1, 2, 3)}}
	fails := func(ctx context.Context, p *Package, words string) {
		t.Helper()
		if _, err := p.Run(ctx, inputs, 0); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	fails(t.Context(), broken, "does not build")
	fails(t.Context(), panics, "boom")
	if runtime.GOOS == "linux" || runtime.GOOS == "darwin" {
		fails(t.Context(), overruns, "fault")
	}
	fails(t.Context(), scribbles, `changed input "x"`)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("enough"))
	fails(ctx, endless, "enough")
	outputs, err := sound.Run(t.Context(), inputs, 0)
	must(err)
	if !outputs["y"].Tensor.Equal(ir.VectorOf[float32](-1, -2, -3)) {
		t.Errorf("got %v", ir.Data[float32](outputs["y"].Tensor))
	}
}

func TestProgramsGetTheDefaultsOfTheirToolchain(t *testing.T) {
	w, err := New(Options{})
	if err == nil {
		defer func() { _ = w.Close() }() // only a temporary folder
		err = w.WriteFile("empty/main.go", "package main\n\nfunc main() {}\n")
	}
	if err != nil {
		t.Fatal(err)
	}
	// An older go line shows here as settings such as containermaxprocs=0.
	if settings, err := w.Go(t.Context(), "list", "-f", "{{.DefaultGODEBUG}}", "./empty"); err != nil || strings.TrimSpace(settings) != "" {
		t.Errorf("programs are built with the settings %q, %v", settings, err)
	}
}
