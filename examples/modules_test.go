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
	samples := "-samples=" + samplesFolder(t)
	for _, c := range []struct {
		example, model, file string
		flags                []string
	}{
		{"denoise", "gtcrn", "gtcrn.onnx", []string{samples, "-snr=55"}},
		{"denoise", "gtcrn_int8", "gtcrn.onnx", []string{samples, "-snr=24"}},
		{"vad", "silero_vad", "silero_vad.onnx", []string{samples}},
		{"detect", "yunet", "yunet.onnx", nil},
	} {
		t.Run(c.example+"/"+c.model, func(t *testing.T) {
			dir := copyModule(t, c.example, map[string]string{c.file: "models/" + c.model})
			testModule(t, dir, c.flags...)
		})
	}
}

func TestEmbed(t *testing.T) {
	dir := copyModule(t, "embed", map[string]string{"minilm.onnx": "models/minilm"})
	copyFile(t, filepath.Join(reference.Zoo(t), "tokenizers", "bert", "tokenizer.json"), filepath.Join(dir, "tokenizer.json"))
	testModule(t, dir)
}

// The zoo's model has a small vocabulary, so its tokenizer is a toy.
func TestChat(t *testing.T) {
	dir := copyModule(t, "chat", map[string]string{"decoder.onnx": "jobs/qwen"})
	copyFile(t, filepath.Join(dir, "testdata", "tokenizer.json"), filepath.Join(dir, "tokenizer.json"))
	testModule(t, dir)
}

func TestSound(t *testing.T) {
	testModule(t, copyModule(t, "sound", nil))
}

// The model is included, but Beam takes minutes to fetch and build, so this too waits for the zoo.
func TestBatch(t *testing.T) {
	testModule(t, copyModule(t, "batch", nil))
}

func samplesFolder(t *testing.T) string {
	folder := filepath.Join(reference.Zoo(t), "samples")
	if _, err := os.Stat(folder); err != nil {
		return filepath.Join(checkout(t), "..", "shared", "zoo", "samples") // where the zoo is prepared from
	}
	return folder
}

func checkout(t *testing.T) string {
	dir, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// copyModule returns a copy of an example, with the model of a zoo folder under each of some names.
func copyModule(t *testing.T, example string, models map[string]string) string {
	zoo, dir := reference.Zoo(t), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(example)); err != nil {
		t.Fatal(err)
	}
	for name, folder := range models {
		copyFile(t, filepath.Join(zoo, folder, "model.onnx"), filepath.Join(dir, name))
	}
	return dir
}

func copyFile(t *testing.T, from, to string) {
	data, err := os.ReadFile(from)
	if err == nil {
		err = os.WriteFile(to, data, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func testModule(t *testing.T, dir string, flags ...string) {
	runGo(t, dir, "mod", "edit", "-replace", "github.com/onnxc/onnxc="+checkout(t), "-replace", "example.com/sound="+filepath.Join(checkout(t), "examples", "sound"))
	runGo(t, dir, "generate")
	runGo(t, dir, "vet", "./...")
	if linter := os.Getenv("ONNXC_LINTER"); linter != "" {
		run(t, dir, linter, "run", "--config", filepath.Join(checkout(t), ".golangci.yml"), ".")
	}
	output := runGo(t, dir, append([]string{"test", "-v", "."}, flags...)...)
	t.Log(output)
	if strings.Contains(output, "--- SKIP") {
		t.Error("a test was skipped")
	}
}

func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	return run(t, dir, "go", args...)
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}
