package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Reduce combines the elements along Axes, which are sorted and keep size 1, with Add,
// Mul, Min or Max. Over no elements it gives the function's identity.
type Reduce struct {
	Fn   Fn
	Axes []int
}

// Softmax normalises exponentials along an axis.
type Softmax struct{ Axis int }

// MatMul multiplies [batch..., m, k] by [batch..., k, n]. All three have one element type.
type MatMul struct{}

// Conv correlates [n, channels, spatial...] with [filters, channels/Groups, kernel...].
// It has neither padding nor bias. All three tensors have one element type.
type Conv struct {
	Strides, Dilations []int
	Groups             int
}

// Name implements Op.
func (*Reduce) Name() string { return "reduce" }

// Name implements Op.
func (*Softmax) Name() string { return "softmax" }

// Name implements Op.
func (*MatMul) Name() string { return "matmul" }

// Name implements Op.
func (*Conv) Name() string { return "conv" }

// Call implements Library.
func (r *Reduce) Call(*Node) *Call { return &Call{Func: library.Func("Reduce" + r.Fn)} }

// Call implements Library.
func (*MatMul) Call(*Node) *Call { return &Call{Func: library.MatMul} }

// Call implements Library.
func (c *Conv) Call(*Node) *Call {
	return &Call{"Conv", []Param{IntsParam(c.Strides), IntsParam(c.Dilations), IntParam(c.Groups)}}
}

// Expand implements Composite.
func (s *Softmax) Expand(b *Builder, _ *Node, inputs []*Value) []*Value {
	e := b.Apply(Exp, b.Sub(inputs[0], b.Reduce(Max, inputs[0], s.Axis)))
	return []*Value{b.Mul(e, b.Div(b.Like(e, 1), b.Reduce(Add, e, s.Axis)))}
}

// Reduce combines x along axes, which keep size 1.
func (b *Builder) Reduce(fn Fn, x *Value, axes ...int) *Value {
	op, shape := &Reduce{Fn: fn}, slices.Clone(x.Shape)
	for i, reduced := range axisSet(axes, x.Rank()) {
		if reduced && shape[i] != dim.One {
			op.Axes = append(op.Axes, i)
			shape[i] = dim.One
		}
	}
	if len(op.Axes) == 0 {
		return x
	}
	return b.Emit1(op, Type{x.Elem, shape}, x)
}

// Mean averages x along axes, which keep size 1.
func (b *Builder) Mean(x *Value, axes ...int) *Value {
	count := dim.One
	for _, axis := range axes {
		count = count.Mul(x.Shape[Axis(axis, x.Rank())])
	}
	return b.Div(b.Reduce(Add, x, axes...), b.DimAs(x.Elem, count))
}

// Softmax normalises the exponentials of x along an axis.
func (b *Builder) Softmax(x *Value, axis int) *Value {
	if !x.Elem.IsFloat() {
		Failf("a softmax needs floating-point numbers, not %v", x.Elem)
	}
	return b.Emit1(&Softmax{Axis(axis, x.Rank())}, x.Type, x)
}

// MatMul multiplies as numpy.matmul does: batch axes broadcast, and a vector stands for
// a row on the left and a column on the right.
func (b *Builder) MatMul(x, y *Value) *Value {
	switch {
	case x.Rank() == 0 || y.Rank() == 0:
		Failf("cannot multiply shapes %v and %v as matrices", x.Shape, y.Shape)
	case y.Rank() == 1:
		return b.Squeeze(b.MatMul(x, b.Unsqueeze(y, 1)), -1)
	case x.Rank() == 1:
		return b.Squeeze(b.MatMul(b.Unsqueeze(x, 0), y), -2)
	}
	k := b.Unify(x.Dim(-1), y.Dim(-2), "the inner dimensions of the matrices do not match: %d and %d")
	batch := b.BroadcastShape(x.Shape[:x.Rank()-2], y.Shape[:y.Rank()-2])
	batched := func(v *Value, rows, columns dim.Dim) *Value {
		v = b.View(v, IdentityView(v.Rank()), slices.Concat(v.Shape[:v.Rank()-2], []dim.Dim{rows, columns}))
		return b.Broadcast(v, slices.Concat(batch, []dim.Dim{rows, columns}))
	}
	m, n := x.Dim(-2), y.Dim(-1)
	return b.Emit1(&MatMul{}, Type{x.Elem, slices.Concat(batch, []dim.Dim{m, n})}, batched(x, m, k), batched(y, k, n))
}

// Conv correlates x, which is already padded, with the filters w.
func (b *Builder) Conv(x, w *Value, conv Conv) *Value {
	spatial := x.Rank() - 2
	if spatial < 1 || w.Rank() != x.Rank() || len(conv.Strides) != spatial || len(conv.Dilations) != spatial {
		Failf("input %v, weight %v, strides %v and dilations %v do not agree in rank", x.Shape, w.Shape, conv.Strides, conv.Dilations)
	}
	if conv.Groups < 1 || slices.Min(conv.Strides) < 1 || slices.Min(conv.Dilations) < 1 {
		Failf("group %d, strides %v and dilations %v must be positive", conv.Groups, conv.Strides, conv.Dilations)
	}
	groups := dim.Of(conv.Groups)
	channels := w.Shape[1].Mul(groups)
	b.Unify(channels, x.Shape[1], "weight has %d input channels, input has %d")
	b.Require(dim.Equal(w.Shape[0].Mod(groups), dim.Zero), "%d filters do not divide into %d groups", w.Shape[0], groups)
	shape := []dim.Dim{x.Shape[0], w.Shape[0]}
	for i := range spatial {
		b.Require(b.Facts().Less(dim.Zero, w.Shape[2+i]), "the kernel is empty")
		span := w.Shape[2+i].Plus(-1).Times(conv.Dilations[i]).Plus(1)
		size := x.Shape[2+i].Sub(span).Div(dim.Of(conv.Strides[i])).Plus(1)
		b.Require(b.Facts().LessEqual(dim.Zero, size), "a kernel that spans %d does not fit a padded input of size %d", span, x.Shape[2+i])
		shape = append(shape, size)
	}
	x = b.View(x, IdentityView(x.Rank()), WithDim(x.Shape, 1, channels))
	return b.Emit1(&conv, Type{x.Elem, shape}, x, w)
}
