package gelu_test

import (
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/gelu"
)

const (
	numbers = `const half float32[] 0.5
		const one float32[] 1
		const two float32[] 2
		const three int64[] 3
		const root float32[] 1.4142135
		const slope float32[] 0.7978846
		const cubic float32[] 0.044715
		x = Add(product, bias)
		`
	erf  = "a = Div(x, root)\ng = Erf(a)\n"
	tanh = "cube = Pow(x, three)\na = Mul(cubic, cube)\nb = Add(a, x)\nc = Mul(b, slope)\ng = Tanh(c)\n"
	last = "p = Add(g, one)\nm = Mul(x, p)\ny = Mul(m, half)"
)

func find(text string) (gelu.Match[string], bool) {
	g := onnxtext.Parse(numbers + text).Graph
	producers, constants := map[string]*onnx.Node{}, map[string]*ir.Tensor{}
	for _, n := range g.Nodes {
		producers[n.Outputs[0]] = n
	}
	for _, init := range g.Initializers {
		constants[init.Name] = init.Tensor
	}
	return gelu.Find(onnx.Arithmetic{Producer: func(name string) *onnx.Node { return producers[name] }, Constants: constants}, "y")
}

func TestEveryGroupingIsFound(t *testing.T) {
	for _, gate := range []string{erf, tanh} {
		for _, product := range []string{
			last,
			"p = Add(one, g)\nh = Div(x, two)\ny = Mul(h, p)",
			"h = Mul(g, half)\np = Add(h, half)\ny = Mul(p, x)",
			"h = Mul(x, half)\nm = Mul(h, g)\ny = Add(h, m)",
		} {
			if match, ok := find(gate + product); !ok || match.X != "x" || match.Gate != "g" || match.Tanh != (gate == tanh) || match.Error > 1e-7 {
				t.Errorf("%s: got %+v, %v", gate+product, match, ok)
			}
		}
	}
}

func TestOtherFunctionsAreNot(t *testing.T) {
	for _, edit := range [][2]string{
		{"Mul(m, half)", "Mul(m, one)"}, {"Add(g, one)", "Add(g, two)"}, {"Mul(x, p)", "Mul(product, p)"}, {"Mul(x, p)", "Div(x, p)"},
		{"x, three", "x, two"}, {"x, three", "x, x"}, {"Tanh", "Erf"}, {"b, slope", "b, one"}, {"Add(a, x)", "Add(a, bias)"},
	} {
		if match, ok := find(strings.Replace(tanh+last, edit[0], edit[1], 1)); ok {
			t.Errorf("with %s: got %+v", edit[1], match)
		}
	}
}
