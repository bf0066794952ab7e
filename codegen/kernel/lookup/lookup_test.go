package lookup

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestEachFormAndPanel(t *testing.T) {
	for _, c := range []struct {
		unit float64
		form vec.Type
	}{{0x1p-24, vec.F16}, {0x1p40, vec.BF16}, {0.1, vec.F32}} {
		table := ir.NewTensor(ir.Float32, 19, 11)
		for i := range table.Len() {
			table.SetFloat(i, float64(i-100)*c.unit)
		}
		if got := RowForm(table).Elem; got != c.form {
			t.Errorf("multiples of %v take form %v, want %v", c.unit, got, c.form)
		}
		for _, panel := range []int{1, 16} {
			op := &Op{Panel: panel}
			test := launchtest.Case{
				Op:      op,
				Inputs:  []kernel.Operand{kernel.Weights(table), kernel.Weights(ir.VectorOf[int32](18, 0, 15, 16))},
				Outputs: []kernel.Operand{launchtest.Laid(ir.Float32, dim.List(4, 11), []int{0, 1}, 1)},
			}
			test.Launches = op.Launches(test.Inputs, test.Outputs)
			if err := test.Check(); err != nil {
				t.Errorf("form %v, panel %d: %v", c.form, panel, err)
			}
		}
	}
}

func TestRoundedRows(t *testing.T) {
	table := launchtest.Random(1, ir.Float32, 19, 42)
	for _, panel := range []int{1, 16} {
		op := &Op{Panel: panel, Rounded: true}
		test := launchtest.Case{
			Op:        op,
			Inputs:    []kernel.Operand{kernel.Weights(table), kernel.Weights(ir.VectorOf[int32](18, 0, 15, 16))},
			Outputs:   []kernel.Operand{launchtest.Laid(ir.Float32, dim.List(4, 42), []int{0, 1}, 1)},
			Tolerance: 1e-4,
		}
		test.Launches = op.Launches(test.Inputs, test.Outputs)
		if err := test.Check(); err != nil {
			t.Errorf("panel %d: %v", panel, err)
		}
		if bytes := len(test.Launches[0].Operands[stored].Buffer.Data.Bytes()); panel == 1 && bytes != 2*table.Len() {
			t.Errorf("%d numbers take %d bytes", table.Len(), bytes)
		}
	}
}
