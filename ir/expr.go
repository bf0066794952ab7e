package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Expr is a computation on corresponding elements of several tensors: the one language of
// fused loops and of epilogues.
type Expr struct {
	Terms   []Term // each after its arguments
	Results []int  // the term that gives each output
}

// Term is a step of an Expr.
type Term struct {
	Kind  TermKind
	Elem  DType
	Fn    Fn      // of an ApplyTerm or a ReduceTerm
	Args  []int   // earlier terms
	Input int     // of an InputTerm
	Value float64 // of a ConstTerm
	// Exact has a sum, difference or quotient rounded as written: it takes in no product, and
	// uses no reciprocal.
	Exact bool
}

// TermKind tells what a Term does.
type TermKind uint8

// The kinds of term.
const (
	InputTerm  TermKind = iota // reads an input
	ConstTerm                  // is a number, or a boolean as 0 or 1
	ApplyTerm                  // applies an elementwise function
	ReduceTerm                 // combines its argument along the Axes of a Map
)

// IdentityExpr returns the expression that passes input 0 through.
func IdentityExpr(elem DType) Expr {
	return Expr{Terms: []Term{{Kind: InputTerm, Elem: elem}}, Results: []int{0}}
}

// InputCount returns how many inputs the expression takes.
func (e Expr) InputCount() int {
	count := 0
	for _, t := range e.Terms {
		if t.Kind == InputTerm {
			count = max(count, t.Input+1)
		}
	}
	return count
}

// Widest returns the bytes of the largest element of any term.
func (e Expr) Widest() int {
	size := 0
	for _, t := range e.Terms {
		size = max(size, t.Elem.Size())
	}
	return size
}

// Build spells the expression out in primitives. Reductions run along axes of shape.
func (e Expr) Build(b *Builder, inputs []*Value, shape []dim.Dim, axes []int) []*Value {
	values := make([]*Value, len(e.Terms))
	for i, t := range e.Terms {
		switch t.Kind {
		case InputTerm:
			values[i] = inputs[t.Input]
		case ConstTerm:
			values[i] = b.Scalar(t.Elem, t.Value)
		case ApplyTerm:
			values[i] = b.ApplyAs(t.Fn, t.Elem, Pick(values, t.Args)...)
		case ReduceTerm:
			values[i] = b.Reduce(t.Fn, b.Broadcast(values[t.Args[0]], shape), axes...)
		}
	}
	return Pick(values, e.Results)
}

// Map evaluates an expression over Shape in one kernel. With reductions along Axes it
// also covers pooling (of a view of windows), softmax and the normalisations.
//
// Each input and output has Shape, or Shape with size 1 along all of Axes.
type Map struct {
	Expr  Expr
	Shape []dim.Dim
	Axes  []int // sorted
}

// Name implements Op.
func (*Map) Name() string { return "map" }

// Expand implements Composite.
func (m *Map) Expand(b *Builder, n *Node, inputs []*Value) []*Value {
	outputs := m.Expr.Build(b, inputs, m.Shape, m.Axes)
	for i, v := range n.Outputs {
		outputs[i] = b.Broadcast(outputs[i], v.Shape)
	}
	return outputs
}

// Anchor is an operation that can apply an elementwise Epilogue to its result before it
// stores it. The epilogue's input 0 is that result. Its other inputs are the node's last
// ones and have the output's shape. It has one result, no reduction, and no element of 64 bits.
type Anchor interface {
	Composite
	FusedEpilogue() Expr
	// WithEpilogue returns a copy with another epilogue.
	WithEpilogue(Expr) Op
}

// ApplyEpilogue finishes the expansion of an Anchor operation, given all of its node's inputs.
func ApplyEpilogue(b *Builder, epilogue Expr, result *Value, inputs []*Value) []*Value {
	operands := slices.Concat([]*Value{result}, inputs[len(inputs)+1-epilogue.InputCount():])
	return []*Value{b.Broadcast(epilogue.Build(b, operands, result.Shape, nil)[0], result.Shape)}
}

// Dense is its input, with the last Axes axes laid out in row-major order without gaps.
// It costs nothing where they are already; elsewhere the layout pass has the producer
// write them so, or copies.
type Dense struct{ Axes int }

// Name implements Op.
func (*Dense) Name() string { return "dense" }

// Expand implements Composite.
func (*Dense) Expand(_ *Builder, _ *Node, inputs []*Value) []*Value { return inputs }

// Dense asks for the last axes of x to be contiguous in memory.
func (b *Builder) Dense(x *Value, axes int) *Value { return b.Emit1(&Dense{axes}, x.Type, x) }
