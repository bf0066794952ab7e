package matmul

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func check(t *testing.T, x, y kernel.Operand, symbols ...int) {
	t.Helper()
	shape := ir.WithDim(x.Shape, x.Rank()-1, y.Dim(-1))
	ops, tolerance := []*Op{{}}, 1e-14
	switch x.Elem {
	case ir.Float64:
		ops = append(ops, &Op{Distances: true})
	case ir.Float32:
		ops, tolerance = []*Op{{Distances: true}}, 1e-6
	}
	for _, op := range ops {
		c := launchtest.Case{Op: op, Inputs: []kernel.Operand{x, y}, Tolerance: tolerance,
			Outputs: []kernel.Operand{launchtest.Laid(x.Elem, shape, ir.Iota(len(shape)), 1)}}
		c.Launches = op.Launches(c.Inputs, c.Outputs)
		if err := c.Check(symbols...); err != nil {
			t.Errorf("%+v of %v and %v: %v", op, x.Type, y.Type, err)
		}
	}
}

func TestEveryEdgeOfATile(t *testing.T) {
	for _, elem := range []ir.DType{ir.Float64, ir.Float32, ir.Int64, ir.Int32} {
		for _, s := range [][3]int{{1, 3, 1}, {5, 1, 7}, {6, 4, 16}, {7, 0, 17}, {13, 5, 32}, {4, 2, 53}} {
			m, k, n := s[0], s[1], s[2]
			x := launchtest.Laid(elem, dim.List(2, m, k), ir.Iota(3), 1)
			check(t, x, kernel.Weights(launchtest.Random(1, elem, 2, k, n)))
			check(t, x, launchtest.Laid(elem, dim.List(1, k, n), []int{0, 2, 1}, 0))
			check(t, launchtest.Laid(elem, []dim.Dim{dim.Size(0), dim.Size(1)}, []int{1, 0}, 0), kernel.Temp(elem, dim.Size(1), dim.Size(2)), m, k, n)
		}
	}
}

func TestSeveralSharesOfRows(t *testing.T) {
	check(t, kernel.Temp(ir.Float64, dim.List(277, 2)...), kernel.Temp(ir.Float64, dim.List(2, 3)...))
}

func TestSealedWeightsArePackedAlike(t *testing.T) {
	weights := launchtest.Random(1, ir.Float64, 5, 19)
	plain, _ := inPanels(kernel.Weights(weights))
	sealed, launches := inPanels(kernel.Weights(weights.Sealed("w")))
	if data := sealed.Buffer.Data; len(launches) > 0 || !data.IsSealed() || !data.Revealed().Equal(plain.Buffer.Data) {
		t.Error("the panels of sealed weights are not the same ones, sealed")
	}
}
