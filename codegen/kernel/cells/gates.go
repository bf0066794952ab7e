package cells

import (
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/ir"
)

// activate applies one of the cell's activations.
func (e *emitter) activate(which int, x vec.Vec) vec.Vec {
	b, a := e.b, e.Activations[which]
	alpha, beta := b.Splat(a.Alpha), b.Splat(a.Beta)
	switch a.Kind {
	case ir.ActSigmoid:
		// A gate needs only absolute accuracy, and this is sooner ready than vmath.Sigmoid.
		half := b.Splat(0.5)
		return b.FMA(vmath.Tanh(b, b.Mul(x, half)), half, half)
	case ir.ActTanh:
		return vmath.Tanh(b, x)
	case ir.ActRelu:
		return b.AtLeast(x, b.Zero())
	case ir.ActAffine:
		return b.FMA(x, alpha, beta)
	case ir.ActLeakyRelu:
		return b.Select(b.Less(x, b.Zero()), b.Mul(x, alpha), x)
	case ir.ActThresholdedRelu:
		return b.AndNot(x, b.LessEqual(x, alpha))
	case ir.ActScaledTanh:
		return b.Mul(vmath.Tanh(b, b.Mul(x, beta)), alpha)
	case ir.ActHardSigmoid:
		return b.Clamp(b.FMA(x, alpha, beta), b.Zero(), b.Splat(1))
	case ir.ActElu:
		return b.Select(b.Less(x, b.Zero()), b.Mul(b.Sub(vmath.Exp(b, x), b.Splat(1)), alpha), x)
	case ir.ActSoftsign:
		return b.Div(x, b.Add(b.Abs(x), b.Splat(1)))
	}
	return vmath.Softplus(b, x)
}

// gate clips and activates.
func (e *emitter) gate(which int, x vec.Vec) vec.Vec {
	if e.Clip != 0 {
		x = e.b.Clamp(x, e.b.Splat(-e.Clip), e.b.Splat(e.Clip))
	}
	return e.activate(which, x)
}

// unit gives the step of a cell its operands, for one vector of hidden units.
type unit struct {
	projected func(gate int) vec.Vec
	// recurrent returns the hidden state's share of a gate plus addend, if that is set.
	recurrent func(gate int, addend vec.Vec) vec.Vec
	extra     func(i int) vec.Vec
}

func (u unit) sum(gate int) vec.Vec { return u.recurrent(gate, u.projected(gate)) }

// The gates, in ONNX's order.
const (
	gruUpdate, gruReset, gruCandidate                = 0, 1, 2
	lstmInput, lstmOutput, lstmForget, lstmCandidate = 0, 1, 2, 3
)

// resetsFirst reports whether a GRU's candidate multiplies the weights by the state after its reset.
func (s shape) resetsFirst() bool { return s.Cell == ir.GRU && !s.LinearBeforeReset }

// gruStep returns the next state. It reads reset only if that comes after the weights.
func (e *emitter) gruStep(u unit, reset, h vec.Vec) vec.Vec {
	b := e.b
	var bias vec.Vec
	if e.extras > 0 {
		bias = u.extra(0)
	}
	update, recurrent := e.gate(0, u.sum(gruUpdate)), u.recurrent(gruCandidate, bias)
	if e.resetsFirst() {
		reset = b.Splat(1)
	}
	candidate := e.gate(1, b.FMA(recurrent, reset, u.projected(gruCandidate)))
	return b.FMA(b.Sub(b.Splat(1), update), candidate, b.Mul(update, h))
}

// lstmStep returns the next states.
func (e *emitter) lstmStep(u unit, memory vec.Vec) (h, c vec.Vec) {
	b := e.b
	peeping := func(gate int) vec.Vec {
		if e.extras == 0 {
			return e.gate(0, u.sum(gate))
		}
		return e.gate(0, b.FMA(u.extra(gate), memory, u.sum(gate)))
	}
	input := peeping(lstmInput)
	forget := b.Sub(b.Splat(1), input)
	if !e.CoupleGates {
		forget = peeping(lstmForget)
	}
	memory = b.FMA(input, e.gate(1, u.sum(lstmCandidate)), b.Mul(forget, memory))
	return b.Mul(peeping(lstmOutput), e.activate(2, memory)), memory
}
