package lowering

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// IsOpen reports whether input i is given, with a length that is known only at run time.
func (n *Node) IsOpen(i int) bool {
	if !n.Has(i) {
		return false
	}
	_, known := n.In(i).StaticCount()
	return !known
}

// OpensRank is IsOpen for a list whose length sets the result's rank. In a loop it is false, so that
// reading the list fails: a short loop is then unrolled, and each iteration has one rank.
func (n *Node) OpensRank(i int) bool { return n.IsOpen(i) && len(n.Iterations) == 0 }

// List returns the elements of an integer input as a vector of int64.
func (n *Node) List(i int) *ir.Value {
	list := n.In(i)
	if !list.Elem.IsInteger() {
		ir.Failf("input %q holds %v, but must hold integers", n.Source.Inputs[i], list.Elem)
	}
	return n.Cast(n.Reshape(list, list.Count()), ir.Int64)
}

// ListOfLength is List for an input whose length the operator dictates.
func (n *Node) ListOfLength(i int, length dim.Dim) *ir.Value {
	list := n.List(i)
	n.Require(n.Facts().Equal(list.Count(), length), "a list of sizes or axes has %d elements, but must have %d", list.Count(), length)
	return n.Reshape(list, length)
}

// CountedDims is Dims for an input that must have count elements, so that its own length may be open.
func (n *Node) CountedDims(i, count int) []dim.Dim {
	if n.IsOpen(i) {
		return n.ReadDims(n.ListOfLength(i, dim.Of(count)))
	}
	return n.Dims(i)
}

// OpenAxes is a list of axes whose length is known only at run time. It is read axis by axis
// of the tensor, because their number is known.
type OpenAxes struct {
	Length   dim.Dim
	node     *Node
	names    *ir.Value // bool [Length, rank]: whether an entry names an axis
	mentions []dim.Dim // how many entries name each axis
}

// ReadOpenAxes checks a vector of int64 that lists axes of a tensor with this rank.
func (n *Node) ReadOpenAxes(list *ir.Value, rank int) OpenAxes {
	entries, axes := n.Unsqueeze(list, 1), n.Arange(dim.Of(rank))
	names := n.Apply(ir.Or, n.Apply(ir.Equal, entries, axes), n.Apply(ir.Equal, entries, n.Sub(axes, n.DimScalar(dim.Of(rank)))))
	a := OpenAxes{Length: list.Count(), node: n, names: names}
	counts, valid := n.Reduce(ir.Add, n.Cast(names, ir.Int64), 0), dim.Zero
	for axis := range rank {
		a.mentions = append(a.mentions, n.ReadSize(n.Index(counts, 1, dim.Of(axis))))
		valid = valid.Add(a.mentions[axis])
	}
	n.Require(n.Facts().Equal(valid, a.Length), "an axis is out of range for a tensor of rank %d", dim.Of(rank))
	return a
}

// Has returns the condition that an axis is in the list.
func (a OpenAxes) Has(axis int) dim.Dim { return dim.Less(dim.Zero, a.mentions[axis]) }

// IsEmpty returns the condition that the list has no entry.
func (a OpenAxes) IsEmpty() dim.Dim { return dim.Equal(a.Length, dim.Zero) }

// ByAxis returns, for each axis, its element of values, or else of fallback. The values are int64 and run
// parallel to the list, which must name no axis twice.
func (a OpenAxes) ByAxis(values, fallback *ir.Value) []dim.Dim {
	n := a.node
	var named []dim.Dim
	for axis, count := range a.mentions {
		n.Require(dim.LessEqual(count, dim.One), "axis %d is named twice", dim.Of(axis))
		named = append(named, a.Has(axis))
	}
	picked := n.Reduce(ir.Add, n.Apply(ir.Select, a.names, n.Unsqueeze(values, 1), n.Like(values, 0)), 0)
	return n.ReadDims(n.Apply(ir.Select, n.DimTensor(ir.Bool, named, len(named)), picked, fallback))
}

// DropWhere removes the axes of x, each of size 1, whose conditions hold. The run decides the rank.
func (n *Node) DropWhere(x *ir.Value, dropped func(axis int) dim.Dim) Value {
	sizes := make([]dim.Dim, x.Rank()) // of the first axis that is kept, the second, ...
	kept := dim.Zero
	for i, size := range x.Shape {
		stays := dim.Not(dropped(i))
		for k := range i + 1 {
			sizes[k] = sizes[k].Add(stays.Mul(dim.Equal(kept, dim.Of(k))).Mul(size))
		}
		kept = n.NameSize(kept.Add(stays))
	}
	for k, size := range sizes {
		sizes[k] = n.NameSize(size)
	}
	return ByRank(n.Builder, kept, ir.Iota(x.Rank()+1), func(b *ir.Builder, rank int) *ir.Value { return b.Reshape(x, sizes[:rank]...) })
}
