package lowbit

import (
	"fmt"
	"math"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestProduct(t *testing.T) {
	plusResidual := ir.Expr{Results: []int{2}, Terms: []ir.Term{
		{Kind: ir.InputTerm, Elem: ir.Float32},
		{Kind: ir.InputTerm, Elem: ir.Float32, Input: 1},
		{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Add, Args: []int{0, 1}},
	}}
	for _, c := range []struct {
		bits, depth, block, columns int
		zero                        func(i int) float64
		rows                        []int
		rounds, stacked             bool
	}{
		{4, 64, 32, 16, func(int) float64 { return 8 }, []int{0, 1, 7}, false, false},
		{4, 21, 16, 19, func(i int) float64 { return float64(i % 16) }, []int{2, 3, 5, 11, 25}, false, true},
		{4, 32, 32, 24, func(int) float64 { return 8 }, []int{4, 8, 13, 16}, false, true},
		{2, 40, 16, 3, func(i int) float64 { return float64(i%7) / 2 }, []int{1, 6}, false, true},
		{8, 7, 4, 2, func(i int) float64 { return float64(100 + i) }, []int{4, 97}, false, false},
		{4, 64, 32, 35, func(int) float64 { return 8 }, []int{0, 1, 2, 3, 5, 8, 13}, true, true},
		{4, 570, 32, 2, func(int) float64 { return 7 }, []int{1, 4}, true, false},
		{4, 200, 128, 17, func(i int) float64 { return float64(i % 16) }, []int{1, 7}, true, true},
		{2, 90, 48, 3, func(int) float64 { return 1.5 }, []int{1, 6}, true, true},
		{8, 30, 16, 18, func(i int) float64 { return float64(100 + i) }, []int{3, 9}, true, false},
		{8, 64, 32, 5, func(int) float64 { return 128 }, []int{1, 6}, true, true},
	} {
		t.Run(fmt.Sprintf("%d bits, depth %d", c.bits, c.depth), func(t *testing.T) {
			blocks, rows := (c.depth+c.block-1)/c.block, dim.Size(0)
			zeros := ir.NewTensor(ir.Float32, c.columns, blocks)
			for i := range zeros.Len() {
				zeros.SetFloat(i, c.zero(i))
			}
			op, shape := &Product{c.bits, c.rounds, plusResidual, 0, c.stacked}, []dim.Dim{rows, dim.Of(c.columns)}
			test := launchtest.Case{
				Op: op,
				Inputs: []kernel.Operand{
					launchtest.Laid(ir.Float32, []dim.Dim{rows, dim.Of(c.depth)}, []int{0, 1}, 1),
					kernel.Weights(launchtest.Random(1, ir.Uint8, c.columns, blocks, c.block*c.bits/8)),
					kernel.Weights(launchtest.Random(2, ir.Float32, c.columns, blocks)),
					kernel.Weights(zeros),
					launchtest.Laid(ir.Float32, shape, []int{1, 0}, 0),
				},
				Outputs:   []kernel.Operand{launchtest.Laid(ir.Float32, shape, []int{0, 1}, 2)},
				Tolerance: 1e-6 * float64(int(4)<<c.bits),
			}
			test.Launches = op.Launches(test.Inputs, test.Outputs)
			for _, count := range c.rows {
				if err := test.Check(count); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

// Every other column has the weight 0 for the first element of a row.
func TestExtremeRows(t *testing.T) {
	const depth, columns, zero = 32, 4, 8
	packed := launchtest.Random(1, ir.Uint8, columns, 1, depth/2)
	for column := 0; column < columns; column += 2 {
		packed.SetInt(column*depth/2, zero)
	}
	constant := func(x float32) kernel.Operand { return kernel.Weights(ir.TensorOf([]float32{x, x, x, x}, columns, 1)) }
	for _, c := range []struct {
		first, factor float64 // the first element, and the size of the others
		scale         float32
	}{{math.Inf(1), 1, 0.1}, {math.NaN(), 1, 0.1}, {-1e9, 1, 0.1}, {-3.4e38, 1, 0.1}, {1e37, 1e37, 0x1p-126}, {1e-36, 1e-36, 1e35}} {
		op, rows := &Product{Bits: 4, Epilogue: ir.IdentityExpr(ir.Float32)}, dim.Size(0)
		test := launchtest.Case{
			Op:      op,
			Inputs:  []kernel.Operand{kernel.Temp(ir.Float32, rows, dim.Of(depth)), kernel.Weights(packed), constant(c.scale), constant(zero)},
			Outputs: []kernel.Operand{kernel.Temp(ir.Float32, rows, dim.Of(columns))},
			Fill: func(_ *kernel.Buffer, shape []int) *ir.Tensor {
				x := launchtest.Random(2, ir.Float32, shape...)
				for i := range x.Len() {
					x.SetFloat(i, c.factor*x.Float(i))
				}
				x.SetFloat(0, c.first)
				return x
			},
			Tolerance: 1e-5,
		}
		test.Launches = op.Launches(test.Inputs, test.Outputs)
		for _, count := range []int{2, 5} {
			if err := test.Check(count); err != nil {
				t.Errorf("%+v: %v", c, err)
			}
		}
	}
}
