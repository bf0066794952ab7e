package rewrite

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

var update = flag.Bool("update", false, "rewrite the expected listings in testdata")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *onnx.Model {
	return must(onnx.Parse(must(onnx.Marshal(onnxtext.Parse(text)))))
}

// optimize also checks that a second run changes nothing.
func optimize(t *testing.T, m *onnx.Model, options Options) *Result {
	t.Helper()
	result, err := Optimize(m, options)
	if err != nil {
		t.Fatal(err)
	}
	saved := must(onnx.Marshal(result.Model))
	again := must(Optimize(must(onnx.Parse(saved)), Options{Opset: options.Opset, Disable: options.Disable}))
	if !bytes.Equal(saved, must(onnx.Marshal(again.Model))) {
		t.Errorf("a second run changed the model: %v", again.Changes)
	}
	return result
}

// eachCase visits the files in testdata's archives. Each is a model, "=>" and the listing of
// the optimised model; a name that ends in ".opsetN" raises the opset. visit returns the listing.
func eachCase(t *testing.T, visit func(t *testing.T, m *onnx.Model, options Options) string) {
	for _, path := range must(filepath.Glob("testdata/*.txtar")) {
		archive := must(txtar.ParseFile(path))
		for i, file := range archive.Files {
			t.Run(file.Name, func(t *testing.T) {
				source, want, _ := strings.Cut(string(file.Data), "=>\n")
				var options Options
				if _, opset, ok := strings.Cut(file.Name, ".opset"); ok {
					options.Opset = must(strconv.Atoi(opset))
				}
				got := visit(t, parse(source), options)
				archive.Files[i].Data = []byte(source + "=>\n" + got)
				if diff := cmp.Diff(want, got); diff != "" && !*update {
					t.Error(diff)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestRewrites(t *testing.T) {
	eachCase(t, func(t *testing.T, m *onnx.Model, options Options) string {
		original := must(onnx.Marshal(m))
		result := optimize(t, m, options)
		if !bytes.Equal(original, must(onnx.Marshal(m))) {
			t.Error("the original model changed")
		}
		return result.Model.Graph.Listing()
	})
}

func declarations(g *onnx.Graph) string {
	var lines []string
	for _, v := range slices.Concat(g.Inputs, g.ValueInfo, g.Outputs) {
		lines = append(lines, v.Name+" "+v.Type.String())
	}
	return strings.Join(lines, "; ")
}

func TestFlagsAndDeclarations(t *testing.T) {
	const text = `
		input x float32[batch, 3, 4, 5]
		input gain float32[]
		input w float32[5]
		const w float32[5]
		a = Mul(x, gain)
		b = Add(a, w)
		y = Transpose(b) perm=[0, 3, 1, 2]
		value a float32[1, 3, 4, 5]
		output y float32[1, 5, 3, 9]`
	for want, options := range map[string]frontend.Options{
		"x float32[batch, 3, 4, 5]; gain float32[]; a float32[batch, 3, 4, 5]; b float32[batch, 3, 4, 5]; y float32[batch, 5, 3, 4]": {},
		"x float32[2, 3, 4, 5]; b float32[2, 3, 4, 5]": {
			Dims: map[string]int{"batch": 2}, Consts: map[string]string{"gain": "1"}, Outputs: []string{"b"},
		},
		"x float32[batch, 3, 4, 5]; y float32[batch, 3, 4, 5]": {Consts: map[string]string{"gain": "1"}, ChannelsLast: []string{"y"}},
		"x float32[batch, 4, 5, 3]; a float32[batch, 3, 4, 5]": {
			Consts: map[string]string{"gain": "1"}, Outputs: []string{"a"}, ChannelsLast: []string{"x"},
		},
	} {
		if got := declarations(optimize(t, parse(text), Options{Model: options}).Model.Graph); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestUnknownOperatorsPassThrough(t *testing.T) {
	m := parse(`
		opset custom 1
		input x float32[n, 3]
		const table float32[100]
		captured = Identity(x)
		a = custom.Warp(x, table) gain=2.0 body={
			inner = Identity(captured)
			output inner
		}
		b = custom.Warp(x, table) gain=2.0
		c = custom.Warp(x, table) gain=2.0
		s = Shape(a)
		y = Sum(b, c)
		value a float32[1, 3]
		output s int64[2]
		output y float32[n, 3]`)
	m.Metadata, m.Doc, m.Graph.Nodes[1].Doc = []onnx.Property{{Key: "licence", Value: "MIT"}}, "model", "node"
	m.Graph.Nodes[2].Name, m.Graph.Nodes[3].Name = "Warp", "Warp"
	result := optimize(t, m, Options{})
	got := result.Model
	if diff := cmp.Diff(m.Graph.Listing(), got.Graph.Listing()); diff != "" {
		t.Error(diff)
	}
	var names []string
	for _, n := range got.Graph.Nodes {
		names = append(names, n.Name)
	}
	if want := []string{"Identity", "Warp_2", "Warp", "Warp_3", "Shape", "Sum"}; !slices.Equal(names, want) {
		t.Errorf("got names %q, want %q", names, want)
	}
	if len(got.Metadata) != 1 || got.Doc != "model" || got.Graph.Nodes[1].Doc != "node" || !strings.Contains(declarations(got.Graph), "a float32[1, 3]") {
		t.Error("metadata, a doc string or the declared type of a was lost")
	}
	if len(result.Notes) != 1 || !strings.Contains(result.Notes[0], `"custom.Warp"`) {
		t.Errorf("got notes %q", result.Notes)
	}
}

func TestRefusals(t *testing.T) {
	const plain = "input x float32[2]\ny = Neg(x)\noutput y"
	for _, c := range []struct {
		text    string
		options Options
		message string
	}{
		{plain, Options{Opset: 13}, "can only be raised"},
		{plain, Options{Opset: 99}, "knows opsets up to"},
		{"input x float32[2, 3]\ny = MatMul(x, x)\noutput y", Options{}, "MatMul"},
		{"opset 99\n" + plain, Options{}, "opset 99"},
		{plain, Options{Disable: []string{"nothing"}}, "there is no graph pass"},
		{plain, Options{Model: frontend.Options{ChannelsLast: []string{"x"}}}, "at least 3 axes"},
		{"opset 9\ninput x float32[2]\ny, mask = Dropout(x)\noutput mask", Options{Opset: 13}, "cannot be raised to opset 10"},
		{"opset 10\ninput x float32[5]\ninput s float32[1]\ny = Resize(x, s)\noutput y", Options{Opset: 13}, "its scales are not constant"},
	} {
		if _, err := Optimize(parse(c.text), c.options); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("got %v, want %q", err, c.message)
		}
	}
}

func TestBranchThatFixedSizesRuleOut(t *testing.T) {
	m := parse(`
		input x float32[1, n]
		input c bool[]
		const w float32[9, 1]
		y = If(c) then_branch={
			t = MatMul(x, w)
			output t
		} else_branch={
			u = Neg(x)
			output u
		}
		output y`)
	for size, want := range map[int]string{9: "y = If(c)", 4: "y = Neg(x)"} {
		result := optimize(t, m, Options{Model: frontend.Options{Dims: map[string]int{"n": size}}})
		if got := result.Model.Graph.Listing(); !strings.HasPrefix(got, want) || (len(result.Notes) == 1) != (size == 4) {
			t.Errorf("with n=%d, got notes %q and\n%s", size, result.Notes, got)
		}
	}
}
