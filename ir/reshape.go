package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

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
