package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// form says how a value is spread over tensors where control flow joins.
type form struct {
	kind     formKind
	elem     ir.DType
	optional bool
	absent   bool       // an optional that is always empty, so its ranks mean nothing
	ranks    []int      // of a tensor, or of the items of a list
	item     itemShape  // of a list or a sequence
	keys     *ir.Tensor // of a zipMap
}

type formKind uint8

const (
	tensorForm formKind = iota
	listForm
	sequenceForm
	zipMapForm
	dictionaryForm
)

func formOf(v value) form {
	switch v := v.(type) {
	case tensor:
		return form{kind: tensorForm, elem: v.Elem, ranks: []int{v.Rank()}}
	case list:
		f := form{kind: listForm, elem: v.elem, item: commonShape(v.items)}
		for _, x := range v.items {
			f.ranks = append(f.ranks, x.Rank())
		}
		return f
	case sequence:
		return form{kind: sequenceForm, elem: v.data.Elem, item: v.item}
	case maybe:
		f := formOf(v.content)
		f.optional, f.absent = true, v.isEmpty()
		return f
	case zipMap:
		return form{kind: zipMapForm, elem: v.values.Elem, keys: v.keys}
	}
	return form{kind: dictionaryForm, elem: v.(dictionary).values.Elem}
}

func (f form) isSequence() bool { return f.kind == listForm || f.kind == sequenceForm }

// joinForms returns a form that holds values of both, using only dims that are inScope.
func joinForms(a, b form, inScope func(dim.Dim) bool) (form, bool) {
	if a.absent || a.isSequence() && a.item.none && b.isSequence() {
		a, b = b, a // a is the one that says more: an empty sequence may not even state its type
	}
	joined := a
	joined.optional, joined.item = a.optional || b.optional, a.item.join(b.item).within(inScope)
	switch {
	case b.absent:
		return joined, a.isSequence() == b.isSequence()
	case a.elem.Storage() != b.elem.Storage() && !b.item.none:
		return joined, false
	case a.kind == b.kind && slices.Equal(a.ranks, b.ranks):
		return joined, a.keys == b.keys || a.keys.Equal(b.keys)
	}
	joined.kind, joined.ranks = sequenceForm, nil
	return joined, a.isSequence() && b.isSequence()
}

// equal compares a form with one that was joined from it.
func (f form) equal(g form) bool {
	return f.kind == g.kind && f.elem.Storage() == g.elem.Storage() && f.optional == g.optional && f.absent == g.absent &&
		(f.kind != sequenceForm || f.item.equal(g.item))
}

// spread returns the tensors that hold v in this form.
func (f form) spread(b *ir.Builder, v value) []*ir.Value {
	var parts []*ir.Value
	if m, ok := v.(maybe); ok {
		if parts, v = []*ir.Value{m.present}, m.content; m.isEmpty() {
			v = f.placeholder(b)
		}
	} else if f.optional {
		parts = []*ir.Value{b.Scalar(ir.Bool, 1)}
	}
	switch f.kind {
	case tensorForm:
		return append(parts, v.(tensor).Value)
	case listForm:
		return append(parts, v.(list).items...)
	case sequenceForm:
		s := pack(b, v, f.elem)
		return append(parts, s.data, s.dims, s.ranks)
	case zipMapForm:
		return append(parts, v.(zipMap).values)
	}
	return append(parts, v.(dictionary).keys, v.(dictionary).values)
}

// placeholder returns content for an empty optional.
func (f form) placeholder(b *ir.Builder) value {
	items := make([]*ir.Value, len(f.ranks))
	for i, rank := range f.ranks {
		items[i] = b.Const(ir.NewTensor(f.elem, make([]int, rank)...))
	}
	if f.kind == tensorForm {
		return tensor{items[0]}
	}
	return list{f.elem, items}
}

// collect is the inverse of spread. It also returns the tensors that follow.
func (f form) collect(parts []*ir.Value) (value, []*ir.Value) {
	if f.optional {
		f.optional = false
		content, rest := f.collect(parts[1:])
		return maybe{parts[0], content}, rest
	}
	switch f.kind {
	case tensorForm:
		return tensor{parts[0]}, parts[1:]
	case listForm:
		return list{f.elem, slices.Clone(parts[:len(f.ranks)])}, parts[len(f.ranks):]
	case sequenceForm:
		return sequence{parts[0], parts[1], parts[2], f.item}, parts[3:]
	case zipMapForm:
		return zipMap{f.keys, parts[0]}, parts[1:]
	}
	return dictionary{parts[0], parts[1]}, parts[2:]
}

func spreadAll(b *ir.Builder, forms []form, values []value) []*ir.Value {
	var parts []*ir.Value
	for i, f := range forms {
		parts = append(parts, f.spread(b, values[i])...)
	}
	return parts
}

// collectAll returns a value for each form, and then one for each remaining tensor.
func collectAll(forms []form, parts []*ir.Value) []value {
	values := make([]value, len(forms))
	for i, f := range forms {
		values[i], parts = f.collect(parts)
	}
	for _, x := range parts {
		values = append(values, tensor{x})
	}
	return values
}
