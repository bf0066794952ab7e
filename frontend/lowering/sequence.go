package lowering

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// ItemShape is what all items of a sequence have in common. The zero value says nothing.
type ItemShape struct {
	none   bool      // there is no item, so every claim holds
	Ranked bool      // the items have one rank
	Sizes  []dim.Dim // varying along an axis where they may differ
}

var Varying = dim.Of(-1)

func commonShape(items []*ir.Value) ItemShape {
	common := ItemShape{none: true}
	for _, x := range items {
		common = common.join(ItemShape{Ranked: true, Sizes: x.Shape})
	}
	return common
}

func (s ItemShape) join(t ItemShape) ItemShape {
	switch {
	case s.none:
		return t
	case t.none:
		return s
	case !s.Ranked || !t.Ranked || len(s.Sizes) != len(t.Sizes):
		return ItemShape{}
	}
	s.Sizes = slices.Clone(s.Sizes)
	for i, d := range t.Sizes {
		if s.Sizes[i] != d {
			s.Sizes[i] = Varying
		}
	}
	return s
}

// within forgets the sizes that are not inScope.
func (s ItemShape) within(inScope func(dim.Dim) bool) ItemShape {
	s.Sizes = slices.Clone(s.Sizes)
	for i, d := range s.Sizes {
		if !inScope(d) {
			s.Sizes[i] = Varying
		}
	}
	return s
}

func (s ItemShape) equal(t ItemShape) bool {
	return s.none == t.none && s.Ranked == t.Ranked && slices.Equal(s.Sizes, t.Sizes)
}

func (s ItemShape) IsUniform() bool { return s.Ranked && !slices.Contains(s.Sizes, Varying) }

// Rank returns the rank of the items, for an operator that takes some out.
func (s ItemShape) Rank() int {
	if s.none {
		ir.Failf("the sequence is empty")
	}
	if !s.Ranked {
		Refusef("the items of the sequence have no one rank; if it is an input, give their shape with --shape")
	}
	return len(s.Sizes)
}

// Resolve returns the sizes, reading those that vary from an int64 vector.
func (s ItemShape) Resolve(b *ir.Builder, actual *ir.Value) []dim.Dim {
	shape := slices.Clone(s.Sizes)
	for i, d := range shape {
		if d == Varying {
			shape[i] = b.ReadSize(b.Index(actual, 0, dim.Of(i)))
		}
	}
	return shape
}

// The functions below take a list or a sequence.

func LengthOf(v Value) dim.Dim {
	if l, ok := v.(List); ok {
		return dim.Of(len(l.Items))
	}
	return v.(Sequence).Ranks.Shape[0]
}

// pack returns v as a sequence. If it can have no item, it takes the given element type.
func pack(b *ir.Builder, v Value, elem ir.DType) Sequence {
	if s, ok := v.(Sequence); ok && !s.Item.none {
		return s
	}
	l, _ := v.(List)
	data := []*ir.Value{b.Const(ir.NewTensor(elem, 0))}
	var dims, ranks []dim.Dim
	for _, x := range l.Items {
		data = append(data, b.Reshape(x, x.Count()))
		dims, ranks = append(dims, x.Shape...), append(ranks, dim.Of(x.Rank()))
	}
	return Sequence{b.Concat(0, data...), b.DimVector(dims...), b.DimVector(ranks...), commonShape(l.Items)}
}

// place is a position in each of a sequence's three vectors.
type place struct{ data, dims, ranks dim.Dim }

// start returns where an item begins; index may be the length.
func (s Sequence) start(b *ir.Builder, index dim.Dim) place {
	switch {
	case index == dim.Zero:
		return place{}
	case index == LengthOf(s):
		return s.end()
	case s.Item.IsUniform():
		return place{index.Mul(dim.Product(s.Item.Sizes...)), index.Times(len(s.Item.Sizes)), index}
	}
	at := b.Call("SequenceStart", ir.TypeOf(ir.Int64, dim.Of(2)), []*ir.Value{s.Dims, s.Ranks}, ir.DimParam(index))
	return place{b.ReadSize(b.Index(at, 0, dim.Zero)), b.ReadSize(b.Index(at, 0, dim.One)), index}
}

func (s Sequence) end() place { return place{s.Data.Shape[0], s.Dims.Shape[0], s.Ranks.Shape[0]} }

// splice replaces what lies between two places by the items of another sequence.
func (s Sequence) splice(b *ir.Builder, from, to place, middle Sequence) Sequence {
	join := func(x, inserted *ir.Value, from, to dim.Dim) *ir.Value {
		return b.Concat(0, b.Slice(x, 0, dim.Zero, from), inserted, b.Slice(x, 0, to, x.Shape[0].Sub(to)))
	}
	return Sequence{
		join(s.Data, middle.Data, from.data, to.data),
		join(s.Dims, middle.Dims, from.dims, to.dims),
		join(s.Ranks, middle.Ranks, from.ranks, to.ranks),
		s.Item.join(middle.Item),
	}
}

// listAt returns v as a list and index as a constant, if they are.
func listAt(v Value, index dim.Dim) (List, int, bool) {
	l, isList := v.(List)
	i, known := index.Const()
	return l, i, isList && known
}

// ItemAt returns an item. The caller answers for the index, here and below.
func ItemAt(b *ir.Builder, v Value, index dim.Dim) *ir.Value {
	if l, i, ok := listAt(v, index); ok {
		return l.Items[i]
	}
	s := pack(b, v, FormOf(v).Elem)
	rank, at := s.Item.Rank(), s.start(b, index)
	shape := s.Item.Resolve(b, b.Slice(s.Dims, 0, at.dims, dim.Of(rank)))
	return b.Reshape(b.Slice(s.Data, 0, at.data, dim.Product(shape...)), shape...)
}

func InsertItem(b *ir.Builder, v Value, x *ir.Value, index dim.Dim) Value {
	// Exporters leave an empty sequence's type at its default.
	if f := FormOf(v); !f.item.none && f.Elem.Storage() != x.Elem.Storage() {
		ir.Failf("a %v tensor cannot go into %s", x.Elem, DescribeValue(v))
	}
	if l, i, ok := listAt(v, index); ok {
		return List{x.Elem, slices.Insert(slices.Clone(l.Items), i, x)}
	}
	item := List{x.Elem, []*ir.Value{x}}
	if FormOf(v).item.none {
		return item
	}
	s := pack(b, v, x.Elem)
	at := s.start(b, index)
	return s.splice(b, at, at, pack(b, item, x.Elem))
}

func EraseItem(b *ir.Builder, v Value, index dim.Dim) Value {
	if l, i, ok := listAt(v, index); ok {
		return List{l.Elem, slices.Delete(slices.Clone(l.Items), i, i+1)}
	}
	elem := FormOf(v).Elem
	if FormOf(v).item.none {
		ir.Failf("the sequence is empty")
	}
	s := pack(b, v, elem)
	return s.splice(b, s.start(b, index), s.start(b, index.Plus(1)), pack(b, List{}, elem))
}
