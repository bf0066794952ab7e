package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Along shapes a vector so that it broadcasts along one axis of a tensor with this rank.
func (b *Builder) Along(vector *Value, axis, rank int) *Value {
	return b.Reshape(vector, WithDim(slices.Repeat([]dim.Dim{dim.One}, rank), Axis(axis, rank), vector.Count())...)
}

// Broadcast stretches x to a shape, aligning the last axes.
func (b *Builder) Broadcast(x *Value, shape []dim.Dim) *Value {
	lead := len(shape) - x.Rank()
	if lead < 0 {
		Failf("shape %v does not broadcast to %v", x.Shape, shape)
	}
	view := &View{make([]dim.Dim, x.Rank()), slices.Repeat([]ViewAxis{Stay}, len(shape))}
	for i, have := range x.Shape {
		want := shape[lead+i]
		if have == dim.One {
			continue
		}
		same, single := b.Facts().Equal(have, want), b.Facts().Equal(have, dim.One)
		if same != dim.One && (single == dim.Zero || b.mustMatch(have, want)) {
			single = dim.Zero
		}
		b.Require(dim.Or(same, single), "an axis of size %d does not broadcast to size %d", have, want)
		view.Axes[lead+i] = ViewAxis{i, dim.One}
		if same != dim.One {
			view.Axes[lead+i].Step = dim.Not(single)
		}
	}
	return b.View(x, view, shape)
}

// mustMatch reports whether two dims that meet in a broadcast are to be equal.
func (b *Builder) mustMatch(x, y dim.Dim) bool {
	// min(n, k) is 1 only where n is, for k > 1: a table of positions cut to the length of a sequence.
	clamps := func(clamped, n dim.Dim) bool {
		a := clamped.Atom()
		return a != nil && a.Kind == dim.KindMin && a.Args[1] == n && dim.AtMost(dim.Of(2), a.Args[0])
	}
	if clamps(x, y) || clamps(y, x) {
		return true
	}
	return !x.IsConst() && !y.IsConst() && b.Presumer != nil && b.Presumer.LikelyEqual(x, y) && b.Presume(dim.Equal(x, y))
}

// BroadcastShape returns the shape that all of shapes broadcast to, and requires that they do.
func (b *Builder) BroadcastShape(shapes ...[]dim.Dim) []dim.Dim {
	const mismatch = "sizes %d and %d do not broadcast"
	var result []dim.Dim
	for _, shape := range shapes {
		for len(result) < len(shape) {
			result = slices.Insert(result, 0, dim.One)
		}
		for i, y := range shape {
			at := len(result) - len(shape) + i
			x := result[at]
			xSingle, ySingle := b.Facts().Equal(x, dim.One), b.Facts().Equal(y, dim.One)
			switch {
			case x == y || ySingle == dim.One:
			case xSingle == dim.One:
				result[at] = y
			case xSingle == dim.Zero && ySingle == dim.Zero || b.Facts().Equal(x, y) == dim.One || b.mustMatch(x, y):
				result[at] = b.Unify(x, y, mismatch)
			default:
				b.Require(dim.Or(dim.Equal(x, y), dim.Or(xSingle, ySingle)), mismatch, x, y)
				if ySingle == dim.Zero {
					result[at] = y
				} else if xSingle != dim.Zero {
					result[at] = dim.Broadcast(x, y)
				}
			}
		}
	}
	return result
}

// PerChannel returns v's values along an axis, if it is a constant that varies along no other.
func (b *Builder) PerChannel(v *Value, axis int) *Value {
	source, view := SplitView(v)
	for j, a := range view.Axes {
		if j != axis && a != Stay && v.Shape[j] != dim.One {
			return nil
		}
	}
	values := b.View(source, &View{Start: view.Start, Axes: view.Axes[axis : axis+1]}, v.Shape[axis:axis+1]).Folded()
	if values == nil {
		return nil
	}
	return b.Const(values)
}

// WithoutRepeats gives size 1 to the batch axes along which a matrix is broadcast, where allowed.
func (b *Builder) WithoutRepeats(v *Value, allowed func(axis int) bool) *Value {
	source, view := SplitView(v)
	shape := slices.Clone(v.Shape)
	for axis := range v.Rank() - 2 {
		if view.Axes[axis] == Stay && allowed(axis) {
			shape[axis] = dim.One
		}
	}
	return b.View(source, view, shape)
}
