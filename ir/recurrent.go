package ir

import (
	"math"

	"github.com/onnxc/onnxc/ir/dim"
)

// Cell is a kind of recurrent cell. Its value is its number of gates, which are in ONNX's order.
type Cell int

// The kinds of cell.
const (
	RNN  Cell = 1
	GRU  Cell = 3 // update, reset, candidate
	LSTM Cell = 4 // input, output, forget, candidate
)

// Activation is a gate's function.
type Activation struct {
	Kind        ActivationKind
	Alpha, Beta float32
}

// ActivationKind numbers the functions as rt/kernels does.
type ActivationKind int

// The kinds of activation.
const (
	ActSigmoid ActivationKind = iota
	ActTanh
	ActRelu
	ActAffine
	ActLeakyRelu
	ActThresholdedRelu
	ActScaledTanh
	ActHardSigmoid
	ActElu
	ActSoftsign
	ActSoftplus
)

// Recurrence is the part of a recurrent layer that depends on the previous step. Its
// directions are independent cells.
//
//	inputs:  projected [steps, batch, directions, gates*hidden], the input's share of each gate with the biases
//	         weights [directions, gates*hidden, hidden]
//	         extra [directions, n]: a GRU's bias inside the reset gate, an LSTM's peepholes, or n = 0
//	         lengths int32 [batch], or [0] if every row has all steps
//	         h, c [directions, batch, hidden]; only an LSTM's c has any directions
//	outputs: y [steps, batch, directions, hidden], the last h and c, scratch
type Recurrence struct {
	Cell              Cell
	Reverse           []bool       // for each direction
	Activations       []Activation // for each direction: 1 for an RNN, 2 for a GRU, 3 for an LSTM
	Clip              float32      // bounds the arguments of the gates' activations, unless it is 0
	CoupleGates       bool         // an LSTM's forget gate is 1 minus its input gate
	LinearBeforeReset bool
	QuantizeHidden    bool // h is dynamically quantised to 8 bits before it meets the weights
}

// Name implements Op.
func (*Recurrence) Name() string { return "recurrence" }

// Call implements Library.
func (r *Recurrence) Call(*Node) *Call {
	reverse := make([]int, len(r.Reverse))
	for i, backwards := range r.Reverse {
		if backwards {
			reverse[i] = 1
		}
	}
	bits := func(x float32) int { return int(int32(math.Float32bits(x))) }
	var activations []int
	for _, a := range r.Activations {
		activations = append(activations, int(a.Kind), bits(a.Alpha), bits(a.Beta))
	}
	return &Call{"Recurrence", []Param{
		IntParam(int(r.Cell)), IntsParam(reverse), IntsParam(activations), FloatParam(float64(r.Clip)),
		BoolParam(r.CoupleGates), BoolParam(r.LinearBeforeReset), BoolParam(r.QuantizeHidden),
	}}
}

// RecurrenceInputs names the inputs of a Recurrence. Extra, Lengths and C may be nil.
type RecurrenceInputs struct{ Projected, Weights, Extra, Lengths, H, C *Value }

// Recurrence runs cells over time. The caller answers for the shapes.
func (b *Builder) Recurrence(op *Recurrence, in RecurrenceInputs) (y, h, c *Value) {
	elem, batch, directions, hidden := in.H.Elem, in.H.Shape[1], in.H.Shape[0], in.H.Shape[2]
	if in.Extra == nil {
		in.Extra = b.Const(NewTensor(elem, len(op.Reverse), 0))
	}
	if in.Lengths == nil {
		in.Lengths = b.Const(NewTensor(Int32, 0))
	}
	if in.C == nil {
		in.C = b.Const(NewTensor(elem, 0, 0, 0))
	}
	outputs := b.Emit(op, []*Value{in.Projected, in.Weights, in.Extra, in.Lengths, in.H, in.C},
		TypeOf(elem, in.Projected.Shape[0], batch, directions, hidden), in.H.Type, in.C.Type,
		TypeOf(elem, dim.Of(op.Cell.Gates()+1), hidden))
	return outputs[0], outputs[1], outputs[2]
}

// Gates returns the number of gates.
func (c Cell) Gates() int { return int(c) }
