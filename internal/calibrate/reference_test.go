package calibrate

import (
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/quantizers"
	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

// bound replaces the case's model by one that is quantised to its MostError, and returns how many layers that has.
func bound(t *testing.T, c *quantizers.Case, options quantize.Options, folder string) int {
	t.Helper()
	q, err := quantize.New(c.Model, options)
	if err != nil {
		t.Fatal(err)
	}
	data, err := FindData([]string{folder}, q, c.Model.Graph.RunInputs(), nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := Run(t.Context(), q, Options{Data: data, MaxError: c.MostError})
	if err != nil {
		t.Fatal(err)
	}
	c.Model = result.Model
	return len(result.Choice)
}

func TestTheBoundHoldsInONNXRuntime(t *testing.T) {
	t.Parallel()
	var cases []quantizers.Case
	for _, c := range []struct {
		quantizers.Case
		options quantize.Options
		layers  int
	}{
		{quantizers.Case{Name: "audio_front_end", MostError: 0.05}, quantize.Options{To: quantize.Int4}, 0},
		{quantizers.Case{Name: "boxes_beside_scores", MostError: 0.01, Cuts: []int{4}}, quantize.Options{To: quantize.Int8, Static: true}, 1},
	} {
		c.Model, c.Inputs, c.Want = quantizers.Load(t, "quantizing/"+c.Name)
		if layers := bound(t, &c.Case, c.options, filepath.Join(reference.Zoo(t), "quantizing", c.Name)); layers < c.layers {
			t.Errorf("%s: %d layers are quantised", c.Name, layers)
		}
		cases = append(cases, c.Case)
	}
	quantizers.Judge(t, cases)
}

// ONNX Runtime rounds the input of a 4-bit product to bytes, so a loud element buries its neighbours
// there, although its own weights are zero.
func TestTheBoundAllowsForRowsRoundedToBytes(t *testing.T) {
	t.Parallel()
	reference.Zoo(t)
	m := onnxtext.Parse(`
		input x float32[8, 32]
		const a float32[32, 32]
		const b float32[32, 32]
		h = MatMul(x, a)
		y = MatMul(h, b)
		output y`)
	random, dir, c := rand.New(rand.NewPCG(1, 2)), t.TempDir(), quantizers.Case{Name: "a loud element", Model: m, MostError: 0.2}
	for _, init := range m.Graph.Initializers {
		normal(random, init.Tensor, 1)
	}
	clear(ir.Data[float32](m.Graph.Initializers[0].Tensor)[:32])
	program, err := frontend.Lower(m, frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range 3 {
		x := normal(random, ir.NewTensor(ir.Float32, 8, 32), 1)
		for row := range 8 {
			x.SetFloat(32*row, 1000)
		}
		want, err := evalcheck.Eval(program, []onnx.Value{{Tensor: x}})
		if err == nil {
			err = tensorfile.WriteNPY(filepath.Join(dir, strconv.Itoa(i)+".npy"), x)
		}
		if err != nil {
			t.Fatal(err)
		}
		c.Inputs, c.Want = append(c.Inputs, []onnx.Value{{Tensor: x}}), append(c.Want, want)
	}
	if layers := bound(t, &c, quantize.Options{To: quantize.Int4}, dir); layers != 1 {
		t.Errorf("%d layers are quantised, want the second only", layers)
	}
	quantizers.Judge(t, []quantizers.Case{c})
}
