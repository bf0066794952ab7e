package loops_test

import (
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestGathering(t *testing.T) {
	for _, c := range []struct {
		elem          ir.DType
		table, axes   []int
		indices       [][]int
		order, stored []int // of the view after the gathers, and of the table in memory
	}{
		{ir.Float32, []int{7}, []int{0}, [][]int{{19}}, []int{0}, []int{0}},
		{ir.Float32, []int{3, 7}, []int{1}, [][]int{{5}}, []int{0, 1}, []int{1, 0}},
		{ir.Float32, []int{7, 17}, []int{0}, [][]int{{2, 3}}, []int{0, 1, 2}, []int{0, 1}},
		{ir.Uint8, []int{7, 2}, []int{0}, [][]int{{33}}, []int{0, 1}, []int{0, 1}},
		{ir.Int32, []int{2, 7, 7}, []int{2, 1}, [][]int{{13}, {4}}, []int{0, 1, 2}, []int{0, 1, 2}},
		{ir.Float32, []int{7, 7, 9}, []int{1, 0}, [][]int{{3}, {11}}, []int{2, 0, 1}, []int{0, 1, 2}},
	} {
		gathered := c.table
		var indices []kernel.Operand
		for i, axis := range c.axes {
			positions := ir.NewTensor(ir.Int32, c.indices[i]...)
			for k := range positions.Len() {
				positions.SetInt(k, int64((k*k+3*k+6)%7))
			}
			indices, gathered = append(indices, kernel.Weights(positions)), slices.Concat(gathered[:axis], c.indices[i], gathered[axis+1:])
		}
		view, shape := ir.IdentityView(len(gathered)), dim.List(ir.Pick(gathered, c.order)...)
		for j, from := range c.order {
			view.Axes[j].From = from
		}
		var f formula
		f.Results = []int{f.apply(ir.Add, f.input(0, c.elem), f.input(1, c.elem))}
		op := &loops.Gathering{Expr: f.Expr, Shape: shape, Lookups: []loops.Lookup{{Input: 1, Axes: c.axes, View: *view}}}
		inputs := append([]kernel.Operand{kernel.Temp(c.elem, shape...), launchtest.Laid(c.elem, dim.List(c.table...), c.stored, 1)}, indices...)
		outputs := []kernel.Operand{launchtest.Laid(c.elem, shape, ir.Iota(len(shape)), 2)}
		if err := (&launchtest.Case{Op: op, Inputs: inputs, Outputs: outputs, Launches: op.Launches(inputs, outputs)}).Check(); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
