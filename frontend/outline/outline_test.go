package outline

import (
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

func fill(t *testing.T, own, given string, options frontend.Options) (*Filled, error) {
	t.Helper()
	drawn, err := Of(onnxtext.Parse(own), options)
	if err != nil {
		t.Fatal(err)
	}
	return Fill(drawn, onnxtext.Parse(given), options, "")
}

// evaluate runs a filled outline on one vector.
func evaluate(t *testing.T, filled *Filled, options frontend.Options, x ...float32) []float32 {
	t.Helper()
	program, err := frontend.Lower(filled.Model, options)
	if err != nil {
		t.Fatal(err)
	}
	shape := slices.Repeat([]int{1}, program.Body.Params[0].Rank()-1)
	outputs, err := program.Eval([]*ir.Tensor{ir.TensorOf(x, append(shape, len(x))...)})
	if err != nil {
		t.Fatal(err)
	}
	return ir.Data[float32](outputs[0])
}

const twoLayers = `input x float32[n, 2]
const w float32[2, 2] 1 0 0 1
const b float32[2] 0 0
const c float32[2] 0 0
const shape int64[1] -1
p = MatMul(x, w)
left = Add(p, b)
right = Sub(p, c)
both = Concat(left, right) axis=1
y = Reshape(both, shape)
output y`

func TestOtherSpellingsOfOneGraphSupplyWeights(t *testing.T) {
	const retrained = `input pixels float32[unk__7, 2]
const v9 float32[2] 100 200
const v3 float32[2, 2] 1 2 3 4
const unused float32[5]
v1 = Constant() value_floats=[10.0, 20.0]
v4 = Constant() value_ints=[-1]
v5 = MatMul(pixels, v3)
v6 = Sub(v5, v9)
v7 = Identity(v5)
v8 = Add(v7, v1)
v10 = Concat(v8, v6) axis=1
v11 = Reshape(v10, v4)
output v11`
	var digests []ir.Digest
	for name, own := range map[string]string{
		"apart":                 twoLayers,
		"merged by an Identity": strings.Replace(twoLayers, "const c float32[2] 0 0", "c = Identity(b)", 1),
		"merged by name":        strings.Replace(twoLayers, "Sub(p, c)", "Sub(p, b)", 1),
	} {
		filled, err := fill(t, own, retrained, frontend.Options{})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, want := evaluate(t, filled, frontend.Options{}, 1, 1), []float32{14, 26, -96, -194}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		digests = append(digests, filled.Digest)
	}
	filled, err := fill(t, retrained, twoLayers, frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	digests = slices.Compact(append(digests, filled.Digest))
	if len(digests) != 1 {
		t.Errorf("one graph has the digests %x", digests)
	}
}

func TestTheFirstDifferenceIsNamed(t *testing.T) {
	for _, c := range []struct {
		edits []string
		want  string
	}{
		{[]string{"[n, 2]", "[3, 2]"}, `the input "x" is float32[3, 2], and the package's float32[n, 2]`},
		{[]string{"input x", "input mask bool[]\ninput x"}, `it has a further input, "mask"`},
		{[]string{"output y", "output y\noutput p"}, `it has a further output, "p"`},
		{[]string{"Sub(", "Div("}, `comes from the Div node that computes "right", and in the package from the Sub node`},
		{[]string{"Sub(p, c)", "Sub(c, p)"}, `input 0 of the Sub node that computes "right" comes from the constant "c"`},
		{[]string{"Sub(p, c)", "Sub(x, c)"}, `comes from the input "x"`},
		{[]string{"right = Sub(p, c)", "again = MatMul(x, w)\nright = Sub(again, c)"}, "connected otherwise"},
		{[]string{"axis=1", "axis=0"}, `the attribute "axis" of the Concat node that computes "both" is 0, and in the package 1`},
		{[]string{"MatMul(x, w)", "MatMul(x, w) extra=1"}, `has the attribute "extra"`},
		{[]string{"int64[1] -1", "int64[1] 4"}, `"shape", is int64[1]{4}, and in the package int64[1]{-1}`},
		{[]string{"w float32", "w float16"}, `"w", is float16[2 2], and in the package float32[2 2]`},
		{[]string{"input x", "opset 18\ninput x"}, "has opset 18, and the package's 17"},
		{[]string{"axis=1", "axis=0", "b float32[2] 0 0", "b float32[1] 0"}, `"b", is float32[1], and in the package float32[2]`},
	} {
		_, err := fill(t, twoLayers, strings.NewReplacer(c.edits...).Replace(twoLayers), frontend.Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.edits, err, c.want)
		}
	}
}

func TestATiedMatrixMustStayTied(t *testing.T) {
	const tied = "input x float32[1, 2]\nconst a float32[2, 2] 1 2 3 4\nconst b float32[2, 2] 1 2 3 4\nh = MatMul(x, a)\ny = MatMul(h, a)\noutput y"
	copied := strings.Replace(tied, "(h, a)", "(h, b)", 1)
	if _, err := fill(t, tied, copied, frontend.Options{}); err != nil {
		t.Error(err)
	}
	_, err := fill(t, tied, strings.Replace(copied, "3 4\nh", "3 5\nh", 1), frontend.Options{})
	if err == nil || !strings.Contains(err.Error(), `"a" and "b" differ, and in the package they are one weight`) {
		t.Errorf("got %v", err)
	}
}

func TestWhichConstantsAreWeights(t *testing.T) {
	for name, text := range map[string]string{
		"sizes": `const w float32[1]
			const scales float32[2] 1 2
			const half float32[] 0.5
			shape = Shape(x)
			sizes = Cast(shape) to=1
			halved = Mul(sizes, half)
			smaller = Cast(halved) to=7
			a = Resize(x, _, scales)
			b = Reshape(a, smaller)
			y = Mul(b, w)`,
		"formulas": `const w float32[]
			const two float32[] 2
			const zero float32[] 0
			const pads int64[4] 0 1 0 1
			third = Constant() value_float=0.3
			a = Pow(x, two)
			b = Pad(a, pads, zero)
			c = Mul(b, third)
			y = Mul(c, w)`,
		"gelu": `const root float32[] 1.4142135
			const one float32[] 1
			const half float32[] 0.5
			a = Div(x, root)
			b = Erf(a)
			c = Add(b, one)
			d = Mul(x, c)
			y = Mul(d, half)`,
		"a learned slope before Tanh": `const w float32[] 0.5
			a = Mul(x, w)
			y = Tanh(a)`,
		"all in nodes": `w = Constant() value_floats=[1.0, 2.0]
			w2 = Constant() value_floats=[3.0]
			a = Mul(x, w)
			y = Add(a, w2)`,
		"quantised": `const w float32[]
			const w2 uint8[]
			y = QuantizeLinear(x, w, w2)`,
		"tables": `const w int64[100]
			const positions int64[100]
			a = Gather(x, positions)
			b = Cast(a) to=7
			y = Gather(w, b)`,
	} {
		text = "input x float32[n, 2]\n" + text + "\noutput y"
		filled, err := fill(t, text, text, frontend.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, init := range filled.Model.Graph.Initializers {
			if want := init.Name[0] == 'w'; init.Tensor.IsSealed() != want {
				t.Errorf("%s: %s is a weight: %v, want %v", name, init.Name, !want, want)
			}
		}
	}
}

func TestLinearModelsHaveWeightsInAttributes(t *testing.T) {
	const own = "opset ai.onnx.ml 1\ninput x float32[1, 2]\ny = ai.onnx.ml.LinearRegressor(x) coefficients=[0.0, 1.0] intercepts=[0.0]\noutput y"
	filled, err := fill(t, own, strings.NewReplacer("[0.0, 1.0]", "[2.0, 3.0]", "[0.0]", "[0.5]").Replace(own), frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := evaluate(t, filled, frontend.Options{}, 10, 100); got[0] != 320.5 {
		t.Errorf("got %v, want 320.5", got)
	}
	classifier := strings.NewReplacer("y = ", "label, y = ", "Regressor(x)", "Classifier(x) classlabels_ints=[0, 1]").Replace(own)
	filled, err = fill(t, classifier, strings.Replace(classifier, "[0.0]", "[-0.75]", 1), frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := evaluate(t, filled, frontend.Options{}, 10, 1), []float32{0.75, 0.25}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFlagsStillFindTheirValues(t *testing.T) {
	const own = `input x float32[2]
input gain float32[2]
const gain float32[2] 1 1
const w float32[2] 0 0
same = Identity(gain)
a = Mul(x, gain)
y = Mul(a, same)
aside = Add(y, w)
output y`
	options := frontend.Options{Consts: map[string]string{"gain": "3"}, Outputs: []string{"aside"}}
	filled, err := fill(t, own, strings.Replace(own, "0 0", "5 6", 1), options)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := evaluate(t, filled, options, 1, 2), []float32{14, 24}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWeightsInLoopsAndFunctionsAreReplaced(t *testing.T) {
	const own = `opset local 1
function local.Repeat {
	input v
	input count
	output out
	out = Loop(count, _, v) body={
		input i int64[]
		input going bool[]
		input carried float32[2]
		const w float32[2] 1 1
		next = Mul(carried, w)
		output going
		output next
	}
}
input x float32[2]
const three int64[] 3
y = local.Repeat(x, three)
output y`
	filled, err := fill(t, own, strings.Replace(own, "1 1", "2 3", 1), frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := evaluate(t, filled, frontend.Options{}, 1, 2), []float32{8, 54}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
