package compile

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// swapCase is a graph in which every constant whose name starts with w is a weight. Those that
// start with ws are scales, or else must be above zero.
type swapCase struct {
	name, text string
	kernels    []string // that its plan must have
}

var swapCases = []swapCase{
	{"convolution", `input x float32[1, 24, 10, 10]
		const w float32[32, 24, 3, 3]
		const ws float32[32]
		const wb float32[32]
		const wm float32[32]
		const wsv float32[32]
		const wd float32[32, 1, 3, 3]
		c = Conv(x, w) pads=[1, 1, 1, 1]
		n = BatchNormalization(c, ws, wb, wm, wsv)
		r = Relu(n)
		y = Conv(r, wd, wb) group=32`, []string{"winograd", "depthwise"}},
	{"siblings and identities", `input x float32[3, 64]
		const wq float32[64, 32]
		const wk float32[64, 32]
		const wgain float32[32]
		const wbias float32[32]
		const wone float32[]
		const wzero float32[1]
		q = MatMul(x, wq)
		k = MatMul(x, wk)
		a = Mul(q, k)
		b = Mul(a, wgain)
		c = Add(b, wbias)
		d = Mul(c, wone)
		y = Sub(d, wzero)`, []string{"matmul"}},
	{"filter bank", `input x float32[2, 96]
		const w float32[96, 48]
		y = MatMul(x, w)`, []string{"matmul"}},
	{"short-time transform", `input x float32[1, 1, 192]
		const w float32[130, 1, 128]
		y = Conv(x, w) strides=[64]`, []string{"conv"}},
	{"tied half table", `input ids int64[3]
		const w float16[256, 64]
		table = Cast(w) to=1
		rows = Gather(table, ids)
		back = Transpose(table)
		y = MatMul(rows, back)`, []string{"lookup", "matmul"}},
	{"attention", `input x float32[2, 5, 8]
		const wroot float32[]
		const w float32[8]
		shifted = Add(x, w)
		turned = Transpose(shifted) perm=[0, 2, 1]
		q = Mul(x, wroot)
		k = Mul(turned, wroot)
		scores = MatMul(q, k)
		shares = Softmax(scores)
		y = MatMul(shares, x)`, []string{"attention"}},
	{"recurrence", `input x float32[3, 1, 8]
		const w float32[2, 18, 8]
		const wr float32[2, 18, 6]
		const wb float32[2, 36]
		y = GRU(x, w, wr, wb) hidden_size=6 direction="bidirectional"`, []string{"gruSteps"}},
	{"integer product", `input x float32[48, 128]
		const w uint8[128, 96]
		const wz uint8[96]
		q, scale, zero = DynamicQuantizeLinear(x)
		y = MatMulInteger(q, w, zero, wz)`, []string{"matmulInteger", "widenBytes"}},
	{"quantised convolution", `input x float32[1, 32, 8, 8]
		const wsx float32[]
		const wzx int8[]
		const w int8[32, 32, 3, 3]
		const ws float32[32]
		const wz int8[32]
		q = QuantizeLinear(x, wsx, wzx)
		d = DequantizeLinear(q, wsx, wzx)
		p = MaxPool(d) kernel_shape=[2, 2]
		pq = QuantizeLinear(p, wsx, wzx)
		pd = DequantizeLinear(pq, wsx, wzx)
		filters = DequantizeLinear(w, ws, wz) axis=0
		y = Conv(pd, filters) pads=[1, 1, 1, 1]`, []string{"convInteger"}},
	{"blocks of four bits", `opset com.microsoft 1
		input x float32[2, 64]
		const w uint8[32, 2, 16]
		const ws float32[32, 2]
		const wz uint8[32, 1]
		y = com.microsoft.MatMulNBits(x, w, ws, wz) K=64 N=32 bits=4 block_size=32`, []string{"lowbitMatMul"}},
	{"dequantised blocks", `opset 21
		input x float32[2, 128]
		const w int4[128, 128]
		const ws float32[4, 128]
		const wz int4[4, 128]
		matrix = DequantizeLinear(w, ws, wz) axis=0 block_size=32
		y = MatMul(x, matrix)`, []string{"lowbitMatMul"}},
	{"branches", `input x float32[4]
		const wa float32[4]
		const limit float32[]
		total = ReduceSum(x) keepdims=0
		positive = Greater(total, limit)
		chosen = If(positive) then_branch={
			a = Identity(wa)
			output a
		} else_branch={
			const wb float32[4]
			output wb
		}
		y = Mul(x, chosen)`, nil},
}

// weightStyles gives element i of a tensor. All but the first tempt some pass to change the code.
var weightStyles = []struct {
	name    string
	element func(t *ir.Tensor, i int, random *rand.Rand) float64
}{
	{"random", func(t *ir.Tensor, _ int, random *rand.Rand) float64 {
		if t.Elem.IsInteger() {
			least, most := t.Elem.Limits()
			return least + float64(random.IntN(int(most-least)+1))
		}
		if t.Elem == ir.Float16 {
			return float64(random.IntN(2001)-1000) / 1024
		}
		return random.Float64() - 0.5
	}},
	{"zeros", func(*ir.Tensor, int, *rand.Rand) float64 { return 0 }},
	{"ones", func(*ir.Tensor, int, *rand.Rand) float64 { return 1 }},
	{"equal eighths", func(_ *ir.Tensor, i int, _ *rand.Rand) float64 { return float64(i*7%13) / 8 }},
	{"a band or a Fourier basis", func(t *ir.Tensor, i int, _ *rand.Rand) float64 {
		length := append([]int{1}, t.Shape...)[len(t.Shape)]
		row, column := i/length, i%length
		if len(t.Shape) == 3 && t.Elem == ir.Float32 {
			bins := max(t.Shape[0]/2, 1)
			sin, cos := math.Sincos(2 * math.Pi * float64(row%bins*column) / float64(length))
			return []float64{cos, -sin}[row/bins%2]
		}
		return max(3-math.Abs(float64(row-2*column)), 0)
	}},
}

func (c swapCase) model(style int) *onnx.Model {
	model, random := onnxtext.Parse(c.text+"\noutput y"), rand.New(rand.NewPCG(1, 2))
	for g := range model.Graph.Graphs() {
		for _, init := range g.Initializers {
			for i := 0; i < init.Tensor.Len() && init.Name[0] == 'w'; i++ {
				x := weightStyles[style].element(init.Tensor, i, random)
				if strings.HasPrefix(init.Name, "ws") && x != 1 {
					x = math.Abs(x)/8 + 1.0/64
				}
				init.Tensor.SetFloat(i, x)
			}
		}
	}
	return model
}

// exportedAfresh gives the constants and the nodes other names, and the constants the opposite order.
func exportedAfresh(model *onnx.Model) *onnx.Model {
	renamed := map[string]string{}
	for i, init := range model.Graph.Initializers {
		renamed[init.Name] = fmt.Sprint("onnx::", 900-i)
		init.Name = renamed[init.Name]
	}
	slices.Reverse(model.Graph.Initializers)
	for n := range model.Graph.AllNodes() {
		n.Name = "node of " + n.Outputs[0]
		for i, name := range n.Inputs {
			if fresh, ok := renamed[name]; ok {
				n.Inputs[i] = fresh
			}
		}
	}
	return model
}

// sealedPlan plans a model on an outline, as compile and weights both do.
func sealedPlan(t *testing.T, drawn []byte, model *onnx.Model) (p *plan.Plan, identity string) {
	t.Helper()
	o := Options{Level: 2, Swappable: true, VerifyIR: true}
	graphs, err := planAll([]Source{{model: model, outline: drawn, Options: o}})
	if err != nil {
		t.Fatal(err)
	}
	return graphs[0].plan, identityOf(graphs)
}

func outlineOf(t *testing.T, model *onnx.Model) []byte {
	t.Helper()
	var g graph
	if _, err := g.seal(model); err != nil {
		t.Fatal(err)
	}
	return g.outline
}

// loadFile has a plan read its constants from a file of weights.
func loadFile(p *plan.Plan, file []byte) {
	for _, life := range plan.Lifetimes(p.AllSteps()) {
		if buffer := life.Buffer; buffer.Kind == kernel.Constant {
			buffer.Data = ir.NewTensor(buffer.Data.Elem, buffer.Data.Shape...)
			copy(buffer.Data.Bytes(), file[engine.BlobHeaderBytes+buffer.Place:])
		}
	}
}

// checkAnswers compares a plan's results with those of a model that no pass has seen.
func checkAnswers(t *testing.T, p *plan.Plan, model *onnx.Model, machine target.Machine) {
	t.Helper()
	shape, _ := dim.Consts(p.Inputs[0].Shape)
	x := ir.NewTensor(p.Inputs[0].Elem, shape...)
	for i := range x.Len() {
		x.SetFloat(i, float64(i*37%101-40)/16)
	}
	program, err := lower(model, Options{})
	if err != nil {
		t.Fatal(err)
	}
	want, err := program.Eval([]*ir.Tensor{x})
	if err != nil {
		t.Fatal(err)
	}
	got, err := plantest.Runner{Machine: machine}.Run(p, x)
	if err != nil {
		t.Fatal(err)
	}
	largest := 1.0
	for i := range want[0].Len() {
		largest = max(largest, math.Abs(want[0].Float(i)))
	}
	for i := range want[0].Len() {
		if g, w := got[0].Float(i), want[0].Float(i); !(math.Abs(g-w) <= 2e-5*largest) || want[0].Elem.IsInteger() && g != w {
			t.Fatalf("element %d is %v, want %v", i, g, w)
		}
	}
}

func TestAwkwardWeightsSwapWithPlainOnes(t *testing.T) {
	for _, c := range swapCases {
		t.Run(c.name, func(t *testing.T) {
			plain := outlineOf(t, c.model(0))
			plainPlan, identity := sealedPlan(t, plain, exportedAfresh(c.model(0)))
			plainFile := bytes.Join(codegen.SwappableWeights(plainPlan, identity, []codegen.Source{{}}).Chunks, nil)
			for _, name := range c.kernels {
				if !slices.ContainsFunc(plainPlan.Kernels, func(k vec.Kernel) bool { return strings.HasPrefix(k.Name, name) }) {
					t.Errorf("no kernel is a %s", name)
				}
			}
			for style := 1; style < len(weightStyles); style++ {
				t.Log(weightStyles[style].name)
				drawn := outlineOf(t, c.model(style))
				if !bytes.Equal(drawn, plain) {
					t.Fatal("the outlines differ")
				}
				awkwardPlan, other := sealedPlan(t, drawn, c.model(style))
				if other != identity {
					t.Fatalf("the identity is %q, want %q", other, identity)
				}
				machine := []target.Machine{target.AVX512, target.AVX2VNNI}[style%2]
				loadFile(plainPlan, bytes.Join(codegen.SwappableWeights(awkwardPlan, identity, []codegen.Source{{}}).Chunks, nil))
				checkAnswers(t, plainPlan, c.model(style), machine)
				loadFile(awkwardPlan, plainFile)
				checkAnswers(t, awkwardPlan, c.model(0), machine)
			}
		})
	}
}

func TestSwappableWeightsStayNarrowAndTied(t *testing.T) {
	for _, c := range swapCases {
		usual, err := Plan(c.model(0), Options{Level: 2})
		if err != nil {
			t.Fatal(err)
		}
		const slack = 1024 // for the numbers that would otherwise lie in the code
		if sealed, _ := sealedPlan(t, outlineOf(t, c.model(0)), c.model(0)); sealed.WeightBytes > usual.WeightBytes+slack {
			t.Errorf("%s: swappable weights take %d bytes, and others %d", c.name, sealed.WeightBytes, usual.WeightBytes)
		}
	}
}

func TestUsualAndGeneralRunsShareSwappableWeights(t *testing.T) {
	model := swapCase{text: `input x float32[n, 64]
		input mask float32[n, 64]
		const w float32[64, 64]
		masked = Mul(x, mask)
		y = MatMul(masked, w)`}.model(0)
	p, _ := sealedPlan(t, outlineOf(t, model), model)
	if p.General == nil || p.WeightBytes != 64*64*4 {
		t.Errorf("the weights take %d bytes, with the general plan %v", p.WeightBytes, p.General)
	}
}

func TestWeightsThatARewriteCannotTakeAreRefused(t *testing.T) {
	const filters, scales = 0, 1
	for _, c := range []struct {
		spoilt     int
		node, pass string
		disabled   []string // passes that would see the fault first
	}{{filters, `node "c" (Conv)`, "winograd", []string{"affine"}}, {scales, `node "n" (BatchNormalization)`, "affine", nil}} {
		broken, o := swapCases[0].model(0), Options{Level: 2, Swappable: true, Targets: []string{"purego"}, Disable: c.disabled}
		broken.Graph.Initializers[c.spoilt].Tensor.SetFloat(5, math.NaN())
		want := c.node + ": its swappable weights must be finite; --disable-pass " + c.pass
		if _, err := Model(broken, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		o.Disable = append(o.Disable, c.pass)
		if _, err := Model(broken, o); err != nil {
			t.Error(err)
		}
	}
}
