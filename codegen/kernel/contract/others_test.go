package contract

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// checkMatrices tries the products of [batch..., m, k] and [batch..., k, n] that only their type has.
func checkMatrices(t *testing.T, x, y kernel.Operand, symbols ...int) {
	t.Helper()
	shape, m := ir.WithDim(x.Shape, x.Rank()-1, y.Dim(-1)), x.Rank()-2
	x.Shape, x.Strides = append(x.Shape[:m+1:m+1], dim.One, x.Shape[m+1]), append(x.Strides[:m+1:m+1], dim.Zero, x.Strides[m+1])
	y.Shape, y.Strides = append(y.Shape[:m:m], dim.One, y.Shape[m+1], y.Shape[m]), append(y.Strides[:m:m], dim.Zero, y.Strides[m+1], y.Strides[m])
	kinds, tolerance := []Kind{MatMul}, 1e-13
	switch x.Elem {
	case ir.Float64:
		kinds = []Kind{MatMul, Distances}
	case ir.Float32:
		kinds, tolerance = []Kind{Distances}, 1e-6
	}
	for _, kind := range kinds {
		op := &Product{Kind: kind, Depth: 1, Epilogue: ir.IdentityExpr(x.Elem)}
		c := launchtest.Case{Op: op, Inputs: []kernel.Operand{x, y}, Tolerance: tolerance,
			Outputs: []kernel.Operand{launchtest.Laid(x.Elem, shape, ir.Iota(len(shape)), 1)}}
		c.Launches = op.Launches(c.Inputs, c.Outputs)
		if err := c.Check(symbols...); err != nil {
			t.Errorf("%v and %v, %s: %v", x.Type, y.Type, kind, err)
		}
	}
}

func TestOtherTypesAtEveryEdgeOfATile(t *testing.T) {
	for _, elem := range []ir.DType{ir.Float64, ir.Float32, ir.Int64, ir.Int32} {
		for _, s := range [][3]int{{1, 40, 1}, {5, 1, 7}, {7, 0, 17}, {13, 5, 32}, {4, 2, 53}} {
			m, k, n := s[0], s[1], s[2]
			x := launchtest.Laid(elem, dim.List(2, m, k), ir.Iota(3), 1)
			checkMatrices(t, x, kernel.Weights(launchtest.Random(1, elem, 2, k, n)))
			checkMatrices(t, x, launchtest.Laid(elem, dim.List(1, k, n), []int{0, 2, 1}, 0))
		}
		rows := launchtest.Laid(elem, []dim.Dim{dim.Size(0), dim.Size(1)}, []int{1, 0}, 0)
		checkMatrices(t, rows, kernel.Temp(elem, dim.Size(1), dim.Size(2)), 13, 5, 53)
	}
}
