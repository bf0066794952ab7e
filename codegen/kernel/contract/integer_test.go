package contract_test

import (
	"fmt"
	"testing"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// bytes returns random 8-bit integers, half of them at the ends of their range.
func (m *model) bytes(elem ir.DType, shape ...int) *ir.Value {
	t := ir.NewTensor(elem, shape...)
	least, most := elem.Limits()
	for i := range t.Len() {
		t.SetFloat(i, min(max(least-128+512*m.random.Float64(), least), most))
	}
	return m.Const(t)
}

// quantised returns a run-time uint8 tensor that saturates at both ends.
func (m *model) quantised(sizes ...int) *ir.Value {
	return m.Apply(ir.Quantize, m.input(sizes...), m.Scalar(ir.Float32, 1.0/256), m.Scalar(ir.Uint8, 128))
}

func (m *model) lessZero(q *ir.Value, zero float64) *ir.Value {
	return m.Sub(m.Cast(q, ir.Int32), m.Scalar(ir.Int32, zero))
}

// lowBits keeps the bits that a comparison of floats would not see.
func (m *model) lowBits(sums *ir.Value) *ir.Value { return m.Cast(sums, ir.Uint8) }

func TestIntegerMatMulIsExact(t *testing.T) {
	for _, c := range []struct {
		rows, depth, columns int
		zero                 float64
		kernel               string
	}{
		{7, 3, 2, 0, "matmul_"},
		{7, 12, 9, 0, "matmulInteger"},
		{7, 301, 40, 0, "matmulInteger"},
		{dynamic(5), 302, 33, -100, "matmulInteger"},
		{1, 1201, 1, 3, "matmulInteger"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			expectKernel(t, check(t, func(m *model) *ir.Value {
				w := m.lessZero(m.bytes(ir.Int8, c.depth, c.columns), c.zero)
				return m.lowBits(m.MatMul(m.lessZero(m.quantised(c.rows, c.depth), 7), w))
			}), c.kernel)
		})
	}
}

func TestIntegerMatMulOfRunTimeFactors(t *testing.T) {
	expectKernel(t, check(t, func(m *model) *ir.Value {
		return m.lowBits(m.MatMul(m.lessZero(m.quantised(2, 5, dynamic(11)), 7), m.lessZero(m.quantised(dynamic(11), 19), 200)))
	}), "matmulInteger")
	expectKernel(t, check(t, func(m *model) *ir.Value {
		return m.lowBits(m.MatMul(m.Cast(m.bytes(ir.Int8, 9, 601), ir.Int32), m.lessZero(m.quantised(2, 601, 3), 1)))
	}), "matmulInteger")
}

func TestDequantisedConvRunsInIntegers(t *testing.T) {
	for _, groups := range []int{1, 2} {
		expectKernel(t, check(t, func(m *model) *ir.Value {
			const channels, filters = 15, 64
			x := m.Apply(ir.Dequantize, m.quantised(1, groups*channels, 4, 5), m.Scalar(ir.Float32, 0.02), m.Scalar(ir.Uint8, 99))
			w := m.Apply(ir.Dequantize, m.bytes(ir.Int8, filters, channels, 3, 3), m.weights(filters, 1, 1, 1), m.Scalar(ir.Int8, 0))
			x = m.Pad(x, m.Like(x, 0), dim.List(0, 0, 1, 1), dim.List(0, 0, 1, 0))
			return m.Conv(x, w, ir.Conv{Strides: []int{1, 2}, Dilations: []int{1, 1}, Groups: groups})
		}), "convInteger")
	}
}

func TestTinyQuantisedImagesMakeOneAxisOfRows(t *testing.T) {
	for _, batch := range []int{1, dynamic(3)} {
		for _, channels := range []int{32, 30} {
			kernels := check(t, func(m *model) *ir.Value {
				x := m.MoveAxis(m.lessZero(m.quantised(batch, 3, 2, channels), 77), -1, 1)
				x = m.Pad(x, m.Like(x, 0), dim.List(0, 0, 1, 1), dim.List(0, 0, 1, 1))
				w := m.lessZero(m.bytes(ir.Int8, 64, channels, 3, 3), -2)
				return m.lowBits(m.Conv(x, w, ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 1}))
			})
			expectKernel(t, kernels, "convInteger")
			expectKernel(t, kernels, "register tiles of 6 by 16")
		}
	}
}

func TestQuantisedWeightsStayBytes(t *testing.T) {
	plain := ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 1}
	dequantised := func(m *model, shape ...int) *ir.Value {
		scales := m.Along(m.weights(shape[0]), 0, len(shape))
		return m.Apply(ir.Dequantize, m.bytes(ir.Uint8, shape...), scales, m.Scalar(ir.Uint8, 131))
	}
	const weights = 32 * 16 * 9
	for kernel, describe := range map[string]func(*model) *ir.Value{
		"matmul_": func(m *model) *ir.Value { return m.MatMul(m.input(5, 144), m.Transpose(dequantised(m, 32, 144), 1, 0)) },
		"matmulInteger": func(m *model) *ir.Value {
			return m.lowBits(m.MatMul(m.lessZero(m.quantised(5, 144), 0), m.lessZero(m.bytes(ir.Uint8, 144, 32), 131)))
		},
		"winogradFilters": func(m *model) *ir.Value {
			return m.Conv(m.MoveAxis(m.input(1, 14, 14, 16), -1, 1), dequantised(m, 32, 16, 3, 3), plain)
		},
	} {
		t.Run(kernel, func(t *testing.T) {
			expectKernel(t, check(t, describe), kernel)
			if bytes := compile(t, describe).WeightBytes; bytes > weights+512 {
				t.Errorf("%d weights take %d bytes", weights, bytes)
			}
		})
	}
}

func TestIntegerDepthwiseIsExact(t *testing.T) {
	expectKernel(t, check(t, func(m *model) *ir.Value {
		x, w := m.lessZero(m.quantised(1, 5, 11, 16), 3), m.lessZero(m.bytes(ir.Int8, 16, 1, 3, 3), -2)
		return m.lowBits(m.Conv(m.MoveAxis(x, -1, 1), w, ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 16}))
	}), "depthwise_")
}

func TestIntegerWinogradIsExact(t *testing.T) {
	for _, c := range []struct {
		input, filters []int
		zero           float64
	}{
		{[]int{1, 9, 9, 64}, []int{44, 64, 3, 3}, 0},
		{[]int{1, dynamic(6), dynamic(11), 48}, []int{32, 48, 3, 3}, -3},
		{[]int{1, 1, 61, 128}, []int{96, 128, 1, 3}, 0},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			expectKernel(t, check(t, func(m *model) *ir.Value {
				x, w := m.MoveAxis(m.lessZero(m.quantised(c.input...), 0), -1, 1), m.lessZero(m.bytes(ir.Int8, c.filters...), c.zero)
				return m.lowBits(m.Conv(x, w, ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 1}))
			}), "winogradFilters")
		})
	}
}

func TestByteProductsAreExact(t *testing.T) {
	// The activations, less a zero point that is constant, or that only the run knows.
	activations := map[string]func(m *model, sizes ...int) *ir.Value{
		"uint8": func(m *model, sizes ...int) *ir.Value { return m.lessZero(m.quantised(sizes...), 201) },
		"int8": func(m *model, sizes ...int) *ir.Value {
			return m.lessZero(m.Apply(ir.Quantize, m.input(sizes...), m.Scalar(ir.Float32, 1.0/256), m.Scalar(ir.Int8, 0)), -3)
		},
		"run-time zero": func(m *model, sizes ...int) *ir.Value {
			return m.Sub(m.Cast(m.quantised(sizes...), ir.Int32), m.Cast(m.quantised(), ir.Int32))
		},
	}
	for name, input := range activations {
		for _, zero := range []float64{0, 100} {
			t.Run(fmt.Sprint(name, zero), func(t *testing.T) {
				expectKernel(t, check(t, func(m *model) *ir.Value {
					return m.lowBits(m.MatMul(input(m, dynamic(7), 150), m.lessZero(m.bytes(ir.Int8, 150, 37), zero)))
				}), "of bytes")
				expectKernel(t, check(t, func(m *model) *ir.Value {
					x := m.MoveAxis(input(m, 1, dynamic(4), 9, 7), -1, 1)
					x = m.Pad(x, m.Like(x, 0), dim.List(0, 0, 1, 2), dim.List(0, 0, 1, 0))
					w := m.lessZero(m.bytes(ir.Int8, 21, 7, 3, 3), zero)
					return m.lowBits(m.Conv(x, w, ir.Conv{Strides: []int{2, 1}, Dilations: []int{1, 2}, Groups: 1}))
				}), "of bytes")
			})
		}
	}
	for _, columns := range []int{1, 8} {
		expectKernel(t, check(t, func(m *model) *ir.Value {
			return m.lowBits(m.MatMul(m.lessZero(m.quantised(70, 1601), 9), m.lessZero(m.bytes(ir.Int8, 1601, columns), 0)))
		}), "of bytes")
	}
}
