package frontend

import (
	"fmt"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// value is what an ONNX name stands for. The IR has tensors only, so the rest are made of those.
type value interface{ isValue() }

type tensor struct{ *ir.Value }

// list is a sequence whose length is known at compile time.
type list struct {
	elem  ir.DType
	items []*ir.Value
}

// sequence is a sequence of any length, as the three vectors of an ir.SequencePort.
type sequence struct {
	data, dims, ranks *ir.Value
	item              itemShape
}

// maybe is an optional. If it is known to be empty, its content only shows its type.
type maybe struct {
	present *ir.Value // a bool scalar
	content value
}

// zipMap is a sequence of maps that all have the same keys.
type zipMap struct {
	keys   *ir.Tensor
	values *ir.Value // [maps, len(keys)]
}

// dictionary is a map, as vectors of its sorted keys and of its values.
type dictionary struct{ keys, values *ir.Value }

func (tensor) isValue()     {}
func (list) isValue()       {}
func (sequence) isValue()   {}
func (maybe) isValue()      {}
func (zipMap) isValue()     {}
func (dictionary) isValue() {}

// dictionary returns a required input that is a map.
func (n *node) dictionary(i int) dictionary {
	m, ok := n.value(i).(dictionary)
	if !ok {
		ir.Failf("input %q is not a map", n.source.Inputs[i])
	}
	return m
}

// value returns a required input of any kind.
func (n *node) value(i int) value {
	if !n.has(i) {
		ir.Failf("input %d is missing", i)
	}
	return n.inputs[i]
}

// give sets the outputs, of any kind, from the first on.
func (n *node) give(values ...value) { copy(n.outputs, values) }

func (m maybe) isEmpty() bool {
	present, known := m.present.Splat()
	return known && present == 0
}

// unwrap returns the content of an optional, which must have one, and any other value as it is.
func unwrap(b *ir.Builder, v value) value {
	m, ok := v.(maybe)
	if !ok {
		return v
	}
	b.Require(b.Facts().Equal(b.ReadDims(m.present)[0], dim.One), "the optional is empty")
	return m.content
}

func describeValue(v value) string {
	switch v := v.(type) {
	case tensor:
		return fmt.Sprintf("a %v tensor of rank %d", v.Elem, v.Rank())
	case list:
		return fmt.Sprintf("a sequence of %v tensors", v.elem)
	case sequence:
		return fmt.Sprintf("a sequence of %v tensors", v.data.Elem)
	case maybe:
		return "optionally " + describeValue(v.content)
	case zipMap:
		return "a sequence of maps"
	}
	return "a map"
}
