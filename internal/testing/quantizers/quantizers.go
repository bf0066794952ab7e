// Package quantizers judges quantised models in ONNX Runtime, and by the rules of accelerators.
package quantizers

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

//go:embed judge.py
var judgeScript string

//go:embed accelerators.py
var acceleratorsScript string

// Case is a quantised model, and what it must give.
type Case struct {
	Name         string         `json:"name"`
	Model        *onnx.Model    `json:"-"`
	Inputs, Want [][]onnx.Value `json:"-"` // for each sample, in the order of the ports
	// MostError bounds the relative L2 error of each output in each sample.
	MostError float64 `json:"relative_l2"`
	// Cuts divide the outputs along axis 1 into parts, to each of which the bound applies.
	Cuts []int `json:"cuts,omitempty"`
	// For is the accelerator whose rules the model must follow, if any.
	For string `json:"for,omitempty"`
	// Products is how many of its convolutions and matrix products that must compute on integers.
	Products int `json:"products"`
}

// Judge checks the cases with onnx.checker, in an ONNX Runtime session with default options, and
// by their accelerators' rules. It returns them as test folders.
func Judge(t *testing.T, cases []Case) (folders []testfolder.Folder) {
	t.Helper()
	root := t.TempDir()
	for i, c := range cases {
		dir := filepath.Join(root, fmt.Sprintf("%03d", i))
		folders = append(folders, testfolder.Folder{Name: c.Name, Dir: dir, Model: filepath.Join(dir, "model.onnx")})
		if err := c.write(folders[i]); err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
	}
	t.Run("ONNX Runtime", func(t *testing.T) { reference.Python(t, "reference", judgeScript, root) })
	t.Run("accelerators", func(t *testing.T) { reference.Python(t, "reference", acceleratorsScript, root) })
	return folders
}

func (c Case) write(folder testfolder.Folder) error {
	for run := range c.Inputs {
		dir := filepath.Join(folder.Dir, fmt.Sprintf("test_data_set_%d", run))
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		g := c.Model.Graph
		if err := errors.Join(writeValues(dir, "input", g.RunInputs(), c.Inputs[run]), writeValues(dir, "output", g.Outputs, c.Want[run])); err != nil {
			return err
		}
	}
	if _, err := onnx.Save(c.Model, folder.Model, false); err != nil {
		return err
	}
	demands, err := json.Marshal(c)
	return errors.Join(err, os.WriteFile(filepath.Join(folder.Dir, "data.json"), demands, 0o666))
}

func writeValues(dir, role string, ports []*onnx.ValueInfo, values []onnx.Value) error {
	for i, port := range ports {
		data, err := onnx.MarshalTensor(port.Name, values[i].Tensor)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s_%d.pb", role, i)), data, 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// Load returns a model of the zoo, with its samples and their answers in the order of the ports.
func Load(t *testing.T, path string) (m *onnx.Model, inputs, want [][]onnx.Value) {
	t.Helper()
	dir := filepath.Join(reference.Zoo(t), path)
	folder := testfolder.Folder{Dir: dir, Model: filepath.Join(dir, "model.onnx")}
	m, err := onnx.Load(folder.Model)
	if err != nil {
		t.Fatal(err)
	}
	sets, err := folder.DataSets(m.Graph)
	if err != nil {
		t.Fatal(err)
	}
	inOrder := func(ports []*onnx.ValueInfo, named map[string]onnx.Value) (values []onnx.Value) {
		for _, port := range ports {
			values = append(values, named[port.Name])
		}
		return values
	}
	for _, set := range sets {
		inputs, want = append(inputs, inOrder(m.Graph.RunInputs(), set.Inputs)), append(want, inOrder(m.Graph.Outputs, set.Outputs))
	}
	return m, inputs, want
}
