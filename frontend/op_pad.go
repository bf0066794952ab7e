package frontend

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func lowerPad(n *node) {
	x := n.in(0)
	name := "pads"
	if n.opset < 2 {
		name = "paddings"
	}
	pads, _ := n.dimsOrAttr(1, name, 11)
	axes := dim.List(ir.Iota(x.Rank())...)
	if n.has(3) {
		axes = n.dims(3)
	}
	if len(pads) != 2*len(axes) {
		ir.Failf("there are %d pads for %d axes", len(pads), len(axes))
	}
	for i, d := range pads {
		if d.HasSigned() {
			pads[i] = n.asSize(dim.Max(d, dim.Zero), "a pad").Sub(n.asSize(dim.Min(d, dim.Zero).Times(-1), "a crop"))
		} else if amount, ok := d.Const(); ok && (amount > dim.MaxSize || amount < -dim.MaxSize) {
			ir.Failf("a pad of %d is too large", amount)
		}
	}
	choice := n.chooseAxes(axes, x.Rank())
	before, after := make([]dim.Dim, x.Rank()), make([]dim.Dim, x.Rank())
	for i := range x.Shape {
		before[i], after[i] = choice.pick(i, pads, dim.Zero), choice.pick(i, pads[len(axes):], dim.Zero)
	}
	fill := n.Like(x, 0)
	if n.opset < 11 {
		fill = n.Like(x, n.float("value", 0))
	} else if n.has(2) && n.in(2).Count() != dim.Zero {
		fill = n.in(2)
	}
	mode := n.choice("mode", "constant", "reflect", "edge", "wrap")
	if mode == "constant" {
		n.out(n.Pad(x, fill, before, after))
		return
	}
	for i := range before {
		x = n.padFromWithin(x, i, before[i], after[i], mode)
	}
	n.out(x)
}

// padFromWithin extends one axis with its own elements. Negative amounts crop first.
func (n *node) padFromWithin(x *ir.Value, axis int, before, after dim.Dim, mode string) *ir.Value {
	facts := n.Facts()
	skipped, cut := facts.Min(before, dim.Zero), facts.Min(after, dim.Zero)
	size := n.asSize(x.Shape[axis].Add(skipped).Add(cut), "the cropped size")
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
	case mode == "reflect" && most.IsConst() && facts.Less(most, size) != dim.Zero:
		n.Require(facts.Less(most, size), "reflecting %d elements needs a longer axis than one of size %d", most, size)
		return sides(before, size.Plus(-2), dim.Of(-1))
	}
	period := size
	if mode == "reflect" {
		period = size.Times(2).Plus(-2)
	}
	whole := n.DimScalar(dim.Max(period, dim.One))
	positions := n.Apply(ir.Mod, n.Sub(n.Arange(size.Add(before).Add(after)), n.DimScalar(before)), whole)
	if mode == "reflect" {
		positions = n.Apply(ir.Min, positions, n.Sub(whole, positions))
	}
	return n.Gather(x, axis, positions)
}

func lowerCenterCropPad(n *node) {
	x := n.in(0)
	sizes, axes := n.asSizes(n.dims(1), "a size"), n.ints("axes", ir.Iota(x.Rank())...)
	if len(sizes) != len(axes) {
		ir.Failf("there are %d sizes for %d axes", len(sizes), len(axes))
	}
	choice := n.chooseAxes(dim.List(axes...), x.Rank())
	before, after := make([]dim.Dim, x.Rank()), make([]dim.Dim, x.Rank())
	for i, d := range x.Shape {
		growth := choice.pick(i, sizes, d).Sub(d)
		before[i] = dim.Max(growth, dim.Zero).Div(dim.Of(2)).Sub(dim.Max(growth.Times(-1), dim.Zero).Div(dim.Of(2)))
		after[i] = growth.Sub(before[i])
	}
	n.out(n.Pad(x, n.Like(x, 0), before, after))
}
