package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Concat joins tensors along an axis.
func (b *Builder) Concat(axis int, xs ...*Value) *Value {
	axis = Axis(axis, xs[0].Rank())
	shape := WithDim(xs[0].Shape, axis, dim.Zero)
	for _, x := range xs {
		if x.Rank() != len(shape) || x.Elem.Storage() != xs[0].Elem.Storage() {
			Failf("cannot concatenate %v and %v", xs[0].Type, x.Type)
		}
		for i, d := range x.Shape {
			if i != axis {
				shape[i] = b.Unify(shape[i], d, "concatenated tensors have sizes %d and %d along another axis")
			}
		}
		shape[axis] = shape[axis].Add(x.Shape[axis])
	}
	var parts []*Value
	for _, x := range xs {
		if x.Shape[axis] != dim.Zero {
			parts = append(parts, b.View(x, IdentityView(x.Rank()), WithDim(shape, axis, x.Shape[axis])))
		}
	}
	switch len(parts) {
	case 0:
		return b.Full(xs[0].Elem, 0, shape...)
	case 1:
		return parts[0]
	}
	return b.Emit1(&Concat{axis}, Type{xs[0].Elem, shape}, parts...)
}

// Pad surrounds x with a scalar. A negative amount crops.
func (b *Builder) Pad(x, fill *Value, before, after []dim.Dim) *Value {
	if len(before) != x.Rank() || len(after) != x.Rank() || fill.Elem.Storage() != x.Elem.Storage() {
		Failf("cannot pad %v with %v by %v and %v", x.Type, fill.Type, before, after)
	}
	facts := b.Facts()
	pad := &Pad{make([]dim.Dim, x.Rank()), make([]dim.Dim, x.Rank())}
	crop := IdentityView(x.Rank())
	padded, cropped := slices.Clone(x.Shape), slices.Clone(x.Shape)
	for i, d := range x.Shape {
		pad.Before[i], pad.After[i] = facts.Max(before[i], dim.Zero), facts.Max(after[i], dim.Zero)
		padded[i], cropped[i] = d.Add(pad.Before[i]).Add(pad.After[i]), d.Add(before[i]).Add(after[i])
		crop.Start[i] = pad.Before[i].Sub(before[i])
		if cropped[i] != padded[i] {
			b.Require(facts.LessEqual(dim.Zero, cropped[i]), "padding by %d and %d crops more than the %d elements there are", before[i], after[i], d)
		}
	}
	if !slices.Equal(padded, x.Shape) {
		x = b.Emit1(pad, Type{x.Elem, padded}, x, b.Reshape(fill))
	}
	return b.View(x, crop, cropped)
}
