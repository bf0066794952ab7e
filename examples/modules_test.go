// Package examples tests the examples that are modules of their own, as a user would build them.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
)

func TestModules(t *testing.T) {
	zoo := reference.Zoo(t)
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	samples := "-samples=" + filepath.Join(zoo, "samples")
	if _, err := os.Stat(filepath.Join(zoo, "samples")); err != nil {
		samples = "-samples=" + filepath.Join(checkout, "..", "shared", "zoo", "samples") // where the zoo is prepared from
	}
	for _, c := range []struct {
		example, model, file string
		flags                []string
	}{
		{"denoise", "gtcrn", "gtcrn.onnx", []string{samples, "-snr=55"}},
		{"denoise", "gtcrn_int8", "gtcrn.onnx", []string{samples, "-snr=24"}},
		{"vad", "silero_vad", "silero_vad.onnx", []string{samples}},
		{"detect", "yunet", "yunet.onnx", nil},
		{"embed", "minilm", "minilm.onnx", nil},
	} {
		t.Run(c.example+"/"+c.model, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(c.example)); err != nil {
				t.Fatal(err)
			}
			model, err := os.ReadFile(filepath.Join(zoo, "models", c.model, "model.onnx"))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, c.file), model, 0o666)
			}
			if err != nil {
				t.Fatal(err)
			}
			runGo(t, dir, "mod", "edit", "-replace", "github.com/onnxc/onnxc="+checkout)
			runGo(t, dir, "generate")
			runGo(t, dir, "vet", "./...")
			output := runGo(t, dir, append([]string{"test", "-v", "."}, c.flags...)...)
			if t.Log(output); strings.Contains(output, "--- SKIP") {
				t.Error("a test was skipped")
			}
		})
	}
}

func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}
