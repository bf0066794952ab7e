package conformance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/ir"
)

const testdata = "../../../testdata"

func find(t *testing.T, root string, names ...string) []testfolder.Folder {
	t.Helper()
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(root, name))
	}
	folders, err := testfolder.Find(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return folders
}

func evaluate(folder testfolder.Folder, level int) error {
	return evalcheck.Folder(folder, func(p *ir.Program) error { return evalcheck.Optimize(p, pipeline.Options{Level: level}) })
}

func TestCasesOnTheEvaluator(t *testing.T) {
	for _, folder := range find(t, testdata, "cases") {
		for level := range 3 {
			if err := evaluate(folder, level); err != nil {
				t.Errorf("%s at -O%d: %v", folder.Name, level, err)
			}
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testdata, "bad/*/expect.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no bad files: %v", err)
	}
	for _, path := range paths {
		pattern, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		model, dir := filepath.Join(filepath.Dir(path), "model.onnx"), filepath.Join(t.TempDir(), "out")
		_, err = compile.Files([]compile.Source{{Path: model, Options: compile.Options{Level: 2}}}, compile.Destination{Dir: dir})
		// The folder's name must not be what matches.
		if err == nil || !regexp.MustCompile(strings.TrimSpace(string(pattern))).MatchString(strings.ReplaceAll(err.Error(), filepath.Dir(path), "")) {
			t.Errorf("%s: got %v, want a match of %s", model, err, pattern)
		}
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: something was written", model)
		}
	}
}
