package codegen_test

import (
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	// Above keeps the elements beyond a limit, and tells where they were.
	aboveModel = `opset com.example 1
input x float32[n]
negated = Neg(x)
kept, where = com.example.Above(negated) limit=1.5
twice = Add(kept, kept)
again, unused = com.example.Above(twice) limit=7.0 tags=["a", "b"]
both = Concat(twice, again) axis=0
output both
output where`
	// Grow is called in a loop, on a constant, for two types, and on a view.
	growModel = `opset com.example 1
input steps int64[]
input words string[n]
input grid float32[rows, 2]
const seed int64[1] 1
last = Loop(steps, _, seed) body={
  input i int64[]
  input go bool[]
  input x int64[?]
  y = com.example.Grow(x)
  again = Identity(go)
  output again
  output y
}
longer = com.example.Grow(words)
turned = Transpose(grid)
same = com.example.Copy(_, turned)
padded = Concat(same, turned) axis=1
output last
output longer
output padded`
)

func customOptions(name string, level int, operators map[string]string) compile.Options {
	return compile.Options{Package: name, Level: level, Targets: []string{"native"}, Options: frontend.Options{CustomOps: operators}}
}

func customWorkspace(t *testing.T) *harness.Workspace {
	w := newWorkspace(t)
	add(t, w, onnxtext.Parse(aboveModel), customOptions("above", 2, map[string]string{"com.example.Above": "in0[count],int64[count,1]"}))
	add(t, w, onnxtext.Parse(growModel), customOptions("grow", 2, map[string]string{"com.example.Grow": "in0[?]", "com.example.Copy": "in1"}))
	addTests(t, w, "custom")
	return w
}

func TestCustomOperators(t *testing.T) {
	runGo(t, customWorkspace(t), "test", "-vet=off", "-count=1", "-timeout=5m", "./custom")
}

func TestCustomOperatorsUnderScrutiny(t *testing.T) {
	zooFolder(t)
	w := customWorkspace(t)
	runGo(t, w, "vet", "./...")
	runGo(t, w, "test", "-race", "-vet=off", "-count=1", "-timeout=10m", "./custom")
}

func TestCustomOperatorsAreChecked(t *testing.T) {
	for _, c := range []struct{ operator, outputs, want string }{
		{"", "", "--custom-op 'com.example.Above=in0,in0'"},
		{"com.example.Below", "in0", `does not know are "com.example.Above"`},
		{"com.example.Above", "in0", "has 2 outputs, but --custom-op declares 1"},
		{"com.example.Above", "in0,in1", "refers to in1"},
		{"com.example.Above", "in0,int64[in0.1]", "axis 1 is out of range"},
		{"com.example.Above", "in0,int64", "needs a shape"},
		{"com.example.Above", "in0,real[2]", "neither an element type"},
		{"com.example.Above", "in0,int64[-1]", "is not a size"},
		{"com.example.Above", "", "is not an output"},
	} {
		operators := map[string]string{c.operator: c.outputs}
		delete(operators, "")
		_, err := compile.Model(onnxtext.Parse(aboveModel), customOptions("above", 2, operators))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s=%s: got %v, want %q", c.operator, c.outputs, err, c.want)
		}
	}
}
