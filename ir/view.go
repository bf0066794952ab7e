package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// IdentityView returns the view that changes nothing, for the caller to alter.
func IdentityView(rank int) *View {
	view := &View{make([]dim.Dim, rank), make([]ViewAxis, rank)}
	for i := range view.Axes {
		view.Axes[i] = ViewAxis{i, dim.One}
	}
	return view
}

// Then returns the one view that equals v followed by next.
func (v *View) Then(next *View) *View {
	both := &View{slices.Clone(v.Start), make([]ViewAxis, len(next.Axes))}
	for i, start := range next.Start {
		if a := v.Axes[i]; a != Stay {
			both.Start[a.From] = both.Start[a.From].Add(start.Mul(a.Step))
		}
	}
	for j, a := range next.Axes {
		both.Axes[j] = Stay
		if a != Stay && v.Axes[a.From] != Stay {
			both.Axes[j] = ViewAxis{v.Axes[a.From].From, v.Axes[a.From].Step.Mul(a.Step)}
		}
	}
	return both
}

// Apply returns the offset and strides of the view of an array with these strides.
func (v *View) Apply(strides []dim.Dim) (offset dim.Dim, viewed []dim.Dim) {
	for i, start := range v.Start {
		offset = offset.Add(start.Mul(strides[i]))
	}
	viewed = make([]dim.Dim, len(v.Axes))
	for j, a := range v.Axes {
		if a != Stay {
			viewed[j] = a.Step.Mul(strides[a.From])
		}
	}
	return offset, viewed
}

// RowMajor returns the strides of a dense row-major array.
func RowMajor(shape []dim.Dim) []dim.Dim {
	strides := make([]dim.Dim, len(shape))
	stride := dim.One
	for i := len(shape) - 1; i >= 0; i-- {
		strides[i], stride = stride, stride.Mul(shape[i])
	}
	return strides
}

// SplitView returns the value that v is a view of, and the view; for any other v, v and the identity.
func SplitView(v *Value) (*Value, *View) {
	if view, ok := OpOf[*View](v); ok {
		return v.Node.Inputs[0], view
	}
	return v, IdentityView(v.Rank())
}

// View returns a view of x with the given shape. The caller answers for its bounds.
// A view of a view becomes one view.
func (b *Builder) View(x *Value, view *View, shape []dim.Dim) *Value {
	return b.view(x, view, Type{x.Elem, shape})
}

func (b *Builder) view(x *Value, view *View, t Type) *Value {
	x, inner := SplitView(x)
	view = inner.Then(view)
	for i, size := range x.Shape {
		if size == dim.One {
			view.Start[i] = dim.Zero // an empty view may start beyond the axis, which no longer shows
		}
	}
	identity := x.Elem == t.Elem && slices.Equal(x.Shape, t.Shape)
	for j, a := range view.Axes {
		if t.Shape[j] == dim.One || a.Step == dim.Zero || x.Shape[a.From] == dim.One {
			view.Axes[j] = Stay
		}
		identity = identity && view.Start[j] == dim.Zero && (t.Shape[j] == dim.One || view.Axes[j] == ViewAxis{j, dim.One})
	}
	if identity {
		return x
	}
	return b.Emit1(view, t, x)
}

// Retype relabels x with another element type that has the same storage.
func (b *Builder) Retype(x *Value, elem DType) *Value {
	if elem.Storage() != x.Elem.Storage() {
		Failf("%v is not stored like %v", elem, x.Elem)
	}
	return b.view(x, IdentityView(x.Rank()), Type{elem, x.Shape})
}

// Conform requires x to have a shape, and returns it with exactly those dims. The error
// calls x by the name what.
func (b *Builder) Conform(x *Value, shape []dim.Dim, what string) *Value {
	if x.Rank() != len(shape) {
		Failf("%s has shape %v, but must have shape %v", what, x.Shape, shape)
	}
	for i, d := range shape {
		b.Require(b.Facts().Equal(x.Shape[i], d), what+" has size %d along axis %d, but must have size %d", x.Shape[i], dim.Of(i), d)
	}
	return b.View(x, IdentityView(x.Rank()), shape)
}

// Transpose returns x with axis perm[j] as axis j.
func (b *Builder) Transpose(x *Value, perm ...int) *Value {
	if !slices.Equal(slices.Sorted(slices.Values(perm)), Iota(x.Rank())) {
		Failf("%v is not a permutation of %d axes", perm, x.Rank())
	}
	view, shape := IdentityView(x.Rank()), make([]dim.Dim, x.Rank())
	for j, i := range perm {
		view.Axes[j].From, shape[j] = i, x.Shape[i]
	}
	return b.View(x, view, shape)
}

// MoveAxis returns x with one axis moved to another position. Both may be negative.
func (b *Builder) MoveAxis(x *Value, from, to int) *Value {
	from, to = Axis(from, x.Rank()), Axis(to, x.Rank())
	return b.Transpose(x, slices.Insert(slices.Delete(Iota(x.Rank()), from, from+1), to, from)...)
}

// Iota returns 0, 1, ..., n-1.
func Iota(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// Slice returns count elements along an axis from start on. The caller answers for the bounds.
func (b *Builder) Slice(x *Value, axis int, start, count dim.Dim) *Value {
	return b.SliceStep(x, axis, start, count, dim.One)
}

// SliceStep is Slice with a step, which may be negative.
func (b *Builder) SliceStep(x *Value, axis int, start, count, step dim.Dim) *Value {
	axis = Axis(axis, x.Rank())
	view := IdentityView(x.Rank())
	view.Start[axis], view.Axes[axis].Step = start, step
	return b.View(x, view, WithDim(x.Shape, axis, count))
}

// Index picks one position along an axis and drops the axis. The caller answers for the bounds.
func (b *Builder) Index(x *Value, axis int, index dim.Dim) *Value {
	return b.Squeeze(b.Slice(x, axis, index, dim.One), axis)
}

// Windows replaces an axis by count window positions, stride apart, and appends an axis
// that runs over a window's size elements, dilation apart. The caller answers for the bounds.
func (b *Builder) Windows(x *Value, axis int, count, stride, size, dilation dim.Dim) *Value {
	view := IdentityView(x.Rank())
	view.Axes[axis].Step = stride
	view.Axes = append(view.Axes, ViewAxis{axis, dilation})
	return b.View(x, view, append(WithDim(x.Shape, axis, count), size))
}

// Squeeze drops axes, which must have size 1.
func (b *Builder) Squeeze(x *Value, axes ...int) *Value {
	drop := axisSet(axes, x.Rank())
	view := &View{Start: make([]dim.Dim, x.Rank())}
	var shape []dim.Dim
	for i, d := range x.Shape {
		if drop[i] {
			b.Require(b.Facts().Equal(d, dim.One), "axis %d has size %d, so it cannot be squeezed", dim.Of(i), d)
		} else {
			view.Axes, shape = append(view.Axes, ViewAxis{i, dim.One}), append(shape, d)
		}
	}
	return b.View(x, view, shape)
}

// Unsqueeze inserts axes of size 1 at these positions of the result.
func (b *Builder) Unsqueeze(x *Value, axes ...int) *Value {
	view, shape := IdentityView(x.Rank()), slices.Clone(x.Shape)
	for j, insert := range axisSet(axes, x.Rank()+len(axes)) {
		if insert {
			view.Axes, shape = slices.Insert(view.Axes, j, Stay), slices.Insert(shape, j, dim.One)
		}
	}
	return b.View(x, view, shape)
}

func axisSet(axes []int, rank int) []bool {
	set := make([]bool, rank)
	for _, axis := range axes {
		if set[Axis(axis, rank)] {
			Failf("axes %v name an axis twice", axes)
		}
		set[Axis(axis, rank)] = true
	}
	return set
}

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

// Reshape gives x's row-major elements another shape, whose sizes the caller knows not
// to be negative. It is a View unless it merges axes.
func (b *Builder) Reshape(x *Value, shape ...dim.Dim) *Value {
	have, want := x.Count(), dim.Product(shape...)
	b.Require(b.Facts().Equal(have, want), "%d elements cannot take a shape of %d elements", have, want)
	if view := SplitsOf(x.Shape, shape); view != nil {
		return b.View(x, view, shape)
	}
	if _, ok := OpOf[*Reshape](x); ok {
		return b.Reshape(b.Retype(x.Node.Inputs[0], x.Elem), shape...)
	}
	return b.Emit1(&Reshape{}, Type{x.Elem, shape}, x)
}

// SplitsOf returns the view that reshapes from one shape to the other, or nil if axes merge.
func SplitsOf(from, to []dim.Dim) *View {
	view := &View{make([]dim.Dim, len(from)), slices.Repeat([]ViewAxis{Stay}, len(to))}
	j := len(to) - 1
	for i := len(from) - 1; i >= 0; i-- {
		for step := dim.One; step != from[i]; j-- {
			if j < 0 {
				return nil
			}
			view.Axes[j], step = ViewAxis{i, step}, step.Mul(to[j])
		}
	}
	if dim.Product(to[:j+1]...) != dim.One {
		return nil
	}
	return view
}

// Flatten merges the axes from first up to but not including end into one.
func (b *Builder) Flatten(x *Value, first, end int) *Value {
	return b.Reshape(x, slices.Concat(x.Shape[:first], []dim.Dim{dim.Product(x.Shape[first:end]...)}, x.Shape[end:])...)
}

// SplitAxis replaces an axis by several whose sizes multiply to its size.
func (b *Builder) SplitAxis(x *Value, axis int, sizes ...dim.Dim) *Value {
	axis = Axis(axis, x.Rank())
	x = b.Conform(x, WithDim(x.Shape, axis, dim.Product(sizes...)), "the tensor to split")
	return b.Reshape(x, slices.Concat(x.Shape[:axis], sizes, x.Shape[axis+1:])...)
}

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
