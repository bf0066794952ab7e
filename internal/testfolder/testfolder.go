// Package testfolder reads folders in the layout of ONNX's own tests, and compares outputs
// with theirs: model.onnx, test_data_set_N/input_K.pb and output_K.pb, and data.json.
package testfolder

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	dataSetPrefix = "test_data_set_"
	searchDepth   = 4 // also ends a cycle of symbolic links
)

// Folder is one test.
type Folder struct {
	Name  string // the folder's own name
	Dir   string
	Model string // the path of the model file
}

// Find returns the test folders that each path is or holds, those of one path in order of name.
func Find(paths ...string) ([]Folder, error) {
	var all []Folder
	for _, path := range paths {
		info, err := os.Stat(path)
		if os.IsNotExist(err) {
			return nil, fmt.Errorf("%s: there is no such folder", path)
		}
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("%s: is not a folder; name one that holds model.onnx and %s0", path, dataSetPrefix)
		}
		found, err := find(path, searchDepth)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s: holds no test folder, which is one with model.onnx and %s0", path, dataSetPrefix)
		}
		all = append(all, found...)
	}
	return all, nil
}

func find(dir string, depth int) ([]Folder, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var models, subfolders []string
	hasData := false
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		hasData = hasData || strings.HasPrefix(entry.Name(), dataSetPrefix)
		if filepath.Ext(path) == ".onnx" {
			models = append(models, path)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() && entry.Name()[0] != '.' {
			subfolders = append(subfolders, path)
		}
	}
	model := filepath.Join(dir, "model.onnx")
	if hasData && len(models) == 1 {
		model = models[0] // the ONNX model zoo names the file after the model
	}
	if hasData || slices.Contains(models, model) {
		absolute, err := filepath.Abs(dir)
		return []Folder{{filepath.Base(absolute), dir, model}}, err
	}
	if depth == 0 {
		return nil, nil
	}
	var found []Folder
	for _, subfolder := range subfolders {
		more, err := find(subfolder, depth-1)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}
