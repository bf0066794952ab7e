package onnx_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// reload passes a model through its file form.
func reload(t testing.TB, text string) (*onnx.Model, error) {
	t.Helper()
	return onnx.Parse(marshal(t, onnxtext.Parse(text)))
}

func marshal(t testing.TB, m *onnx.Model) []byte {
	t.Helper()
	data, err := onnx.Marshal(m)
	check(t, err)
	return data
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got error %v, want one with %q", err, message)
	}
}

func wantNodes(t *testing.T, g *onnx.Graph, want ...string) {
	t.Helper()
	var got []string
	for n := range g.AllNodes() {
		line := fmt.Sprint(n.Outputs, n.OpType, n.Inputs)
		for _, a := range n.Attrs {
			if a.Kind == onnx.AttrFloat {
				line += fmt.Sprintf(" %s=%v", a.Name, a.Float)
			}
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const branching = `
	input x float32[n]
	input c bool[]
	const w float32[300]
	y = If(c) then_branch={
		t = Neg(late)
		output t
	} else_branch={ output x }
	late = Add(x, w)
	other = Relu(x)
	output y
	output other`

func TestOrderCountsCaptures(t *testing.T) {
	m, err := reload(t, branching)
	check(t, err)
	wantNodes(t, m.Graph, "[late]Add[x w]", "[y]If[c]", "[other]Relu[x]", "[t]Neg[late]")
	if got := m.Graph.Nodes[1].Reads(); !slices.Equal(got, []string{"c", "late", "x"}) {
		t.Errorf("the If reads %v", got)
	}
}

func TestPrune(t *testing.T) {
	m, err := reload(t, branching)
	check(t, err)
	g, err := m.Graph.Prune([]string{"late"})
	check(t, err)
	wantNodes(t, g, "[late]Add[x w]")
	if len(g.Inputs) != 1 || len(g.Initializers) != 1 || len(m.Graph.Nodes) != 3 {
		t.Errorf("got %d inputs and %d initialisers", len(g.Inputs), len(g.Initializers))
	}
	_, err = m.Graph.Prune([]string{"t"})
	wantError(t, err, "inside a branch")
	_, err = m.Graph.Prune([]string{"z"})
	wantError(t, err, `no value named "z"; its outputs are "y", "other"`)
}

func TestMalformedGraphs(t *testing.T) {
	for text, message := range map[string]string{
		"y = Neg(x)":                         `reads "x", which no node`,
		"output y":                           `output "y" is not defined`,
		"y = Neg(y)":                         `cycle: "y" needs "y"`,
		"r = Neg(a)\na = Neg(b)\nb = Neg(a)": `cycle: "a" needs "b", which needs "a"`,
		"input c\ny = If(c) then_branch={ output y }":    "cycle",
		"input c\ny = If(c) then_branch={ output z }":    `output "z" is not defined`,
		"input x\nx = Neg(x)":                            `"x" is defined twice`,
		"input x\ninput x":                               `"x" is defined twice`,
		"const w int8[] 1\nconst w int8[] 2":             "different values",
		"input x\ny = Elu(x) alpha=1.0 alpha=2.0":        "given twice",
		"input x\ny = Elu(x) alpha=@a":                   "outside any function",
		"input x int8[" + strings.Repeat("1,", 33) + "]": "limit of 32 on rank",
		strings.Repeat("y = If() g={", 66):               "nested beyond the limit",
		strings.Repeat("y = If() g={", 500):              "nested beyond the limit",
	} {
		_, err := reload(t, text)
		wantError(t, err, message)
	}
}

const functions = `
	opset local 1
	function local.Inner alpha=0.5 {
		input x
		input floor
		t = Elu(x) alpha=@alpha
		y = Clip(t, floor)
		output y
		output x
	}
	function local.Outer {
		input x
		t, same = local.Inner(x) alpha=@rate
		y = If(same) then_branch={
			u = Add(t, x)
			output u
		}
		output y
	}
	input t
	a = local.Outer(t) rate=2.0
	b = local.Outer(a)
	output b`

func TestInlineFunctions(t *testing.T) {
	m, err := reload(t, functions)
	check(t, err)
	before := marshal(t, m)
	inlined, err := m.InlineFunctions()
	check(t, err)
	wantNodes(t, inlined.Graph,
		"[Outer/Inner/t]Elu[t] alpha=2", "[Outer/t]Clip[Outer/Inner/t ]", "[Outer/same]Identity[t]", "[a]If[Outer/same]",
		"[Outer/Inner/t_2]Elu[a] alpha=0.5", "[Outer/t_2]Clip[Outer/Inner/t_2 ]", "[Outer/same_2]Identity[a]", "[b]If[Outer/same_2]",
		"[Outer/u]Add[Outer/t t]", "[Outer/u_2]Add[Outer/t_2 a]")
	if !slices.Equal(before, marshal(t, m)) {
		t.Error("the original model changed")
	}
}

func TestInlineKeepsOverloadsAndOpsetsApart(t *testing.T) {
	m := onnxtext.Parse("function l.F { input x\ny = Neg(x)\noutput y }\nfunction l.F { input x\ny = Abs(x)\noutput y }\ninput x\ny = l.F(x)")
	m.Functions[1].Overload, m.Functions[1].Opsets[""], m.Graph.Nodes[0].Overload = "abs", 13, "abs"
	m, err := onnx.Parse(marshal(t, m))
	check(t, err)
	m, err = m.InlineFunctions()
	check(t, err)
	if n := m.Graph.Nodes[0]; n.OpType != "Abs" || n.Opset != 13 {
		t.Errorf("got %s at opset %d", n.OpType, n.Opset)
	}
}

func TestInlineLimits(t *testing.T) {
	chain := func(length, calls int) string {
		text := "= l.F0()\n"
		for i := range length {
			text += fmt.Sprintf("function l.F%d {\n%s}\n", i, strings.Repeat(fmt.Sprintf("= l.F%d()\n", i+1), calls))
		}
		return text
	}
	for text, message := range map[string]string{
		"= l.F()\nfunction l.F { = l.F() }": "calls itself",
		chain(40, 2):                        "limit of 1000000 nodes",
		chain(70, 1):                        "limit of 64 levels",
		"y = l.F()\nfunction l.F {}":        "its function has 0 and 0",
	} {
		m, err := reload(t, text)
		check(t, err)
		_, err = m.InlineFunctions()
		wantError(t, err, message)
	}
}

// FuzzParse checks that no file crashes the importer, and that what loads survives saving.
func FuzzParse(f *testing.F) {
	for _, text := range []string{branching, functions, "const a int4[3] 1 -2 3\nconst s string[1] \"a\"\ny = Constant() value=float16[2] 1 2"} {
		f.Add(marshal(f, onnxtext.Parse(text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := onnx.Parse(data)
		if err != nil {
			return
		}
		for _, init := range m.Graph.Initializers {
			if init.Tensor.Len() > 1<<20 { // a sparse one, which would only slow the fuzzer
				return
			}
		}
		again, err := onnx.Parse(marshal(t, m))
		check(t, err)
		if len(again.Graph.Nodes) != len(m.Graph.Nodes) {
			t.Error("saving changed the number of nodes")
		}
		_, _ = m.InlineFunctions() // it may refuse, but not crash
	})
}
