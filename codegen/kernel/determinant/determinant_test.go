package determinant

import (
	"math"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func caseOf(elem ir.DType, matrices int, size dim.Dim) *launchtest.Case {
	c := &launchtest.Case{
		Op: &Op{}, Tolerance: 1e-10,
		Inputs:  []kernel.Operand{launchtest.Laid(elem, []dim.Dim{dim.Of(matrices), size, size}, ir.Iota(3), 1)},
		Outputs: []kernel.Operand{launchtest.Laid(ir.Float64, dim.List(matrices), ir.Iota(1), 1)},
	}
	c.Launches = (&Op{}).Launches(c.Inputs, c.Outputs)
	return c
}

func TestEveryEdgeOfAPanelAndAVector(t *testing.T) {
	for _, size := range []int{0, 1, 3, 4, 5, 16, 18, 35} {
		if err := caseOf(ir.Float32, 2, dim.Size(0)).Check(size); err != nil {
			t.Errorf("a run-time size of %d: %v", size, err)
		}
		if err := caseOf(ir.Float64, 2, dim.Of(size)).Check(); err != nil {
			t.Errorf("a fixed size of %d: %v", size, err)
		}
	}
}

func TestSeveralRounds(t *testing.T) {
	c := caseOf(ir.Float32, 1, dim.Of(110))
	c.Machines = []target.Machine{target.AVX512}
	if rounds := c.Launches[len(c.Launches)-1].Rounds; rounds == dim.One {
		t.Fatal("one round does it all")
	}
	if err := c.Check(); err != nil {
		t.Error(err)
	}
}

func TestSingularAndNonFiniteMatrices(t *testing.T) {
	const size = 19
	changes := map[string]func(row func(int) []float64){
		"a row of 0":    func(row func(int) []float64) { clear(row(7)) },
		"a NaN":         func(row func(int) []float64) { row(17)[3] = math.NaN() },
		"a NaN at last": func(row func(int) []float64) { row(size - 1)[size-1] = math.NaN() },
		"a column of 0": func(row func(int) []float64) {
			for i := range size {
				row(i)[5] = 0
			}
		},
	}
	for name, change := range changes {
		c := caseOf(ir.Float64, 1, dim.Of(size))
		c.Fill = func(_ *kernel.Buffer, shape []int) *ir.Tensor {
			x := launchtest.Random(1, ir.Float64, shape...)
			change(func(i int) []float64 { return ir.Data[float64](x)[i*(size+1):][:size] })
			return x
		}
		if err := c.Check(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
