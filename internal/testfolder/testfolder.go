// Package testfolder reads folders in the layout of ONNX's own tests, and compares outputs
// with theirs: model.onnx, test_data_set_N/input_K.pb and output_K.pb, and data.json.
//
// It is part of the compiler's insides, not an API.
package testfolder

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/tensorfile"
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
	var found []Folder
	for i := 0; i < len(subfolders) && depth > 0; i++ {
		more, err := find(subfolders[i], depth-1)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// DataSet is the inputs of one run and the outputs expected of it, by their ONNX names.
type DataSet struct {
	Name            string
	Inputs, Outputs map[string]tensorfile.Value
}

// DataSets reads all of the folder's data sets, in numerical order; having none is an error.
// g is the model's graph as loaded. Files go to its inputs and outputs by position, unless
// each of them names its own.
func (f Folder) DataSets(g *onnx.Graph) ([]DataSet, error) {
	names, err := numbered(f.Dir, dataSetPrefix, "")
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: has no %s0 folder of inputs and outputs", f.Dir, dataSetPrefix)
	}
	isInput := map[string]bool{}
	for _, in := range g.Inputs {
		isInput[in.Name] = true
	}
	defined := g.Defined()
	sets := make([]DataSet, len(names))
	for i, name := range names {
		dir := filepath.Join(f.Dir, name)
		sets[i].Name = name
		if sets[i].Inputs, err = readValues(dir, "input", g.RunInputs(), isInput); err != nil {
			return nil, err
		}
		if sets[i].Outputs, err = readValues(dir, "output", g.Outputs, defined); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// numbered lists the entries of dir that are a number between prefix and suffix, in order.
func numbered(dir, prefix, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		rest, hasPrefix := strings.CutPrefix(entry.Name(), prefix)
		number, hasSuffix := strings.CutSuffix(rest, suffix)
		if hasPrefix && hasSuffix && number != "" && strings.Trim(number, "0123456789") == "" {
			names = append(names, entry.Name())
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return names, err
}

func readValues(dir, role string, ports []*onnx.ValueInfo, nameable map[string]bool) (map[string]tensorfile.Value, error) {
	files, err := numbered(dir, role+"_", ".pb")
	if err != nil {
		return nil, err
	}
	byName, byPosition := map[string]tensorfile.Value{}, map[string]tensorfile.Value{}
	for i, file := range files {
		path := filepath.Join(dir, file)
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		port := &onnx.ValueInfo{}
		if i < len(ports) {
			port = ports[i]
		}
		name, v, err := tensorfile.ParsePB(data, port.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if nameable[name] {
			byName[name] = v
		}
		byPosition[port.Name] = v
	}
	if len(byName) == len(files) {
		return byName, nil
	}
	if len(files) != len(ports) {
		return nil, fmt.Errorf("%s: has %d %s files, and the model has %d %ss", dir, len(files), role, len(ports), role)
	}
	return byPosition, nil
}

// Input returns the value of an input, or an error that names it.
func (s DataSet) Input(name string) (tensorfile.Value, error) {
	v, ok := s.Inputs[name]
	if !ok {
		return v, fmt.Errorf("%s has no file for input %q", s.Name, name)
	}
	return v, nil
}

// Check compares one output with the expected value, and describes any difference.
func (s DataSet) Check(name string, got tensorfile.Value, tolerance Tolerance) error {
	want, ok := s.Outputs[name]
	if !ok {
		return fmt.Errorf("%s has no file for output %q", s.Name, name)
	}
	if err := tolerance.Compare(got, want); err != nil {
		return fmt.Errorf("%s: output %q: %w", s.Name, name, err)
	}
	return nil
}
