package contract_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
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

func TestFewPixelsSkipLargeTransformedFilters(t *testing.T) {
	c := convCase{[]int{1, 256, dynamic(3), dynamic(4)}, []int{240, 256, 3, 3}, 1, 1, 1, true, "winogradProducts"}
	kernels := check(t, c.describe(true))
	expectKernel(t, kernels, c.kernel)
	expectKernel(t, kernels, "conv_1")
}

func TestWinogradKeepsFiltersHalf(t *testing.T) {
	describe := func(m *model) *ir.Value {
		w := m.Const(m.Apply(ir.RoundHalf, m.weights(32, 16, 3, 3)).Constant())
		return m.Conv(m.MoveAxis(m.input(1, 14, 14, 16), -1, 1), w, unitStrides)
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

// unitStrides is a plain convolution of an image.
var unitStrides = ir.Conv{Strides: []int{1, 1}, Dilations: []int{1, 1}, Groups: 1}

// The image has a block that is filled with one value, and a single pixel of it. Each result must be
// as exact as its own window allows, and so 0 where that is all zeros.
func TestWinogradErrorFollowsTheWindow(t *testing.T) {
	for _, c := range []struct{ input, filters []int }{
		{[]int{1, 15, 13, 16}, []int{20, 16, 3, 3}},
		{[]int{1, dynamic(11), dynamic(14), 16}, []int{8, 16, 3, 3}},
		{[]int{1, 1, 83, 32}, []int{32, 32, 1, 5}},
	} {
		for _, fill := range []float64{0, 1e4, -1e9, 1e36} {
			t.Run(fmt.Sprint(c.input, fill), func(t *testing.T) {
				// With absolute set, the program gives the sums of the products' sizes.
				describe := func(absolute bool) func(m *model) *ir.Value {
					return func(m *model) *ir.Value {
						x, w := m.MoveAxis(m.input(c.input...), -1, 1), m.weights(c.filters...)
						image := m.inputs[0]
						for i := range image.Len() {
							pixel := i / image.Shape[3]
							if row, column := pixel/image.Shape[2], pixel%image.Shape[2]; row < 6 && column >= 7 && column < 13 || pixel == 70 {
								image.SetFloat(i, fill)
							}
						}
						if absolute {
							x, w = m.Apply(ir.Abs, x), m.Apply(ir.Abs, w)
						}
						return m.MoveAxis(m.Conv(x, w, unitStrides), 1, -1)
					}
				}
				evaluate := func(m *model) *ir.Tensor {
					results, err := m.Program.Eval(m.inputs)
					if err != nil {
						t.Fatal(err)
					}
					return results[0]
				}
				reference, p := build(describe(false)), compile(t, describe(false))
				want, sizes := evaluate(reference), evaluate(build(describe(true)))
				expectKernel(t, p.Kernels[len(p.Kernels)-1].Name, "winograd")
				for _, machine := range vectest.MachinesFor(p.Kernels...) {
					got, err := plantest.Runner{Machine: machine}.Run(p, reference.inputs...)
					if err != nil {
						t.Fatal(err)
					}
					for i := range want.Len() {
						if g, w := got[0].Float(i), want.Float(i); !(math.Abs(g-w) <= 1e-5*sizes.Float(i)) {
							t.Fatalf("%s: element %d is %v, want %v", machine.Name, i, g, w)
						}
					}
				}
			})
		}
	}
}

func TestHandMadeFiltersKeepPlainSums(t *testing.T) {
	const channels, taps = 16, 9
	for name, change := range map[string]func(i int, w float64) float64{
		"trained":     func(_ int, w float64) float64 { return w },
		"whole":       func(_ int, w float64) float64 { return math.Round(50 * w) },
		"mean":        func(int, float64) float64 { return 1.0 / (channels * taps) },
		"masked":      func(i int, w float64) float64 { return w * float64(min(taps-1-i%taps, 1)) },
		"one channel": func(i int, w float64) float64 { return w * float64(min(i/((channels-1)*taps), 1)) },
	} {
		p := compile(t, func(m *model) *ir.Value {
			w := m.noise(20, channels, 3, 3)
			for i := range w.Len() {
				w.SetFloat(i, change(i, w.Float(i)))
			}
			return m.MoveAxis(m.Conv(m.MoveAxis(m.input(1, 15, 13, channels), -1, 1), m.Const(w), unitStrides), 1, -1)
		})
		if kernel := p.Kernels[len(p.Kernels)-1].Name; strings.HasPrefix(kernel, "winograd") != (name == "trained") {
			t.Errorf("%s filters get the kernel %s", name, kernel)
		}
	}
}
