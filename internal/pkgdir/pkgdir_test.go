package pkgdir

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// edition returns a package all of whose files differ from those of another edition.
func edition(name string, data ...string) []File {
	source := func(file, more string) File {
		return File{file, [][]byte{[]byte("// " + Header + "\n\n"), []byte(more + "\n// " + name + "\n")}}
	}
	files := []File{source(MainFile, Record{"1", name, "-O2", data}.Comment()), source(KeyFile, ""), source("kernels.s", "")}
	for _, file := range data {
		files = append(files, File{file, [][]byte{[]byte(strings.Repeat(name, 100_000))}})
	}
	return files
}

var oldFiles, newFiles = edition("old", "weights.bin", "weights_2.bin"), edition("new", "weights.bin")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listing(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

// oldPackage returns a folder with the old edition and a file of the user's.
func oldPackage(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "pkg")
	must(t, Write(dir, oldFiles))
	must(t, os.WriteFile(filepath.Join(dir, "mine.go"), []byte("package own\n"), 0o666))
	return dir
}

func TestWriteReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := oldPackage(t)
	before, err := os.Stat(dir)
	must(t, err)
	must(t, Write(dir, newFiles))
	must(t, Check(dir, newFiles))
	if got := listing(t, dir) + "; " + listing(t, filepath.Dir(dir)); got != "kernels.s mine.go model.go steps.go weights.bin; pkg" {
		t.Errorf("got %s", got)
	}
	if after, _ := os.Stat(dir); !os.SameFile(before, after) {
		t.Error("the folder itself was replaced")
	}
	if name, err := PackageIn(dir); name != "own" {
		t.Errorf("the user's package is %q, %v", name, err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "weights_2.bin"), []byte("the user's"), 0o666))
	if err := Write(dir, oldFiles); err == nil || !strings.Contains(err.Error(), "weights_2.bin is in the way") {
		t.Errorf("got %v", err)
	}
	must(t, Check(dir, newFiles))
}

func TestCheckSaysWhy(t *testing.T) {
	dir := oldPackage(t)
	stale := func(dir string, files []File, words string) {
		t.Helper()
		if err := Check(dir, files); !errors.Is(err, ErrStale) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	stale(dir+"-absent", oldFiles, "has not been generated")
	stale(dir, newFiles, "the model has changed")
	stale(dir, oldFiles[:4], "weights_2.bin is left over")
	must(t, os.Remove(filepath.Join(dir, "kernels.s")))
	must(t, os.WriteFile(filepath.Join(dir, "weights.bin"), []byte(strings.Repeat("odd", 100_000)), 0o666))
	stale(dir, oldFiles, "kernels.s is missing, weights.bin differs")
	must(t, Write(dir, oldFiles))
	must(t, Check(dir, oldFiles))
}

func TestTheUsersAttributesAreKept(t *testing.T) {
	marked := func(files []File) []File { return append(files[:len(files):len(files)], Attributes(files)) }
	dir := filepath.Join(t.TempDir(), "pkg")
	path := filepath.Join(dir, attributesFile)
	must(t, Write(dir, marked(oldFiles)))
	must(t, Write(dir, marked(newFiles)))
	if text, _ := os.ReadFile(path); !strings.HasSuffix(string(text), "/kernels.s linguist-generated=true\n/weights.bin linguist-generated=true binary\n") {
		t.Errorf("the attributes are %q", text)
	}
	const own = "*.bin filter=lfs\n"
	must(t, os.WriteFile(path, []byte(own), 0o666))
	must(t, Write(dir, marked(oldFiles)))
	must(t, Check(dir, marked(oldFiles)))
	if text, _ := os.ReadFile(path); string(text) != own {
		t.Errorf("the user's attributes have become %q", text)
	}
}

func TestLineEndsMatterOnlyInWeights(t *testing.T) {
	lines := [][]byte{[]byte("one\ntwo\n")}
	files := append(edition("old", "weights.bin", "graph.bin")[:3], File{"weights.bin", lines}, File{"graph.bin", lines})
	files = append(files, Attributes(files))
	dir := filepath.Join(t.TempDir(), "pkg")
	must(t, Write(dir, files))
	for _, file := range files {
		must(t, os.WriteFile(filepath.Join(dir, file.Name), bytes.ReplaceAll(bytes.Join(file.Chunks, nil), []byte("\n"), []byte("\r\n")), 0o666))
	}
	if err := Check(dir, files); err == nil || !strings.Contains(err.Error(), "stale: weights.bin differs;") {
		t.Errorf("got %v", err)
	}
}
