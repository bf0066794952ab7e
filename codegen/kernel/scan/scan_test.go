package scan

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestScanEqualsThePlainLoop(t *testing.T) {
	shape := []dim.Dim{dim.Of(2), dim.Size(0), dim.Size(1)}
	for choice := range 16 {
		op, elem := &Op{choice&1 != 0, choice&2 != 0, choice&4 != 0}, []ir.DType{ir.Float32, ir.Int32}[choice/8]
		c := launchtest.Case{
			Op:      op,
			Inputs:  []kernel.Operand{launchtest.Laid(elem, shape, [][]int{{0, 1, 2}, {2, 0, 1}}[choice%3%2], 1)},
			Outputs: []kernel.Operand{launchtest.Laid(elem, shape, ir.Iota(3), 2)},
		}
		c.Launches = op.Launches(c.Inputs, c.Outputs)
		for _, sizes := range [][]int{{0, 3}, {3, 0}, {5, 19}, {2, 1031}} {
			if err := c.Check(sizes...); err != nil {
				t.Errorf("%+v of %v: %v", op, elem, err)
			}
		}
	}
}

func TestCountEqualsThePlainLoop(t *testing.T) {
	c := launchtest.Case{
		Op:      &Count{},
		Inputs:  []kernel.Operand{kernel.Temp(ir.Int64), kernel.Temp(ir.Int64)},
		Outputs: []kernel.Operand{kernel.Temp(ir.Int64, dim.Size(0))},
	}
	c.Launches = (&Count{}).Launches(c.Inputs, c.Outputs)
	for _, length := range []int{0, 1, 17, 1024, 2100} {
		if err := c.Check(length); err != nil {
			t.Errorf("%d elements: %v", length, err)
		}
	}
}
