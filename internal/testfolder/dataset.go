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

// DataSet is the inputs of one run and the outputs expected of it, by their ONNX names.
type DataSet struct {
	Name            string
	Inputs, Outputs map[string]tensorfile.Value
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
	inputs := side{role: "input", ports: g.RunInputs(), types: map[string]*onnx.Type{}}
	outputs := side{role: "output", ports: g.Outputs, types: map[string]*onnx.Type{}}
	for _, in := range g.Inputs {
		inputs.types[in.Name] = in.Type
	}
	for name := range g.Defined() {
		outputs.types[name] = nil
	}
	for _, out := range g.Outputs {
		outputs.types[out.Name] = out.Type
	}
	sets := make([]DataSet, len(names))
	for i, name := range names {
		dir := filepath.Join(f.Dir, name)
		sets[i].Name = name
		sets[i].Inputs, err = inputs.read(dir)
		if err != nil {
			return nil, err
		}
		sets[i].Outputs, err = outputs.read(dir)
		if err != nil {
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

// side is the inputs or the outputs of a model.
type side struct {
	role  string                // "input" or "output", which starts the names of its files
	ports []*onnx.ValueInfo     // in the order of the files
	types map[string]*onnx.Type // of each value that a file may name; nil if it is not declared
}

// read returns the values of the side's files in a data set's folder.
func (s side) read(dir string) (map[string]tensorfile.Value, error) {
	files, err := numbered(dir, s.role+"_", ".pb")
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(files))
	for i, file := range files {
		contents[i], err = os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return nil, err
		}
	}
	if values, named := s.parseByName(contents); named {
		return values, nil
	}
	values := map[string]tensorfile.Value{}
	for i := range min(len(files), len(s.ports)) {
		_, v, err := tensorfile.ParsePB(contents[i], s.ports[i].Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, files[i]), err)
		}
		values[s.ports[i].Name] = v
	}
	if len(files) != len(s.ports) {
		return nil, fmt.Errorf("%s: has %d %s files, and the model has %d %ss", dir, len(files), s.role, len(s.ports), s.role)
	}
	return values, nil
}

// parseByName reports false unless each file names a value of its own, and is of that value's kind.
func (s side) parseByName(contents [][]byte) (map[string]tensorfile.Value, bool) {
	values := map[string]tensorfile.Value{}
	for _, data := range contents {
		name := nameIn(data)
		port, known := s.types[name]
		if _, taken := values[name]; taken || !known {
			return nil, false
		}
		_, v, err := tensorfile.ParsePB(data, port)
		if err != nil {
			return nil, false
		}
		values[name] = v
	}
	return values, true
}

// nameIn returns the name that a file gives its value, or "". A file does not say what kind of value it holds.
func nameIn(data []byte) string {
	for _, kind := range []onnx.TypeKind{onnx.KindTensor, onnx.KindSequence, onnx.KindMap} {
		if name, _, err := onnx.ParseValue(data, kind); err == nil {
			return name
		}
	}
	return ""
}
