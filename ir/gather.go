package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Gather picks positions along an axis by int64 indices, negative ones from the end.
// An index out of range is a run-time error.
type Gather struct{ Axis int }

// Name implements Op.
func (*Gather) Name() string { return "gather" }

// Call implements Library.
func (g *Gather) Call(*Node) *Call { return &Call{"Gather", []Param{IntParam(g.Axis)}} }

// Gather picks positions along an axis of x; the axes of indices take its place.
// Indices that are known and evenly spaced make a view.
func (b *Builder) Gather(x *Value, axis int, indices *Value) *Value {
	axis = Axis(axis, x.Rank())
	if !indices.Elem.IsInteger() {
		Failf("indices must be integers, not %v", indices.Elem)
	}
	shape := slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])
	if picked := b.gatherEvenly(x, axis, indices); picked != nil {
		return b.Reshape(picked, shape...)
	}
	if view := gridOfIndices(x, axis, indices); view != nil {
		return b.View(x, view, shape)
	}
	return b.Emit1(&Gather{axis}, Type{x.Elem, shape}, x, b.Cast(indices, Int64))
}

// gatherEvenly returns the slice of x that a few known indices amount to, or nil.
func (b *Builder) gatherEvenly(x *Value, axis int, indices *Value) *Value {
	known, ok := indices.Symbolic()
	if !ok || len(known) == 0 || known[0].HasSigned() {
		return nil
	}
	size, facts := x.Shape[axis], b.Facts()
	wrap := func(index dim.Dim) dim.Dim { return index.Add(facts.Less(index, dim.Zero).Mul(size)) }
	first, step := wrap(known[0]), dim.One
	if len(known) > 1 {
		step = wrap(known[1]).Sub(first)
	}
	for i, index := range known {
		if !step.IsConst() || wrap(index) != first.Add(step.Times(i)) {
			return nil
		}
	}
	for _, index := range []dim.Dim{known[0], known[len(known)-1]} {
		const message = "index %d is out of range for an axis of size %d"
		b.Require(facts.Less(index, size), message, index, size)
		b.Require(facts.LessEqual(size.Times(-1), index), message, index, size)
	}
	return b.SliceStep(x, axis, first, dim.Of(len(known)), step)
}

// gridOfIndices returns the view that constant indices amount to, if they step evenly
// along each of their axes and are in range: windows, as exporters spell an unfold.
func gridOfIndices(x *Value, axis int, indices *Value) *View {
	size, static := x.Shape[axis].Const()
	known := indices.Constant()
	if !static || known == nil || known.Len() == 0 {
		return nil
	}
	var axes []ViewAxis
	for j, count := range known.Shape {
		block := product(known.Shape[j+1:])
		var step int64
		if count > 1 {
			step = known.Int(block) - known.Int(0)
		}
		for i := range known.Len() {
			index, follows := known.Int(i), i/block%count > 0 // another along axis j
			if index < 0 || index >= int64(size) || follows && index != known.Int(i-block)+step {
				return nil
			}
		}
		axes = append(axes, ViewAxis{axis, dim.Of(step)})
	}
	view := IdentityView(x.Rank())
	view.Start[axis] = dim.Of(known.Int(0))
	view.Axes = slices.Replace(view.Axes, axis, axis+1, axes...)
	return view
}

// IsScatter reports whether an operation gives its first input with some rows changed. Its other inputs
// are the updates and the numbers of their rows, and its first parameter is the width of a row.
func IsScatter(op Op) bool {
	call, ok := op.(*Call)
	return ok && (call.Func == library.ScatterRows || call.Func == library.CombineRows)
}

// Arange returns the int64 vector 0, 1, ..., count-1.
func (b *Builder) Arange(count dim.Dim) *Value {
	return b.Call(library.Arange, TypeOf(Int64, count), nil)
}
