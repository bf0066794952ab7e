package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/cells"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// SingleSteps spells a recurrence of one step, as in a streaming model, as a matrix
// product and elementwise work, which then fuse with their neighbours. For batches, a large
// recurrence of any length becomes a loop of such steps.
func SingleSteps(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Recurrence)
		if !ok || slices.ContainsFunc(op.Activations, func(a ir.Activation) bool { return plainActivations[a.Kind] == "" }) {
			return nil
		}
		if n.Output().Shape[0] != dim.One || n.Inputs[3].Shape[0] != dim.Zero {
			if p.Batch {
				return loopOfSteps(b, op, n)
			}
			return nil
		}
		var hs, cs []*ir.Value
		for d := range op.Reverse {
			step := singleStep{b, op, n, d}
			next := step.from(dim.Zero, step.initial())
			hs, cs = append(hs, b.Unsqueeze(next[0], 0)), append(cs, b.Unsqueeze(next[len(next)-1], 0))
		}
		h, c := b.Concat(0, hs...), n.Inputs[5]
		if op.Cell == ir.LSTM {
			c = b.Concat(0, cs...)
		}
		y := b.Unsqueeze(b.Transpose(h, 1, 0, 2), 0)
		return []*ir.Value{y, h, c, scratchOf(b, n)}
	})
}

// scratchOf stands in for a node's last output, which nothing reads.
func scratchOf(b *ir.Builder, n *ir.Node) *ir.Value {
	scratch := n.Outputs[len(n.Outputs)-1]
	return b.Full(scratch.Elem, 0, scratch.Shape...)
}

var plainActivations = map[ir.ActivationKind]ir.Fn{ir.ActSigmoid: ir.Sigmoid, ir.ActTanh: ir.Tanh}

// singleStep is one direction of a recurrence of one step.
type singleStep struct {
	*ir.Builder
	op        *ir.Recurrence
	node      *ir.Node
	direction int
}

func (s singleStep) input(i int) *ir.Value { return s.Index(s.node.Inputs[i], 0, dim.Of(s.direction)) }

// gates returns some gates' part of an axis that has them all.
func (s singleStep) gates(v *ir.Value, first, count int) *ir.Value {
	hidden := s.node.Output().Dim(-1)
	return s.Slice(v, -1, hidden.Times(first), hidden.Times(count))
}

func (s singleStep) activate(which int, x *ir.Value) *ir.Value {
	count := len(s.op.Activations) / len(s.op.Reverse)
	if limit := float64(s.op.Clip); limit != 0 && which < 2 {
		x = s.Apply(ir.Min, s.Apply(ir.Max, x, s.Like(x, -limit)), s.Like(x, limit))
	}
	return s.Apply(plainActivations[s.op.Activations[s.direction*count+which].Kind], x)
}

// initial returns the states before the first step: h and, for an LSTM, c. Each is [batch, hidden].
func (s singleStep) initial() []*ir.Value {
	if s.op.Cell == ir.LSTM {
		return []*ir.Value{s.input(4), s.input(5)}
	}
	return ir.One(s.input(4))
}

// from returns the states after step t, given those before it.
func (s singleStep) from(t dim.Dim, states []*ir.Value) []*ir.Value {
	projected := s.Index(s.Index(s.node.Inputs[0], 0, t), 1, dim.Of(s.direction))
	weights, extra, h := s.Transpose(s.input(1), 1, 0), s.input(2), states[0]
	source := h
	if s.op.QuantizeHidden {
		q, scale, zero := s.QuantizeToRange(h)
		source = s.Apply(ir.Dequantize, q, scale, zero)
	}
	switch s.op.Cell {
	case ir.RNN:
		return ir.One(s.activate(0, s.Add(s.MatMul(source, weights), projected)))
	case ir.GRU:
		return ir.One(s.gru(projected, weights, extra, source, h))
	}
	sums, c := s.Add(s.MatMul(source, weights), projected), states[1]
	peeping := func(gate int) *ir.Value {
		if extra.Count() == dim.Zero {
			return s.activate(0, s.gates(sums, gate, 1))
		}
		return s.activate(0, s.Add(s.gates(sums, gate, 1), s.Mul(s.gates(extra, gate, 1), c)))
	}
	input := peeping(0)
	forget := s.Sub(s.Like(h, 1), input)
	if !s.op.CoupleGates {
		forget = peeping(2)
	}
	c = s.Add(s.Mul(forget, c), s.Mul(input, s.activate(1, s.gates(sums, 3, 1))))
	return []*ir.Value{s.Mul(peeping(1), s.activate(2, c)), c}
}

func (s singleStep) gru(projected, weights, bias, source, h *ir.Value) *ir.Value {
	first := weights
	if !s.op.LinearBeforeReset {
		first = s.gates(weights, 0, 2)
	}
	products := s.MatMul(source, first)
	gate := func(i int) *ir.Value { return s.activate(0, s.Add(s.gates(products, i, 1), s.gates(projected, i, 1))) }
	biased := func(v *ir.Value) *ir.Value {
		if bias.Count() == dim.Zero {
			return v
		}
		return s.Add(v, bias)
	}
	var recurrent *ir.Value
	if s.op.LinearBeforeReset {
		recurrent = s.Mul(biased(s.gates(products, 2, 1)), gate(1))
	} else {
		recurrent = biased(s.MatMul(s.Mul(gate(1), source), s.gates(weights, 2, 1)))
	}
	update, candidate := gate(0), s.activate(1, s.Add(recurrent, s.gates(projected, 2, 1)))
	return s.Add(s.Mul(s.Sub(s.Like(h, 1), update), candidate), s.Mul(update, h))
}

// Cells gives each recurrence with constant weights a kernel, which small ones that
// do not depend on each other share.
func Cells(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Recurrence)
		if !ok || !cells.Supports(n) {
			return nil
		}
		hidden, _ := n.Output().Dim(-1).Const()
		isLarge := op.Cell.Gates()*hidden*hidden >= cells.MinNarrowWeights
		recurrent, scales := n.Inputs[1], b.Const(ir.NewTensor(ir.Float32, 0))
		if integers, ofRows := scaledBytes(b, recurrent); isLarge && integers != nil {
			recurrent, scales = integers, ofRows
		}
		folded, extra := recurrent.Folded(), n.Inputs[2].Folded()
		if folded == nil || extra == nil {
			return nil
		}
		recurrent = b.Const(folded)
		rounded := p.Precision != 0 && isLarge && hidden%2 == 0 && hidden <= weights.DeepestRounded && !op.QuantizeHidden && admitsRounding(b, recurrent)
		if lengths := n.Inputs[3]; lengths.Shape[0] != dim.Zero {
			requireLengths(b, lengths, n.Output().Shape[0])
		}
		inputs := slices.Concat([]*ir.Value{b.Dense(n.Inputs[0], 1), recurrent, b.Const(extra)}, n.Inputs[3:], []*ir.Value{scales})
		outputs := b.Emit(&cells.Cells{Layers: []*ir.Recurrence{op}, Rounded: rounded}, inputs, n.Outputs[0].Type, n.Outputs[1].Type, n.Outputs[2].Type)
		return append(slices.Clone(outputs), scratchOf(b, n))
	})
	shareCells(p.Body, p.Budget)
	p.Sweep()
}

// scaledBytes returns constant weights as integers in float32, within the span of a byte, and a scale for
// each row of them; or nil if they are not quantised so.
func scaledBytes(b *ir.Builder, w *ir.Value) (integers, scales *ir.Value) {
	grid := gridOf(b, w)
	if grid == nil {
		return nil, nil
	}
	if _, view := ir.SplitView(grid[1]); view.Axes[w.Rank()-1] != ir.Stay {
		return nil, nil
	}
	integers, ofRows := integersAs(b, b.Apply(ir.Dequantize, grid...), ir.Float32), b.Index(grid[1], -1, dim.Zero).Folded()
	if known := integers.Folded(); known == nil || ofRows == nil || weights.Narrowest(known, vec.I8).Elem != vec.I8 || !b.AdmitsFinite(ofRows) {
		return nil, nil
	}
	return integers, b.Const(ofRows)
}

func requireLengths(b *ir.Builder, lengths *ir.Value, steps dim.Dim) {
	const message = "a sequence length of %d is outside the %d steps of the input"
	least, most := b.ReadDims(b.Reduce(ir.Min, lengths, 0))[0], b.ReadDims(b.Reduce(ir.Max, lengths, 0))[0]
	b.Require(dim.LessEqual(dim.Zero, least), message, least, steps)
	b.Require(dim.LessEqual(most, steps), message, most, steps)
}

// siblingReach is how many nodes apart two cells may be and still be merged.
const siblingReach = 64

func shareCells(r *ir.Region, budget *ir.Budget) {
	for i := 0; i < len(r.Nodes); i++ {
		for _, inner := range r.Nodes[i].Regions {
			shareCells(inner, budget)
		}
		if _, ok := r.Nodes[i].Op.(*cells.Cells); ok && mergeWithSibling(r, i, budget) {
			i--
		}
	}
}

// mergeWithSibling moves the cells at one position down into later ones that do not need
// them, with whatever does need them behind.
func mergeWithSibling(r *ir.Region, at int, budget *ir.Budget) bool {
	first := r.Nodes[at]
	var before, after []*ir.Node
	for i, n := range r.Nodes[at+1 : min(at+siblingReach, len(r.Nodes))] {
		depends := slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v.Node == first || slices.Contains(after, v.Node) })
		op, isCells := n.Op.(*cells.Cells)
		switch {
		case len(n.Regions) > 0 || depends && n.HasEffect():
			return false
		case depends:
			after = append(after, n)
		case isCells && cells.CanShare(first, n) && budget.Spend():
			first.Op = &cells.Cells{Layers: slices.Concat(first.Op.(*cells.Cells).Layers, op.Layers)}
			first.Inputs, first.Outputs = slices.Concat(first.Inputs, n.Inputs), slices.Concat(first.Outputs, n.Outputs)
			for _, v := range n.Outputs {
				v.Node = first
			}
			first.AddOrigins(n)
			r.Nodes = slices.Concat(r.Nodes[:at], before, []*ir.Node{first}, after, r.Nodes[at+i+2:])
			return true
		default:
			before = append(before, n)
		}
	}
	return false
}
