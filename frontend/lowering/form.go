package lowering

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Form says how a value is spread over tensors where control flow joins.
type Form struct {
	Kind     formKind
	Elem     ir.DType
	Optional bool
	Absent   bool       // an optional that is always empty, so its ranks mean nothing
	Ranks    []int      // of a tensor, of the items of a list, or those that an AnyRank may have
	item     ItemShape  // of a list or a sequence
	Keys     *ir.Tensor // of a ZipMap
}

type formKind uint8

// The kinds of form, one for each kind of Value but Maybe.
const (
	TensorForm formKind = iota
	AnyRankForm
	ListForm
	SequenceForm
	ZipMapForm
	DictionaryForm
)

// FormOf returns the narrowest form that holds v.
func FormOf(v Value) Form {
	switch v := v.(type) {
	case Tensor:
		return Form{Kind: TensorForm, Elem: v.Elem, Ranks: []int{v.Rank()}}
	case AnyRank:
		return Form{Kind: AnyRankForm, Elem: v.Padded.Elem, Ranks: v.Ranks}
	case List:
		f := Form{Kind: ListForm, Elem: v.Elem, item: commonShape(v.Items)}
		for _, x := range v.Items {
			f.Ranks = append(f.Ranks, x.Rank())
		}
		return f
	case Sequence:
		return Form{Kind: SequenceForm, Elem: v.Data.Elem, item: v.Item}
	case Maybe:
		f := FormOf(v.Content)
		f.Optional, f.Absent = true, v.isEmpty()
		return f
	case ZipMap:
		return Form{Kind: ZipMapForm, Elem: v.Values.Elem, Keys: v.Keys}
	}
	return Form{Kind: DictionaryForm, Elem: v.(Dictionary).Values.Elem}
}

// IsSequence reports whether the form is that of a List or a Sequence.
func (f Form) IsSequence() bool { return f.Kind == ListForm || f.Kind == SequenceForm }

func (f Form) isTensor() bool { return f.Kind == TensorForm || f.Kind == AnyRankForm }

// JoinRanks returns the form that holds tensors of both, whatever their ranks.
func JoinRanks(a, b Form) (Form, bool) {
	joined := Form{Kind: AnyRankForm, Elem: a.Elem, Optional: a.Optional || b.Optional, Ranks: unionOf(a.Ranks, b.Ranks)}
	return joined, a.isTensor() && b.isTensor() && a.Elem.Storage() == b.Elem.Storage()
}

// JoinForms returns a form that holds values of both, using only dims that are inScope.
func JoinForms(a, b Form, inScope func(dim.Dim) bool) (Form, bool) {
	if a.Absent || a.IsSequence() && a.item.none && b.IsSequence() {
		a, b = b, a // a is the one that says more: an empty sequence may not even state its type
	}
	joined := a
	joined.Optional, joined.item = a.Optional || b.Optional, a.item.join(b.item).within(inScope)
	switch {
	case b.Absent:
		return joined, a.IsSequence() == b.IsSequence()
	case a.Elem.Storage() != b.Elem.Storage() && !b.item.none:
		return joined, false
	case a.Kind == AnyRankForm || b.Kind == AnyRankForm:
		return JoinRanks(a, b)
	case a.Kind == b.Kind && slices.Equal(a.Ranks, b.Ranks):
		return joined, a.Keys == b.Keys || a.Keys.Equal(b.Keys)
	}
	joined.Kind, joined.Ranks = SequenceForm, nil
	return joined, a.IsSequence() && b.IsSequence()
}

// Equal compares a form with one that was joined from it.
func (f Form) Equal(g Form) bool {
	return f.Kind == g.Kind && f.Elem.Storage() == g.Elem.Storage() && f.Optional == g.Optional && f.Absent == g.Absent &&
		(f.Kind != AnyRankForm || slices.Equal(f.Ranks, g.Ranks)) && (f.Kind != SequenceForm || f.item.equal(g.item))
}

// Spread returns the tensors that hold v in this form.
func (f Form) Spread(b *ir.Builder, v Value) []*ir.Value {
	var parts []*ir.Value
	if m, ok := v.(Maybe); ok {
		parts, v = []*ir.Value{m.Present}, m.Content
		if m.isEmpty() {
			v = f.Placeholder(b)
		}
	} else if f.Optional {
		parts = []*ir.Value{b.Scalar(ir.Bool, 1)}
	}
	switch f.Kind {
	case TensorForm:
		return append(parts, v.(Tensor).Value)
	case AnyRankForm:
		return append(parts, padTo(b, v, slices.Max(f.Ranks))...)
	case ListForm:
		return append(parts, v.(List).Items...)
	case SequenceForm:
		s := pack(b, v, f.Elem)
		return append(parts, s.Data, s.Dims, s.Ranks)
	case ZipMapForm:
		return append(parts, v.(ZipMap).Values)
	}
	return append(parts, v.(Dictionary).Keys, v.(Dictionary).Values)
}

// Placeholder returns content for an empty optional.
func (f Form) Placeholder(b *ir.Builder) Value {
	items := make([]*ir.Value, len(f.Ranks))
	for i, rank := range f.Ranks {
		items[i] = b.Const(ir.NewTensor(f.Elem, make([]int, rank)...))
	}
	if f.isTensor() {
		return Tensor{items[0]}
	}
	return List{Elem: f.Elem, Items: items}
}

// collect is the inverse of Spread. It also returns the tensors that follow.
func (f Form) collect(parts []*ir.Value) (Value, []*ir.Value) {
	if f.Optional {
		f.Optional = false
		content, rest := f.collect(parts[1:])
		return Maybe{parts[0], content}, rest
	}
	switch f.Kind {
	case TensorForm:
		return Tensor{parts[0]}, parts[1:]
	case AnyRankForm:
		return AnyRank{parts[0], parts[1], f.Ranks}, parts[2:]
	case ListForm:
		return List{Elem: f.Elem, Items: slices.Clone(parts[:len(f.Ranks)])}, parts[len(f.Ranks):]
	case SequenceForm:
		return Sequence{Data: parts[0], Dims: parts[1], Ranks: parts[2], Item: f.item}, parts[3:]
	case ZipMapForm:
		return ZipMap{f.Keys, parts[0]}, parts[1:]
	}
	return Dictionary{parts[0], parts[1]}, parts[2:]
}

// SpreadAll is Spread for several values, each in its own form.
func SpreadAll(b *ir.Builder, forms []Form, values []Value) []*ir.Value {
	var parts []*ir.Value
	for i, f := range forms {
		parts = append(parts, f.Spread(b, values[i])...)
	}
	return parts
}

// CollectAll returns a value for each form, and then one for each remaining tensor.
func CollectAll(forms []Form, parts []*ir.Value) []Value {
	values := make([]Value, len(forms))
	for i, f := range forms {
		values[i], parts = f.collect(parts)
	}
	for _, x := range parts {
		values = append(values, Tensor{x})
	}
	return values
}
