package attention

import (
	"math"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var capped = ir.Expr{Results: []int{5}, Terms: []ir.Term{
	{Kind: ir.InputTerm, Elem: ir.Float32},
	{Kind: ir.InputTerm, Elem: ir.Float32, Input: 1},
	{Kind: ir.ConstTerm, Elem: ir.Float32, Value: 3},
	{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Tanh, Args: []int{0}},
	{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Mul, Args: []int{3, 2}},
	{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Add, Args: []int{4, 1}},
}}

// maskedCase has one mask for both heads. change may alter the queries, keys and values, whose rows have a gap.
func maskedCase(op *Op, size int, penalty func(query, key int) float64, change func(operand, row int, x float64) float64) *launchtest.Case {
	c := newCase(op, dim.Size(0), dim.Size(1), size, size, 0, 1, 2)
	mask := kernel.Temp(op.Score.Terms[1].Elem, dim.Size(0), dim.Size(1))
	mask.Shape, mask.Strides = c.Inputs[3].Shape, []dim.Dim{dim.Size(1), dim.Zero, dim.One}
	c.Inputs[3] = mask
	c.Machines = []target.Machine{target.Portable, target.AVX2, target.AVX512VNNI, target.NEON}
	c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
		data := launchtest.Random(shape[0], buffer.Elem, shape...)
		for i := range data.Len() {
			if buffer == mask.Buffer {
				data.SetFloat(i, penalty(i/shape[1], i%shape[1]))
			}
			for operand := range output {
				if buffer == c.Inputs[operand].Buffer && change != nil {
					data.SetFloat(i, change(operand, i/(2*(size+1)), data.Float(i)))
				}
			}
		}
		return data
	}
	return c
}

// window shows each query a block of its own and a little more, but one query nothing.
func window(shown, hidden float64) func(query, key int) float64 {
	return func(query, key int) float64 {
		if query != 34 && key >= blockKeys-query && key < 2*blockKeys {
			return shown
		}
		return hidden
	}
}

func TestWindowsOfAnySpelling(t *testing.T) {
	sizes := [][]int{{1, 3*blockKeys + 5}, {35, 2*blockKeys + 5}}
	for _, hidden := range []float64{math.Inf(-1), -math.MaxFloat32, lowestFloat16, -2} {
		check(t, maskedCase(&Op{Scale: 0.5, Score: plusBias}, 2, window(0, hidden), nil), sizes...)
	}
	check(t, maskedCase(&Op{Scale: 0.5, Score: capped}, 2, window(0, -1e9), nil), sizes...)
	check(t, maskedCase(&Op{Scale: 0.5, Score: whereAllowed, ZeroUndefined: true}, 2, window(1, 0), nil), sizes...)
	check(t, maskedCase(&Op{Scale: 0.5, Score: whereAllowed}, 2, window(0, 0), nil), sizes...)
}

// A finite penalty hides nothing from a product that is greater still.
func TestProductsThatOutweighTheirPenalty(t *testing.T) {
	for _, penalty := range []float64{-1e4, -1e5, -1e9} {
		loud := func(operand, row int, x float64) float64 {
			if operand == keys && row == 2*blockKeys+1 {
				return -10 * penalty
			}
			return math.Abs(x) + 1
		}
		check(t, maskedCase(&Op{Scale: 1, Score: plusBias}, 2, window(0, penalty), loud), []int{1, 2*blockKeys + 5}, []int{17, 2*blockKeys + 5})
	}
}

func TestSingleStepLeavesHiddenBlocksUnread(t *testing.T) {
	for _, penalty := range []float64{math.Inf(-1), -math.MaxFloat32, lowestFloat16} {
		c := maskedCase(&Op{Scale: 1, Score: plusBias}, 2, window(0, penalty), nil)
		c.Poison = func(buffer *kernel.Buffer, data *ir.Tensor) {
			if buffer == c.Inputs[keys].Buffer || buffer == c.Inputs[values].Buffer {
				data.SetFloat(0, math.NaN())
				data.SetFloat(data.Len()-2, math.NaN())
			}
		}
		check(t, c, []int{1, 2*blockKeys + 5})
	}
}

func TestRoundedAttention(t *testing.T) {
	for name, change := range map[string]func(operand, row int, x float64) float64{
		"plain":                            nil,
		"all alike, for the greatest sums": func(int, int, float64) float64 { return 0.5 },
		"zeros":                            func(operand, row int, x float64) float64 { return x * float64((row+operand)%2) },
		"tiny":                             func(_, _ int, x float64) float64 { return x * 1e-30 },
		"loud but hidden": func(operand, row int, x float64) float64 {
			if operand != queries && row == 3 {
				return 1e9
			}
			return x
		},
		"not finite": func(operand, row int, x float64) float64 {
			if operand == queries && row == 2 || operand == values && row == blockKeys && x > 1.5 {
				return math.Inf(1)
			}
			return x
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := maskedCase(&Op{Scale: 0.2, Score: plusBias, Rounded: true}, 26, func(_, key int) float64 {
				if key == 3 {
					return math.Inf(-1)
				}
				return 0
			}, change)
			c.Tolerance, c.Machines = 5e-4, []target.Machine{target.AVX2, target.AVX512VNNI}
			check(t, c, []int{9, blockKeys + 5})
			if name == "plain" {
				c.Machines = nil
				check(t, c, []int{1, 3}, []int{33, 1}, []int{9, 0})
			}
		})
	}
}
