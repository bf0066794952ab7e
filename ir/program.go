package ir

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Program is a whole model. Every value in it is a tensor of known rank; sequences,
// optionals and maps exist only in the ports, which spread them over several tensors.
type Program struct {
	// Body's parameters are the values of Inputs, in order, and its results those of
	// Outputs. A parameter's dim is a constant, a size symbol that the first parameter
	// to show it binds, or an expression in such symbols, which the input must match.
	Body            *Region
	Inputs, Outputs []Port
	States          []State
	Symbols         int            // symbol IDs are below this
	SymbolNames     map[int]string // the model's names for input dims; untrusted text
	// Randomness is nil unless the program draws random numbers. It is then one more parameter
	// of Body, the last: the source that the kernel RandomKeys takes.
	Randomness *Value
	General    *General // may be nil
	// Vectorised is set once the program may have vector kernels, so that its copies can be some too.
	Vectorised bool
	// Precision is the fewest bits to which kernels may round the factors of products: 16 or 8, or 0 if they may not.
	Precision int
	// Batch is set if several runs may multiply their rows together.
	Batch bool
	// RowInputs, unless it is nil, tells which parameters have rows along their first axis. Where they
	// have equally many, a run on any two or more of those rows gives just those rows of every result.
	RowInputs []bool
	// SharedWeights has a number above 0 for each constant that another program of the package
	// multiplies by too. Those of one number multiply the same inputs there.
	SharedWeights map[*Tensor]int
	Budget        *Budget // if set, limits the changes that a pass makes
}

// MostBlockedRows bounds the batches of which Program.RowInputs speaks.
const MostBlockedRows = 1 << 29

// Port is an input or output as the caller sees it.
type Port struct {
	Name, Doc string // untrusted text
	Kind      PortKind
	// An Optional port's values follow a bool scalar that says whether it is there.
	// An absent input is given as zeros, with its symbols 0.
	Optional bool
	// An output that VariesInRank has leading axes of size 1 up to its greatest rank, and is
	// followed by its rank, an int64 scalar.
	VariesInRank bool
	Elem         DType   // as the model declares it, so perhaps narrow
	Keys         *Tensor // of a ZipMapPort
}

// PortKind says which tensors make up a port.
type PortKind uint8

// The kinds of port.
const (
	TensorPort   PortKind = iota // the tensor
	SequencePort                 // three vectors: the items' elements, their int64 dims, their int64 ranks
	ZipMapPort                   // [maps, len(Keys)] values; an output only
	MapPort                      // two vectors: sorted keys, values; an input only
)

// Width returns how many of the body's parameters or results the port takes.
func (p Port) Width() int {
	width := [...]int{TensorPort: 1, SequencePort: 3, ZipMapPort: 1, MapPort: 2}[p.Kind]
	if p.Optional {
		width++
	}
	if p.VariesInRank {
		width++
	}
	return width
}

// FirstValue returns where the values of a port start among the body's parameters or results.
func FirstValue(ports []Port, index int) (at int) {
	for _, port := range ports[:index] {
		at += port.Width()
	}
	return at
}

// State is a pair of tensor ports, by index, that a stream feeds back between steps.
type State struct {
	Input, Output int
	Once          bool // the first step sets it, and later ones only read it
}

// NewSize returns a fresh symbol for a size.
func (p *Program) NewSize() dim.Dim {
	p.Symbols++
	return dim.Size(p.Symbols - 1)
}

// NewSigned returns a fresh symbol for any integer.
func (p *Program) NewSigned() dim.Dim {
	p.Symbols++
	return dim.Signed(p.Symbols - 1)
}

// Region is a list of nodes in execution order. They may read the values and symbols
// of enclosing regions.
type Region struct {
	Params  []*Value
	Nodes   []*Node
	Results []*Value
}

// Walk visits every node, those of a node's regions before the node itself.
func (r *Region) Walk(visit func(*Node)) {
	for _, n := range r.Nodes {
		for _, inner := range n.Regions {
			inner.Walk(visit)
		}
		visit(n)
	}
}

// Node applies an operation.
type Node struct {
	Op      Op
	Inputs  []*Value
	Outputs []*Value
	Regions []*Region
	Defines []dim.Dim // the symbols that the node binds
	Origins []Origin  // the ONNX nodes that it stands for, the principal one first

	constant bool // computable at compile time
	sealed   bool // constant, and computed from a sealed tensor
	cost     foldCost
	released bool // no longer counted among the uses of its inputs
}

// Output returns the first output.
func (n *Node) Output() *Value { return n.Outputs[0] }

// HasEffect reports whether the node must run even if nothing reads its outputs.
func (n *Node) HasEffect() bool {
	switch n.Op.(type) {
	case *Guard, *Custom:
		return true
	}
	if len(n.Defines) > 0 {
		return true
	}
	return slices.ContainsFunc(n.Regions, func(r *Region) bool { return slices.ContainsFunc(r.Nodes, (*Node).HasEffect) })
}

// AddOrigins records that n also does the work of other nodes.
func (n *Node) AddOrigins(others ...*Node) {
	n.Origins = slices.Clip(n.Origins)
	for _, other := range others {
		for _, o := range other.Origins {
			if !slices.Contains(n.Origins, o) {
				n.Origins = append(n.Origins, o)
			}
		}
	}
}

// Origin names an ONNX node. Its strings are untrusted text.
type Origin struct{ Name, OpType string }

func (o Origin) String() string { return fmt.Sprintf("node %q (%s)", o.Name, o.OpType) }

// Type is the type of a value.
type Type struct {
	Elem  DType
	Shape []dim.Dim
}

// TypeOf returns the type with these elements and this shape.
func TypeOf(elem DType, shape ...dim.Dim) Type { return Type{elem, shape} }

// Rank returns the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// Dim returns the size of an axis; a negative one counts from the end.
func (t Type) Dim(axis int) dim.Dim {
	if axis < 0 {
		axis += t.Rank()
	}
	return t.Shape[axis]
}

// Count returns the number of elements.
func (t Type) Count() dim.Dim { return dim.Product(t.Shape...) }

// StaticCount returns the number of elements if the shape is constant, saturated at 2^62.
func (t Type) StaticCount() (int, bool) {
	shape, ok := dim.Consts(t.Shape)
	count := 1.0
	for _, d := range shape {
		count = min(count*float64(d), 1<<62)
	}
	return int(count), ok
}

func (t Type) String() string { return t.Elem.String() + dim.FormatShape(t.Shape, nil) }

// Value is a node's output or a region's parameter. Its Shape is shared: never change it.
type Value struct {
	Type
	Node *Node // nil for a parameter
	// Uses counts the inputs and results that read the value, and the loops that do so again and
	// again. Program.Sweep sets it and Program.Rewrite keeps it up to date.
	Uses int

	replacement *Value
}

// NewParam adds a parameter to the region.
func (r *Region) NewParam(t Type) *Value {
	v := &Value{Type: t}
	r.Params = append(r.Params, v)
	return v
}

// OpOf returns the operation that makes v, if it is a T.
func OpOf[T Op](v *Value) (T, bool) {
	if v.Node == nil {
		var none T
		return none, false
	}
	op, ok := v.Node.Op.(T)
	return op, ok
}
