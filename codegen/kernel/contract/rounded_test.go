package contract_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/ir"
)

// runRounded returns a program's kernels at a precision of 16 bits, its plain result, and that of each tier.
func runRounded(t *testing.T, describe func(*model) *ir.Value) (p *plan.Plan, want *ir.Tensor, got []*ir.Tensor) {
	t.Helper()
	reference := build(describe)
	plain, err := reference.Program.Eval(reference.inputs)
	if err != nil {
		t.Fatal(err)
	}
	p = compileAt(t, 16, describe)
	for _, machine := range target.Machines {
		results, err := plantest.Runner{Machine: machine, Scatter: machine == target.AVX2}.Run(p, reference.inputs...)
		if err != nil {
			t.Fatalf("%s: %v", machine.Name, err)
		}
		got = append(got, results[0])
	}
	return p, plain[0], got
}

// checkRounded holds each row of the result, along its last axis, to a relative L2 error. What is not finite must be equal.
func checkRounded(t *testing.T, kernel string, bound float64, describe func(*model) *ir.Value) *plan.Plan {
	t.Helper()
	p, want, all := runRounded(t, describe)
	expectKernel(t, kernelsOf(p), kernel)
	width := want.Shape[len(want.Shape)-1]
	for tier, got := range all {
		for start := 0; start < want.Len(); start += width {
			var errors, squares float64
			for i := start; i < start+width; i++ {
				g, w := got.Float(i), want.Float(i)
				if math.Abs(w) <= math.MaxFloat32 {
					errors, squares = errors+(g-w)*(g-w), squares+w*w
				} else if g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
					t.Fatalf("%s: element %d is %v, want %v", target.Machines[tier].Name, i, g, w)
				}
			}
			if !(errors <= bound*bound*squares) {
				t.Fatalf("%s: row %d has the error %.2g", target.Machines[tier].Name, start/width, math.Sqrt(errors/squares))
			}
		}
	}
	return p
}

func TestRoundedMatMul(t *testing.T) {
	for _, c := range [][3]int{{1, 128, 96}, {13, 130, 100}, {dynamic(0), 128, 96}, {dynamic(19), 128, 113}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			p := checkRounded(t, "matmul16", 3e-4, func(m *model) *ir.Value {
				return m.Add(m.MatMul(m.input(c[0], c[1]), m.weights(c[1], c[2])), m.weights(c[2]))
			})
			if p.WeightBytes > 4*c[1]*c[2]*6/10 {
				t.Errorf("the weights take %d bytes", p.WeightBytes)
			}
		})
	}
	t.Run("batched weights, transposed rows", func(t *testing.T) {
		checkRounded(t, "matmul16", 3e-4, func(m *model) *ir.Value {
			return m.MatMul(m.Transpose(m.input(2, 128, 3), 0, 2, 1), m.weights(2, 128, 96))
		})
	})
}

// Rows that equal columns, or are their negatives, give the greatest sums that there can be.
func TestRoundedSumsDoNotOverflow(t *testing.T) {
	const depth, columns = 256, 96
	patterns := []func(k int) float64{
		func(int) float64 { return 1 },
		func(k int) float64 { return float64(1 - k%2*2) },
		func(k int) float64 { return float64(max(1-k, 0)) },
		func(k int) float64 { return float64(max(1-k%(depth/2), 0)) }, // one word
		func(k int) float64 { return float64(max(1-k/4, 0)) + 1e-9 },  // most are rounded away from zero
	}
	checkRounded(t, "matmul16", 1e-3, func(m *model) *ir.Value {
		x, w := m.input(2*len(patterns), depth), m.noise(depth, columns)
		for i, pattern := range patterns {
			for k := range depth {
				w.SetFloat(k*columns+i, 3*pattern(k))
				m.inputs[0].SetFloat(2*i*depth+k, pattern(k))
				m.inputs[0].SetFloat((2*i+1)*depth+k, -7*pattern(k))
			}
		}
		return m.MatMul(x, m.Const(w))
	})
}

func TestRoundedRowsAreIndependent(t *testing.T) {
	const depth, columns = 128, 96
	specials := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e6, -1e19, 3e37}
	describe := func(unusual bool) func(m *model) *ir.Value {
		return func(m *model) *ir.Value {
			x, w := m.input(dynamic(len(specials)+4), depth), m.noise(depth, columns)
			w.SetFloat(5*columns+1, 0)
			w.SetFloat(5*columns+2, -1e-12)
			if rows := ir.Data[float32](m.inputs[0]); unusual {
				for i, special := range specials {
					rows[(i+3)*depth+5] = float32(special)
				}
				rows[4*depth+70] = float32(math.Inf(1)) // meets the other with either sign
				clear(rows[depth:][:depth])
				for k := range depth {
					rows[2*depth+k] *= 1e-15
				}
			}
			return m.MatMul(x, m.Const(w))
		}
	}
	checkRounded(t, "matmul16", 3e-4, describe(true))
	_, _, alone := runRounded(t, describe(false))
	_, _, together := runRounded(t, describe(true))
	for tier, m := range target.Machines {
		if !slices.Equal(ir.Data[float32](alone[tier])[:columns], ir.Data[float32](together[tier])[:columns]) {
			t.Errorf("%s: the first row depends on the others", m.Name)
		}
	}
}

func TestRoundedConvolutions(t *testing.T) {
	for _, c := range []convCase{
		{[]int{1, 128, 3, 5}, []int{96, 128, 1, 1}, 2, 1, 1, true, "conv16"},
		{[]int{dynamic(2), 16, dynamic(5), dynamic(7)}, []int{96, 16, 3, 3}, 2, 1, 1, true, "conv16"},
		{[]int{1, 32, 5, 6}, []int{192, 16, 3, 3}, 1, 2, 2, true, "conv16"},
		{[]int{1, 96, 10, 10}, []int{96, 96, 3, 3}, 1, 1, 1, true, "winogradProducts16"},
	} {
		t.Run(fmt.Sprint(c.input, c.filters), func(t *testing.T) {
			checkRounded(t, c.kernel, 2e-3, func(m *model) *ir.Value {
				y := c.describe(true)(m)
				m.inputs[0].SetFloat(3, math.Inf(1))
				m.inputs[0].SetFloat(m.inputs[0].Len()-1, -1e9)
				return y
			})
		})
	}
}

func TestSomeProductsAreNotRounded(t *testing.T) {
	for name, c := range map[string]struct {
		depth, columns int
		change         func(i int, w float64) float64
	}{
		"small":     {24, 24, func(_ int, w float64) float64 { return w }},
		"odd":       {129, 96, func(_ int, w float64) float64 { return w }},
		"selecting": {128, 96, func(_ int, w float64) float64 { return math.Floor(w + 1) }},
		"infinite":  {128, 96, func(i int, w float64) float64 { return w / float64(i) }},
	} {
		p := compileAt(t, 16, func(m *model) *ir.Value {
			w := m.noise(c.depth, c.columns)
			for i := range w.Len() {
				w.SetFloat(i, c.change(i, w.Float(i)))
			}
			return m.MatMul(m.input(4, c.depth), m.Const(w))
		})
		if len(p.Kernels) != 1 || p.Kernels[0].Name != "matmul_1" {
			t.Errorf("a product with %s weights has the kernels\n%s", name, kernelsOf(p))
		}
	}
}
