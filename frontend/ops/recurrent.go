package ops

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var recurrentOperators = []lowering.Operator{
	{Name: "RNN", Since: 1, Lower: recurrent(ir.RNN)},
	{Name: "GRU", Since: 1, Lower: recurrent(ir.GRU)},
	{Name: "LSTM", Since: 1, Lower: recurrent(ir.LSTM)},
}

func recurrent(cell ir.Cell) func(*lowering.Node) {
	return func(n *lowering.Node) {
		w := n.InRank(1, 3)
		LowerRecurrent(n, cell, RecurrentWeights{
			Recurrence: n.InRank(2, 3),
			Project: func(rows *ir.Value, directions, width dim.Dim) *ir.Value {
				stacked := n.Flatten(n.Conform(w, []dim.Dim{directions, width, rows.Dim(-1)}, "W"), 0, 2)
				return n.MatMul(rows, n.Transpose(stacked, 1, 0))
			},
		})
	}
}

// RecurrentWeights stands for inputs 1 and 2 of a recurrent operator.
type RecurrentWeights struct {
	// Project multiplies [rows, inputs] by the input weights, giving [rows, directions*width].
	Project        func(rows *ir.Value, directions, width dim.Dim) *ir.Value
	Recurrence     *ir.Value // [directions, width, hidden], where width is gates*hidden
	QuantizeHidden bool      // see ir.Recurrence
}

// LowerRecurrent lowers an operator whose other inputs, attributes and outputs are those of
// RNN, GRU or LSTM.
func LowerRecurrent(n *lowering.Node, cell ir.Cell, weights RecurrentWeights) {
	op := recurrenceAttributes(n, cell)
	op.QuantizeHidden = weights.QuantizeHidden
	batchFirst := n.Flag("layout")
	swap := func(v *ir.Value) *ir.Value {
		if batchFirst {
			return n.Transpose(v, 1, 0, 2)
		}
		return v
	}
	x := swap(n.InRank(0, 3))
	steps, batch, directions, hidden := x.Shape[0], x.Shape[1], dim.Of(len(op.Reverse)), weights.Recurrence.Shape[2]
	if n.HasAttr("hidden_size") {
		hidden = dim.Of(n.Int("hidden_size", 0))
	}
	width := hidden.Times(cell.Gates())
	in := ir.RecurrenceInputs{Weights: n.Conform(weights.Recurrence, []dim.Dim{directions, width, hidden}, "R")}
	in.Projected = weights.Project(n.Flatten(x, 0, 2), directions, width)
	if n.Has(3) {
		bias := n.Conform(n.In(3), []dim.Dim{directions, width.Times(2)}, "B")
		outer, inner := n.Slice(bias, 1, dim.Zero, width), n.Slice(bias, 1, width, width)
		if op.LinearBeforeReset {
			in.Extra = n.Slice(inner, 1, hidden.Times(2), hidden)
			inner = n.Concat(1, n.Slice(inner, 1, dim.Zero, hidden.Times(2)), n.Full(bias.Elem, 0, directions, hidden))
		}
		in.Projected = n.Add(in.Projected, n.Flatten(n.Add(outer, inner), 0, 2))
	}
	in.Projected = n.Reshape(in.Projected, steps, batch, directions, width)
	if n.Has(4) {
		in.Lengths = n.Cast(n.Conform(n.In(4), []dim.Dim{batch}, "sequence_lens"), ir.Int32)
	}
	state := func(i int, name string) *ir.Value {
		if !n.Has(i) {
			return n.Full(x.Elem, 0, directions, batch, hidden)
		}
		return n.Conform(swap(n.InRank(i, 3)), []dim.Dim{directions, batch, hidden}, name)
	}
	in.H = state(5, "initial_h")
	if cell == ir.LSTM {
		in.C = state(6, "initial_c")
		if n.Has(7) {
			in.Extra = n.Conform(n.In(7), []dim.Dim{directions, hidden.Times(3)}, "P")
		}
	}
	y, h, c := n.Recurrence(op, in)
	if batchFirst {
		y = n.Transpose(y, 1, 0, 2, 3)
	} else {
		y = n.Transpose(y, 0, 2, 1, 3)
	}
	n.Out(y, swap(h))
	if cell == ir.LSTM {
		n.OutAt(2, swap(c))
	}
}

func recurrenceAttributes(n *lowering.Node, cell ir.Cell) *ir.Recurrence {
	n.Ignore("output_sequence")
	op := &ir.Recurrence{Cell: cell, Clip: float32(n.Float("clip", 0))}
	if n.HasAttr("clip") && !(op.Clip > 0) {
		ir.Failf("attribute \"clip\" is %v, but must be positive", op.Clip)
	}
	op.Reverse = map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.Choice("direction", "forward", "reverse", "bidirectional")]
	defaults := []string{"Tanh"}
	switch cell {
	case ir.GRU:
		defaults, op.LinearBeforeReset = []string{"Sigmoid", "Tanh"}, n.Flag("linear_before_reset")
	case ir.LSTM:
		defaults, op.CoupleGates = []string{"Sigmoid", "Tanh", "Tanh"}, n.Flag("input_forget")
	}
	names, count := n.Texts("activations"), len(defaults)*len(op.Reverse)
	switch {
	case len(names) == 0:
		names = slices.Repeat(defaults, len(op.Reverse))
	case cell == ir.RNN && len(names) == 2: // the specification's default, whatever the direction
		names = names[:count]
	case len(names) != count:
		ir.Failf("attribute \"activations\" has %d entries, but must have %d", len(names), count)
	}
	op.Activations = cellActivations(names, n.Floats("activation_alpha"), n.Floats("activation_beta"))
	return op
}

// cellActivationTable has each activation with its defaults, and how many parameters it takes.
var cellActivationTable = map[string]struct {
	defaults   ir.Activation
	parameters int
}{
	"sigmoid":         {ir.Activation{Kind: ir.ActSigmoid}, 0},
	"tanh":            {ir.Activation{Kind: ir.ActTanh}, 0},
	"relu":            {ir.Activation{Kind: ir.ActRelu}, 0},
	"affine":          {ir.Activation{Kind: ir.ActAffine, Alpha: 1}, 2},
	"leakyrelu":       {ir.Activation{Kind: ir.ActLeakyRelu, Alpha: 0.01}, 1},
	"thresholdedrelu": {ir.Activation{Kind: ir.ActThresholdedRelu, Alpha: 1}, 1},
	"scaledtanh":      {ir.Activation{Kind: ir.ActScaledTanh, Alpha: 1, Beta: 1}, 2},
	"hardsigmoid":     {ir.Activation{Kind: ir.ActHardSigmoid, Alpha: 0.2, Beta: 0.5}, 2},
	"elu":             {ir.Activation{Kind: ir.ActElu, Alpha: 1}, 1},
	"softsign":        {ir.Activation{Kind: ir.ActSoftsign}, 0},
	"softplus":        {ir.Activation{Kind: ir.ActSoftplus}, 0},
}

// cellActivations hands the alphas and betas, in order, to the activations that take them.
func cellActivations(names []string, alphas, betas []float32) []ir.Activation {
	var activations []ir.Activation
	for _, name := range names {
		entry, ok := cellActivationTable[strings.ToLower(name)]
		if !ok {
			ir.Failf("%q is not an activation of a recurrent operator", name)
		}
		a := entry.defaults
		if entry.parameters > 0 && len(alphas) > 0 {
			a.Alpha, alphas = alphas[0], alphas[1:]
		}
		if entry.parameters > 1 && len(betas) > 0 {
			a.Beta, betas = betas[0], betas[1:]
		}
		activations = append(activations, a)
	}
	return activations
}
