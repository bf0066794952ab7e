// Package lowering is what the frontend's driver and its operators share: a node while it is
// lowered, and the kinds of value that it can read and give.
package lowering

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Node is an ONNX node while it is lowered: its operands, its attributes, and the builder
// for its primitives. A lowering rejects the node with ir.Failf.
type Node struct {
	*ir.Builder
	Source     *onnx.Node
	Opset      int
	Inputs     []Value // nil where left out
	Outputs    []Value
	read       map[string]bool // attributes that the lowering has looked at
	readInputs map[int]bool    // likewise
}

// Operator is a row of the operator table.
type Operator struct {
	Name  string
	Since int // the first opset that has it
	Lower func(n *Node)
}

// NewNode prepares to lower source with b. An input that is left out is nil.
func NewNode(b *ir.Builder, source *onnx.Node, inputs []Value) *Node {
	return &Node{Builder: b, Source: source, Opset: source.Opset, Inputs: inputs, Outputs: make([]Value, len(source.Outputs)), read: map[string]bool{}, readInputs: map[int]bool{}}
}

// Has reports whether an optional input is given, without reading it.
func (n *Node) Has(i int) bool { return i < len(n.Inputs) && n.Inputs[i] != nil }

// In returns a required tensor input.
func (n *Node) In(i int) *ir.Value {
	t, ok := n.Value(i).(Tensor)
	if !ok {
		ir.Failf("input %q is not a tensor", n.Source.Inputs[i])
	}
	return t.Value
}

// InRank returns a required input that must have the given rank.
func (n *Node) InRank(i, rank int) *ir.Value {
	x := n.In(i)
	if x.Rank() != rank {
		ir.Unmetf("input %q has shape %v, but must have rank %d", n.Source.Inputs[i], x.Shape, rank)
	}
	return x
}

// Optional returns a tensor input, or nil if it is left out.
func (n *Node) Optional(i int) *ir.Value {
	if !n.Has(i) {
		return nil
	}
	return n.In(i)
}

// All returns every input of a variadic operator, of which there must be one.
func (n *Node) All() []*ir.Value {
	xs := make([]*ir.Value, max(len(n.Inputs), 1))
	for i := range xs {
		xs[i] = n.In(i)
	}
	return xs
}

// Dims returns the elements of an integer input, whether known now or only at run time.
func (n *Node) Dims(i int) []dim.Dim { return n.ReadDims(n.In(i)) }

// Wants reports whether the node names output i.
func (n *Node) Wants(i int) bool { return i < len(n.Source.Outputs) && n.Source.Outputs[i] != "" }

// Out sets the outputs, from the first on. Any that the node does not name are dropped.
func (n *Node) Out(xs ...*ir.Value) {
	for i, x := range xs {
		n.OutAt(i, x)
	}
}

// OutAt sets one output.
func (n *Node) OutAt(i int, x *ir.Value) {
	if x != nil && i < len(n.Outputs) {
		n.Outputs[i] = Tensor{x}
	}
}

// HasAttr reports whether an attribute is given, without reading it.
func (n *Node) HasAttr(name string) bool { return n.Source.Attr(name) != nil }

// Ignore marks attributes as read that cannot change the result.
func (n *Node) Ignore(names ...string) {
	for _, name := range names {
		n.read[name] = true
	}
}

// IgnoreInputs marks inputs as read that, given the attributes and the other inputs, cannot change the result.
func (n *Node) IgnoreInputs(inputs ...int) {
	for _, i := range inputs {
		n.readInputs[i] = true
	}
}

// CheckInputs refuses an input that the lowering has not read.
func (n *Node) CheckInputs() {
	for i, name := range n.Source.Inputs {
		if name != "" && !n.readInputs[i] {
			Refusef("input %d, %q, is not supported", i, name)
		}
	}
}

// Need fails unless these attributes are given.
func (n *Node) Need(names ...string) {
	for _, name := range names {
		if !n.HasAttr(name) {
			ir.Failf("attribute %q is missing", name)
		}
	}
}

// Attr returns an attribute of the given kind, or nil.
func (n *Node) Attr(name string, kind onnx.AttrKind) *onnx.Attr {
	n.read[name] = true
	a := n.Source.Attr(name)
	if a != nil && a.Kind != kind {
		ir.Failf("attribute %q is of kind %v, but must be %v", name, a.Kind, kind)
	}
	return a
}

// Int returns an integer attribute, or fallback.
func (n *Node) Int(name string, fallback int) int {
	if a := n.Attr(name, onnx.AttrInt); a != nil {
		return int(a.Int)
	}
	return fallback
}

// Flag returns an integer attribute that is 0 or 1, and 0 by default.
func (n *Node) Flag(name string) bool { return n.Int(name, 0) != 0 }

// Float returns a float attribute, or fallback as a float32.
func (n *Node) Float(name string, fallback float64) float64 {
	if a := n.Attr(name, onnx.AttrFloat); a != nil {
		return float64(a.Float)
	}
	return float64(float32(fallback))
}

// Text returns a string attribute, or fallback.
func (n *Node) Text(name, fallback string) string {
	if a := n.Attr(name, onnx.AttrString); a != nil {
		return a.String
	}
	return fallback
}

// Choice returns a string attribute that must be one of options, the first by default.
func (n *Node) Choice(name string, options ...string) string {
	s := n.Text(name, options[0])
	if !slices.Contains(options, s) {
		ir.Failf("attribute %q is %q, but must be one of %q", name, s, options)
	}
	return s
}

// Ints returns a list of integers, or fallback.
func (n *Node) Ints(name string, fallback ...int) []int {
	a := n.Attr(name, onnx.AttrInts)
	if a == nil {
		return fallback
	}
	ns := make([]int, len(a.Ints))
	for i, v := range a.Ints {
		ns[i] = int(v)
	}
	return ns
}

// Floats returns a list of floats, or nil.
func (n *Node) Floats(name string) []float32 {
	if a := n.Attr(name, onnx.AttrFloats); a != nil {
		return a.Floats
	}
	return nil
}

// Texts returns a list of strings, or nil.
func (n *Node) Texts(name string) []string {
	if a := n.Attr(name, onnx.AttrStrings); a != nil {
		return a.Strings
	}
	return nil
}

// TensorAttr returns a tensor attribute, or nil.
func (n *Node) TensorAttr(name string) *ir.Tensor {
	if a := n.Attr(name, onnx.AttrTensor); a != nil {
		return a.Tensor
	}
	return nil
}

// DType returns an attribute that holds an element type; 0 also means the fallback.
func (n *Node) DType(name string, fallback ir.DType) ir.DType {
	code := n.Int(name, 0)
	if code == 0 {
		code = int(fallback)
	}
	if elem := ir.DType(code); int(elem) != code || elem.Storage() == ir.Invalid {
		ir.Failf("attribute %q gives element type %d, which is not supported", name, code)
	}
	return ir.DType(code)
}

// Axis returns an axis attribute, resolved for a tensor of this rank.
func (n *Node) Axis(name string, fallback, rank int) int { return ir.Axis(n.Int(name, fallback), rank) }

// Graph returns a required graph attribute.
func (n *Node) Graph(name string) *onnx.Graph {
	n.Need(name)
	g := n.Attr(name, onnx.AttrGraph).Graph
	if g == nil {
		ir.Failf("attribute %q holds no graph", name)
	}
	return g
}

// CheckAttrs refuses an attribute that the lowering has not read.
func (n *Node) CheckAttrs() {
	n.Ignore("consumed_inputs") // a memory hint of opsets 1 to 5
	for _, a := range n.Source.Attrs {
		// ONNX Runtime's tools leave notes in attributes that start with two underscores.
		if !n.read[a.Name] && !strings.HasPrefix(a.Name, "__") {
			Refusef("attribute %q is not supported", a.Name)
		}
	}
}

// PositiveAttr returns an integer attribute that counts something; it is required if fallback is 0.
func (n *Node) PositiveAttr(name string, fallback int) dim.Dim {
	if fallback == 0 {
		n.Need(name)
	}
	count := n.Int(name, fallback)
	if count < 1 || count > dim.MaxSize {
		ir.Failf("attribute %q is %d, which is out of range", name, count)
	}
	return dim.Of(count)
}
