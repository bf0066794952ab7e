package contract_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// model builds a program, and random inputs for it.
type model struct {
	*ir.Builder
	random  *rand.Rand
	inputs  []*ir.Tensor
	symbols map[int]dim.Dim
}

func (m *model) noise(shape ...int) *ir.Tensor {
	t := ir.NewTensor(ir.Float32, shape...)
	for i := range t.Len() {
		t.SetFloat(i, 2*m.random.Float64()-1)
	}
	return t
}

func (m *model) weights(shape ...int) *ir.Value { return m.Const(m.noise(shape...)) }

// dynamic marks a size that only a run knows.
func dynamic(size int) int { return ^size }

func (m *model) input(sizes ...int) *ir.Value {
	shape, actual := dim.List(sizes...), slices.Clone(sizes)
	for i, size := range sizes {
		if size < 0 {
			if _, ok := m.symbols[size]; !ok {
				m.symbols[size] = m.Program.NewSize()
			}
			shape[i], actual[i] = m.symbols[size], ^size
		}
	}
	m.inputs = append(m.inputs, m.noise(actual...))
	return m.Region.NewParam(ir.TypeOf(ir.Float32, shape...))
}

func build(describe func(*model) *ir.Value) *model {
	m := &model{Builder: ir.NewProgram(), random: rand.New(rand.NewPCG(1, 2)), symbols: map[int]dim.Dim{}}
	m.Region.Results = []*ir.Value{describe(m)}
	return m
}

func compile(t *testing.T, describe func(*model) *ir.Value) *plan.Plan {
	t.Helper()
	return compileAt(t, 0, describe)
}

func compileAt(t *testing.T, precision int, describe func(*model) *ir.Value) *plan.Plan {
	t.Helper()
	program := build(describe).Program
	if err := pipeline.Run(program, pipeline.Options{Level: 2, Precision: precision}); err != nil {
		t.Fatal(err)
	}
	p, err := plan.Build(program)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// check compares a program's kernels on every machine, and their definitions, with the
// plain loops of package rt. It returns the kernels' names and descriptions.
func check(t *testing.T, describe func(*model) *ir.Value) string {
	t.Helper()
	reference := build(describe)
	want, err := reference.Program.Eval(reference.inputs)
	if err != nil {
		t.Fatal(err)
	}
	p := compile(t, describe)
	kernels := kernelsOf(p)
	compare := func(how string, got []*ir.Tensor, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v\n%s", how, err, kernels)
		}
		largest := 1.0
		for i := range want[0].Len() {
			if v := math.Abs(want[0].Float(i)); v > largest && !math.IsInf(v, 0) {
				largest = v
			}
		}
		for i := range want[0].Len() {
			g, w := got[0].Float(i), want[0].Float(i)
			if same := g == w || math.Abs(g-w) <= 2e-5*largest || math.IsNaN(g) && math.IsNaN(w); !same {
				t.Fatalf("%s: element %d of %v is %v, want %v\n%s", how, i, want[0].Shape, g, w, kernels)
			}
		}
	}
	got, err := p.Program.Eval(reference.inputs)
	compare("definition", got, err)
	for _, machine := range vectest.MachinesFor(p.Kernels...) {
		got, err := plantest.Runner{Machine: machine}.Run(p, reference.inputs...)
		compare(machine.Name, got, err)
		if machine == target.AVX2 {
			scattered, err := plantest.Runner{Machine: machine, Scatter: true}.Run(p, reference.inputs...)
			if err != nil || !scattered[0].Equal(got[0]) {
				t.Fatalf("the order of shares changes the result: %v\n%s", err, kernels)
			}
		}
	}
	return kernels
}

func kernelsOf(p *plan.Plan) string {
	var kernels strings.Builder
	for _, k := range p.Kernels {
		kernels.WriteString(k.Name + " " + k.Doc + "\n")
	}
	return kernels.String()
}

func expectKernel(t *testing.T, kernels, want string) {
	t.Helper()
	if !strings.Contains(kernels, want) {
		t.Errorf("no kernel mentions %q:\n%s", want, kernels)
	}
}

func TestMatMulAroundTileEdges(t *testing.T) {
	for i, rows := range []int{1, 2, 5, 6, 7, 13, 25} {
		for j, columns := range []int{1, 3, 8, 15, 16, 17, 24, 40, 70} {
			depth := []int{1, 3, 8, 13, 37}[(i+j)%5]
			t.Run(fmt.Sprint(rows, depth, columns), func(t *testing.T) {
				check(t, func(m *model) *ir.Value {
					return m.Add(m.MatMul(m.input(rows, depth), m.weights(depth, columns)), m.weights(columns))
				})
			})
		}
	}
}

func TestMatMulWithAnyRowCount(t *testing.T) {
	for rows := range 15 {
		for _, depth := range []int{5, 97} {
			t.Run(fmt.Sprint(rows, depth), func(t *testing.T) {
				check(t, func(m *model) *ir.Value { return m.MatMul(m.input(dynamic(rows), depth), m.weights(depth, 16)) })
			})
		}
	}
}

func TestMatMulOfTwoInputs(t *testing.T) {
	for _, size := range [][3]int{
		{7, 9, 19}, {1, 40, 11}, {9, 33, 1}, {1, 20, 1}, {dynamic(5), dynamic(0), dynamic(3)},
		{dynamic(7), 12, dynamic(21)}, {dynamic(8), dynamic(11), 16}, {1, dynamic(27), dynamic(10)},
	} {
		rows, depth, columns := size[0], size[1], size[2]
		for transposed := range 4 {
			t.Run(fmt.Sprint(size, transposed), func(t *testing.T) {
				check(t, func(m *model) *ir.Value {
					matrix := func(transposed bool, rows, columns int) *ir.Value {
						if transposed {
							return m.Transpose(m.input(columns, 2, rows), 1, 2, 0)
						}
						return m.input(2, rows, columns)
					}
					return m.MatMul(matrix(transposed&1 != 0, rows, depth), matrix(transposed&2 != 0, depth, columns))
				})
			})
		}
	}
}

func TestMatMulForms(t *testing.T) {
	for name, describe := range map[string]func(*model) *ir.Value{
		"constant on the left":        func(m *model) *ir.Value { return m.MatMul(m.weights(20, 9), m.input(3, 9, 18)) },
		"batched weights":             func(m *model) *ir.Value { return m.MatMul(m.input(2, 1, 5, 9), m.weights(3, 9, 18)) },
		"several blocks":              func(m *model) *ir.Value { return m.MatMul(m.input(dynamic(8), 260), m.weights(260, 100)) },
		"panels copied":               func(m *model) *ir.Value { return m.MatMul(m.input(2, 33, dynamic(5)), m.input(2, dynamic(5), 259)) },
		"panels copied under weights": func(m *model) *ir.Value { return m.MatMul(m.weights(36, 7), m.input(7, dynamic(43))) },
		"many rows":                   func(m *model) *ir.Value { return m.MatMul(m.input(601, 12), m.weights(12, 16)) },
		"long epilogue": func(m *model) *ir.Value {
			return m.Apply(ir.Tanh, m.Add(m.MatMul(m.input(11, 9), m.weights(9, 21)), m.input(11, 21)))
		},
		"transposed residual": func(m *model) *ir.Value {
			return m.Add(m.MatMul(m.input(dynamic(11), 9), m.weights(9, 21)), m.Transpose(m.input(21, dynamic(11)), 1, 0))
		},
	} {
		t.Run(name, func(t *testing.T) { check(t, describe) })
	}
}

func TestDeepProductsGoInParts(t *testing.T) {
	for name, c := range map[string]struct {
		describe func(*model) *ir.Value
		kernel   string
	}{
		"weights": {func(m *model) *ir.Value {
			return m.Apply(ir.Max, m.Add(m.MatMul(m.input(dynamic(3), 6151), m.weights(6151, 31)), m.weights(31)), m.input(dynamic(3), 31))
		}, "sums 1537 products for each of size by 31"},
		"half-precision weights": {func(m *model) *ir.Value {
			return m.MatMul(m.input(dynamic(2), 4800), m.Const(m.Apply(ir.RoundHalf, m.weights(4800, 16)).Constant()))
		}, "sums 1600 products"},
		"two inputs": {func(m *model) *ir.Value { return m.MatMul(m.input(dynamic(2), 4800), m.input(4800, 16)) }, "sums 1600 products"},
		"convolution": {convCase{input: []int{1, 520, dynamic(5), 3}, filters: []int{16, 520, 3, 3}, stride: 2, dilation: 1, groups: 1, channelsLast: true}.describe(true),
			"sums 1560 products"},
	} {
		t.Run(name, func(t *testing.T) { expectKernel(t, check(t, c.describe), c.kernel) })
	}
}

func TestHalfPrecisionWeightsStayHalf(t *testing.T) {
	describe := func(m *model) *ir.Value {
		return m.MatMul(m.input(7, 64), m.Const(m.Apply(ir.RoundHalf, m.weights(64, 48)).Constant()))
	}
	check(t, describe)
	if bytes := compile(t, describe).WeightBytes; bytes > 2*64*48+64 {
		t.Errorf("the weights take %d bytes", bytes)
	}
}

type convCase struct {
	input, filters           []int
	stride, dilation, groups int
	channelsLast             bool
	kernel                   string // part of the name or description of a kernel
}

func (c convCase) describe(constant bool) func(m *model) *ir.Value {
	return func(m *model) *ir.Value {
		var x *ir.Value
		if c.channelsLast {
			x = m.MoveAxis(m.input(slices.Concat(c.input[:1], c.input[2:], c.input[1:2])...), -1, 1)
		} else {
			x = m.input(c.input...)
		}
		w, spatial := m.input, len(c.input)-2
		if constant {
			w = m.weights
		}
		y := m.Conv(x, w(c.filters...), ir.Conv{
			Strides: slices.Repeat([]int{c.stride}, spatial), Dilations: slices.Repeat([]int{c.dilation}, spatial), Groups: c.groups,
		})
		y = m.Apply(ir.Max, m.Add(y, m.Along(m.weights(c.filters[0]), 1, y.Rank())), m.Like(y, -1))
		if c.channelsLast {
			return m.MoveAxis(y, 1, -1)
		}
		return y
	}
}

func TestConv(t *testing.T) {
	for _, c := range []convCase{
		{[]int{1, 3, 9, 17}, []int{16, 3, 3, 3}, 2, 1, 1, false, "conv_"},
		{[]int{2, 5, 4, 9}, []int{24, 5, 3, 3}, 1, 1, 1, true, "conv_"},
		{[]int{1, 6, 7, 7}, []int{17, 6, 1, 1}, 2, 1, 1, true, "conv_"},
		{[]int{1, 4, 6, 11}, []int{16, 2, 2, 3}, 1, 2, 2, true, "conv_"},
		{[]int{1, 2, 3, 4, 5}, []int{8, 2, 2, 2, 2}, 1, 1, 1, false, "conv_"},
		{[]int{dynamic(2), 4, dynamic(5), dynamic(13)}, []int{16, 4, 3, 3}, 1, 1, 1, true, "conv_"},
		{[]int{1, 16, 5, 21}, []int{16, 1, 3, 3}, 1, 1, 16, true, "depthwise_"},
		{[]int{1, 20, 7, 23}, []int{20, 1, 5, 5}, 2, 1, 20, true, "depthwise_"},
		{[]int{dynamic(1), 8, dynamic(6), dynamic(19)}, []int{8, 1, 3, 3}, 1, 2, 8, true, "depthwise_"},
		{[]int{1, 3, 12, 35}, []int{3, 1, 3, 3}, 1, 1, 3, false, "depthwisePlanar"},
		{[]int{1, 3, 4, 35}, []int{6, 1, 3, 3}, 2, 1, 3, false, "conv"},
		{[]int{1, 4, 13, 29}, []int{1, 4, 5, 3}, 1, 1, 1, false, "conv"},
		{[]int{1, 4, dynamic(6), dynamic(29)}, []int{2, 4, 3, 3}, 1, 1, 1, false, "convPlanar"},
		{[]int{1, 1, 150}, []int{1, 1, 67}, 2, 1, 1, false, "dot products"},
		{[]int{1, 33, dynamic(4), dynamic(13)}, []int{1, 33, 3, 3}, 1, 1, 1, true, "dot products"},
	} {
		t.Run(fmt.Sprint(c.input, c.filters), func(t *testing.T) {
			expectKernel(t, check(t, c.describe(true)), c.kernel)
			check(t, c.describe(false))
		})
	}
}

func TestBandMatrixSkipsZerosButNotNaN(t *testing.T) {
	const depth, columns = 101, 43
	for _, rows := range []int{1, 3, dynamic(19)} {
		for _, special := range []float64{1, math.NaN(), math.Inf(-1)} {
			t.Run(fmt.Sprint(rows, special), func(t *testing.T) {
				expectKernel(t, check(t, func(m *model) *ir.Value {
					band := m.noise(depth, columns)
					for i := range band.Len() {
						if k, column := i/columns, i%columns; column < 8 || k < 2*column+9 || k > 2*column+16 {
							band.SetFloat(i, 0)
						}
					}
					x := m.input(rows, depth)
					m.inputs[0].SetFloat(m.inputs[0].Len()-50, special)
					return m.MatMul(x, m.Const(band))
				}), "skipping zeros")
			})
		}
	}
}

func TestDilatedConvSkipsPadding(t *testing.T) {
	for _, size := range [][2]int{{5, 16}, {dynamic(3), dynamic(17)}, {dynamic(14), dynamic(1)}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			const channels = 48
			kernels := check(t, func(m *model) *ir.Value {
				x := m.MoveAxis(m.input(1, size[0], size[1], channels), -1, 1)
				x = m.Pad(x, m.Like(x, 0), dim.List(0, 0, 12, 13), dim.List(0, 0, 13, 11))
				return m.Conv(x, m.weights(8, channels, 3, 3), ir.Conv{Strides: []int{1, 1}, Dilations: []int{12, 12}, Groups: 1})
			})
			expectKernel(t, kernels, fmt.Sprintf("sums %d products", channels))
		})
	}
}

func TestFewRowsTimesATransposedMatrix(t *testing.T) {
	for _, rows := range []int{0, 1, 3, 5} {
		expectKernel(t, check(t, func(m *model) *ir.Value {
			return m.MatMul(m.input(dynamic(rows), 128), m.Transpose(m.input(130, 128), 1, 0))
		}), "dot products")
	}
}
