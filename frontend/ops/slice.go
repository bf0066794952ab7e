package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// openEnd is the least magnitude of a slice bound that exporters write for "to the end".
const openEnd = 999_999_999

// sliceLists returns the operands of a Slice, which are equally long.
func sliceLists(n *lowering.Node, x *ir.Value) (starts, ends, axes, steps []dim.Dim) {
	if slices.ContainsFunc([]int{1, 2, 3, 4}, n.IsOpen) {
		return openSliceLists(n, x)
	}
	starts, hasStarts := n.DimsOrAttr(1, "starts", 10)
	ends, hasEnds := n.DimsOrAttr(2, "ends", 10)
	if !hasStarts || !hasEnds {
		ir.Failf("starts and ends must both be given")
	}
	axes, _ = n.DimsOrAttr(3, "axes", 10)
	if len(axes) == 0 {
		axes = dim.List(ir.Iota(len(starts))...)
	}
	steps = lowering.UnitShape(len(starts))
	if n.Has(4) {
		steps = n.Dims(4)
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		ir.Failf("there are %d starts, %d ends, %d axes and %d steps", len(starts), len(ends), len(axes), len(steps))
	}
	return starts, ends, axes, steps
}

// openSliceLists is sliceLists where only the run knows their length. It gives an entry for every axis.
func openSliceLists(n *lowering.Node, x *ir.Value) (starts, ends, axes, steps []dim.Dim) {
	length := n.List(1).Count()
	list := n.Arange(length)
	if n.Has(3) && n.In(3).Count() != dim.Zero {
		list = n.ListOfLength(3, length)
	}
	named := n.ReadOpenAxes(list, x.Rank())
	steps = lowering.UnitShape(x.Rank())
	if n.Has(4) {
		steps = named.ByAxis(n.ListOfLength(4, length), n.DimScalar(dim.One))
	}
	starts, ends = named.ByAxis(n.List(1), n.DimScalar(dim.Zero)), named.ByAxis(n.ListOfLength(2, length), n.DimVector(x.Shape...))
	return starts, ends, dim.List(ir.Iota(x.Rank())...), steps
}

func lowerSlice(n *lowering.Node) {
	x := n.In(0)
	starts, ends, axes, steps := sliceLists(n, x)
	choice := n.ChooseAxes(axes, x.Rank())
	counts := make([]dim.Dim, len(axes))
	for j := range axes {
		starts[j], counts[j], steps[j] = sliceRange(n, choice.Of(j, x.Shape), starts[j], ends[j], steps[j])
	}
	view, shape := ir.IdentityView(x.Rank()), make([]dim.Dim, x.Rank())
	for i, d := range x.Shape {
		view.Start[i], view.Axes[i].Step = choice.Pick(i, starts, dim.Zero), choice.Pick(i, steps, dim.One)
		shape[i] = choice.Pick(i, counts, d)
		if !choice.Has(i).IsConst() {
			shape[i] = n.ChosenSize(shape[i])
		}
	}
	n.Out(n.View(x, view, shape))
}

// sliceRange resolves a slice's bounds on an axis. The stride is step, cut to a safe magnitude.
func sliceRange(n *lowering.Node, size, start, end, step dim.Dim) (first, count, stride dim.Dim) {
	facts := n.Facts()
	n.Require(dim.Not(facts.Equal(step, dim.Zero)), "a slice's step is 0")
	stride = dim.Max(dim.Min(step, dim.Of(dim.MaxSize)), dim.Of(-dim.MaxSize))
	backward := facts.Less(stride, dim.Zero)
	from, to := sliceBound(n, start, size), sliceBound(n, end, size)
	if backward == dim.Zero && !from.HasSigned() && !to.HasSigned() && !stride.HasSigned() {
		// Clamping each bound on one side only gives equal sizes the same form.
		first, to = facts.Max(from, dim.Zero), facts.Min(to, size)
		span := facts.Max(to.Sub(first), dim.Zero)
		if to == size && facts.AtMost(from, size) && first != from && first != dim.Zero {
			span = facts.Min(size.Sub(from), size)
		}
		return facts.Min(first, size), span.CeilDiv(stride), stride
	}
	last := size.Sub(backward)
	first = facts.Min(facts.Max(from, dim.Zero), last)
	to = facts.Min(facts.Max(to, backward.Times(-1)), last)
	sign := dim.One.Sub(backward.Times(2))
	span := facts.Max(to.Sub(first).Mul(sign), dim.Zero)
	return facts.Max(first, dim.Zero), n.AsSize(span.CeilDiv(stride.Mul(sign)), "the length of a slice"), stride
}

// sliceBound counts a negative bound from the end. The result may lie outside the axis.
func sliceBound(n *lowering.Node, bound, size dim.Dim) dim.Dim {
	if at, ok := bound.Const(); ok && !size.IsConst() && (at >= openEnd || at <= -openEnd) {
		if limit := max(at, -(at + 1)); limit < 1<<48 {
			n.Require(dim.LessEqual(size, dim.Of(limit)), "an axis of size %d is too long to slice up to %d", size, bound)
		}
		if at > 0 {
			return size
		}
		return dim.Of(-1)
	}
	return bound.Add(n.Facts().Less(bound, dim.Zero).Mul(size))
}

func lowerSplit(n *lowering.Node) {
	x := n.In(0)
	axis := n.Axis("axis", 0, x.Rank())
	size, parts := x.Shape[axis], len(n.Outputs)
	if asked := n.Int("num_outputs", parts); asked != parts || parts == 0 {
		ir.Failf("num_outputs is %d, but the node has %d outputs", asked, parts)
	}
	var sizes []dim.Dim
	if n.Has(1) {
		sizes = n.CountedDims(1, parts)
	} else if n.Opset < 13 {
		sizes = dim.List(n.Ints("split")...)
	}
	if len(sizes) == 0 {
		chunk := size.Div(dim.Of(parts))
		if n.Opset >= 18 {
			chunk = size.CeilDiv(dim.Of(parts))
		}
		for range parts {
			sizes = append(sizes, chunk)
		}
		if n.Opset >= 18 {
			sizes[parts-1] = size.Sub(chunk.Times(parts - 1))
		}
	}
	if len(sizes) != parts {
		ir.Failf("there are %d sizes for %d outputs", len(sizes), parts)
	}
	sizes = n.AsSizes(sizes, "the size of a part")
	starts := make([]dim.Dim, parts+1)
	for i, d := range sizes {
		starts[i+1] = starts[i].Add(d)
	}
	n.Unify(starts[parts], size, "the parts add up to %d, but the axis has size %d")
	for i, d := range sizes {
		n.OutAt(i, n.Slice(x, axis, starts[i], d))
	}
}
