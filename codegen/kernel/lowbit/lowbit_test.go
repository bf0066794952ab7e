package lowbit

import (
	"fmt"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/launchtest"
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
		rounds                      bool
	}{
		{4, 64, 32, 16, func(int) float64 { return 8 }, []int{0, 1, 7}, false},
		{4, 21, 16, 19, func(i int) float64 { return float64(i % 16) }, []int{2, 5}, false},
		{2, 40, 16, 3, func(i int) float64 { return float64(i%7) / 2 }, []int{1, 6}, false},
		{8, 7, 4, 2, func(i int) float64 { return float64(100 + i) }, []int{4, 97}, false},
		{4, 64, 32, 35, func(int) float64 { return 8 }, []int{0, 1, 13}, true},
		{4, 200, 128, 17, func(i int) float64 { return float64(i % 16) }, []int{1, 7}, true},
		{2, 90, 48, 3, func(int) float64 { return 1.5 }, []int{1, 6}, true},
		{8, 30, 16, 18, func(i int) float64 { return float64(100 + i) }, []int{3, 9}, true},
		{8, 64, 32, 5, func(int) float64 { return 128 }, []int{1, 6}, true},
	} {
		t.Run(fmt.Sprintf("%d bits, depth %d", c.bits, c.depth), func(t *testing.T) {
			blocks, rows := (c.depth+c.block-1)/c.block, dim.Size(0)
			zeros := ir.NewTensor(ir.Float32, c.columns, blocks)
			for i := range zeros.Len() {
				zeros.SetFloat(i, c.zero(i))
			}
			op, shape := &Product{c.bits, c.rounds, plusResidual, 0}, []dim.Dim{rows, dim.Of(c.columns)}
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
