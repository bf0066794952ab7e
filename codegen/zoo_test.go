package codegen_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
)

func addZooModel(t *testing.T, w *harness.Workspace, name string, states ...[2]string) {
	t.Helper()
	model, err := onnx.Load(filepath.Join(zooFolder(t), "models", name, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	add(t, w, model, compile.Options{Package: name, Level: 2, Options: frontend.Options{States: states}})
}

// With ONNXC_FULL=1, the tests of memory run at full length, for some minutes.
func TestZooStreamsAndMemory(t *testing.T) {
	zooFolder(t)
	w := newWorkspace(t)
	addZooModel(t, w, "gtcrn", [2]string{"*_cache", "*_cache_out"})
	addZooModel(t, w, "silero_vad", [2]string{"state", "stateN"})
	addZooModel(t, w, "smollm_decoder", [2]string{"past_key_values*", "present*"})
	addZooModel(t, w, "minilm")
	addTests(t, w, "zoo")
	t.Log(runGo(t, w, "test", "-v", "-vet=off", "-count=1", "-timeout=60m", "./zoo"))
}

func TestProgramSize(t *testing.T) {
	zooFolder(t)
	w := newWorkspace(t, "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64")
	addZooModel(t, w, "gtcrn_int8")
	err := w.WriteFile("program/main.go", `package main

import (
	"context"
	"fmt"

	"harness/gtcrn_int8"
)

func main() {
	m, err := gtcrn_int8.New()
	var out gtcrn_int8.Outputs
	fmt.Println(err, m.Run(context.Background(), &gtcrn_int8.Inputs{}, &out), out, m.Close())
}
`)
	if err != nil {
		t.Fatal(err)
	}
	runGo(t, w, "build", "-ldflags=-s -w", "-o", "program.exe", "./program")
	info, err := os.Stat(filepath.Join(w.Dir, "program.exe"))
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d bytes", info.Size())
	if info.Size() > 2_300_000 {
		t.Error("the program is over 2.3 MB")
	}
}
