package onnx_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

func TestForeignFiles(t *testing.T) {
	for data, message := range map[string]string{
		"": "empty",
		"version https://git-lfs.github.com/spec/v1\n": "git lfs pull",
		"\n<!DOCTYPE html><html>":                      "HTML",
		`{"error":{"code":404}}`:                       "JSON",
		`{"abcd":{"code":404}}`:                        "JSON",
		"Entry not found":                              "text",
		"ir_version: 8\ngraph {":                       "text forms",
		"\x1f\x8b\x08\x00":                             "gzip",
		"\x40\x00\x00\x00\x00\x00\x00\x00{\"w\":{":     "safetensors",
		"GGUF\x03\x00\x00\x00":                         "GGUF",
		"\x1c\x00\x00\x00TFL3":                         "TFLite",
		"\x18\x00\x00\x00ORTM":                         "ORT format",
		"\x80\x04\x95\x10\x00":                         "pickle",
		"PK\x03\x04\x14\x00":                           "zip",
		"\x08\x08":                                     "no graph",
		"\x07\x01\x02":                                 "not a protocol buffer",
	} {
		_, err := onnx.Parse([]byte(data))
		wantError(t, err, message)
	}
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "net.onnx"), nil, 0o666))
	_, err := onnx.Load(dir)
	wantError(t, err, "is a directory; name the model file, such as "+filepath.Join(dir, "net.onnx"))
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := marshal(t, onnxtext.Parse(branching))
	for size := 1; size < len(data); size++ {
		if _, err := onnx.Parse(data[:size]); err == nil || !strings.Contains(err.Error(), "truncated") && !strings.Contains(err.Error(), "incomplete") {
			t.Fatalf("%d of %d bytes: %v", size, len(data), err)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	m := onnxtext.Parse(functions)
	m.Doc, m.Metadata, m.Graph.Nodes[0].Name = "doc", []onnx.Property{{Key: "k", Value: "v"}}, "not UTF-8: \xff"
	for elem := ir.Float32; elem <= ir.Float6E3M2; elem++ {
		if elem.Storage() == ir.Invalid || elem == ir.String {
			continue
		}
		for _, size := range []int{0, 5, 70001} {
			tensor := ir.NewTensor(elem, size)
			for i := range size {
				switch {
				case elem.IsFloat():
					tensor.SetFloat(i, float64(int(1)<<(i%3)))
				case elem.IsSigned():
					tensor.SetInt(i, int64(i%3-2))
				default:
					tensor.SetInt(i, int64(i%3))
				}
			}
			m.Graph.Initializers = append(m.Graph.Initializers, &onnx.Initializer{Name: fmt.Sprint(elem, size), Tensor: tensor})
		}
	}
	const unknownField = "\xd2\x01\x03\x0a\x01a" // a device configuration
	data := append(marshal(t, m), unknownField...)
	loaded, err := onnx.Parse(data)
	check(t, err)
	for i, init := range loaded.Graph.Initializers {
		if !init.Tensor.Equal(m.Graph.Initializers[i].Tensor) {
			t.Errorf("%s changed", init.Name)
		}
	}
	if !bytes.Equal(marshal(t, loaded), data) {
		t.Error("saving a loaded model changed it")
	}
	if want := fmt.Sprintf("%x", sha256.Sum256(data)); loaded.SourceHash != want {
		t.Errorf("got hash %s, want %s", loaded.SourceHash, want)
	}
}

func TestLoadHoldsOneCopy(t *testing.T) {
	const size = 16 << 20
	m := onnxtext.Parse("")
	m.Graph.Initializers = []*onnx.Initializer{{Name: "w", Tensor: ir.NewTensor(ir.Uint8, size)}}
	path := filepath.Join(t.TempDir(), "m.onnx")
	_, err := onnx.Save(m, path, false)
	check(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = onnx.Load(path)
	check(t, err)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size*11/10 {
		t.Errorf("loading %d bytes of weights allocated %d", size, allocated)
	}
}

// weighted returns a model with a small constant, and a large one that starts with first.
func weighted(first float64) *onnx.Model {
	m := onnxtext.Parse("const w float32[300]\nconst small int64[] 1")
	m.Graph.Initializers[0].Tensor.SetFloat(0, first)
	return m
}

func saveExternal(t *testing.T, m *onnx.Model, path string) string {
	t.Helper()
	data, err := onnx.Save(m, path, true)
	check(t, err)
	return data
}

func wantWeight(t *testing.T, path string, first float64) *onnx.Model {
	t.Helper()
	m, err := onnx.Load(path)
	check(t, err)
	if !m.Graph.Initializers[0].Tensor.Equal(weighted(first).Graph.Initializers[0].Tensor) {
		t.Errorf("%s has the wrong weights", path)
	}
	return m
}

func TestSaveExternalData(t *testing.T) {
	dir := t.TempDir()
	path, backup := filepath.Join(dir, "m.onnx"), filepath.Join(dir, "backup.onnx")
	saveExternal(t, weighted(1), path)
	oldHash := wantWeight(t, path, 1).SourceHash
	saveExternal(t, weighted(2), path)
	m := wantWeight(t, path, 2)
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); !slices.Equal(files, []string{path, path + ".data"}) {
		t.Errorf("saving twice left %v", files)
	}
	if info, err := os.Stat(path + ".data"); err != nil || info.Size() != 1200 {
		t.Errorf("the data file should hold the large tensor alone: %v, %v", info, err)
	}
	if m.SourceHash == oldHash {
		t.Error("the hash ignores external data")
	}

	// Saving over the source leaves its data for other models that share it.
	check(t, os.Link(path, backup))
	m.Graph.Initializers[0].Tensor.SetFloat(0, 3)
	changed := saveExternal(t, m, path)
	wantWeight(t, backup, 2)
	if again := saveExternal(t, wantWeight(t, path, 3), path); again != changed {
		t.Errorf("the same data moved from %s to %s", changed, again)
	}
	_, err := onnx.Save(m, path+".data", false)
	wantError(t, err, "own external data")
	_, err = onnx.Save(m, dir, false)
	wantError(t, err, "not a regular file")
}

func TestExternalDataStaysInTheFolder(t *testing.T) {
	root := t.TempDir()
	in := func(path string) string { return filepath.Join(root, path) }
	for _, dir := range []string{"blobs", "snapshot", "copy"} {
		check(t, os.Mkdir(in(dir), 0o777))
	}
	saveExternal(t, weighted(1), in("blobs/m.onnx"))
	file, err := os.ReadFile(in("blobs/m.onnx"))
	check(t, err)
	check(t, os.Rename(in("blobs/m.onnx.data"), in("blobs/b2")))
	if err := os.Symlink("../blobs/m.onnx", in("snapshot/m.onnx")); err != nil {
		t.Skip("this system has no symbolic links: ", err)
	}
	check(t, os.Symlink("../blobs/b2", in("snapshot/m.onnx.data")))
	wantWeight(t, in("snapshot/m.onnx"), 1) // the layout of a Hugging Face cache

	check(t, os.Symlink("../blobs/b2", in("copy/m.onnx.data")))
	check(t, os.Symlink("../blobs", in("copy/linkedto")))
	check(t, os.WriteFile(in("copy/short.bytes"), make([]byte, 1199), 0o666))
	check(t, os.Mkdir(in("copy/a_directory"), 0o777))
	for location, message := range map[string]string{ // all of one length
		"m.onnx.data": "link that leads outside", "linkedto/b2": "link that leads outside",
		"../blobs/b2": "outside", `..\blobs\b2`: "outside", "/blobs/b2/x": "outside",
		"short.bytes": "truncated", "not_present": "missing", "a_directory": "not a regular file",
	} {
		check(t, os.WriteFile(in("copy/m.onnx"), bytes.Replace(file, []byte("m.onnx.data"), []byte(location), 1), 0o666))
		_, err = onnx.Load(in("copy/m.onnx"))
		wantError(t, err, message)
	}
	_, err = onnx.Parse(file)
	wantError(t, err, "loaded from its folder")
}

func TestCacheWithShardedBlobs(t *testing.T) {
	root := t.TempDir()
	in := func(path string) string { return filepath.Join(root, path) }
	for _, dir := range []string{"blobs/3f", "blobs/a0", "blobs/other", "elsewhere/blobs/a0", "repo/blobs", "repo/snapshots/main"} {
		check(t, os.MkdirAll(in(dir), 0o777))
	}
	saveExternal(t, weighted(1), in("blobs/3f/m.onnx"))
	model, data := in("repo/snapshots/main/m.onnx"), "blobs/3f/m.onnx.data"
	if err := os.Symlink("../../../blobs/3f/m.onnx", model); err != nil {
		t.Skip("this system has no symbolic links: ", err)
	}
	for place, inCache := range map[string]bool{
		"blobs/a0/a0b1": true, "blobs/a0b1": true, "repo/blobs/a0b1": true, "blobs/other/a0b1": false, "elsewhere/blobs/a0/a0b1": false,
	} {
		check(t, os.Rename(in(data), in(place)))
		check(t, os.Symlink("../../../"+place, model+".data"))
		if inCache {
			wantWeight(t, model, 1)
		} else {
			_, err := onnx.Load(model)
			wantError(t, err, "link that leads outside")
		}
		check(t, os.Remove(model+".data"))
		data = place
	}
}
