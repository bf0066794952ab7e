package scatter

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestScatterEqualsThePlainLoop(t *testing.T) {
	const rows = 5
	count, width := dim.Size(0), dim.Size(1)
	for i, elem := range []ir.DType{ir.Float32, ir.Int64, ir.Float64, ir.Uint8} {
		op, shape := &Op{[]ir.Fn{ir.Add, ir.Mul, ir.Min, ir.Max}[i]}, []dim.Dim{dim.Of(rows), width}
		numbers := kernel.Temp(ir.Int64, count)
		c := launchtest.Case{
			Op:      op,
			Inputs:  []kernel.Operand{kernel.Temp(elem, shape...), launchtest.Laid(elem, []dim.Dim{count, width}, []int{i % 2, 1 - i%2}, 1), numbers},
			Outputs: []kernel.Operand{launchtest.Laid(elem, shape, ir.Iota(2), 2)},
			Fill: func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
				x := launchtest.Random(len(shape)+shape[0], buffer.Elem, shape...)
				for k := 0; k < x.Len() && buffer == numbers.Buffer; k++ {
					x.SetInt(k, int64(k*k%rows))
				}
				return x
			},
		}
		c.Launches = op.Launches(c.Inputs, c.Outputs)
		sizes := [][]int{{0, 3}, {3, 0}, {11, 19}, {2, 531}}
		if i == 0 {
			sizes = append(sizes, []int{8000, 1}) // two rounds
		}
		for _, symbols := range sizes {
			if err := c.Check(symbols...); err != nil {
				t.Errorf("%+v of %v: %v", op, elem, err)
			}
		}
	}
}
