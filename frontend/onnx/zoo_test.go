package onnx

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// zoo returns the folders of the test zoo that match a pattern.
func zoo(t *testing.T, pattern string) []string {
	t.Helper()
	root := os.Getenv("ONNXC_ZOO")
	if root == "" {
		t.Skip("ONNXC_ZOO is not set")
	}
	folders, err := filepath.Glob(filepath.Join(root, pattern))
	if err != nil || len(folders) == 0 {
		t.Fatalf("no %s in the zoo: %v", pattern, err)
	}
	return folders
}

func TestZooRefusals(t *testing.T) {
	// These are sound files, whose operators, opsets or shapes the lowering refuses.
	sound := map[string]bool{"from_the_future": true, "gpu_wrapper": true, "three_custom_operators": true, "wrong_layer_width": true}
	for _, folder := range zoo(t, "bad/*") {
		expect, err := os.ReadFile(filepath.Join(folder, "expect.txt"))
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(folder, "model.onnx")
		_, err = Load(path)
		t.Log(err)
		if sound[filepath.Base(folder)] {
			if err != nil {
				t.Error(err)
			}
		} else if err == nil || !regexp.MustCompile(strings.TrimSpace(string(expect))).MatchString(strings.TrimPrefix(err.Error(), path)) {
			t.Errorf("%s: got %v, want a match of %s", folder, err, expect)
		}
	}
}

func TestZooLoads(t *testing.T) {
	for _, pattern := range []string{"models/*/model.onnx", "cases/*/model.onnx", "onnx/*/*/model.onnx"} {
		for _, path := range zoo(t, pattern) {
			m, err := Load(path)
			if err == nil {
				m, err = m.InlineFunctions()
			}
			if err == nil {
				err = m.order()
			}
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
