package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// AllOf stands in an axis map for an input that each part of the output needs entire.
const AllOf = -1

// AxisMap tells what each operation does to an axis that is cut into parts.
type AxisMap struct {
	// Units, unless it is 0, has the cuts fall only between so many equal runs of positions. An
	// axis of rows can then be followed through one that has merged with others, such as rows*heads.
	Units dim.Dim
	// Spell, if set, respells a dim by what the caller knows, so that equal ones compare equal.
	Spell func(dim.Dim) dim.Dim
}

func (m AxisMap) spell(d dim.Dim) dim.Dim {
	if m.Spell == nil {
		return d
	}
	return m.Spell(d)
}

func (m AxisMap) same(a, b dim.Dim) bool { return m.spell(a) == m.spell(b) }

// cutAlike reports whether axes of two sizes have the same cuts.
func (m AxisMap) cutAlike(from, to dim.Dim) bool {
	if m.Units == dim.Zero {
		return m.same(from, to)
	}
	_, divides := m.spell(from).DivExact(m.Units)
	return divides
}

// Inputs returns, for each input of v's node, the axis whose same part gives a part of v along
// this axis, or AllOf. It returns nil if v is no node's, or if the node mixes the parts.
func (m AxisMap) Inputs(v *Value, axis int) []int {
	n := v.Node
	if n == nil {
		return nil
	}
	all := func(holds bool) []int { return firstOf(n, len(n.Inputs), axis, holds) }
	first := func(holds bool) []int { return firstOf(n, 1, axis, holds) }
	switch op := n.Op.(type) {
	case *Elementwise:
		return all(true)
	case *Concat:
		return all(op.Axis != axis)
	case *Reduce:
		return first(!slices.Contains(op.Axes, axis))
	case *Softmax:
		return first(op.Axis != axis)
	case *Pad:
		return first(m.same(op.Before[axis], dim.Zero) && m.same(op.After[axis], dim.Zero))
	case *Conv:
		return first(axis == 0)
	case *BlockMatMul:
		return first(axis < v.Rank()-1)
	case *Fourier:
		return first(v == n.Output() && axis < v.Rank()-2)
	case *MatMul:
		return [][]int{{AllOf, axis}, {axis, AllOf}, {axis, axis}}[min(v.Rank()-1-axis, 2)]
	case *Gather:
		return gatherAxes(op, n.Inputs[1].Rank(), axis)
	case *Recurrence:
		return recurrenceAxes(op, v, axis)
	case *View:
		return m.viewAxes(op, n.Inputs[0], v, axis)
	case *Reshape:
		return m.reshapeAxes(n.Inputs[0], v, axis)
	case *Call:
		return callAxes(op, v, axis)
	}
	return nil
}

// firstOf returns the map, if it holds, in which so many first inputs of n have an axis.
func firstOf(n *Node, count, axis int, holds bool) []int {
	if !holds {
		return nil
	}
	return append(slices.Repeat([]int{axis}, count), slices.Repeat([]int{AllOf}, len(n.Inputs)-count)...)
}

func gatherAxes(op *Gather, indexRank, axis int) []int {
	switch {
	case axis < op.Axis:
		return []int{axis, AllOf}
	case axis < op.Axis+indexRank:
		return []int{AllOf, axis - op.Axis}
	}
	return []int{axis - indexRank + 1, AllOf}
}

func recurrenceAxes(op *Recurrence, v *Value, axis int) []int {
	const batch = 1 // in the projected input, the states and the outputs
	if axis != batch || op.QuantizeHidden || slices.Index(v.Node.Outputs, v) > 2 {
		return nil
	}
	axes := []int{batch, AllOf, AllOf, AllOf, batch, AllOf}
	if v.Node.Inputs[3].Shape[0] != dim.Zero {
		axes[3] = 0
	}
	if op.Cell == LSTM {
		axes[5] = batch
	}
	return axes
}

// viewAxes follows an axis that is all of one of the input's, or the outer part of one that is split.
func (m AxisMap) viewAxes(view *View, x, v *Value, axis int) []int {
	along := view.Axes[axis]
	if along == Stay {
		return []int{AllOf}
	}
	// The other axes, and the start, must keep within one step.
	step, reach := m.spell(along.Step), m.spell(view.Start[along.From])
	for j, a := range view.Axes {
		if j != axis && a.From == along.From {
			if !dim.AtMost(dim.Zero, m.spell(a.Step)) {
				return nil
			}
			reach = reach.Add(m.spell(v.Shape[j].Plus(-1).Mul(a.Step)))
		}
	}
	size := x.Shape[along.From]
	if !m.same(size, v.Shape[axis].Mul(along.Step)) || !m.cutAlike(size, v.Shape[axis]) || !dim.AtMost(reach, step.Plus(-1)) {
		return nil
	}
	return []int{along.From}
}

// Reshapes reports whether an axis of x becomes one of v, which has the same elements in another shape.
func (m AxisMap) Reshapes(x *Value, from int, v *Value, axis int) bool {
	return m.cutAlike(x.Shape[from], v.Shape[axis]) && m.same(dim.Product(x.Shape[:from]...), dim.Product(v.Shape[:axis]...))
}

func (m AxisMap) reshapeAxes(x, v *Value, axis int) []int {
	for from := range x.Shape {
		if m.Reshapes(x, from, v, axis) {
			return []int{from}
		}
	}
	return nil
}

func callAxes(call *Call, v *Value, axis int) []int {
	n := v.Node
	switch call.Func {
	case library.ChangeCase, library.CheckIndices, library.CountPieces, library.CountTokens, library.FormatNumbers,
		library.HashStrings, library.HashWords, library.Lookup, library.LookupInRange, library.LookupInTable,
		library.MatchWhole, library.NarrowFloats, library.ParseNumbers, library.Probit, library.WrapBits: // element by element
		return firstOf(n, 1, axis, true)
	case library.CountNGrams, library.CountWins, library.CoupleProbabilities, library.ForestKeys, library.WalkForest: // row by row; other outputs are scratch
		return firstOf(n, 1, axis, v == n.Output() && axis < v.Rank()-1)
	case library.TopK:
		return firstOf(n, 1, axis, slices.Index(n.Outputs, v) < 2 && axis < v.Rank()-1)
	case library.Accumulate, library.FindExtreme: // along the axis that is their first parameter
		return firstOf(n, 1, axis, !call.Params[0].Ints[0].Is(axis))
	case library.GatherElements:
		return firstOf(n, 2, axis, !call.Params[0].Ints[0].Is(axis) && n.Inputs[0].Shape[axis] == v.Shape[axis])
	}
	return nil
}

// Part computes some positions of values along an axis, from the same positions of the values that
// they come from, and so moves a slice or a gather up through the operations that keep positions apart.
type Part struct {
	*Builder
	Count dim.Dim // of the positions
	// Follows reports whether to go on through v's node, where that is possible.
	Follows func(v *Value, axis int) bool
	// Take returns the positions of a value at which it stops.
	Take func(v *Value, axis int) *Value

	built map[AxisOf]*Value
}

// Slicing returns the Part of count positions from start on.
func (b *Builder) Slicing(start, count dim.Dim, follows func(v *Value, axis int) bool) *Part {
	return &Part{Builder: b, Count: count, Follows: follows, Take: func(v *Value, axis int) *Value { return b.Slice(v, axis, start, count) }}
}

// AxisOf names an axis of a value.
type AxisOf struct {
	Value *Value
	Axis  int
}

// Of returns the positions of v along an axis.
func (p *Part) Of(v *Value, axis int) *Value {
	key := AxisOf{v, axis}
	if p.built == nil {
		p.built = map[AxisOf]*Value{}
	}
	if p.built[key] == nil {
		p.built[key] = p.build(v, axis)
	}
	return p.built[key]
}

func (p *Part) build(v *Value, axis int) *Value {
	axes := AxisMap{}.Inputs(v, axis)
	if axes == nil || len(v.Node.Outputs) > 1 || !p.Follows(v, axis) {
		return p.Take(v, axis)
	}
	n, shape := v.Node, WithDim(v.Shape, axis, p.Count)
	inputs := slices.Clone(n.Inputs)
	for i, from := range axes {
		if from != AllOf {
			inputs[i] = p.Of(inputs[i], from)
		}
	}
	defer func(outer []Origin) { p.Origins = outer }(p.Origins)
	if len(n.Origins) > 0 && !v.IsConstant() {
		p.Origins = n.Origins
	}
	switch op := n.Op.(type) {
	case *View:
		return p.view(inputs[0], op, Type{v.Elem, shape})
	case *Reshape:
		return p.Reshape(inputs[0], shape...)
	}
	return p.Emit1(n.Op, Type{v.Elem, shape}, inputs...)
}
