package testfolder

import (
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/tensorfile"
)

// ReadInputs reads only the inputs of the data set in dir, as DataSets does.
func ReadInputs(dir string, inputs []*onnx.ValueInfo) (map[string]tensorfile.Value, error) {
	files := side{role: "input", ports: inputs, types: map[string]*onnx.Type{}}
	for _, in := range inputs {
		files.types[in.Name] = in.Type
	}
	return files.read(dir)
}
