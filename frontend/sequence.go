package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// itemShape is what all items of a sequence have in common. The zero value says nothing.
type itemShape struct {
	none   bool      // there is no item, so every claim holds
	ranked bool      // the items have one rank
	sizes  []dim.Dim // varying along an axis where they may differ
}

var varying = dim.Of(-1)

func commonShape(items []*ir.Value) itemShape {
	common := itemShape{none: true}
	for _, x := range items {
		common = common.join(itemShape{ranked: true, sizes: x.Shape})
	}
	return common
}

func (s itemShape) join(t itemShape) itemShape {
	switch {
	case s.none:
		return t
	case t.none:
		return s
	case !s.ranked || !t.ranked || len(s.sizes) != len(t.sizes):
		return itemShape{}
	}
	s.sizes = slices.Clone(s.sizes)
	for i, d := range t.sizes {
		if s.sizes[i] != d {
			s.sizes[i] = varying
		}
	}
	return s
}

// within forgets the sizes that are not inScope.
func (s itemShape) within(inScope func(dim.Dim) bool) itemShape {
	s.sizes = slices.Clone(s.sizes)
	for i, d := range s.sizes {
		if !inScope(d) {
			s.sizes[i] = varying
		}
	}
	return s
}

func (s itemShape) equal(t itemShape) bool {
	return s.none == t.none && s.ranked == t.ranked && slices.Equal(s.sizes, t.sizes)
}

func (s itemShape) isUniform() bool { return s.ranked && !slices.Contains(s.sizes, varying) }

// rank returns the rank of the items, for an operator that takes some out.
func (s itemShape) rank() int {
	if s.none {
		ir.Failf("the sequence is empty")
	}
	if !s.ranked {
		refusef("the items of the sequence have no one rank; if it is an input, give their shape with --shape")
	}
	return len(s.sizes)
}

// resolve returns the sizes, reading those that vary from an int64 vector.
func (s itemShape) resolve(b *ir.Builder, actual *ir.Value) []dim.Dim {
	shape := slices.Clone(s.sizes)
	for i, d := range shape {
		if d == varying {
			shape[i] = b.ReadSize(b.Index(actual, 0, dim.Of(i)))
		}
	}
	return shape
}

// The functions below take a list or a sequence.

func lengthOf(v value) dim.Dim {
	if l, ok := v.(list); ok {
		return dim.Of(len(l.items))
	}
	return v.(sequence).ranks.Shape[0]
}

// pack returns v as a sequence. If it can have no item, it takes the given element type.
func pack(b *ir.Builder, v value, elem ir.DType) sequence {
	if s, ok := v.(sequence); ok && !s.item.none {
		return s
	}
	l, _ := v.(list)
	data := []*ir.Value{b.Const(ir.NewTensor(elem, 0))}
	var dims, ranks []dim.Dim
	for _, x := range l.items {
		data = append(data, b.Reshape(x, x.Count()))
		dims, ranks = append(dims, x.Shape...), append(ranks, dim.Of(x.Rank()))
	}
	return sequence{b.Concat(0, data...), b.DimVector(dims...), b.DimVector(ranks...), commonShape(l.items)}
}

// place is a position in each of a sequence's three vectors.
type place struct{ data, dims, ranks dim.Dim }

// start returns where an item begins; index may be the length.
func (s sequence) start(b *ir.Builder, index dim.Dim) place {
	switch {
	case index == dim.Zero:
		return place{}
	case index == lengthOf(s):
		return s.end()
	case s.item.isUniform():
		return place{index.Mul(dim.Product(s.item.sizes...)), index.Times(len(s.item.sizes)), index}
	}
	at := b.Call("SequenceStart", ir.TypeOf(ir.Int64, dim.Of(2)), []*ir.Value{s.dims, s.ranks}, ir.DimParam(index))
	return place{b.ReadSize(b.Index(at, 0, dim.Zero)), b.ReadSize(b.Index(at, 0, dim.One)), index}
}

func (s sequence) end() place { return place{s.data.Shape[0], s.dims.Shape[0], s.ranks.Shape[0]} }

// splice replaces what lies between two places by the items of another sequence.
func (s sequence) splice(b *ir.Builder, from, to place, middle sequence) sequence {
	join := func(x, inserted *ir.Value, from, to dim.Dim) *ir.Value {
		return b.Concat(0, b.Slice(x, 0, dim.Zero, from), inserted, b.Slice(x, 0, to, x.Shape[0].Sub(to)))
	}
	return sequence{
		join(s.data, middle.data, from.data, to.data),
		join(s.dims, middle.dims, from.dims, to.dims),
		join(s.ranks, middle.ranks, from.ranks, to.ranks),
		s.item.join(middle.item),
	}
}

// listAt returns v as a list and index as a constant, if they are.
func listAt(v value, index dim.Dim) (list, int, bool) {
	l, isList := v.(list)
	i, known := index.Const()
	return l, i, isList && known
}

// itemAt returns an item. The caller answers for the index, here and below.
func itemAt(b *ir.Builder, v value, index dim.Dim) *ir.Value {
	if l, i, ok := listAt(v, index); ok {
		return l.items[i]
	}
	s := pack(b, v, formOf(v).elem)
	rank, at := s.item.rank(), s.start(b, index)
	shape := s.item.resolve(b, b.Slice(s.dims, 0, at.dims, dim.Of(rank)))
	return b.Reshape(b.Slice(s.data, 0, at.data, dim.Product(shape...)), shape...)
}

func insertItem(b *ir.Builder, v value, x *ir.Value, index dim.Dim) value {
	// Exporters leave an empty sequence's type at its default.
	if f := formOf(v); !f.item.none && f.elem.Storage() != x.Elem.Storage() {
		ir.Failf("a %v tensor cannot go into %s", x.Elem, describeValue(v))
	}
	if l, i, ok := listAt(v, index); ok {
		return list{x.Elem, slices.Insert(slices.Clone(l.items), i, x)}
	}
	item := list{x.Elem, []*ir.Value{x}}
	if formOf(v).item.none {
		return item
	}
	s := pack(b, v, x.Elem)
	at := s.start(b, index)
	return s.splice(b, at, at, pack(b, item, x.Elem))
}

func eraseItem(b *ir.Builder, v value, index dim.Dim) value {
	if l, i, ok := listAt(v, index); ok {
		return list{l.elem, slices.Delete(slices.Clone(l.items), i, i+1)}
	}
	elem := formOf(v).elem
	if formOf(v).item.none {
		ir.Failf("the sequence is empty")
	}
	s := pack(b, v, elem)
	return s.splice(b, s.start(b, index), s.start(b, index.Plus(1)), pack(b, list{}, elem))
}
