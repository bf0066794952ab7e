package contract_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/onnxc/onnxc/ir"
)

func TestWinograd(t *testing.T) {
	for _, c := range []convCase{
		{[]int{1, 16, 15, 13}, []int{20, 16, 3, 3}, 1, 1, 1, true, "winogradProducts"},
		{[]int{2, 60, 4, 12}, []int{48, 60, 3, 3}, 1, 1, 1, true, "2x2 patches"},
		{[]int{dynamic(1), 16, dynamic(19), dynamic(12)}, []int{16, 16, 3, 3}, 1, 1, 1, true, "winograd_1 is a 3x3"},
		{[]int{1, 24, 10, 12}, []int{32, 24, 5, 5}, 1, 1, 1, true, "5x5 convolution"},
		{[]int{1, 32, 83}, []int{32, 32, 5}, 1, 1, 1, true, "1x4 patches"},
		{[]int{1, 32, dynamic(21), 1}, []int{32, 32, 5, 1}, 1, 1, 1, true, "4x1 patches"},
	} {
		t.Run(fmt.Sprint(c.input, c.filters), func(t *testing.T) { expectKernel(t, check(t, c.describe(true)), c.kernel) })
	}
}

func TestWinogradKeepsFiltersHalf(t *testing.T) {
	describe := func(m *model) *ir.Value {
		w := m.Const(m.Apply(ir.RoundHalf, m.weights(32, 16, 3, 3)).Constant())
		return m.Conv(m.MoveAxis(m.input(1, 14, 14, 16), -1, 1), w, ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 1})
	}
	expectKernel(t, check(t, describe), "winogradFilters")
	if bytes := compile(t, describe).WeightBytes; bytes > 2*32*16*9+256 {
		t.Errorf("the weights take %d bytes", bytes)
	}
}

func TestWinogradSpreadsNoNaN(t *testing.T) {
	for _, c := range []convCase{
		{[]int{1, 16, 15, 13}, []int{20, 16, 3, 3}, 1, 1, 1, true, "winogradProducts"},
		{[]int{dynamic(1), 16, dynamic(11), dynamic(12)}, []int{8, 16, 3, 3}, 1, 1, 1, true, "winograd_1"},
		{[]int{1, 32, 83}, []int{32, 32, 5}, 1, 1, 1, true, "1x4 patches"},
	} {
		for _, special := range []float64{math.NaN(), math.Inf(1)} {
			t.Run(fmt.Sprint(c.input, special), func(t *testing.T) {
				expectKernel(t, check(t, func(m *model) *ir.Value {
					y := c.describe(true)(m)
					for _, at := range []int{5, m.inputs[0].Len() / 2, m.inputs[0].Len() - 1} {
						m.inputs[0].SetFloat(at, special)
					}
					return y
				}), c.kernel)
			})
		}
	}
}
