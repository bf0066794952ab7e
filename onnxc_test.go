package onnxc_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

func TestCompile(t *testing.T) {
	t.Chdir(t.TempDir())
	model := onnxtext.Parse("input x float32[n, 2, h, 4]\ninput k float32[]\ninput h float32[2]\ny = Mul(x, k)\nh_out = Neg(h)\nz = Abs(x)\noutput y\noutput h_out\noutput z")
	if _, err := onnx.Save(model, "net.onnx", false); err != nil {
		t.Fatal(err)
	}
	result, err := onnxc.Compile("net.onnx", onnxc.Options{})
	if err != nil || result.Dir != "net" || result.Package != "net" || !slices.Contains(result.Files, "model.go") || len(result.Notes) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}

	var dump strings.Builder
	options := onnxc.Options{
		Dir: "net", Package: "other", Check: true,
		Dims: map[string]int{"n": 1}, Shapes: map[string][]string{"x": {"n", "2", "3", "4"}}, Consts: map[string]string{"k": "2"},
		Outputs: []string{"y", "h_out"}, ChannelsLast: []string{"x"}, Renames: map[string]string{"y": "Out"}, States: []onnxc.State{{Input: "h", Output: "h_out"}},
		Level: onnxc.O1, DisablePasses: []string{"cse"}, Targets: []string{"purego"}, ExternalWeights: true, DumpIR: []string{"lower"}, Dump: &dump,
	}
	if _, err := onnxc.Compile("net.onnx", options); !errors.Is(err, onnxc.ErrStale) || dump.Len() == 0 {
		t.Errorf("got %v, and %d bytes of IR", err, dump.Len())
	}
	options.Check = false
	if _, err := onnxc.Compile("net.onnx", options); err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join("net", "model.go"))
	for _, want := range []string{
		"package other", "// [1, 3, 4, 2]",
		"-O1 --dim n=1 --shape x=n,2,3,4 --const k=2 --output y --output h_out --channels-last x --rename y=Out --state h=h_out --disable-pass cse --target purego --weights external",
	} {
		if !strings.Contains(string(source), want) {
			t.Errorf("model.go lacks %q (%v)", want, err)
		}
	}

	_, err = onnxc.Compile("net.onnx", onnxc.Options{Progress: func(stage string) {
		if stage == "planning" {
			panic("boom")
		}
	}})
	if err == nil || !strings.Contains(err.Error(), "net.onnx: internal error") {
		t.Errorf("a panic gave %v", err)
	}
}
