package contract_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestSeparableConvolution(t *testing.T) {
	conv := func(stride, groups int) ir.Conv {
		return ir.Conv{Strides: []int{stride, stride}, Dilations: []int{1, 1}, Groups: groups}
	}
	for _, c := range []struct{ batch, height, width, channels, filters, stride int }{
		{dynamic(2), dynamic(5), dynamic(14), 20, 9, 1},
		{1, dynamic(7), 27, 32, 40, 2},
		{dynamic(1), dynamic(3), dynamic(3), 8, 16, 1},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			expectKernel(t, check(t, func(m *model) *ir.Value {
				x := m.MoveAxis(m.input(c.batch, c.height, c.width, c.channels), -1, 1)
				x = m.Conv(x, m.weights(c.channels, 1, 3, 3), conv(c.stride, c.channels))
				x = m.Apply(ir.Max, m.Add(x, m.weights(c.channels, 1, 1)), m.Like(x, 0))
				y := m.Conv(x, m.weights(c.filters, c.channels, 1, 1), conv(1, 1))
				return m.MoveAxis(m.Add(y, m.weights(c.filters, 1, 1)), 1, -1)
			}), "separable")
		})
	}
}

func TestExpansionJoinsAStridedSeparable(t *testing.T) {
	conv := func(stride, dilation, groups int) ir.Conv {
		return ir.Conv{Strides: []int{stride, stride}, Dilations: []int{dilation, dilation}, Groups: groups}
	}
	for _, c := range []struct{ batch, height, width, channels, taps, stride, dilation, before, after int }{
		{dynamic(2), dynamic(7), dynamic(14), 20, 3, 2, 1, 1, 1},
		{1, dynamic(9), 27, 32, 5, 2, 1, 1, 2},
		{dynamic(2), dynamic(1), dynamic(1), 24, 3, 2, 1, 1, 1},
		{dynamic(1), dynamic(11), dynamic(9), 16, 3, 2, 2, 3, 0},
		{dynamic(1), dynamic(11), dynamic(9), 16, 2, 3, 1, 0, 0},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			expectKernel(t, check(t, func(m *model) *ir.Value {
				x := m.MoveAxis(m.input(c.batch, c.height, c.width, 8), -1, 1)
				x = m.Conv(x, m.weights(c.channels, 8, 1, 1), conv(1, 1, 1))
				x = m.Apply(ir.Max, m.Add(x, m.weights(c.channels, 1, 1)), m.Like(x, 0))
				x = m.Pad(x, m.Like(x, 0), dim.List(0, 0, c.before, c.before), dim.List(0, 0, c.after, c.after))
				x = m.Add(m.Conv(x, m.weights(c.channels, 1, c.taps, c.taps), conv(c.stride, c.dilation, c.channels)), m.weights(c.channels, 1, 1))
				return m.MoveAxis(m.Add(m.Conv(x, m.weights(16, c.channels, 1, 1), conv(1, 1, 1)), m.weights(16, 1, 1)), 1, -1)
			}), "expanded")
		})
	}
}

func TestTinyImagesMakeOneAxisOfRows(t *testing.T) {
	conv := ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 1}
	for _, batch := range []int{1, dynamic(3)} {
		kernels := check(t, func(m *model) *ir.Value {
			padded := func(x *ir.Value) *ir.Value { return m.Pad(x, m.Like(x, 0), dim.List(0, 0, 1, 1), dim.List(0, 0, 1, 1)) }
			x := m.Conv(padded(m.input(batch, 32, 3, 2)), m.weights(64, 32, 3, 3), conv)
			x = m.Apply(ir.Max, m.Add(x, m.weights(64, 1, 1)), m.Like(x, 0))
			return m.Add(m.Conv(padded(x), m.weights(64, 64, 3, 3), conv), x)
		})
		if strings.Count(kernels, "register tiles of 6 by 16") != 2 {
			t.Errorf("the kernels are:\n%s", kernels)
		}
	}
}

func TestSmallProductLeavesALongEpilogueToALoop(t *testing.T) {
	for rows, isSeparate := range map[int]bool{dynamic(1): true, dynamic(7): true, 7: false} {
		kernels := check(t, func(m *model) *ir.Value {
			x := m.Add(m.MatMul(m.input(rows, 24), m.weights(24, 40)), m.weights(40))
			return m.Apply(ir.Sin, m.Apply(ir.Tanh, x))
		})
		if strings.Contains(kernels, "computes each element") != isSeparate {
			t.Errorf("for %d rows, the kernels are:\n%s", rows, kernels)
		}
	}
}

func TestSiblingProductsMerge(t *testing.T) {
	kernels := check(t, func(m *model) *ir.Value {
		x := m.input(dynamic(2), dynamic(5), 24)
		project := func(columns int) *ir.Value { return m.Add(m.MatMul(x, m.weights(24, columns)), m.weights(columns)) }
		q, k, v, other := project(32), project(16), project(16), m.Apply(ir.Tanh, project(16))
		return m.Concat(2, v, other, q, k)
	})
	expectKernel(t, kernels, "by 64 results")
	expectKernel(t, kernels, "by 16 results")
}

func TestBordersAreFilledInOneStep(t *testing.T) {
	for _, size := range []int{5, dynamic(5), dynamic(700)} {
		kernels := check(t, func(m *model) *ir.Value {
			x := m.Apply(ir.Abs, m.input(2, 4, size, 19))
			return m.Pad(x, m.Like(x, 7), dim.List(0, 1, 2, 0), dim.List(0, 1, 1, 3))
		})
		expectKernel(t, kernels, "fillBorders_1")
		if strings.Contains(kernels, "fill_") {
			t.Errorf("the kernels are:\n%s", kernels)
		}
	}
}
