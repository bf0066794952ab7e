package cells_test

import (
	"math"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/cells"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

type layer struct {
	ir.Recurrence
	hidden, extras, siblings, gap int
	lengths                       []int32
	inBytes, rounded              bool
}

var (
	sigmoid, tanh = ir.Activation{Kind: ir.ActSigmoid}, ir.Activation{Kind: ir.ActTanh}
	both          = []bool{false, true}
)

func weights(seed, hidden int, shape ...int) kernel.Operand {
	t := launchtest.Random(seed, ir.Float32, shape...)
	for i := range t.Len() {
		t.SetFloat(i, t.Float(i)/float64(hidden+1))
	}
	return kernel.Weights(t)
}

func (l layer) newCase(steps, batch dim.Dim) *launchtest.Case {
	if l.Activations == nil {
		l.Activations = map[ir.Cell][]ir.Activation{ir.RNN: {tanh}, ir.GRU: {sigmoid, tanh}, ir.LSTM: {sigmoid, tanh, tanh}}[l.Cell]
	}
	directions, width := len(l.Reverse), l.Cell.Gates()*l.hidden
	l.Activations = slices.Repeat(l.Activations, directions)
	op, c := &cells.Cells{Rounded: l.rounded}, &launchtest.Case{Tolerance: 1e-5}
	if l.rounded {
		c.Tolerance = 3e-4
	}
	h, memory := []dim.Dim{dim.Of(directions), batch, dim.Of(l.hidden)}, dim.List(0, 0, 0)
	if l.Cell == ir.LSTM {
		memory = h
	}
	for i := range 1 + l.siblings {
		op.Layers = append(op.Layers, &l.Recurrence)
		recurrent, scales := weights(i, l.hidden, directions, width, l.hidden), weights(0, 0, 0)
		if l.inBytes {
			bytes := launchtest.Random(i, ir.Uint8, directions, width, l.hidden)
			for j := range bytes.Len() {
				recurrent.Buffer.Data.SetFloat(j, bytes.Float(j)-100)
			}
			scales = weights(i, 255*l.hidden, directions, width)
		}
		c.Inputs = append(c.Inputs, kernel.Temp(ir.Float32, steps, batch, h[0], dim.Of(width)),
			recurrent, weights(i+9, 1, directions, l.extras*l.hidden),
			kernel.Weights(ir.VectorOf(l.lengths...)), launchtest.Laid(ir.Float32, h, []int{2, 0, 1}, 0), kernel.Temp(ir.Float32, memory...), scales)
		c.Outputs = append(c.Outputs, launchtest.Laid(ir.Float32, []dim.Dim{steps, batch, h[0], h[2]}, ir.Iota(4), l.gap),
			launchtest.Laid(ir.Float32, h, ir.Iota(3), l.gap), kernel.Temp(ir.Float32, memory...))
	}
	c.Op, c.Launches = op, op.Launches(c.Inputs, c.Outputs)
	return c
}

func (l layer) check(t *testing.T, c *launchtest.Case, symbols ...int) {
	t.Helper()
	if err := c.Check(symbols...); err != nil {
		t.Errorf("%+v: %v", l, err)
	}
}

var kinds = []layer{
	{Recurrence: ir.Recurrence{Cell: ir.RNN, Reverse: []bool{true}}},
	{Recurrence: ir.Recurrence{Cell: ir.GRU, Reverse: both}},
	{Recurrence: ir.Recurrence{Cell: ir.GRU, Reverse: both, LinearBeforeReset: true}, extras: 1, gap: 1},
	{Recurrence: ir.Recurrence{Cell: ir.LSTM, Reverse: []bool{false}, CoupleGates: true}},
	{Recurrence: ir.Recurrence{Cell: ir.LSTM, Reverse: both, Clip: 1}, extras: 3},
}

func TestSizes(t *testing.T) {
	t.Parallel()
	for _, l := range kinds {
		for _, l.hidden = range []int{1, 3, 4, 8, 11, 16, 17, 35} {
			l.check(t, l.newCase(dim.Of(3), dim.Of(1+l.hidden%4)))
		}
	}
}

func TestRunTimeSizes(t *testing.T) {
	t.Parallel()
	for _, l := range kinds[1:4] {
		for _, l.hidden = range []int{4, 18} {
			c := l.newCase(dim.Size(0), dim.Size(1))
			for _, sizes := range [][]int{{0, 2}, {2, 0}, {2, 14}} {
				l.check(t, c, sizes...)
			}
		}
	}
}

func TestSiblingsShareLanes(t *testing.T) {
	for _, l := range kinds {
		for _, l.hidden = range []int{2, 4, 7} {
			l.siblings = 1
			l.check(t, l.newCase(dim.Of(4), dim.Of(2)))
		}
	}
}

func TestLengths(t *testing.T) {
	for _, l := range kinds {
		l.hidden, l.lengths = 5, []int32{3, 0, 1, 4}
		l.check(t, l.newCase(dim.Of(4), dim.Of(4)))
	}
}

func TestQuantizedState(t *testing.T) {
	l := kinds[4]
	l.hidden, l.QuantizeHidden = 9, true
	l.check(t, l.newCase(dim.Of(2), dim.Of(13)))
}

func TestNarrowWeights(t *testing.T) {
	t.Parallel()
	for i, l := range kinds {
		for _, form := range []layer{{inBytes: true}, {rounded: true}, {inBytes: true, rounded: true}} {
			l.hidden, l.inBytes, l.rounded = 34+4*i, form.inBytes, form.rounded
			l.check(t, l.newCase(dim.Of(2), dim.Of(1+(i*5)%12)))
		}
	}
	l := kinds[4]
	l.inBytes, l.QuantizeHidden = true, true
	for _, l.hidden = range []int{34, 35} {
		c := l.newCase(dim.Of(2), dim.Of(3))
		l.check(t, c)
		constants := c.Launches[0].Operands[len(c.Launches[0].Operands)-1].Buffer.Data
		if count := c.Inputs[1].Buffer.Data.Len(); len(constants.Bytes()) > 2*count {
			t.Errorf("%d weights take %d bytes", count, len(constants.Bytes()))
		}
	}
}

func TestStatesThatCannotBeRounded(t *testing.T) {
	l := kinds[0]
	l.hidden, l.rounded = 36, true
	c := l.newCase(dim.Of(2), dim.Of(4))
	c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
		data := launchtest.Random(1, ir.Float32, shape...)
		if buffer == c.Inputs[4].Buffer { // which has its rows innermost
			for row, x := range []float64{math.Inf(1), math.NaN(), 1e30} {
				data.SetFloat(row, x)
			}
		}
		return data
	}
	l.check(t, c)
}

func TestActivations(t *testing.T) {
	for kind := range ir.ActSoftplus + 1 {
		l := kinds[0]
		l.hidden, l.Activations = 8, []ir.Activation{{Kind: kind, Alpha: 0.3, Beta: 0.6}}
		l.check(t, l.newCase(dim.Of(2), dim.Of(2)))
	}
}

func TestLongSequencesTakeRounds(t *testing.T) {
	t.Parallel()
	for _, size := range []struct{ hidden, steps int }{{4, 2500}, {96, 50}} {
		l := kinds[4]
		l.hidden = size.hidden
		c := l.newCase(dim.Of(size.steps), dim.One)
		if rounds, _ := c.Launches[0].Rounds.Const(); rounds < 2 {
			t.Errorf("%d steps of %d units take %d rounds", size.steps, size.hidden, rounds)
		}
		c.Machines = []target.Machine{target.AVX2}
		l.check(t, c)
	}
}
