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
// IR's text form. Every later one is named after one or more passes, and holds the program once
// those have run too, which must compute what the first did. A file named otherGraph is no
// such step, but a further program of the package, which goes through the passes too.
func TestBeforeAndAfter(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	shown, ran := map[string]bool{}, 0
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			ran++
			checkArchive(t, path, shown)
		})
	}
	for _, name := range Names() {
		if ran == len(paths) && !shown[name] {
			t.Errorf("no archive shows what pass %s does", name)
		}
	}
}

const otherGraph = "another graph"

func parseProgram(t *testing.T, file txtar.File) *ir.Program {
	program, err := ir.Parse(string(file.Data))
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// checkArchive notes in shown the passes that change the program in a step of their own.
func checkArchive(t *testing.T, path string, shown map[string]bool) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	program := parseProgram(t, archive.Files[0])
	var others []*ir.Program
	want := evaluateOnPattern(t, program)
	for i := 1; i < len(archive.Files); i++ {
		file := &archive.Files[i]
		if file.Name == otherGraph {
			others = append(others, parseProgram(t, *file))
			continue
		}
		for name := range strings.FieldsSeq(file.Name) {
			if err := Check(name); err != nil {
				t.Fatal(err)
			}
			before := program.String()
			step := table[slices.IndexFunc(table, func(p pass) bool { return p.name == name })]
			checkBudget(t, step, program, others)
			step.run(program, others)
			for _, other := range others {
				step.run(other, []*ir.Program{program})
			}
			shown[name] = shown[name] || name == file.Name && program.String() != before
		}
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

// checkBudget runs a pass with no change left to make, which must then make none.
func checkBudget(t *testing.T, step pass, program *ir.Program, others []*ir.Program) {
	t.Helper()
	program.Sweep()
	before, shared := program.String(), len(program.SharedWeights)
	program.Budget = &ir.Budget{}
	step.run(program, others)
	program.Budget = nil
	if program.String() != before || len(program.SharedWeights) != shared {
		t.Errorf("pass %s makes a change that its budget does not allow:\n%s", step.name, program)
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
