package topk

import (
	"math"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestTiesAndSpecialValuesRankAsInPlainGo(t *testing.T) {
	few := []float64{math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1e-45, -2, 2}
	for _, c := range []struct {
		size, k int
		largest bool
		order   []int
	}{{1, 1, true, []int{0, 1}}, {19, 3, true, []int{0, 1}}, {8, 8, false, []int{1, 0}}, {37, 16, false, []int{0, 1}}} {
		op, shape := &Op{Largest: c.largest}, []dim.Dim{dim.Size(0), dim.Of(c.k)}
		test := launchtest.Case{
			Op:      op,
			Inputs:  []kernel.Operand{launchtest.Laid(ir.Float32, []dim.Dim{dim.Size(0), dim.Of(c.size)}, c.order, 1)},
			Outputs: []kernel.Operand{launchtest.Laid(ir.Float32, shape, []int{0, 1}, 1), launchtest.Laid(ir.Int64, shape, []int{0, 1}, 0)},
			Fill: func(_ *kernel.Buffer, shape []int) *ir.Tensor {
				x := launchtest.Random(c.size, ir.Float32, shape...)
				for i := range x.Len() {
					if pick := int(1000 * math.Abs(x.Float(i))); pick%3 > 0 {
						x.SetFloat(i, few[pick/3%len(few)])
					}
				}
				return x
			},
		}
		test.Launches = op.Launches(test.Inputs, test.Outputs)
		for _, rows := range []int{0, 1, 21} {
			if err := test.Check(rows); err != nil {
				t.Errorf("%+v: %v", c, err)
			}
		}
	}
}
