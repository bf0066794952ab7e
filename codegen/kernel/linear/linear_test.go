package linear

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestKernelEqualsThePlainLoop(t *testing.T) {
	steps := dim.Size(0)
	for _, c := range []struct {
		corrects             bool
		group, rows, columns int
		steps                []int
	}{
		{true, 1, 3, 64, []int{0, 3}},
		{false, 2, 4, 5, []int{2}},
		{true, 3, 2, 81, []int{2}},
		{true, 1, 3200, 1, []int{4}}, // in two rounds
	} {
		op, order := &Op{c.corrects}, []int{0, 2, 1, 3}
		batch := min(2, 1+100/c.rows)
		operand := func(heads int, third dim.Dim, size int, order []int) kernel.Operand {
			return launchtest.Laid(ir.Float32, []dim.Dim{dim.Of(batch), dim.Of(heads), third, dim.Of(size)}, order, 1)
		}
		heads, rows := batch, dim.Of(c.rows)
		test := launchtest.Case{
			Op: op, Tolerance: 1e-4,
			Inputs: []kernel.Operand{
				operand(heads*c.group, steps, c.rows, order), operand(heads, steps, c.rows, []int{0, 1, 3, 2}), operand(heads, steps, c.columns, order),
				operand(heads, rows, c.columns, []int{0, 1, 3, 2}), operand(heads, steps, c.rows, order), operand(heads, steps, 1, order),
			},
			Outputs: []kernel.Operand{operand(heads*c.group, steps, c.columns, ir.Iota(4)), operand(heads, rows, c.columns, ir.Iota(4))},
		}
		if c.rows > 100 { // so that long sums stay near 1
			test.Fill = func(_ *kernel.Buffer, shape []int) *ir.Tensor {
				small := launchtest.Random(len(shape), ir.Float32, shape...)
				for i := range small.Len() {
					small.SetFloat(i, small.Float(i)/4)
				}
				return small
			}
		}
		test.Launches = op.Launches(test.Inputs, test.Outputs)
		for _, count := range c.steps {
			if err := test.Check(count); err != nil {
				t.Errorf("%+v: %v", c, err)
			}
		}
	}
}
