// Package reference tests small models against ONNX Runtime, which it finds in the zoo.
package reference

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

//go:embed answer.py
var answerScript string

// Case is a model and what to run it on.
type Case struct {
	Name  string
	Model string // in the notation of package onnxtext
	// Inputs holds the inputs whose values matter. The others are random: floats in
	// (-2, 2), integers from 0 to 4, and either boolean.
	Inputs    map[string]*ir.Tensor
	Sizes     []map[string]int     // the named dims of random inputs, for one run each
	Tolerance testfolder.Tolerance // by default, rtol 1e-4 and atol 1e-5
}

// Zoo returns the zoo's folder, or skips the test.
func Zoo(t testing.TB) string {
	t.Helper()
	zoo := os.Getenv("ONNXC_ZOO")
	if zoo == "" {
		t.Skip("this test needs the zoo; set ONNXC_ZOO")
	}
	return zoo
}

// Python runs a script in one of the zoo's environments, "reference" or "export".
func Python(t testing.TB, environment, script string, args ...string) {
	t.Helper()
	python := filepath.Join(Zoo(t), "env", environment, "bin", "python")
	if output, err := exec.Command(python, append([]string{"-c", script}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", python, err, output)
	}
}

// Folders writes a temporary test folder for each case, with ONNX Runtime's outputs.
func Folders(t *testing.T, cases []Case) []testfolder.Folder {
	t.Helper()
	Zoo(t)
	root := t.TempDir()
	folders := make([]testfolder.Folder, len(cases))
	for i, c := range cases {
		dir := filepath.Join(root, strconv.Itoa(i))
		folders[i] = testfolder.Folder{Name: c.Name, Dir: dir, Model: filepath.Join(dir, "model.onnx")}
		if err := c.write(folders[i]); err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
	}
	Answer(t, root)
	return folders
}

// Answer adds ONNX Runtime's outputs, with its optimiser off, to each test folder in root that lacks them.
func Answer(t *testing.T, root string) {
	t.Helper()
	Python(t, "reference", answerScript, root)
}

func (c Case) write(folder testfolder.Folder) error {
	model := onnxtext.Parse(c.Model)
	limits := cmp.Or(c.Tolerance, testfolder.Tolerance{Rtol: 1e-4, Atol: 1e-5})
	if c.Sizes == nil {
		c.Sizes = []map[string]int{nil}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for run, sizes := range c.Sizes {
		dir := filepath.Join(folder.Dir, fmt.Sprintf("test_data_set_%d", run))
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		for i, input := range model.Graph.RunInputs() {
			tensor := c.Inputs[input.Name]
			if tensor == nil {
				tensor = randomTensor(random, input.Type, sizes)
			}
			data, err := onnx.MarshalTensor(input.Name, tensor)
			if err := errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("input_%d.pb", i)), data, 0o666)); err != nil {
				return err
			}
		}
	}
	tolerance := fmt.Appendf(nil, `{"rtol": %g, "atol": %g, "relative_l2": %g}`, limits.Rtol, limits.Atol, limits.RelativeL2)
	_, err := onnx.Save(model, folder.Model, false)
	return errors.Join(err, os.WriteFile(filepath.Join(folder.Dir, "data.json"), tolerance, 0o666))
}

func randomTensor(random *rand.Rand, t *onnx.Type, sizes map[string]int) *ir.Tensor {
	var shape []int
	for _, d := range t.Shape {
		if d.Size >= 0 {
			shape = append(shape, int(d.Size))
		} else if size, ok := sizes[d.Name]; ok {
			shape = append(shape, size)
		} else {
			panic(fmt.Sprintf("reference: the case gives no size for dim %q", d.Name))
		}
	}
	tensor := ir.NewTensor(t.Elem, shape...)
	for i := range tensor.Len() {
		switch {
		case t.Elem.IsFloat() && t.Elem.IsNarrow():
			tensor.SetFloat(i, float64(random.IntN(31)-15)/8)
		case t.Elem.IsFloat():
			tensor.SetFloat(i, 4*random.Float64()-2)
		case t.Elem == ir.Bool:
			tensor.SetInt(i, random.Int64N(2))
		default:
			tensor.SetInt(i, random.Int64N(5))
		}
	}
	return tensor
}
