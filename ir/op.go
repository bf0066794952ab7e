package ir

import "github.com/onnxc/onnxc/ir/dim"

// Op is an operation with its attributes: a pointer to a struct of exported fields,
// which does not change once a node holds it.
//
// Apart from Custom and the core operations in this file, an Op is a Library or a Composite.
type Op interface {
	Name() string
}

// Library is an operation that a function of rt/kernels computes.
type Library interface {
	Op
	Call(n *Node) *Call
}

// Composite is an operation that is defined by simpler ones.
type Composite interface {
	Op
	// Expand builds the equivalent of n, reading inputs in place of n.Inputs.
	Expand(b *Builder, n *Node, inputs []*Value) []*Value
}

// Const is a constant tensor.
type Const struct{ Tensor *Tensor }

// Dims is an integer or boolean tensor of constant shape whose elements are dims.
type Dims struct{ Elems []dim.Dim }

// ReadDim binds the symbol that its node defines to its input, an int64 scalar. For a
// size symbol, a value outside [0, dim.MaxSize] is a run-time error.
type ReadDim struct{}

// Guard ends the run with an error unless Cond is nonzero. Each "%d" in Message stands
// for one of Args; the rest of it is plain, untrusted text.
type Guard struct {
	Cond    dim.Dim
	Message string
	Args    []dim.Dim
}

// View reads its input through an affine map of indices: along input axis i, the index
// is Start[i] plus, for each output axis j that is From i, Step times the index along j.
// That covers transposes, slices, broadcasts, splits of an axis and sliding windows.
// Earlier guards keep every index in range, unless the view is empty.
type View struct {
	Start []dim.Dim
	Axes  []ViewAxis
}

// ViewAxis is an output axis of a View. One that moves along no input axis, because it
// is broadcast or has size 1, is Stay.
type ViewAxis struct {
	From int
	Step dim.Dim
}

// Stay is the ViewAxis along which the input index does not change.
var Stay = ViewAxis{From: -1}

// Reshape gives its input's row-major elements another shape.
type Reshape struct{}

// Concat joins its inputs along an axis.
type Concat struct{ Axis int }

// Pad surrounds its first input with its second, a scalar. No amount is negative.
type Pad struct{ Before, After []dim.Dim }

// If runs its first region if its input, a bool scalar, is true, and else its second.
// An output's dim that is one of the node's symbols is bound to that of the result.
type If struct{}

// Loop runs its region while a condition holds, up to a number of times.
//
//	inputs:  limit (int64 scalar), condition (bool scalar), the carried values
//	params:  iteration (int64 scalar), the carried values
//	results: condition, the carried values, the scanned values
//	outputs: the carried values, and each scanned value stacked along a new first axis
//
// A carried parameter and its output have the same type. A dim of either that is one of
// the node's symbols is bound anew before each iteration and at the end. The first dim
// of every scanned output is the node's symbol for the number of iterations; its other
// symbols are bound by the first iteration, or are 0 if there is none, and must not change.
type Loop struct{ Carried int }

// Name implements Op.
func (*Const) Name() string { return "const" }

// Name implements Op.
func (*Dims) Name() string { return "dims" }

// Name implements Op.
func (*ReadDim) Name() string { return "readdim" }

// Name implements Op.
func (*Guard) Name() string { return "guard" }

// Name implements Op.
func (*View) Name() string { return "view" }

// Name implements Op.
func (*Reshape) Name() string { return "reshape" }

// Name implements Op.
func (*Concat) Name() string { return "concat" }

// Name implements Op.
func (*Pad) Name() string { return "pad" }

// Name implements Op.
func (*If) Name() string { return "if" }

// Name implements Op.
func (*Loop) Name() string { return "loop" }
