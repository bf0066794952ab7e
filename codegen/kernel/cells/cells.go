// Package cells generates the kernels of recurrent layers, with the loop over time inside.
//
// Small cells keep their state in registers, where directions and sibling layers share the
// lanes. Larger ones multiply a few rows of state by packed weights at each step. A long
// sequence takes several rounds, between which the state waits in the outputs.
package cells

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Cells is one or more recurrences with constant float32 weights. Each has the inputs of an
// ir.Recurrence, with lengths that are in range, and then scales; and its first three outputs.
//
// The scales are [directions, gates*hidden], one for each row of weights that are integers
// within the span of a byte; or else empty. Cells that fit the registers have none.
type Cells struct {
	Layers []*ir.Recurrence
	// Rounded is as in contract.Product. The number of hidden units is then even, and the state is not quantised.
	Rounded bool
}

// The places of a layer's inputs and outputs.
const (
	inProjected, inWeights, inExtra, inLengths, inH, inC, inScales, layerInputs = 0, 1, 2, 3, 4, 5, 6, 7
	outY, outH, outC, layerOutputs                                              = 0, 1, 2, 3
)

// MinNarrowWeights is the fewest weights of a direction that gain by being narrower than float32.
// So many never fit the registers.
const MinNarrowWeights = 1 << 13

// These are rough figures for AVX2. They only divide the work among rounds and threads.
const (
	roundCycles      = 250_000   // the most work of a share in one round
	longestStep      = 4_000_000 // of a share whose rows are together only to share large weights
	stepLatency      = 100       // cycles from one state to the next, however small the cell
	productsPerCycle = 16
	gateProducts     = 20 // that take as long as a gate's activation
)

// Name implements ir.Op.
func (*Cells) Name() string { return "cells" }

// Expand implements ir.Composite.
func (c *Cells) Expand(b *ir.Builder, _ *ir.Node, inputs []*ir.Value) []*ir.Value {
	var outputs []*ir.Value
	for i, layer := range c.Layers {
		in := inputs[i*layerInputs:]
		recurrent := in[inWeights]
		if in[inScales].Count() != dim.Zero {
			recurrent = b.Mul(recurrent, b.Unsqueeze(in[inScales], 2))
		}
		y, h, memory := b.Recurrence(layer, ir.RecurrenceInputs{
			Projected: in[inProjected], Weights: recurrent, Extra: in[inExtra], Lengths: in[inLengths], H: in[inH], C: in[inC],
		})
		outputs = append(outputs, y, h, memory)
	}
	return outputs
}

// Supports reports whether a node that holds an ir.Recurrence can become Cells.
func Supports(n *ir.Node) bool {
	op := n.Op.(*ir.Recurrence)
	count, _ := n.Inputs[inWeights].StaticCount()
	first := op.Activations[:len(op.Activations)/len(op.Reverse)]
	return n.Output().Elem == ir.Float32 && count > 0 && n.Inputs[inWeights].IsConstant() && n.Inputs[inExtra].IsConstant() &&
		slices.Equal(op.Activations, slices.Repeat(first, len(op.Reverse)))
}

// CanShare reports whether two independent nodes of Cells should become one.
func CanShare(first, second *ir.Node) bool {
	x, y := first.Op.(*Cells), second.Op.(*Cells)
	a := describe(x.Layers, first.Inputs[inProjected].Shape, first.Inputs[inExtra].Shape, first.Inputs[inLengths].Shape)
	b := describe(y.Layers, second.Inputs[inProjected].Shape, second.Inputs[inExtra].Shape, second.Inputs[inLengths].Shape)
	alike := a.sameCell(b)
	a.directions = append(a.directions, b.directions...)
	return alike && a.fitsRegisters()
}

// shape is what a kernel needs to know of its layers.
type shape struct {
	*ir.Recurrence // the first layer, which is like the others but for its directions
	steps, batch   dim.Dim
	hidden, extras int // extras is the number of vectors in the extra input
	hasLengths     bool
	directions     []direction // of all layers
}

type direction struct {
	layer, index int
	reverse      bool
}

func describe(layers []*ir.Recurrence, projected, extra, lengths []dim.Dim) shape {
	s := shape{Recurrence: layers[0], steps: projected[0], batch: projected[1], hasLengths: lengths[0] != dim.Zero}
	s.hidden = projected[3].Nominal() / s.Cell.Gates()
	s.extras = extra[1].Nominal() / s.hidden
	for i, layer := range layers {
		for d, reverse := range layer.Reverse {
			s.directions = append(s.directions, direction{i, d, reverse})
		}
	}
	return s
}

func (s shape) sameCell(t shape) bool {
	count := len(s.Activations) / len(s.Reverse)
	return s.Cell == t.Cell && slices.Equal(s.Activations[:count], t.Activations[:count]) && s.Clip == t.Clip &&
		s.CoupleGates == t.CoupleGates && s.LinearBeforeReset == t.LinearBeforeReset && s.QuantizeHidden == t.QuantizeHidden &&
		s.steps == t.steps && s.batch == t.batch && s.hidden == t.hidden && s.extras == t.extras && s.hasLengths == t.hasLengths
}

// place is an operand of the launch.
type place struct {
	operand int
	strides []dim.Dim
}

// layerPlaces is where a layer's tensors are. The states are by ir.Recurrence's order: h, then c.
type layerPlaces struct {
	projected, lengths, y place
	initial, final        []place
	stored                storedLayer
}

// layout is a launch's view of its operands.
type layout struct {
	shape
	layers            []layerPlaces
	panels, registers place // the packed weights of each form
	stepsPerRound     dim.Dim
	shareRows         dim.Dim
	paired, rounded   bool // the weights are pairs of int16; and they stand for floats
}

// Launches implements kernel.Generator.
func (c *Cells) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	p := &layout{shape: describe(c.Layers, inputs[inProjected].Shape, inputs[inExtra].Shape, inputs[inLengths].Shape)}
	name := map[ir.Cell]string{ir.RNN: "rnn", ir.GRU: "gru", ir.LSTM: "lstm"}[p.Cell]
	l := &kernel.Launch{Name: name + "Steps", Doc: fmt.Sprintf("runs %d cells of %d units over time.", len(p.directions), p.hidden)}
	add := func(o kernel.Operand) place {
		l.Operands = append(l.Operands, o)
		return place{len(l.Operands) - 1, o.Strides}
	}
	p.rounded = c.Rounded
	p.paired = c.Rounded || p.QuantizeHidden && !p.resetsFirst() && inputs[inScales].Count() != dim.Zero && p.hidden%2 == 0 && p.hidden <= weights.DeepestRounded
	if p.paired {
		l.Uses = target.Dots | target.Pairs
	}
	var panels constants
	var unpacked []*ir.Tensor
	for i := range c.Layers {
		in, out := inputs[i*layerInputs:], outputs[i*layerOutputs:]
		layer := layerPlaces{projected: add(in[inProjected]), y: add(out[outY])}
		if p.hasLengths {
			layer.lengths = add(in[inLengths])
		}
		for state := range p.states() {
			layer.initial, layer.final = append(layer.initial, add(in[inH+state])), append(layer.final, add(out[outH+state]))
		}
		recurrent, extra := in[inWeights].Known(), in[inExtra].Known()
		layer.stored = p.store(&panels, recurrent, extra, in[inScales].Known())
		p.layers, unpacked = append(p.layers, layer), append(unpacked, recurrent, extra)
	}
	p.panels = add(panels.operand())
	var stepCycles dim.Dim
	if p.fitsRegisters() {
		p.registers = add(p.inRegisterOrder(unpacked))
		p.shareRows, l.Shares, stepCycles = dim.One, p.batch, dim.Of(stepLatency+p.units()*p.Cell.Gates()*(p.hidden+gateProducts)/productsPerCycle)
	} else {
		rowCycles := p.Cell.Gates() * p.hidden * (p.hidden + gateProducts) / productsPerCycle
		p.shareRows = dim.Min(p.batch, dim.Of(min(max(longestStep/rowCycles/groupRows, 1), maxGroups)*groupRows))
		if p.QuantizeHidden {
			p.shareRows = p.batch
		}
		p.shareRows = dim.Max(p.shareRows, dim.One)
		l.Shares, stepCycles = p.batch.CeilDiv(p.shareRows).Times(len(p.directions)), p.shareRows.Plus(1).Times(rowCycles).Plus(stepLatency)
	}
	p.stepsPerRound = dim.Max(dim.Of(roundCycles).Div(stepCycles), dim.One)
	l.Rounds = dim.Max(p.steps.CeilDiv(p.stepsPerRound), dim.One)
	l.ShareCycles = dim.Min(p.steps, p.stepsPerRound).Mul(stepCycles).Plus(stepLatency)
	l.Scratch = p.shareRows.Times(p.rowBytes())
	l.PrefersAVX2 = p.units() <= target.AVX2.Lanes
	l.Body = func(b *vec.Builder, args kernel.Args) { (&emitter{b, args, p}).shares() }
	return []*kernel.Launch{l}
}

// states returns how many tensors of state a cell has.
func (s shape) states() int {
	if s.Cell == ir.LSTM {
		return 2
	}
	return 1
}

// emitter describes the kernel.
type emitter struct {
	b    *vec.Builder
	args kernel.Args
	*layout
}

func (e *emitter) shares() {
	first, end := e.args.Shares()
	e.b.Over("shares").For(first, end, 1, func(share vec.Int) {
		switch {
		case !e.fitsRegisters():
			rows, batch := e.args.Dim(e.shareRows), e.args.Dim(e.batch)
			groups := batch.CeilDiv(rows)
			row := share.Mod(groups).Mul(rows)
			count := batch.Sub(row).Min(rows)
			if e.shareRows == e.batch {
				count = rows
			}
			e.inPanels(0, share.Div(groups), row, count)
		case e.b.Lanes > 1:
			e.inRegisters(share)
		default: // one lane has too few registers, and would take too much code
			for layer := range e.layers {
				first, end := e.directionsOf(layer)
				e.b.Over("directions").For(vec.Const(0), vec.Const(end-first), 1, func(d vec.Int) { e.inPanels(layer, d, share, vec.Const(1)) })
			}
		}
	})
}

// directionsOf returns the range of a layer's directions.
func (s shape) directionsOf(layer int) (first, end int) {
	for _, d := range s.directions {
		if d.layer < layer {
			first++
		}
		if d.layer <= layer {
			end++
		}
	}
	return first, end
}

// stepRange returns the steps of this round.
func (e *emitter) stepRange() (first, end vec.Int) {
	first = e.args.Round().Mul(e.args.Dim(e.stepsPerRound))
	return first, first.Add(e.args.Dim(e.stepsPerRound)).Min(e.args.Dim(e.steps))
}

// run is elements that are evenly spaced in memory.
type run struct {
	at     vec.Ptr
	stride vec.Int // in bytes
}

// index returns the last axis of a tensor at a position along the others.
func (e *emitter) index(p place, position ...vec.Int) run {
	at := e.args.Operand(p.operand)
	for axis, i := range slices.Backward(position) { // time comes first, and changes fastest
		at = at.Index(i.Mul(e.args.Dim(p.strides[axis])), 4)
	}
	return run{at, e.args.Dim(p.strides[len(p.strides)-1]).Times(4)}
}

func (r run) element(i vec.Int) vec.Ptr {
	if stride, ok := r.stride.Const(); ok {
		return r.at.Index(i, stride)
	}
	return r.at.Add(i.Mul(r.stride))
}

func (e *emitter) load(r run, i, count vec.Int) vec.Vec {
	return e.b.LoadStrided(vec.F32, r.element(i), r.stride, count)
}

func (e *emitter) store(r run, i vec.Int, v vec.Vec, count vec.Int) {
	e.b.StoreStrided(vec.F32, r.element(i), r.stride, v, count)
}

// resume calls start with the tensors that hold the states at the start of this round.
func (e *emitter) resume(start func(statesOf func(layer int) []place)) {
	e.b.IfElse(e.args.Round().Eq(vec.Const(0)),
		func() { start(func(layer int) []place { return e.layers[layer].initial }) },
		func() { start(func(layer int) []place { return e.layers[layer].final }) })
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
