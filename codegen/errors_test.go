package codegen_test

import (
	"slices"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	// positionsModel adds the first rows of a table, as a text encoder does.
	positionsModel = `input x float32[batch, sequence]
input mask float32[batch, total]
const table float32[1, 512]
const zero int64[1] 0
const one int64[1] 1
length = Shape(x) start=1
positions = Slice(table, zero, length, one)
placed = Add(x, positions)
first = Gather(mask, zero) axis=1
y = Mul(placed, first)
output y`
	// pyramidModel adds a map to one that it has shrunk and enlarged, as a detector does.
	pyramidModel = `input x float32[1, 1, height, width]
const scales float32[4] 1 1 32 8
small = MaxPool(x) kernel_shape=[32, 8] strides=[32, 8]
large = Resize(small, _, scales)
y = Add(x, large)
output y`
)

func TestRulesOfSizes(t *testing.T) {
	for model, want := range map[string][]string{
		positionsModel: {"sequence must be at most 512"},
		pyramidModel:   {"height must be a multiple of 32", "width must be a multiple of 8"},
		denseModel:     nil,
		swapModel:      nil,
		"input x float32[?]\nconst k int64[1] 700\ny, at = TopK(x, k)\noutput y":         {`axis 0 of "x" must be at least 700`},
		"input x float32[batch, 1, h, w]\ny = SpaceToDepth(x) blocksize=7\noutput y":     {"h must be a multiple of 7", "w must be a multiple of 7"},
		"input x float32[rows, n]\nconst s int64[3] 0 -1 6\ny = Reshape(x, s)\noutput y": {"n must be a multiple of 6"},
		`input x float32[new]
input past float32[old]
const table float32[1024]
const zero int64[1] 0
all = Concat(past, x) axis=0
length = Shape(all)
positions = Slice(table, zero, length)
y = Add(all, positions)
output y`: {"new + old must be at most 1024"},
	} {
		p, err := compile.Model(onnxtext.Parse(model), compile.Options{Level: 1, Targets: []string{"purego"}})
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.Sorted(slices.Values(p.Inputs[0].Rules)); !slices.Equal(got, want) {
			t.Errorf("%s\nhas the rules %q, want %q", model, got, want)
		}
	}
}

func TestErrorsInTheCallersTerms(t *testing.T) {
	w := newWorkspace(t)
	for name, model := range map[string]string{"positions": positionsModel, "pyramid": pyramidModel, "swap": swapModel} {
		add(t, w, onnxtext.Parse(model), compile.Options{Package: name, Level: 2, Targets: []string{"native"}})
	}
	addTests(t, w, "mistakes")
	runGo(t, w, "test", "-vet=off", "-count=1", "-timeout=5m", "./mistakes")
}
