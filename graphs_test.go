package onnxc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

func TestCompileGraphs(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := onnx.Save(onnxtext.Parse("input x float32[n]\ny = Neg(x)\noutput y"), "net.onnx", false); err != nil {
		t.Fatal(err)
	}
	fixed := onnxc.Graph{Name: "fixed", Path: "net.onnx", Options: onnxc.Options{Dims: map[string]int{"n": 3}}}
	free := onnxc.Graph{Name: "free", Path: "net.onnx"}
	both := []onnxc.Graph{fixed, free}
	if _, err := onnxc.Compile("", onnxc.Options{Dir: "both", Graphs: both, Level: onnxc.O1, DisablePasses: []string{"cse"}}); err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join("both", "model.go"))
	for _, want := range []string{"package both", "in *FixedInputs", "in *FreeInputs", "fixed: -O1 --dim n=3 --disable-pass cse; free: -O1 --disable-pass cse"} {
		if !strings.Contains(string(source), want) {
			t.Errorf("model.go lacks %q (%v)", want, err)
		}
	}

	for want, options := range map[string]onnxc.Options{
		"Dims belongs in the Options of a Graph":               {Graphs: both, Dims: map[string]int{"n": 3}},
		"graph a: Level belongs in the Options of the package": {Graphs: []onnxc.Graph{{Name: "a", Path: "net.onnx", Options: onnxc.Options{Level: onnxc.O0}}}},
		"has no Name":                   {Graphs: []onnxc.Graph{{Path: "net.onnx"}}},
		"would both be the method Free": {Graphs: []onnxc.Graph{free, free}},
	} {
		if _, err := onnxc.Compile("", options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := onnxc.Compile("net.onnx", onnxc.Options{Graphs: both}); err == nil {
		t.Error("a path was accepted beside Graphs")
	}
}
