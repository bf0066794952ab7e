package passes

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// simplifyConcat takes a Concat's parts from where they first came, rather than from views
// of other Concats, and joins neighbouring slices of one tensor. A chain of updates to
// parts of a tensor so becomes one Concat of the new parts.
func simplifyConcat(b *ir.Builder, n *ir.Node, op *ir.Concat) *ir.Value {
	var parts []*ir.Value
	for _, v := range n.Inputs {
		if source, _ := ir.SplitView(v); source.Count() != v.Count() {
			v = cmp.Or(viewParts(b, v), v)
		}
		pieces := []*ir.Value{v}
		if inner, ok := ir.OpOf[*ir.Concat](v); ok && inner.Axis == op.Axis && v.Uses <= 1 {
			pieces = v.Node.Inputs
		}
		for _, piece := range pieces {
			if last := len(parts) - 1; last >= 0 {
				if joined := joinSlices(b, parts[last], piece, op.Axis); joined != nil {
					parts[last] = joined
					continue
				}
			}
			parts = append(parts, piece)
		}
	}
	if slices.Equal(parts, n.Inputs) {
		return nil
	}
	return b.Concat(op.Axis, parts...)
}

// soleAxis returns the one axis of a view that moves along an input axis, or -1.
func soleAxis(view *ir.View, from int) int {
	moves := func(a ir.ViewAxis) bool { return a.From == from }
	axis := slices.IndexFunc(view.Axes, moves)
	if slices.ContainsFunc(view.Axes[axis+1:], moves) {
		return -1
	}
	return axis
}

// viewParts turns a view of a Concat into a Concat of views of its parts, or returns nil.
func viewParts(b *ir.Builder, v *ir.Value) *ir.Value {
	source, view := ir.SplitView(v)
	concat, ok := ir.OpOf[*ir.Concat](source)
	if source == v || !ok {
		return nil
	}
	along := soleAxis(view, concat.Axis)
	if along < 0 {
		return nil
	}
	first, step, count := view.Start[concat.Axis], view.Axes[along].Step, v.Shape[along]
	whole := first == dim.Zero && step == dim.One && count == source.Shape[concat.Axis]
	knownRun := first.IsConst() && step.IsConst() && count.IsConst() && dim.AtMost(dim.One, dim.Min(step, count))
	if !whole && !knownRun {
		return nil
	}
	var parts []*ir.Value
	start := dim.Zero
	for _, part := range source.Node.Inputs {
		from, to := start, start.Add(part.Shape[concat.Axis])
		if !whole {
			if !to.IsConst() {
				return nil
			}
			// position gives the first of the view's elements that lies at or after an index.
			position := func(index dim.Dim) dim.Dim { return dim.Min(dim.Max(index.Sub(first).CeilDiv(step), dim.Zero), count) }
			from, to = position(from), position(to)
		}
		if from != to {
			shifted := &ir.View{Start: ir.WithDim(view.Start, concat.Axis, first.Add(from.Mul(step)).Sub(start)), Axes: view.Axes}
			parts = append(parts, b.View(part, shifted, ir.WithDim(v.Shape, along, to.Sub(from))))
		}
		start = start.Add(part.Shape[concat.Axis])
	}
	return b.Concat(along, parts...)
}

// viewInterior turns a view of a Pad that shows all of each padded axis into a Pad of a
// view, or returns nil.
func viewInterior(b *ir.Builder, v *ir.Value, op *ir.Pad) *ir.Value {
	padded, view := ir.SplitView(v)
	interior := padded.Node.Inputs[0]
	shape, pad := slices.Clone(v.Shape), &ir.Pad{Before: make([]dim.Dim, v.Rank()), After: make([]dim.Dim, v.Rank())}
	for axis, size := range padded.Shape {
		if size == interior.Shape[axis] {
			continue
		}
		j := soleAxis(view, axis)
		if j < 0 || view.Start[axis] != dim.Zero || view.Axes[j].Step != dim.One || shape[j] != size {
			return nil
		}
		shape[j], pad.Before[j], pad.After[j] = interior.Shape[axis], op.Before[axis], op.After[axis]
	}
	return b.Emit1(pad, v.Type, b.View(interior, view, shape), padded.Node.Inputs[1])
}

// joinSlices returns the one view that is x followed by y along an axis, or nil.
func joinSlices(b *ir.Builder, x, y *ir.Value, axis int) *ir.Value {
	source, first := ir.SplitView(x)
	other, second := ir.SplitView(y)
	if source != other || !x.Shape[axis].IsConst() || !y.Shape[axis].IsConst() {
		return nil
	}
	// A slice of size 1 has no step of its own: the distance between the two starts tells it.
	move := ir.Stay
	for i, start := range first.Start {
		if gap := second.Start[i].Sub(start); gap != dim.Zero {
			step, exact := gap.DivExact(x.Shape[axis])
			if !exact || move != ir.Stay {
				return nil
			}
			move = ir.ViewAxis{From: i, Step: step}
		}
	}
	for j := range first.Axes {
		if j != axis && first.Axes[j] != second.Axes[j] {
			return nil
		}
	}
	if x.Shape[axis] != dim.One && first.Axes[axis] != move || y.Shape[axis] != dim.One && second.Axes[axis] != move {
		return nil
	}
	joined := &ir.View{Start: first.Start, Axes: slices.Clone(first.Axes)}
	joined.Axes[axis] = move
	return b.View(source, joined, ir.WithDim(x.Shape, axis, x.Shape[axis].Add(y.Shape[axis])))
}
