// Package onnx reads and writes ONNX files as plain Go structs.
package onnx

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/ir"
)

// Model is a whole ONNX file, with its external data read in.
type Model struct {
	IRVersion int64
	// Opsets gives the version of each imported domain. The key of ai.onnx is "",
	// and of repeated imports the highest is kept.
	Opsets    map[string]int
	Graph     *Graph
	Functions []*Function

	Producer, ProducerVersion, Doc string
	Domain                         string
	Version                        int64
	Metadata                       []Property

	// SourceHash is the SHA-256, in hexadecimal, of the file followed by its external data.
	SourceHash string
	// DataFiles are the external data files that were read, with symbolic links resolved.
	DataFiles []string
	// HasTraining reports that the file had training graphs, which are not kept.
	HasTraining bool

	unknown []byte // fields that are carried from Load to Save unread, here and below
}

// Property is one entry of metadata_props.
type Property struct{ Key, Value string }

// Graph is a main graph, or the body or a branch of a control-flow node.
type Graph struct {
	Name string
	// Nodes are in dependency order, counting what subgraphs capture. Load keeps the
	// file's order wherever it is valid.
	Nodes []*Node
	// Inputs is as in the file, so it may list initialisers too.
	Inputs, Outputs, ValueInfo []*ValueInfo
	// Initializers include the file's sparse ones, made dense.
	Initializers []*Initializer
	Doc          string
	Metadata     []Property

	unknown []byte
}

// Initializer is a named constant.
type Initializer struct {
	Name     string
	Tensor   *ir.Tensor
	Doc      string
	Metadata []Property
}

// Node is one use of an operator or of a local function.
type Node struct {
	Name, Domain, OpType, Overload string // the Domain of ai.onnx is ""
	// Opset is the version of Domain that the model, or the function that the node came
	// from, imports; 0 if there is no such import.
	Opset           int
	Inputs, Outputs []string // "" marks one that is left out
	Attrs           []*Attr
	Doc             string
	Metadata        []Property

	unknown []byte
}

// Attr returns the attribute with the given name, or nil.
func (n *Node) Attr(name string) *Attr {
	for _, a := range n.Attrs {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// Subgraphs returns the graphs among the node's attributes.
func (n *Node) Subgraphs() []*Graph {
	var graphs []*Graph
	for _, a := range n.Attrs {
		if a.Graph != nil {
			graphs = append(graphs, a.Graph)
		}
		graphs = append(graphs, a.Graphs...)
	}
	return graphs
}

// String describes the node for an error message.
func (n *Node) String() string {
	op := strings.Trim(strconv.Quote(n.OpType), `"`)
	if n.Name == "" && len(n.Outputs) > 0 {
		return fmt.Sprintf("the %s node that computes %q", op, n.Outputs[0])
	}
	return fmt.Sprintf("node %q (%s)", n.Name, op)
}

// AttrKind says which field of an Attr holds its value.
type AttrKind int

// The kinds of attribute, numbered as in ONNX. Sparse tensors are made dense, so they have no kind.
const (
	AttrFloat   AttrKind = 1
	AttrInt     AttrKind = 2
	AttrString  AttrKind = 3
	AttrTensor  AttrKind = 4
	AttrGraph   AttrKind = 5
	AttrFloats  AttrKind = 6
	AttrInts    AttrKind = 7
	AttrStrings AttrKind = 8
	AttrTensors AttrKind = 9
	AttrGraphs  AttrKind = 10
	AttrType    AttrKind = 13
	AttrTypes   AttrKind = 14
)

var attrKindNames = map[AttrKind]string{
	AttrFloat: "float", AttrInt: "int", AttrString: "string", AttrTensor: "tensor", AttrGraph: "graph",
	AttrType: "type", AttrFloats: "floats", AttrInts: "ints", AttrStrings: "strings",
	AttrTensors: "tensors", AttrGraphs: "graphs", AttrTypes: "types",
}

// String returns the kind's name in the ONNX specification.
func (k AttrKind) String() string {
	if name, ok := attrKindNames[k]; ok {
		return name
	}
	return fmt.Sprintf("kind %d", int(k))
}

// Attr is an attribute of a node. A Constant's sparse_value is loaded as a dense value.
type Attr struct {
	Name    string
	Kind    AttrKind
	Float   float32
	Int     int64
	String  string
	Tensor  *ir.Tensor
	Graph   *Graph
	Type    *Type
	Floats  []float32
	Ints    []int64
	Strings []string
	Tensors []*ir.Tensor
	Graphs  []*Graph
	Types   []*Type
	// Ref, inside a function, names the function's attribute that supplies the value.
	Ref string
	Doc string

	sparse bool // the file held sparse tensors, and Save writes them so
}

// Function is an operator that the model defines from others.
type Function struct {
	Name, Domain, Overload string
	Inputs, Outputs        []string
	Attrs                  []string // attributes without a default
	Defaults               []*Attr
	Nodes                  []*Node // in dependency order
	Opsets                 map[string]int
	ValueInfo              []*ValueInfo
	Doc                    string
	Metadata               []Property

	unknown []byte
}

// ValueInfo is the declared type of a value.
type ValueInfo struct {
	Name     string
	Type     *Type // nil if the file gives none
	Doc      string
	Metadata []Property
}

// TypeKind tells tensors from containers.
type TypeKind int

// The kinds of type. KindOther is a sparse tensor or an opaque type, which can only be passed through.
const (
	KindTensor TypeKind = iota
	KindSequence
	KindOptional
	KindMap
	KindOther
)

// Type is the type of a value as a file declares it.
type Type struct {
	Kind       TypeKind
	Elem       ir.DType // of a tensor
	Shape      []Dim
	HasShape   bool     // false if the rank is unknown
	Inner      *Type    // the items of a sequence, the content of an optional, the values of a map; may be nil
	Key        ir.DType // of a map
	Denotation string

	unknown []byte
}

// Dim is one axis of a declared shape.
type Dim struct {
	Size       int64  // -1 if unknown
	Name       string // "" if the axis has no name, or only "?" or "-1"
	Denotation string
}

// String returns the size, the name or "?".
func (d Dim) String() string {
	switch {
	case d.Size >= 0:
		return strconv.FormatInt(d.Size, 10)
	case d.Name != "":
		return d.Name
	}
	return "?"
}

// String returns the type in a form such as "float32[batch, 3]" or "sequence(int64[...])".
func (t *Type) String() string {
	if t == nil {
		return "unknown"
	}
	switch t.Kind {
	case KindSequence:
		return fmt.Sprintf("sequence(%v)", t.Inner)
	case KindOptional:
		return fmt.Sprintf("optional(%v)", t.Inner)
	case KindMap:
		return fmt.Sprintf("map(%v, %v)", t.Key, t.Inner)
	case KindOther:
		return "sparse or opaque"
	}
	if !t.HasShape {
		return t.Elem.String() + "[...]"
	}
	dims := make([]string, len(t.Shape))
	for i, d := range t.Shape {
		dims[i] = d.String()
	}
	return fmt.Sprintf("%v[%s]", t.Elem, strings.Join(dims, ", "))
}

// TypeOf returns the type of a constant.
func TypeOf(t *ir.Tensor) *Type {
	shape := make([]Dim, len(t.Shape))
	for i, size := range t.Shape {
		shape[i].Size = int64(size)
	}
	return &Type{Elem: t.Elem, Shape: shape, HasShape: true}
}
