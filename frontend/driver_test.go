package frontend

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

func lowerVerified(t *testing.T, text string, options Options) *ir.Program {
	t.Helper()
	p, err := Lower(onnxtext.Parse(text), options)
	if err == nil {
		err = ir.Verify(p)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// signature gives the types of the body's parameters and results.
func signature(p *ir.Program) string {
	var types []string
	for _, v := range p.Body.Params {
		types = append(types, v.String())
	}
	types = append(types, "->")
	for _, v := range p.Body.Results {
		types = append(types, v.String())
	}
	return strings.Join(types, " ")
}

const imageModel = `
	input image float32[batch, 3, h, w]
	input gain float32[]
	input memory float32[2]
	scaled = Mul(image, gain)
	pooled = GlobalMaxPool(scaled)
	next = Neg(memory)
	output pooled float32[1, 1000]
	output next`

func TestOptionsShapeThePorts(t *testing.T) {
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "float32[n0, 3, n1, n2] float32[] float32[2] -> float32[n0, 3, 1, 1] float32[2]"},
		{Options{Dims: map[string]int{"batch": 4}, Consts: map[string]string{"gain": "0.5", "memory": "1,2"}},
			"float32[4, 3, n0, n1] -> float32[4, 3, 1, 1] float32[2]"},
		{Options{Shapes: map[string][]string{"image": {"n", "3", "8", "?"}}, Dims: map[string]int{"n": 2}, Outputs: []string{"scaled"}},
			"float32[2, 3, 8, n0] float32[] -> float32[2, 3, 8, n0]"},
		{Options{ChannelsLast: []string{"image", "pooled"}, Outputs: []string{"pooled"}, States: [][2]string{{"memory", "next"}}},
			"float32[n0, n1, n2, 3] float32[] float32[2] -> float32[n0, 1, 1, 3] float32[2]"},
	} {
		p := lowerVerified(t, imageModel, c.options)
		if got := signature(p); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.options, got, c.want)
		}
		if c.options.States != nil && !slices.Equal(p.States, []ir.State{{Input: 2, Output: 1}}) {
			t.Errorf("the states are %v", p.States)
		}
	}
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for _, c := range []struct {
		model   string
		options Options
		want    string
	}{
		{imageModel, Options{Dims: map[string]int{"bach": 1}}, `--dim bach: no input has a dimension named "bach"; the names are "batch", "h", "w"`},
		{imageModel, Options{Dims: map[string]int{"batch": -1}}, "-1 is not a size"},
		{imageModel, Options{Shapes: map[string][]string{"img": {"1"}}}, `no input named "img"; its inputs are "image", "gain", "memory"`},
		{imageModel, Options{Shapes: map[string][]string{"image": {"1", "3"}}}, "needs 4 sizes, not 2"},
		{imageModel, Options{Shapes: map[string][]string{"memory": {"2.5"}}}, `"2.5" is neither a name nor a size`},
		{imageModel, Options{Consts: map[string]string{"gain": "loud"}}, `"loud" is not a value of type float32`},
		{imageModel, Options{Consts: map[string]string{"memory": "1,2,3"}}, "needs 1 or 2 values, not 3"},
		{imageModel, Options{Consts: map[string]string{"image": "0"}}, "give it with --shape"},
		{imageModel, Options{Outputs: []string{"nowhere"}}, `--output: the model has no value named "nowhere"`},
		{imageModel, Options{ChannelsLast: []string{"memory"}}, "--channels-last memory: it is a float32 tensor of rank 1"},
		{imageModel, Options{ChannelsLast: []string{"scaled"}}, "no input or output has that name"},
		{imageModel, Options{States: [][2]string{{"next", "memory"}}}, `--state next=memory: there is no input named "next"`},
		{imageModel, Options{States: [][2]string{{"memory", "pooled"}}}, "float32[batch, 3, 1, 1], which does not fit the input, float32[2]"},
		{"input x float32\noutput x", Options{}, `input "x" has no rank; give one with --shape x=`},
		{"opset 99\ninput x float32[2]\ny = Neg(x)\noutput y", Options{}, "opset 99 of ai.onnx, and the newest that onnxc knows is 28"},
		{"opset 9\ninput x float32[2]\ny = Round(x)\noutput y", Options{}, "from opset 11 on, and the model uses opset 9"},
		{"input x float32[2]\ny = Neg(x) fast=1\noutput y", Options{}, `the node that computes "y" (Neg, opset 17): attribute "fast" is not supported`},
		{"input x float32[2]\nconst w float32[3]\ny = Add(x, w)\noutput y", Options{}, "(Add, opset 17): sizes 2 and 3 do not broadcast"},
		{"input x float32[?, 2, 2]\ny = Gemm(x, x)\noutput y", Options{}, `input "x" has shape [x[0] 2 2], but must have rank 2`},
		{"input x float32[batch]\ny = Det(x)\noutput y", Options{}, "the input has shape [batch], but"},
	} {
		if _, err := Lower(onnxtext.Parse(c.model), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestOneErrorListsEveryUnsupportedOperator(t *testing.T) {
	_, err := Lower(onnxtext.Parse(`
		opset lab 1
		opset com.microsoft.nchwc 1
		function lab.Wrapper {
			input a
			b = lab.InFunction(a)
			output b
		}
		input x float32[2]
		input c bool[]
		unused = lab.Unused(x)
		a = lab.Wrapper(x)
		b = ImageDecoder(a)
		d = com.microsoft.nchwc.Conv(b)
		y = If(c) then_branch={
			e = lab.InBranch(d)
			f = lab.InBranch(e)
			output f
		} else_branch={ output d }
		output y`), Options{})
	var unsupported *UnsupportedError
	if !errors.As(err, &unsupported) {
		t.Fatal(err)
	}
	var got []string
	for _, op := range unsupported.Operators {
		got = append(got, fmt.Sprint(op.OpType, op.Count))
	}
	if !slices.Equal(got, []string{"InFunction1", "ImageDecoder1", "Conv1", "InBranch2"}) ||
		!strings.Contains(err.Error(), "decodes image files") || !strings.Contains(err.Error(), "bring the original model") {
		t.Error(err)
	}
}

func TestPanicNamesTheNode(t *testing.T) {
	source := onnxtext.Parse("y = Neg(x)").Graph.Nodes[0]
	source.Name = "flip"
	err := attempt(func() { blame(nil, source, func() { source.Inputs[len(source.Inputs)] = "" }) })
	if err == nil || !strings.HasPrefix(err.Error(), `node "flip" (Neg, opset 17): cannot be compiled (runtime error`) {
		t.Error(err)
	}
}

func TestInputSizesAreTied(t *testing.T) {
	const sum = "input a float32[n]\ninput b float32[n]\ny0 = Add(a, b)\n"
	for model, want := range map[string]string{
		sum + "output y0": "float32[n0] float32[n0] -> float32[n0]",
		"input a float32[m]\ninput b float32[n]\ny = Add(a, b)\noutput y":                                                             "float32[n0] float32[n1] -> float32[broadcast(n0, n1)]",
		"input a float32[m, k]\nconst w float32[4, 2]\ny = MatMul(a, w)\noutput y":                                                    "float32[n0, 4] -> float32[n0, 2]",
		"input all float32[t]\ninput old float32[p]\ninput new float32[s]\nj = Concat(old, new) axis=0\ny = MatMul(j, all)\noutput y": "float32[n1+n2] float32[n1] float32[n2] -> float32[]",
	} {
		if got := signature(lowerVerified(t, model, Options{})); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestNarrowOutputsAreRounded(t *testing.T) {
	p := lowerVerified(t, "input a float16[1]\ninput b float16[1]\ny = Add(a, b)\noutput y", Options{})
	got, err := p.Eval([]*ir.Tensor{ir.VectorOf[float32](2048), ir.VectorOf[float32](0.5)})
	if err != nil || got[0].Float(0) != 2048 {
		t.Errorf("got %v, error %v", got, err)
	}
}
