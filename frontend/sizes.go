package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// unitShape returns rank ones.
func unitShape(rank int) []dim.Dim { return slices.Repeat([]dim.Dim{dim.One}, rank) }

// oneDim returns an integer input that must have a single element.
func (n *node) oneDim(i int) dim.Dim {
	ds := n.dims(i)
	if len(ds) != 1 {
		ir.Failf("input %q has %d elements, but must have one", n.source.Inputs[i], len(ds))
	}
	return ds[0]
}

// dimsOrAttr returns a list that is an attribute before some opset, and input i from then on.
func (n *node) dimsOrAttr(i int, name string, since int) (ds []dim.Dim, given bool) {
	if n.opset < since && !n.has(i) {
		return dim.List(n.ints(name)...), n.hasAttr(name)
	}
	if !n.has(i) {
		return nil, false
	}
	return n.dims(i), true
}

// asSize requires d not to be negative, and returns it as the size of an axis. One that
// comes from tensor data gets a symbol of its own, which bounds it and keeps later arithmetic short.
func (n *node) asSize(d dim.Dim, what string) dim.Dim {
	n.Require(n.Facts().LessEqual(dim.Zero, d), what+" is %d, but must not be negative", d)
	if !d.HasSigned() {
		return d
	}
	return n.nameSize(d)
}

// nameSize binds a new size symbol to d.
func (n *node) nameSize(d dim.Dim) dim.Dim {
	read := n.NewNode(&ir.ReadDim{}, []*ir.Value{n.DimScalar(d)})
	read.Defines = []dim.Dim{n.Program.NewSize()}
	n.Append(read)
	return read.Defines[0]
}

// asSizes is asSize for every element of a shape.
func (n *node) asSizes(ds []dim.Dim, what string) []dim.Dim {
	sizes := make([]dim.Dim, len(ds))
	for i, d := range ds {
		sizes[i] = n.asSize(d, what)
	}
	return sizes
}

// axisChoice is a list of distinct axes that may be known only at run time: element
// [j][i] is the condition that the list's entry j is axis i.
type axisChoice [][]dim.Dim

// chooseAxes checks and resolves axes of a tensor with this rank.
func (n *node) chooseAxes(axes []dim.Dim, rank int) axisChoice {
	choice := make(axisChoice, len(axes))
	resolved := make([]dim.Dim, len(axes))
	for j, axis := range axes {
		const message = "axis %d is out of range for a tensor of rank %d"
		n.Require(dim.Less(axis, dim.Of(rank)), message, axis, dim.Of(rank))
		n.Require(dim.LessEqual(dim.Of(-rank), axis), message, axis, dim.Of(rank))
		resolved[j] = n.asSize(axis.Mod(dim.Of(rank)), "an axis")
		for _, earlier := range resolved[:j] {
			n.Require(dim.Not(dim.Equal(earlier, resolved[j])), "axis %d is named twice", earlier)
		}
		for i := range rank {
			choice[j] = append(choice[j], dim.Equal(resolved[j], dim.Of(i)))
		}
	}
	return choice
}

// has returns the condition that an axis is in the list.
func (c axisChoice) has(axis int) dim.Dim {
	return c.pick(axis, unitShape(len(c)), dim.Zero)
}

// pick returns the one of values, which run parallel to the list, that belongs to an axis.
func (c axisChoice) pick(axis int, values []dim.Dim, fallback dim.Dim) dim.Dim {
	picked := fallback
	for j, is := range c {
		picked = picked.Add(is[axis].Mul(values[j].Sub(fallback)))
	}
	return picked
}

// of returns the element of shape that the list's entry j names.
func (c axisChoice) of(j int, shape []dim.Dim) dim.Dim {
	size := dim.Zero
	for i, is := range c[j] {
		size = size.Add(is.Mul(shape[i]))
	}
	return size
}

// chosenSize names a size that is a sum over alternatives, whose terms would multiply in later arithmetic.
func (n *node) chosenSize(d dim.Dim) dim.Dim {
	if len(d.Terms()) < 2 {
		return d
	}
	return n.nameSize(d)
}

// othersAt returns, for each axis, the conditions that it is the first, second, ... axis
// that is not in the list.
func (c axisChoice) othersAt(rank int) [][]dim.Dim {
	places := make([][]dim.Dim, rank)
	before := dim.Zero
	for i := range places {
		for k := range rank - len(c) {
			place := dim.Zero
			if k <= i && i-k <= len(c) {
				place = dim.Not(c.has(i)).Mul(dim.Equal(before, dim.Of(i-k)))
			}
			places[i] = append(places[i], place)
		}
		before = before.Add(c.has(i))
	}
	return places
}

// dropChosen removes axes of size 1 that are known only at run time.
func (n *node) dropChosen(x *ir.Value, axes axisChoice) *ir.Value {
	if len(axes) > x.Rank() {
		ir.Failf("%d axes are too many for a tensor of rank %d", len(axes), x.Rank())
	}
	shape := make([]dim.Dim, x.Rank()-len(axes))
	for i, places := range axes.othersAt(x.Rank()) {
		for k, is := range places {
			shape[k] = shape[k].Add(is.Mul(x.Shape[i]))
		}
	}
	for k, d := range shape {
		shape[k] = n.chosenSize(d)
	}
	return n.Reshape(x, shape...)
}
