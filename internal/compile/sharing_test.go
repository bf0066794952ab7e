package compile

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// withRandomWeights parses a model, and fills its matrices with numbers that depend on their names.
func withRandomWeights(text string) *onnx.Model {
	model := onnxtext.Parse(text)
	for _, weights := range model.Graph.Initializers {
		t, random := weights.Tensor, rand.New(rand.NewPCG(uint64(weights.Name[0]), 0))
		least, _ := t.Elem.Limits()
		for i := 0; i < t.Len() && len(t.Shape) > 1; i++ {
			if t.Elem.IsFloat() {
				t.SetFloat(i, random.Float64())
			} else {
				t.SetInt(i, int64(least)+random.Int64N(256))
			}
		}
	}
	return model
}

// planTogether plans graphs as those of one package.
func planTogether(t *testing.T, texts ...string) []*plan.Plan {
	t.Helper()
	var sources []Source
	for _, text := range texts {
		sources = append(sources, Source{model: withRandomWeights(text), Options: Options{Level: 2}})
	}
	graphs, err := planAll(sources)
	if err != nil {
		t.Fatal(err)
	}
	var plans []*plan.Plan
	for _, g := range graphs {
		plans = append(plans, g.plan)
	}
	return plans
}

func lowerText(t *testing.T, text string) *ir.Program {
	t.Helper()
	program, err := lower(withRandomWeights(text), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// checkStoredOnce checks that the weights of all the graphs take about what those of the largest
// do, and that the first graph, whose one input has a constant shape, still gives its results.
func checkStoredOnce(t *testing.T, texts ...string) {
	t.Helper()
	largest := 0
	for _, text := range texts {
		largest = max(largest, planTogether(t, text, text)[0].WeightBytes)
	}
	first := planTogether(t, texts...)[0]
	if first.WeightBytes > largest*11/10 {
		t.Errorf("the weights take %d bytes, and those of the largest graph %d", first.WeightBytes, largest)
	}
	shape, _ := dim.Consts(first.Inputs[0].Shape)
	x := ir.NewTensor(first.Inputs[0].Elem, shape...)
	for i := range x.Len() {
		if x.Elem.IsFloat() {
			x.SetFloat(i, float64(i%7+1))
		} else {
			x.SetInt(i, int64(i*97%2000-1000)) // rows of a table, from both ends
		}
	}
	want, err := lowerText(t, texts[0]).Eval([]*ir.Tensor{x})
	if err != nil {
		t.Fatal(err)
	}
	got, err := plantest.Runner{Machine: target.AVX2}.Run(first, x)
	if err != nil {
		t.Fatal(err)
	}
	for i := range want[0].Len() {
		if g, w := got[0].Float(i), want[0].Float(i); !(math.Abs(g-w) <= 1e-4*max(math.Abs(w), 1)) {
			t.Fatalf("element %d is %v, want %v", i, g, w)
		}
	}
}

func TestWeightsAreStoredOnceWhateverTheRows(t *testing.T) {
	const dequantise = "const q int8[K, N]\nconst s float32[N]\nw = DequantizeLinear(q, s) axis=1\n"
	for name, body := range map[string]string{
		"float":       "const w float32[K, N]\ny = MatMul(x, w)",
		"gemm":        "const w float32[N, K]\nconst b float32[N]\ny = Gemm(x, w, b) transB=1",
		"on the left": "const w float32[N, K]\nxt = Transpose(x)\ny = MatMul(w, xt)",
		"half":        "const h float16[K, N]\nw = Cast(h) to=1\ny = MatMul(x, w)",
		"dequantised": dequantise + "y = MatMul(x, w)",
		"qdq":         dequantise + "const xs float32[] 0.1\nconst z uint8[] 3\nxq = QuantizeLinear(x, xs, z)\nxd = DequantizeLinear(xq, xs, z)\ny = MatMul(xd, w)",
		"integer":     "const q int8[K, N]\nxq, s, z = DynamicQuantizeLinear(x)\ny = MatMulInteger(xq, q, z)",
		"four bits":   "opset com.microsoft 1\nconst q uint8[N, BLOCKS, 16]\nconst s float32[N, BLOCKS]\ny = com.microsoft.MatMulNBits(x, q, s) DEPTH=K COLUMNS=N bits=4 block_size=32",
	} {
		for _, size := range [][2]int{{128, 128}, {1024, 40}, {4096, 4}} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				sizes := strings.NewReplacer("DEPTH", "K", "COLUMNS", "N", "NBits", "NBits", "BLOCKS", fmt.Sprint(size[0]/32), "K", fmt.Sprint(size[0]), "N", fmt.Sprint(size[1]))
				var graphs []string
				for _, rows := range []string{"1", "300", "rows"} {
					graphs = append(graphs, sizes.Replace("input x float32["+rows+", K]\n"+body+"\noutput y"))
				}
				checkStoredOnce(t, graphs...)
			})
		}
	}
}

func TestTablesAreStoredOnce(t *testing.T) {
	for name, table := range map[string]string{
		"float":  "const w float32[1000, 64]\n",
		"bfloat": "const h bfloat16[1000, 64]\nw = Cast(h) to=1\n",
		"half":   "const h float16[1000, 64]\nw = Cast(h) to=1\n",
	} {
		t.Run(name, func(t *testing.T) {
			lookUp := table + "input ids int64[3]\ny = Gather(w, ids)\noutput y"
			project := table + "input x float32[1, 64]\nwt = Transpose(w)\ny = MatMul(x, wt)\noutput y"
			checkStoredOnce(t, lookUp, project)
			checkStoredOnce(t, project, lookUp)
		})
	}
}

func TestQuantisedTablesAreStoredOnce(t *testing.T) {
	const (
		dequantised = "wt = Transpose(w)\ny = MatMul(x, wt)\noutput y"
		integer     = "xq, xs, xz = DynamicQuantizeLinear(x)\nqt = Transpose(q)\ny = MatMulInteger(xq, qt, xz, z)\noutput y"
	)
	for _, zero := range []string{"int8[] 0", "uint8[] 131"} {
		table := "const q " + strings.Replace(zero[:strings.Index(zero, " ")], "[]", "[1001, 66]", 1) + "\nconst z " + zero + "\nconst s float32[] 0.1\nw = DequantizeLinear(q, s, z)\n"
		for name, product := range map[string]string{"dequantised": dequantised, "integer": integer} {
			for _, rows := range []string{"1", "300"} {
				t.Run(fmt.Sprint(zero, name, rows), func(t *testing.T) {
					checkStoredOnce(t, table+"input ids int64[5, 4]\ny = Gather(w, ids)\noutput y", table+"input x float32["+rows+", 66]\n"+product)
				})
			}
		}
	}
}

func TestMergedProductsAreStoredOnce(t *testing.T) {
	const weights = "const a float32[128, 128]\nconst b float32[128, 128]\nconst c float32[128, 128]\ninput x float32[2, 128]\n"
	all := weights + "q = MatMul(x, a)\nk = MatMul(x, b)\nv = MatMul(x, c)\noutput q\noutput k\noutput v"
	two := weights + "k = MatMul(x, b)\nv = MatMul(x, c)\noutput k\noutput v"
	one := weights + "q = MatMul(x, a)\noutput q"
	checkStoredOnce(t, all, two)
	checkStoredOnce(t, all, one, two)
}
