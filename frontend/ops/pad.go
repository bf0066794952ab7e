package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func lowerPad(n *lowering.Node) {
	x := n.In(0)
	var pads []dim.Dim
	switch {
	case n.Has(3):
		pads = padsOfEveryAxis(n, x.Rank())
	case n.Has(1):
		pads = n.CountedDims(1, 2*x.Rank())
	case n.Opset < 2:
		pads = dim.List(n.Ints("paddings")...)
	case n.Opset < 11:
		pads = dim.List(n.Ints("pads")...)
	}
	if n.Opset < 11 {
		PadBy(n, pads, n.Like(x, n.Float("value", 0)))
	} else {
		PadBy(n, pads, FillInput(n))
	}
}

// padsOfEveryAxis spreads the pads of a node that lists their axes over a tensor of this rank.
func padsOfEveryAxis(n *lowering.Node, rank int) []dim.Dim {
	if n.IsOpen(3) {
		axes, none := n.ReadOpenAxes(n.List(3), rank), n.DimScalar(dim.Zero)
		sides := n.SplitAxis(n.ListOfLength(1, axes.Length.Times(2)), 0, dim.Of(2), axes.Length)
		return slices.Concat(axes.ByAxis(n.Index(sides, 0, dim.Zero), none), axes.ByAxis(n.Index(sides, 0, dim.One), none))
	}
	axes := n.Dims(3)
	given, choice := checkedPads(n, n.CountedDims(1, 2*len(axes)), len(axes)), n.ChooseAxes(axes, rank)
	pads := make([]dim.Dim, 2*rank)
	for i := range rank {
		pads[i], pads[rank+i] = choice.Pick(i, given, dim.Zero), choice.Pick(i, given[len(axes):], dim.Zero)
	}
	return pads
}

// checkedPads bounds the amounts before, and then after, this many axes.
func checkedPads(n *lowering.Node, pads []dim.Dim, axes int) []dim.Dim {
	if len(pads) != 2*axes {
		ir.Failf("there are %d pads for %d axes", len(pads), axes)
	}
	for i, d := range pads {
		if d.HasSigned() {
			pads[i] = n.AsSize(dim.Max(d, dim.Zero), "a pad").Sub(n.AsSize(dim.Min(d, dim.Zero).Times(-1), "a crop"))
		} else if amount, ok := d.Const(); ok && (amount > dim.MaxSize || amount < -dim.MaxSize) {
			ir.Failf("a pad of %d is too large", amount)
		}
	}
	return pads
}

// FillInput returns the third input of a Pad, which is 0 by default.
func FillInput(n *lowering.Node) *ir.Value {
	if n.Has(2) && n.In(2).Count() != dim.Zero {
		return n.In(2)
	}
	return n.Like(n.In(0), 0)
}

// PadBy lowers Pad, in either domain, given the amounts before every axis and then those after.
func PadBy(n *lowering.Node, pads []dim.Dim, fill *ir.Value) {
	x := n.In(0)
	pads = checkedPads(n, pads, x.Rank())
	before, after := pads[:x.Rank()], pads[x.Rank():]
	mode := n.Choice("mode", "constant", "reflect", "edge", "wrap")
	if mode == "constant" {
		n.Out(n.Pad(x, fill, before, after))
		return
	}
	for i := range before {
		x = padFromWithin(n, x, i, before[i], after[i], mode)
	}
	n.Out(x)
}

// padFromWithin extends one axis with its own elements. Negative amounts crop first.
func padFromWithin(n *lowering.Node, x *ir.Value, axis int, before, after dim.Dim, mode string) *ir.Value {
	facts := n.Facts()
	skipped, cut := facts.Min(before, dim.Zero), facts.Min(after, dim.Zero)
	size := n.AsSize(x.Shape[axis].Add(skipped).Add(cut), "the cropped size")
	x = n.Slice(x, axis, skipped.Times(-1), size)
	before, after = facts.Max(before, dim.Zero), facts.Max(after, dim.Zero)
	most := facts.Max(before, after)
	if most == dim.Zero {
		return x
	}
	n.Require(dim.Or(facts.Less(dim.Zero, size), facts.Equal(most, dim.Zero)), "an empty axis cannot be padded in "+mode+" mode")
	sides := func(left, right, step dim.Dim) *ir.Value {
		return n.Concat(axis, n.SliceStep(x, axis, left, before, step), x, n.SliceStep(x, axis, right, after, step))
	}
	switch {
	case mode == "edge":
		return sides(dim.Zero, size.Plus(-1), dim.Zero)
	case mode == "wrap" && facts.AtMost(most, size):
		return sides(size.Sub(before), dim.Zero, dim.One)
	case mode == "reflect" && facts.Less(most, size) == dim.One:
		return sides(before, size.Plus(-2), dim.Of(-1))
	case mode == "reflect" && most.IsConst() && facts.Less(most, size) != dim.Zero:
		// Nearly always the borders are plain slices, so only a short axis pays for a gather.
		branches := n.Branch(n.DimTensor(ir.Bool, []dim.Dim{facts.Less(most, size)}))
		long, short := branches.Arms[0], branches.Arms[1]
		long.Region.Results = []*ir.Value{long.SliceStep(x, axis, before, before, dim.Of(-1)), long.SliceStep(x, axis, size.Plus(-2), after, dim.Of(-1))}
		short.Region.Results = []*ir.Value{repeated(short, x, axis, before.Times(-1), before, mode), repeated(short, x, axis, size, after, mode)}
		borders := branches.Join()
		return n.Concat(axis, borders[0], x, borders[1])
	}
	return repeated(n.Builder, x, axis, before.Times(-1), size.Add(before).Add(after), mode)
}

// repeated returns count elements, from start on, of an axis that is reflected or wrapped without end.
func repeated(b *ir.Builder, x *ir.Value, axis int, start, count dim.Dim, mode string) *ir.Value {
	period := x.Shape[axis]
	if mode == "reflect" {
		period = period.Times(2).Plus(-2)
	}
	whole := b.DimScalar(dim.Max(period, dim.One))
	positions := b.Apply(ir.Mod, b.Add(b.Arange(count), b.DimScalar(start)), whole)
	if mode == "reflect" {
		positions = b.Apply(ir.Min, positions, b.Sub(whole, positions))
	}
	return b.Gather(x, axis, positions)
}

func lowerCenterCropPad(n *lowering.Node) {
	x := n.In(0)
	axes := n.Ints("axes", ir.Iota(x.Rank())...)
	sizes := n.AsSizes(n.CountedDims(1, len(axes)), "a size")
	if len(sizes) != len(axes) {
		ir.Failf("there are %d sizes for %d axes", len(sizes), len(axes))
	}
	choice := n.ChooseAxes(dim.List(axes...), x.Rank())
	before, after := make([]dim.Dim, x.Rank()), make([]dim.Dim, x.Rank())
	for i, d := range x.Shape {
		growth := choice.Pick(i, sizes, d).Sub(d)
		before[i] = dim.Max(growth, dim.Zero).Div(dim.Of(2)).Sub(dim.Max(growth.Times(-1), dim.Zero).Div(dim.Of(2)))
		after[i] = growth.Sub(before[i])
	}
	n.Out(n.Pad(x, n.Like(x, 0), before, after))
}
