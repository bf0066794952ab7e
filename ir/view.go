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
			both.Axes[j] = ViewAxis{v.Axes[a.From].From, multiplySteps(v.Axes[a.From].Step, a.Step)}
		}
	}
	return both
}

// multiplySteps returns a * b. A broadcast that may stretch an axis has the step 1 - (size == 1), so a chain
// of them would double the terms at each link. The lesser of two such steps is their product, in one term.
func multiplySteps(a, b dim.Dim) dim.Dim {
	isCondition := func(d dim.Dim) bool {
		least, most := d.Bounds()
		return least == 0 && most == 1
	}
	if isCondition(a) && isCondition(b) {
		return dim.Min(a, b)
	}
	return a.Mul(b)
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
