package passes

import (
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
		if pushed := viewParts(b, v); pushed != nil {
			v = pushed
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

// viewParts turns a view of a Concat into a Concat of views of its parts, or returns nil.
func viewParts(b *ir.Builder, v *ir.Value) *ir.Value {
	source, view := ir.SplitView(v)
	concat, ok := ir.OpOf[*ir.Concat](source)
	if source == v || !ok || v.Count() == source.Count() {
		return nil
	}
	along := slices.IndexFunc(view.Axes, func(a ir.ViewAxis) bool { return a.From == concat.Axis })
	if along < 0 || view.Axes[along].Step != dim.One ||
		slices.ContainsFunc(view.Axes[along+1:], func(a ir.ViewAxis) bool { return a.From == concat.Axis }) {
		return nil
	}
	first, end := view.Start[concat.Axis], view.Start[concat.Axis].Add(v.Shape[along])
	if !first.IsConst() || !end.IsConst() || !source.Shape[concat.Axis].IsConst() || first == end {
		return nil
	}
	var parts []*ir.Value
	start := dim.Zero
	for _, part := range source.Node.Inputs {
		size := part.Shape[concat.Axis]
		if !size.IsConst() {
			return nil
		}
		if from, to := dim.Max(first, start), dim.Min(end, start.Add(size)); !dim.AtMost(to, from) {
			shifted := &ir.View{Start: ir.WithDim(view.Start, concat.Axis, from.Sub(start)), Axes: view.Axes}
			parts = append(parts, b.View(part, shifted, ir.WithDim(v.Shape, along, to.Sub(from))))
		}
		start = start.Add(size)
	}
	return b.Concat(along, parts...)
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
