package lowering

import (
	"fmt"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Value is what an ONNX name stands for. The IR has tensors only, so the rest are made of those.
type Value interface{ isValue() }

// Tensor is a tensor of known rank.
type Tensor struct{ *ir.Value }

// List is a sequence whose length is known at compile time.
type List struct {
	Elem   ir.DType
	Items  []*ir.Value
	packed *Sequence // if set, the same items, laid end to end before a loop
}

// Sequence is a sequence of any length, as the three vectors of an ir.SequencePort.
type Sequence struct {
	Data, Dims, Ranks *ir.Value
	Item              ItemShape
	starts            *ir.Value // see Indexed; may be nil
}

// Maybe is an optional. If it is known to be empty, its content only shows its type.
type Maybe struct {
	Present *ir.Value // a bool scalar
	Content Value
}

// ZipMap is a sequence of maps that all have the same keys.
type ZipMap struct {
	Keys   *ir.Tensor
	Values *ir.Value // [maps, len(keys)]
}

// Dictionary is a map, as vectors of its sorted keys and of its values.
type Dictionary struct{ Keys, Values *ir.Value }

func (Tensor) isValue()     {}
func (List) isValue()       {}
func (Sequence) isValue()   {}
func (Maybe) isValue()      {}
func (ZipMap) isValue()     {}
func (Dictionary) isValue() {}

// Dictionary returns a required input that is a map.
func (n *Node) Dictionary(i int) Dictionary {
	m, ok := n.Value(i).(Dictionary)
	if !ok {
		ir.Failf("input %q is not a map", n.Source.Inputs[i])
	}
	return m
}

// Value returns a required input of any kind.
func (n *Node) Value(i int) Value {
	if !n.Has(i) {
		ir.Failf("input %d is missing", i)
	}
	n.readInputs[i] = true
	return n.Inputs[i]
}

// Give sets the outputs, of any kind, from the first on.
func (n *Node) Give(values ...Value) { copy(n.Outputs, values) }

func (m Maybe) isEmpty() bool {
	present, known := m.Present.Splat()
	return known && present == 0
}

// Unwrap returns the content of an optional, which must have one, and any other value as it is.
func Unwrap(b *ir.Builder, v Value) Value {
	m, ok := v.(Maybe)
	if !ok {
		return v
	}
	b.Require(b.Facts().Equal(b.ReadDims(m.Present)[0], dim.One), "the optional is empty")
	return m.Content
}

// DescribeValue names the kind and type of v, for a message.
func DescribeValue(v Value) string {
	switch v := v.(type) {
	case Tensor:
		return fmt.Sprintf("a %v tensor of rank %d", v.Elem, v.Rank())
	case AnyRank:
		return fmt.Sprintf("a %v tensor with one of the ranks %v", v.Padded.Elem, v.Ranks)
	case List:
		return fmt.Sprintf("a sequence of %v tensors", v.Elem)
	case Sequence:
		return fmt.Sprintf("a sequence of %v tensors", v.Data.Elem)
	case Maybe:
		return "optionally " + DescribeValue(v.Content)
	case ZipMap:
		return "a sequence of maps"
	}
	return "a map"
}

// Sequence returns a required input that is a list or a sequence.
func (n *Node) Sequence(i int) Value {
	v := Unwrap(n.Builder, n.Value(i))
	if !FormOf(v).IsSequence() {
		ir.Failf("input %q is %s, but must be a sequence of tensors", n.Source.Inputs[i], DescribeValue(v))
	}
	return v
}

// ScalarOf returns the one element of a condition or a count.
func ScalarOf(b *ir.Builder, v Value, elem ir.DType, what string) *ir.Value {
	if a, ok := v.(AnyRank); ok {
		v = Tensor{a.Padded}
	}
	t, ok := v.(Tensor)
	if !ok || t.Elem != elem && (!t.Elem.IsInteger() || !elem.IsInteger()) {
		ir.Failf("%s must be a tensor of type %v", what, elem)
	}
	b.Require(b.Facts().Equal(t.Count(), dim.One), what+" has %d elements, but must have one", t.Count())
	return b.Cast(b.Reshape(t.Value), elem)
}
