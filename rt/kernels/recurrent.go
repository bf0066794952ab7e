package kernels

import (
	"errors"
	"math"
	"strconv"
)

// Recurrence runs RNN, GRU or LSTM cells, which have 1, 3 and 4 gates, over time; ir.Recurrence
// gives the shapes. activations has three numbers for each: its kind, and the bits of alpha
// and beta. Past a row's length y is zero, as are the last states of a row without steps.
func Recurrence[T Float](y, h, c, scratch, projected, weights, extra Tensor[T], lengths Tensor[int32], h0, c0 Tensor[T],
	gates int, reverse, activations []int, clip float64, couple, linearBeforeReset, quantize bool, s *Schedule) error {
	steps, batch, directions, hidden := y.Shape[0], y.Shape[1], y.Shape[2], y.Shape[3]
	for _, length := range lengths.Data {
		if length < 0 || int(length) > steps {
			return errors.New("a sequence length of " + strconv.Itoa(int(length)) + " is outside the " + strconv.Itoa(steps) + " steps of the input")
		}
	}
	// Rows that share a quantisation go in step; others are independent.
	own, teams, teamRows := ownScratch(s, scratch.Data), batch, 1
	if quantize {
		teams, teamRows = 1, batch
	}
	stepCycles := min(2*gates*hidden*(hidden+30), pollCycles)
	for team := range s.Items(directions*teams, min(steps*teamRows, 1000)*stepCycles) {
		d, firstRow := team/teams, team%teams
		first, end := (d*batch+firstRow)*hidden, (d*batch+firstRow+teamRows)*hidden
		copy(h.Data[first:end], h0.Data[first:end])
		if gates == 4 {
			copy(c.Data[first:end], c0.Data[first:end])
		}
		cell := recurrentCell[T]{
			weights:     weights.Data[d*gates*hidden*hidden:],
			extra:       extra.Data[d*extra.Shape[1]:][:extra.Shape[1]],
			activations: activations[d*len(activations)/directions:],
			clip:        T(clip),
			gates:       own[:gates*hidden],
			source:      own[gates*hidden:],
		}
		states := h.Data[first:end]
		for step := range steps {
			var scale, zero T
			if quantize {
				scale, zero = hiddenGrid(states)
			}
			for row := firstRow; row < firstRow+teamRows; row++ {
				s.Spend(stepCycles)
				length, t, at := steps, step, (d*batch+row)*hidden
				if len(lengths.Data) > 0 {
					length = int(lengths.Data[row])
				}
				if length == 0 {
					clear(h.Data[at:][:hidden])
					if gates == 4 {
						clear(c.Data[at:][:hidden])
					}
				}
				if step >= length {
					clear(y.Data[((step*batch+row)*directions+d)*hidden:][:hidden])
					continue
				}
				if reverse[d] != 0 {
					t = length - 1 - step
				}
				position, state := (t*batch+row)*directions+d, h.Data[at:][:hidden]
				copy(cell.gates, projected.Data[position*gates*hidden:])
				copy(cell.source, state)
				if scale != 0 {
					snapToGrid(cell.source, scale, zero)
				}
				switch gates {
				case 1:
					cell.simple(state)
				case 3:
					cell.gru(state, linearBeforeReset)
				default:
					cell.lstm(state, c.Data[at:], couple)
				}
				copy(y.Data[position*hidden:], state)
			}
		}
	}
	return nil
}

// hiddenGrid returns the uint8 quantisation that covers zero and all of values.
func hiddenGrid[T Float](values []T) (scale, zero T) {
	var least, most T
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	if least == most {
		return 1, 0
	}
	scale = (most - least) / 255
	return scale, T(math.RoundToEven(float64(min(-least/scale, 255))))
}

func snapToGrid[T Float](values []T, scale, zero T) {
	for i, v := range values {
		values[i] = (min(max(T(math.RoundToEven(float64(v/scale)))+zero, 0), 255) - zero) * scale
	}
}

// recurrentCell is one direction of a Recurrence. A step starts with the projected input
// in gates and the hidden state in source.
type recurrentCell[T Float] struct {
	weights, extra []T
	activations    []int
	clip           T
	gates, source  []T
}

// product is the hidden state's share of one element of the gates.
func (c *recurrentCell[T]) product(element int) T {
	var sum T
	for k, w := range c.weights[element*len(c.source):][:len(c.source)] {
		sum += T(w * c.source[k])
	}
	return sum
}

// gate completes one element of the gates, and applies an activation.
func (c *recurrentCell[T]) gate(activation, element int, addend T) T {
	return c.clipped(activation, c.gates[element]+c.product(element)+addend)
}

func (c *recurrentCell[T]) clipped(activation int, x T) T {
	if c.clip != 0 {
		x = min(max(x, -c.clip), c.clip)
	}
	return T(cellActivation(c.activations[3*activation:], float64(x)))
}

func (c *recurrentCell[T]) simple(h []T) {
	for j := range h {
		h[j] = c.gate(0, j, 0)
	}
}

func (c *recurrentCell[T]) gru(h []T, linearBeforeReset bool) {
	n := len(h)
	for j := range 2 * n {
		c.gates[j] = c.gate(0, j, 0)
	}
	update, reset := c.gates[:n], c.gates[n:2*n]
	if !linearBeforeReset {
		for j := range h {
			c.source[j] *= reset[j]
		}
	}
	for j := range h {
		recurrent := c.product(2*n + j)
		if len(c.extra) > 0 {
			recurrent += c.extra[j]
		}
		if linearBeforeReset {
			recurrent = T(recurrent * reset[j])
		}
		h[j] = T((1-update[j])*c.clipped(1, c.gates[2*n+j]+recurrent)) + T(update[j]*h[j])
	}
}

func (c *recurrentCell[T]) lstm(h, memory []T, couple bool) {
	n := len(h)
	peep := func(gate, j int) T {
		if len(c.extra) == 0 {
			return 0
		}
		return T(c.extra[gate*n+j] * memory[j])
	}
	for j := range h {
		input := c.gate(0, j, peep(0, j))
		forget := 1 - input
		if !couple {
			forget = c.gate(0, 2*n+j, peep(2, j))
		}
		memory[j] = T(forget*memory[j]) + T(input*c.gate(1, 3*n+j, 0))
		h[j] = c.gate(0, n+j, peep(1, j)) * T(cellActivation(c.activations[6:], float64(memory[j])))
	}
}

// cellActivation applies the function whose kind, alpha and beta start the list. The kinds
// are in the order of ir.ActivationKind.
func cellActivation(activation []int, x float64) float64 {
	const (
		sigmoid = iota
		tanh
		relu
		affine
		leakyRelu
		thresholdedRelu
		scaledTanh
		hardSigmoid
		elu
		softsign
	)
	alpha, beta := float64(math.Float32frombits(uint32(activation[1]))), float64(math.Float32frombits(uint32(activation[2])))
	switch kind := activation[0]; {
	case kind == sigmoid:
		return logistic(x)
	case kind == tanh:
		return math.Tanh(x)
	case kind == relu:
		return max(x, 0)
	case kind == affine:
		return float64(alpha*x) + beta
	case kind == scaledTanh:
		return alpha * math.Tanh(beta*x)
	case kind == hardSigmoid:
		return min(max(float64(alpha*x)+beta, 0), 1)
	case kind == softsign:
		return x / (1 + math.Abs(x))
	case kind == leakyRelu && x < 0:
		return alpha * x
	case kind == thresholdedRelu && x <= alpha:
		return 0
	case kind == elu && x < 0:
		return alpha * math.Expm1(x)
	case kind == leakyRelu || kind == thresholdedRelu || kind == elu:
		return x
	}
	return softplus(x)
}
