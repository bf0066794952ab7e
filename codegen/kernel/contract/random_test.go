package contract_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// TestRandomConvs tries a few convolutions of every kind, or many with ONNXC_FULL=1.
func TestRandomConvs(t *testing.T) {
	count := 12
	if os.Getenv("ONNXC_FULL") != "" {
		count = 600
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			check(t, func(m *model) *ir.Value { return m.randomConv(rand.New(rand.NewPCG(uint64(seed), 7))) })
		})
	}
}

func (m *model) randomConv(r *rand.Rand) *ir.Value {
	among := func(choices ...int) int { return choices[r.IntN(len(choices))] }
	sometimesDynamic := func(size int) int { return among(size, size, dynamic(size)) }
	conv := ir.Conv{Groups: among(1, 1, 1, 2, 9)}
	channels, filters := among(1, 2, 3, 8, 18, 33), among(1, 2, 7, 16, 25, 41)
	if conv.Groups > 2 {
		channels, filters = among(1, 1, 2), among(1, 1, 3)
	}
	input, weights := []int{sometimesDynamic(among(0, 1, 1, 1, 1, 2))}, []int{conv.Groups * filters, channels}
	pads := dim.List(0, 0)
	for _, longest := range [][]int{{40}, {6, 14}, {12, 3}, {2, 3, 5}}[among(0, 1, 1, 2, 3)] {
		taps, stride, dilation := among(1, 2, 3, 3, 3, 5), among(1, 1, 1, 1, 2, 3), among(1, 1, 1, 1, 1, 2)
		input = append(input, sometimesDynamic(r.IntN(longest)*stride+(taps-1)*dilation+1))
		weights, pads = append(weights, taps), append(pads, dim.Of(among(0, 0, 1)))
		conv.Strides, conv.Dilations = append(conv.Strides, stride), append(conv.Dilations, dilation)
	}
	axis, whole, constant := among(1, len(input)), r.IntN(3) == 0, r.IntN(5) > 0
	input = slices.Insert(input, axis, conv.Groups*channels)
	var x, w *ir.Value
	switch {
	case whole && constant:
		x, w = m.lessZero(m.quantised(input...), 5), m.lessZero(m.bytes(ir.Int8, weights...), float64(among(0, 9)))
	case whole:
		x, w = m.lessZero(m.quantised(input...), 5), m.lessZero(m.quantised(weights...), 100)
	case constant:
		x, w = m.input(input...), m.weights(weights...)
	default:
		x, w = m.input(input...), m.input(weights...)
	}
	y := m.MoveAxis(m.Conv(m.Pad(m.MoveAxis(x, axis, 1), m.Like(x, 0), pads, pads), w, conv), 1, axis)
	if whole {
		return m.lowBits(y)
	}
	y = m.Add(y, m.Along(m.weights(weights[0]), axis, y.Rank()))
	return m.Mul(y, m.Apply([]ir.Fn{ir.Abs, ir.Sigmoid}[r.IntN(2)], y))
}
