package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// MaxRank is the most axes that a value may have. It is well above the rank of any
// real model's tensors, because views split axes.
const MaxRank = 32

// tooManyElements is a count that no memory holds.
const tooManyElements = 1 << 48

// Builder appends nodes to a region. It checks their types, adds guards for what it
// cannot prove, and folds small constants and shape arithmetic as it goes.
type Builder struct {
	Program *Program
	Region  *Region
	Origins []Origin // of the nodes that come next
	// Iterations counts, for each of the model's loops around those nodes, the iterations before this one.
	Iterations []*Value
	Presumer   Presumer // may be nil

	facts
}

// NewProgram returns a builder for the body of an empty program.
func NewProgram() *Builder {
	p := &Program{Body: &Region{}, SymbolNames: map[int]string{}}
	return &Builder{Program: p, Region: p.Body}
}

// Nested returns a builder for a new region that knows what b knows.
func (b *Builder) Nested() *Builder {
	return &Builder{Program: b.Program, Region: &Region{}, Origins: b.Origins, Iterations: b.Iterations, Presumer: b.Presumer, facts: facts{outer: &b.facts}}
}

// Emit adds a node and returns its outputs, or what they fold to. The caller answers for the types.
func (b *Builder) Emit(op Op, inputs []*Value, outputs ...Type) []*Value {
	n := b.NewNode(op, inputs, outputs...)
	if library, ok := op.(Library); ok {
		checkKernel(n, library.Call(n))
	}
	if folded := b.fold(n); folded != nil {
		return folded
	}
	b.Append(n)
	return n.Outputs
}

// Emit1 is Emit for one output.
func (b *Builder) Emit1(op Op, output Type, inputs ...*Value) *Value {
	return b.Emit(op, inputs, output)[0]
}

// NewNode returns a node that is in no region yet.
func (b *Builder) NewNode(op Op, inputs []*Value, outputs ...Type) *Node {
	n := &Node{Op: op, Inputs: slices.Clone(inputs), Origins: b.Origins}
	for _, t := range outputs {
		if t.Rank() > MaxRank {
			Failf("a tensor of rank %d is beyond the limit of %d", t.Rank(), MaxRank)
		}
		for _, d := range t.Shape {
			if size, ok := d.Const(); ok && size < 0 {
				Failf("the shape %v has a negative size", t.Shape)
			}
			if terms := d.Terms(); len(terms) > 0 && len(terms[0].Atoms) > maxDegree {
				Failf("a size is the product of more than %d others, which is beyond the limit", maxDegree)
			}
		}
		if count, _ := t.StaticCount(); count >= tooManyElements {
			Failf("a tensor of shape %v is too large", t.Shape)
		}
		n.Outputs = append(n.Outputs, &Value{Type: t, Node: n})
	}
	return n
}

// Append adds a finished node as it is.
func (b *Builder) Append(n *Node) {
	n.markConstant()
	for _, v := range n.Inputs {
		v.Uses++
	}
	b.Region.Nodes = append(b.Region.Nodes, n)
}

// Const adds a constant.
func (b *Builder) Const(t *Tensor) *Value {
	n := b.NewNode(&Const{t}, nil, Type{t.Elem, dim.List(t.Shape...)})
	b.Append(n)
	return n.Output()
}

// Scalar adds a constant of rank 0.
func (b *Builder) Scalar(elem DType, x float64) *Value {
	t := NewTensor(elem)
	if elem != String {
		t.SetFloat(0, x)
	}
	return b.Const(t)
}

// Like adds a scalar constant with the element type of v.
func (b *Builder) Like(v *Value, x float64) *Value { return b.Scalar(v.Elem, x) }

// Full returns a tensor whose elements are all x.
func (b *Builder) Full(elem DType, x float64, shape ...dim.Dim) *Value {
	return b.Broadcast(b.Scalar(elem, x), shape)
}

// DimTensor returns an integer or boolean tensor of dims.
func (b *Builder) DimTensor(elem DType, elems []dim.Dim, shape ...int) *Value {
	if slices.ContainsFunc(elems, func(d dim.Dim) bool { return !d.IsConst() }) {
		n := b.NewNode(&Dims{elems}, nil, Type{elem, dim.List(shape...)})
		b.Append(n)
		return n.Output()
	}
	t := NewTensor(elem, shape...)
	for i, d := range elems {
		t.SetInt(i, d.Offset())
	}
	return b.Const(t)
}

// DimScalar returns d as an int64 scalar.
func (b *Builder) DimScalar(d dim.Dim) *Value { return b.DimTensor(Int64, []dim.Dim{d}) }

// DimVector returns ds as an int64 vector.
func (b *Builder) DimVector(ds ...dim.Dim) *Value { return b.DimTensor(Int64, ds, len(ds)) }

// DimAs returns d as a scalar of a numeric type.
func (b *Builder) DimAs(elem DType, d dim.Dim) *Value { return b.Cast(b.DimScalar(d), elem) }

// ReadDims returns the elements of an integer tensor as dims. Those that depend on data
// become signed symbols. The tensor's length must be constant.
func (b *Builder) ReadDims(v *Value) []dim.Dim {
	count, ok := v.StaticCount()
	if !ok {
		Failf("an operand that holds sizes or axes has shape %v; its length must be known at compile time, so fix it with --shape or --const", v.Shape)
	}
	if count > maxSymbolic {
		Failf("an operand that holds sizes or axes has %d elements; the limit is %d", count, maxSymbolic)
	}
	if ds, ok := v.Symbolic(); ok {
		return slices.Clone(ds)
	}
	if ds, ok := b.recallRead(v); ok {
		return slices.Clone(ds)
	}
	flat := b.Reshape(b.Cast(v, Int64), dim.Of(count))
	ds := make([]dim.Dim, count)
	for i := range ds {
		ds[i] = b.read(b.Index(flat, 0, dim.Of(i)), b.Program.NewSigned)
	}
	b.rememberRead(v, ds)
	return slices.Clone(ds)
}

// ReadSize returns the one element of an integer tensor as a size, such as a count that
// a kernel has made.
func (b *Builder) ReadSize(v *Value) dim.Dim {
	size := b.read(b.Reshape(b.Cast(v, Int64)), b.Program.NewSize)
	b.Require(b.Facts().LessEqual(dim.Zero, size), "a size of %d is negative", size)
	return size
}

func (b *Builder) read(scalar *Value, newSymbol func() dim.Dim) dim.Dim {
	if ds, ok := scalar.Symbolic(); ok {
		return ds[0]
	}
	n := b.NewNode(&ReadDim{}, []*Value{scalar})
	n.Defines = []dim.Dim{newSymbol()}
	b.Append(n)
	return n.Defines[0]
}

// Axis resolves a possibly negative axis of a tensor with this rank.
func Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		Failf("axis %d is out of range for a tensor of rank %d", axis, rank)
	}
	if axis < 0 {
		return axis + rank
	}
	return axis
}

// WithDim returns a copy of shape with one axis resized.
func WithDim(shape []dim.Dim, axis int, size dim.Dim) []dim.Dim {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}
