package pipeline

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/ir"
)

var update = flag.Bool("update", false, "rewrite the expected programs in testdata")

// TestBeforeAndAfter runs the archives in testdata. The first file of each is a program in the
// IR's text form. Every later one is named after a pass, and holds the program once that has
// run too, which must compute what the first did.
func TestBeforeAndAfter(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { checkArchive(t, path) })
	}
}

func checkArchive(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	program, err := ir.Parse(string(archive.Files[0].Data))
	if err != nil {
		t.Fatal(err)
	}
	want := evaluateOnPattern(t, program)
	for i := 1; i < len(archive.Files); i++ {
		file := &archive.Files[i]
		if err := Check(file.Name); err != nil {
			t.Fatal(err)
		}
		table[slices.IndexFunc(table, func(p pass) bool { return p.name == file.Name })].apply(program, nil)
		for j, got := range evaluateOnPattern(t, program) {
			if err := (testfolder.Tolerance{Rtol: 1e-4, Atol: 1e-5}).CompareTensors(got, want[j]); err != nil {
				t.Errorf("after %s, result %d: %v", file.Name, j, err)
			}
		}
		if *update {
			file.Data = []byte(program.String())
		}
		if diff := cmp.Diff(strings.Split(string(file.Data), "\n"), strings.Split(program.String(), "\n")); diff != "" {
			t.Errorf("after %s (-want +got; -update accepts it):\n%s", file.Name, diff)
		}
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// evaluateOnPattern verifies the program and runs it on fixed inputs, with symbol i as i+3.
func evaluateOnPattern(t *testing.T, program *ir.Program) []*ir.Tensor {
	t.Helper()
	if err := ir.Verify(program); err != nil {
		t.Fatal(err)
	}
	var inputs []*ir.Tensor
	for k, param := range program.Body.Params {
		var shape []int
		for _, d := range param.Shape {
			shape = append(shape, int(d.Eval(func(id int) int64 { return int64(id + 3) })))
		}
		input := ir.NewTensor(param.Elem, shape...)
		for i := range input.Len() {
			input.SetFloat(i, 2*math.Sin(float64(i*i+k+1)))
		}
		inputs = append(inputs, input)
	}
	outputs, err := program.Eval(inputs)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}
