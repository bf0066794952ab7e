package lowering

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// ItemShape is what all items of a sequence have in common. The zero value says nothing.
type ItemShape struct {
	none   bool      // there is no item, so every claim holds
	Ranked bool      // the items have one rank
	Sizes  []dim.Dim // Varying along an axis where they may differ
	mixed  []int     // if they have no one rank: the ranks that they may have, or nil for any
}

// Varying stands for a size in which the items of a sequence may differ.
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
	case s.ranks() == nil || t.ranks() == nil:
		return ItemShape{}
	case !s.Ranked || !t.Ranked || len(s.Sizes) != len(t.Sizes):
		return ItemShape{mixed: unionOf(s.ranks(), t.ranks())}
	}
	s.Sizes = slices.Clone(s.Sizes)
	for i, d := range t.Sizes {
		if s.Sizes[i] != d {
			s.Sizes[i] = Varying
		}
	}
	return s
}

func (s ItemShape) ranks() []int {
	if s.Ranked {
		return []int{len(s.Sizes)}
	}
	return s.mixed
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
	return s.none == t.none && s.Ranked == t.Ranked && slices.Equal(s.Sizes, t.Sizes) && slices.Equal(s.mixed, t.mixed)
}

// IsUniform reports whether all items have one shape.
func (s ItemShape) IsUniform() bool { return s.Ranked && !slices.Contains(s.Sizes, Varying) }

// AtRankOf builds something from items that are taken to have the rank of the one at an index.
func (s Sequence) AtRankOf(b *ir.Builder, index dim.Dim, build func(b *ir.Builder, item ItemShape) *ir.Value) Value {
	switch {
	case s.Item.none:
		ir.Failf("the sequence is empty")
	case s.Item.Ranked:
		return Tensor{build(b, s.Item)}
	case s.Item.mixed == nil:
		Refusef("the items of the sequence have no declared rank; if it is an input, give their shape with --shape")
	}
	return ByRank(b, b.ReadSize(b.Index(s.Ranks, 0, index)), s.Item.mixed, func(b *ir.Builder, rank int) *ir.Value {
		return build(b, ItemShape{Ranked: true, Sizes: slices.Repeat([]dim.Dim{Varying}, rank)})
	})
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

// LengthOf returns the number of items.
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
	if l.packed != nil {
		return *l.packed
	}
	data := []*ir.Value{b.Const(ir.NewTensor(elem, 0))}
	var dims, ranks []dim.Dim
	for _, x := range l.Items {
		data = append(data, b.Reshape(x, x.Count()))
		dims, ranks = append(dims, x.Shape...), append(ranks, dim.Of(x.Rank()))
	}
	return Sequence{Data: b.Concat(0, data...), Dims: b.DimVector(dims...), Ranks: b.DimVector(ranks...), Item: commonShape(l.Items)}
}

// place is a position in each of a sequence's three vectors.
type place struct{ data, dims, ranks dim.Dim }

// Indexed readies any value for a loop that reads it. A sequence gets a table of where its items begin,
// and a list is packed once, for any iteration that picks an item by a number known only then.
func Indexed(b *ir.Builder, v Value) Value {
	if l, ok := v.(List); ok && l.packed == nil && len(l.Items) > 1 {
		packed := Indexed(b, pack(b, l, l.Elem)).(Sequence)
		l.packed = &packed
		return l
	}
	s, ok := v.(Sequence)
	if !ok || s.starts != nil || s.Item.IsUniform() {
		return v
	}
	s.starts = b.Call(library.SequenceStarts, ir.TypeOf(ir.Int64, LengthOf(s).Plus(1), dim.Of(2)), []*ir.Value{s.Dims, s.Ranks})
	return s
}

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
	var at *ir.Value
	if s.starts != nil {
		at = b.Index(s.starts, 0, index)
	} else {
		at = b.Call(library.SequenceStart, ir.TypeOf(ir.Int64, dim.Of(2)), []*ir.Value{s.Dims, s.Ranks}, ir.DimParam(index), ir.DimParam(s.Data.Shape[0]))
	}
	return place{b.ReadSize(b.Index(at, 0, dim.Zero)), b.ReadSize(b.Index(at, 0, dim.One)), index}
}

func (s Sequence) end() place { return place{s.Data.Shape[0], s.Dims.Shape[0], s.Ranks.Shape[0]} }

// splice replaces what lies between two places by the items of another sequence.
func (s Sequence) splice(b *ir.Builder, from, to place, middle Sequence) Sequence {
	join := func(x, inserted *ir.Value, from, to dim.Dim) *ir.Value {
		return b.Concat(0, b.Slice(x, 0, dim.Zero, from), inserted, b.Slice(x, 0, to, x.Shape[0].Sub(to)))
	}
	return Sequence{
		Data:  join(s.Data, middle.Data, from.data, to.data),
		Dims:  join(s.Dims, middle.Dims, from.dims, to.dims),
		Ranks: join(s.Ranks, middle.Ranks, from.ranks, to.ranks),
		Item:  s.Item.join(middle.Item),
	}
}

// listAt returns v as a list and index as a constant, if they are.
func listAt(v Value, index dim.Dim) (List, int, bool) {
	l, isList := v.(List)
	i, known := index.Const()
	return l, i, isList && known
}

// ItemAt returns an item. The caller answers for the index, here and below.
func ItemAt(b *ir.Builder, v Value, index dim.Dim) Value {
	if l, i, ok := listAt(v, index); ok {
		return Tensor{l.Items[i]}
	}
	s := pack(b, v, FormOf(v).Elem)
	return s.AtRankOf(b, index, func(b *ir.Builder, item ItemShape) *ir.Value {
		at := s.start(b, index)
		shape := item.Resolve(b, b.Slice(s.Dims, 0, at.dims, dim.Of(len(item.Sizes))))
		return b.Reshape(b.Slice(s.Data, 0, at.data, dim.Product(shape...)), shape...)
	})
}

// InsertItem returns v with one more item, which is a Tensor or an AnyRank.
func InsertItem(b *ir.Builder, v, item Value, index dim.Dim) Value {
	elem := FormOf(item).Elem
	var alone Value // the sequence of just that item
	switch x := item.(type) {
	case Tensor:
		alone = List{Elem: elem, Items: []*ir.Value{x.Value}}
	case AnyRank:
		rank := b.ReadSize(x.Rank)
		dims := b.Slice(b.DimVector(x.Padded.Shape...), 0, dim.Of(x.Padded.Rank()).Sub(rank), rank)
		alone = Sequence{Data: b.Reshape(x.Padded, x.Padded.Count()), Dims: dims, Ranks: b.DimVector(rank), Item: ItemShape{mixed: x.Ranks}}
	}
	// Exporters leave an empty sequence's type at its default.
	if f := FormOf(v); alone == nil || !f.item.none && f.Elem.Storage() != elem.Storage() {
		ir.Failf("%s cannot go into %s", DescribeValue(item), DescribeValue(v))
	}
	if x, isTensor := item.(Tensor); isTensor {
		if l, i, ok := listAt(v, index); ok {
			return List{Elem: elem, Items: slices.Insert(slices.Clone(l.Items), i, x.Value)}
		}
	}
	if FormOf(v).item.none {
		return alone
	}
	s := pack(b, v, elem)
	at := s.start(b, index)
	return s.splice(b, at, at, pack(b, alone, elem))
}

// EraseItem returns v without one item.
func EraseItem(b *ir.Builder, v Value, index dim.Dim) Value {
	if l, i, ok := listAt(v, index); ok {
		return List{Elem: l.Elem, Items: slices.Delete(slices.Clone(l.Items), i, i+1)}
	}
	elem := FormOf(v).Elem
	if FormOf(v).item.none {
		ir.Failf("the sequence is empty")
	}
	s := pack(b, v, elem)
	return s.splice(b, s.start(b, index), s.start(b, index.Plus(1)), pack(b, List{}, elem))
}
