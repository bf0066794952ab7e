package lowering

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// UnitShape returns rank ones.
func UnitShape(rank int) []dim.Dim { return slices.Repeat([]dim.Dim{dim.One}, rank) }

// OneDim returns an integer input that must have a single element.
func (n *Node) OneDim(i int) dim.Dim {
	ds := n.CountedDims(i, 1)
	if len(ds) != 1 {
		ir.Failf("input %q has %d elements, but must have one", n.Source.Inputs[i], len(ds))
	}
	return ds[0]
}

// DimsOrAttr returns a list that is an attribute before some opset, and input i from then on.
func (n *Node) DimsOrAttr(i int, name string, since int) (ds []dim.Dim, given bool) {
	if n.Opset < since && !n.Has(i) {
		return dim.List(n.Ints(name)...), n.HasAttr(name)
	}
	if !n.Has(i) {
		return nil, false
	}
	return n.Dims(i), true
}

// AsSize requires d not to be negative, and returns it as the size of an axis. One that
// comes from tensor data gets a symbol of its own, which bounds it and keeps later arithmetic short.
func (n *Node) AsSize(d dim.Dim, what string) dim.Dim {
	n.Require(n.Facts().LessEqual(dim.Zero, d), what+" is %d, but must not be negative", d)
	if !d.HasSigned() {
		return d
	}
	return n.NameSize(d)
}

// NameSize binds a new size symbol to d.
func (n *Node) NameSize(d dim.Dim) dim.Dim {
	read := n.NewNode(&ir.ReadDim{}, []*ir.Value{n.DimScalar(d)})
	read.Defines = []dim.Dim{n.Program.NewSize()}
	n.Append(read)
	return read.Defines[0]
}

// AsSizes is AsSize for every element of a shape.
func (n *Node) AsSizes(ds []dim.Dim, what string) []dim.Dim {
	sizes := make([]dim.Dim, len(ds))
	for i, d := range ds {
		sizes[i] = n.AsSize(d, what)
	}
	return sizes
}

// axisChoice is a list of distinct axes that may be known only at run time: element
// [j][i] is the condition that the list's entry j is axis i.
type axisChoice [][]dim.Dim

// ChooseAxes checks and resolves axes of a tensor with this rank.
func (n *Node) ChooseAxes(axes []dim.Dim, rank int) axisChoice {
	choice := make(axisChoice, len(axes))
	resolved := make([]dim.Dim, len(axes))
	for j, axis := range axes {
		const message = "axis %d is out of range for a tensor of rank %d"
		n.Require(dim.Less(axis, dim.Of(rank)), message, axis, dim.Of(rank))
		n.Require(dim.LessEqual(dim.Of(-rank), axis), message, axis, dim.Of(rank))
		resolved[j] = n.AsSize(axis.Mod(dim.Of(rank)), "an axis")
		for _, earlier := range resolved[:j] {
			n.Require(dim.Not(dim.Equal(earlier, resolved[j])), "axis %d is named twice", earlier)
		}
		for i := range rank {
			choice[j] = append(choice[j], dim.Equal(resolved[j], dim.Of(i)))
		}
	}
	return choice
}

// Has returns the condition that an axis is in the list.
func (c axisChoice) Has(axis int) dim.Dim {
	return c.Pick(axis, UnitShape(len(c)), dim.Zero)
}

// Pick returns the one of values, which run parallel to the list, that belongs to an axis.
func (c axisChoice) Pick(axis int, values []dim.Dim, fallback dim.Dim) dim.Dim {
	picked := fallback
	for j, is := range c {
		picked = picked.Add(is[axis].Mul(values[j].Sub(fallback)))
	}
	return picked
}

// Of returns the element of shape that the list's entry j names.
func (c axisChoice) Of(j int, shape []dim.Dim) dim.Dim {
	size := dim.Zero
	for i, is := range c[j] {
		size = size.Add(is.Mul(shape[i]))
	}
	return size
}

// ChosenSize names a size that is a sum over alternatives, whose terms would multiply in later arithmetic.
func (n *Node) ChosenSize(d dim.Dim) dim.Dim {
	if len(d.Terms()) < 2 {
		return d
	}
	return n.NameSize(d)
}

// OthersAt returns, for each axis, the conditions that it is the first, second, ... axis
// that is not in the list.
func (c axisChoice) OthersAt(rank int) [][]dim.Dim {
	places := make([][]dim.Dim, rank)
	before := dim.Zero
	for i := range places {
		for k := range rank - len(c) {
			place := dim.Zero
			if k <= i && i-k <= len(c) {
				place = dim.Not(c.Has(i)).Mul(dim.Equal(before, dim.Of(i-k)))
			}
			places[i] = append(places[i], place)
		}
		before = before.Add(c.Has(i))
	}
	return places
}

// DropChosen removes axes of size 1 that are known only at run time.
func (n *Node) DropChosen(x *ir.Value, axes axisChoice) *ir.Value {
	if len(axes) > x.Rank() {
		ir.Failf("%d axes are too many for a tensor of rank %d", len(axes), x.Rank())
	}
	shape := make([]dim.Dim, x.Rank()-len(axes))
	for i, places := range axes.OthersAt(x.Rank()) {
		for k, is := range places {
			shape[k] = shape[k].Add(is.Mul(x.Shape[i]))
		}
	}
	for k, d := range shape {
		shape[k] = n.ChosenSize(d)
	}
	return n.Reshape(x, shape...)
}
