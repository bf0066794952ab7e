package frontend

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// node is an ONNX node while it is lowered: its operands, its attributes, and the builder
// for its primitives. A lowering rejects the node with ir.Failf.
type node struct {
	*ir.Builder
	source  *onnx.Node
	opset   int
	scope   *scope
	inputs  []value // nil where left out
	outputs []value
	read    map[string]bool // attributes that the lowering has looked at
}

// has reports whether an optional input is given.
func (n *node) has(i int) bool { return i < len(n.inputs) && n.inputs[i] != nil }

// in returns a required tensor input.
func (n *node) in(i int) *ir.Value {
	if !n.has(i) {
		ir.Failf("input %d is missing", i)
	}
	t, ok := n.inputs[i].(tensor)
	if !ok {
		ir.Failf("input %q is not a tensor", n.source.Inputs[i])
	}
	return t.Value
}

// inRank returns a required input that must have the given rank.
func (n *node) inRank(i, rank int) *ir.Value {
	x := n.in(i)
	if x.Rank() != rank {
		panic(&ir.TypeError{Message: fmt.Sprintf("input %q has shape %v, but must have rank %d", n.source.Inputs[i], x.Shape, rank), Unmet: true})
	}
	return x
}

// optional returns a tensor input, or nil if it is left out.
func (n *node) optional(i int) *ir.Value {
	if !n.has(i) {
		return nil
	}
	return n.in(i)
}

// all returns every input of a variadic operator, of which there must be one.
func (n *node) all() []*ir.Value {
	xs := make([]*ir.Value, max(len(n.inputs), 1))
	for i := range xs {
		xs[i] = n.in(i)
	}
	return xs
}

// dims returns the elements of an integer input, whether known now or only at run time.
func (n *node) dims(i int) []dim.Dim { return n.ReadDims(n.in(i)) }

// wants reports whether the node names output i.
func (n *node) wants(i int) bool { return i < len(n.source.Outputs) && n.source.Outputs[i] != "" }

// out sets the outputs, from the first on. Any that the node does not name are dropped.
func (n *node) out(xs ...*ir.Value) {
	for i, x := range xs {
		n.outAt(i, x)
	}
}

// outAt sets one output.
func (n *node) outAt(i int, x *ir.Value) {
	if x != nil && i < len(n.outputs) {
		n.outputs[i] = tensor{x}
	}
}

// hasAttr reports whether an attribute is given, without reading it.
func (n *node) hasAttr(name string) bool { return n.source.Attr(name) != nil }

// ignore marks attributes as read that cannot change the result.
func (n *node) ignore(names ...string) {
	for _, name := range names {
		n.read[name] = true
	}
}

// need fails unless these attributes are given.
func (n *node) need(names ...string) {
	for _, name := range names {
		if !n.hasAttr(name) {
			ir.Failf("attribute %q is missing", name)
		}
	}
}

// attr returns an attribute of the given kind, or nil.
func (n *node) attr(name string, kind onnx.AttrKind) *onnx.Attr {
	n.read[name] = true
	a := n.source.Attr(name)
	if a != nil && a.Kind != kind {
		ir.Failf("attribute %q is of kind %v, but must be %v", name, a.Kind, kind)
	}
	return a
}

func (n *node) int(name string, fallback int) int {
	if a := n.attr(name, onnx.AttrInt); a != nil {
		return int(a.Int)
	}
	return fallback
}

// flag returns an integer attribute that is 0 or 1, and 0 by default.
func (n *node) flag(name string) bool { return n.int(name, 0) != 0 }

func (n *node) float(name string, fallback float64) float64 {
	if a := n.attr(name, onnx.AttrFloat); a != nil {
		return float64(a.Float)
	}
	return float64(float32(fallback))
}

func (n *node) text(name, fallback string) string {
	if a := n.attr(name, onnx.AttrString); a != nil {
		return a.String
	}
	return fallback
}

// choice returns a string attribute that must be one of options, the first by default.
func (n *node) choice(name string, options ...string) string {
	s := n.text(name, options[0])
	if !slices.Contains(options, s) {
		ir.Failf("attribute %q is %q, but must be one of %q", name, s, options)
	}
	return s
}

func (n *node) ints(name string, fallback ...int) []int {
	a := n.attr(name, onnx.AttrInts)
	if a == nil {
		return fallback
	}
	ns := make([]int, len(a.Ints))
	for i, v := range a.Ints {
		ns[i] = int(v)
	}
	return ns
}

func (n *node) floats(name string) []float32 {
	if a := n.attr(name, onnx.AttrFloats); a != nil {
		return a.Floats
	}
	return nil
}

func (n *node) texts(name string) []string {
	if a := n.attr(name, onnx.AttrStrings); a != nil {
		return a.Strings
	}
	return nil
}

func (n *node) tensorAttr(name string) *ir.Tensor {
	if a := n.attr(name, onnx.AttrTensor); a != nil {
		return a.Tensor
	}
	return nil
}

// dtype returns an attribute that holds an element type; 0 also means the fallback.
func (n *node) dtype(name string, fallback ir.DType) ir.DType {
	code := n.int(name, 0)
	if code == 0 {
		code = int(fallback)
	}
	if elem := ir.DType(code); int(elem) != code || elem.Storage() == ir.Invalid {
		ir.Failf("attribute %q gives element type %d, which is not supported", name, code)
	}
	return ir.DType(code)
}

// axis returns an axis attribute, resolved for a tensor of this rank.
func (n *node) axis(name string, fallback, rank int) int { return ir.Axis(n.int(name, fallback), rank) }
