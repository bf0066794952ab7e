package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var sequenceOperators = []operator{
	{"SequenceEmpty", 11, func(n *node) { n.give(list{elem: n.dtype("dtype", ir.Float32)}) }},
	{"SequenceConstruct", 11, lowerSequenceConstruct},
	{"SequenceLength", 11, func(n *node) { n.out(n.DimScalar(lengthOf(n.sequence(0)))) }},
	{"SequenceAt", 11, lowerSequenceAt},
	{"SequenceInsert", 11, lowerSequenceInsert},
	{"SequenceErase", 11, lowerSequenceErase},
	{"SplitToSequence", 11, lowerSplitToSequence},
	{"ConcatFromSequence", 11, lowerConcatFromSequence},
	{"Optional", 15, lowerOptional},
	{"OptionalHasElement", 15, lowerOptionalHasElement},
	{"OptionalGetElement", 15, func(n *node) { n.give(unwrap(n.Builder, n.value(0))) }},
}

// maxListLength is the most parts that SplitToSequence keeps as separate values.
const maxListLength = 1024

// sequence returns a required input that is a list or a sequence.
func (n *node) sequence(i int) value {
	v := unwrap(n.Builder, n.value(i))
	if !formOf(v).isSequence() {
		ir.Failf("input %q is %s, but must be a sequence of tensors", n.source.Inputs[i], describeValue(v))
	}
	return v
}

// position returns an input that counts from either end of a sequence, as an index of at
// most last, which is also its default.
func (n *node) position(i int, length, last dim.Dim) dim.Dim {
	at, facts := last, n.Facts()
	if n.has(i) {
		at = n.ReadDims(scalarOf(n.Builder, n.inputs[i], ir.Int64, "the position"))[0]
	}
	const message = "position %d is out of range for a sequence of length %d"
	n.Require(facts.LessEqual(length.Times(-1), at), message, at, length)
	n.Require(facts.LessEqual(at, last), message, at, length)
	if !n.has(i) {
		return at
	}
	return at.Add(facts.Less(at, dim.Zero).Mul(length))
}

func lowerSequenceConstruct(n *node) {
	items := n.all()
	for _, x := range items {
		if x.Elem != items[0].Elem {
			ir.Failf("a sequence cannot hold both %v and %v tensors", items[0].Elem, x.Elem)
		}
	}
	n.give(list{items[0].Elem, items})
}

func lowerSequenceAt(n *node) {
	s := n.sequence(0)
	n.in(1)
	n.out(itemAt(n.Builder, s, n.position(1, lengthOf(s), lengthOf(s).Plus(-1))))
}

func lowerSequenceInsert(n *node) {
	s := n.sequence(0)
	n.give(insertItem(n.Builder, s, n.in(1), n.position(2, lengthOf(s), lengthOf(s))))
}

func lowerSequenceErase(n *node) {
	s := n.sequence(0)
	n.give(eraseItem(n.Builder, s, n.position(1, lengthOf(s), lengthOf(s).Plus(-1))))
}

func lowerSplitToSequence(n *node) {
	x := n.in(0)
	axis := n.axis("axis", 0, x.Rank())
	squeeze := n.int("keepdims", 1) == 0 && !n.has(1)
	total, chunk := x.Shape[axis], dim.One
	if n.has(1) && n.in(1).Rank() == 0 {
		chunk = n.ReadSize(n.in(1))
		n.Require(n.Facts().Less(dim.Zero, chunk), "the parts must not be empty")
	}
	count := total.CeilDiv(chunk)
	explicit := n.has(1) && n.in(1).Rank() > 0
	if explicit {
		count = n.inRank(1, 1).Shape[0]
	}
	parts, known := count.Const()
	switch {
	case known && parts <= maxListLength:
		sizes := make([]dim.Dim, parts)
		for i := range sizes {
			if explicit {
				sizes[i] = n.ReadSize(n.Index(n.in(1), 0, dim.Of(i)))
			} else {
				sizes[i] = n.Facts().Min(chunk, total.Sub(chunk.Times(i)))
			}
		}
		n.give(splitToList(n.Builder, x, axis, sizes, squeeze))
	case explicit:
		n.give(splitUnevenly(n.Builder, x, axis, n.Cast(n.in(1), ir.Int64)))
	case chunk == dim.One:
		x = n.MoveAxis(x, axis, 0)
		if !squeeze {
			x = n.Unsqueeze(x, axis+1)
		}
		n.give(unstack(n.Builder, x))
	default:
		rest := n.Sub(n.DimScalar(total), n.Mul(n.Arange(count), n.DimScalar(chunk)))
		n.give(splitUnevenly(n.Builder, x, axis, n.Apply(ir.Min, rest, n.DimScalar(chunk))))
	}
}

func splitToList(b *ir.Builder, x *ir.Value, axis int, sizes []dim.Dim, squeeze bool) list {
	sum := dim.Zero
	for _, size := range sizes {
		sum = sum.Add(size)
	}
	b.Unify(sum, x.Shape[axis], "the parts add up to %d, but the axis has size %d")
	parts, start := list{elem: x.Elem}, dim.Zero
	for _, size := range sizes {
		part := b.Slice(x, axis, start, size)
		if squeeze {
			part = b.Squeeze(part, axis)
		}
		parts.items, start = append(parts.items, part), start.Add(size)
	}
	return parts
}

// unstack returns the sequence of x's slices along its first axis.
func unstack(b *ir.Builder, x *ir.Value) sequence {
	count, shape := x.Shape[0], x.Shape[1:]
	dims := b.Broadcast(b.DimVector(shape...), []dim.Dim{count, dim.Of(len(shape))})
	ranks := b.Full(ir.Int64, float64(len(shape)), count)
	return sequence{b.Reshape(x, x.Count()), b.Reshape(dims, dims.Count()), ranks, itemShape{ranked: true, sizes: shape}}
}

// splitUnevenly cuts x along an axis into parts whose sizes are in an int64 vector.
func splitUnevenly(b *ir.Builder, x *ir.Value, axis int, sizes *ir.Value) sequence {
	onAxis := ir.NewTensor(ir.Bool, x.Rank())
	onAxis.SetInt(axis, 1)
	dims := b.Apply(ir.Select, b.Const(onAxis), b.Unsqueeze(sizes, 1), b.DimVector(x.Shape...))
	b.Unify(b.ReadSize(b.Call("SplitTotal", ir.TypeOf(ir.Int64), []*ir.Value{sizes})), x.Shape[axis], "the parts add up to %d, but the axis has size %d")
	order := b.Call("SplitOrder", ir.TypeOf(ir.Int64, x.Count()), []*ir.Value{sizes}, ir.DimsParam(x.Shape), ir.IntParam(axis), ir.BoolParam(false))
	return sequence{
		data:  b.Gather(b.Reshape(x, x.Count()), 0, order),
		dims:  b.Reshape(dims, dims.Count()),
		ranks: b.Full(ir.Int64, float64(x.Rank()), sizes.Shape[0]),
		item:  itemShape{ranked: true, sizes: ir.WithDim(x.Shape, axis, varying)},
	}
}

func lowerConcatFromSequence(n *node) {
	n.need("axis")
	v, stack := n.sequence(0), n.flag("new_axis")
	n.Require(n.Facts().Less(dim.Zero, lengthOf(v)), "the sequence is empty")
	if l, ok := v.(list); ok {
		items := slices.Clone(l.items)
		if stack {
			for i, x := range items {
				items[i] = n.Unsqueeze(x, n.int("axis", 0))
			}
		}
		n.out(n.Concat(n.int("axis", 0), items...))
		return
	}
	s := v.(sequence)
	rank, free := s.item.rank(), -1
	if !stack {
		free = n.axis("axis", 0, rank)
	}
	// shape is that of every item, but for the sum of their sizes along the free axis.
	shape := s.item.sizes
	if !s.item.isUniform() {
		shape = s.item.resolve(n.Builder, n.Call("SequenceJoinShape", ir.TypeOf(ir.Int64, dim.Of(rank)), []*ir.Value{s.dims}, ir.IntParam(free)))
	}
	if !stack && s.item.sizes[free] == varying {
		sizes := n.Index(n.Reshape(s.dims, lengthOf(s), dim.Of(rank)), 1, dim.Of(free))
		order := n.Call("SplitOrder", ir.TypeOf(ir.Int64, dim.Product(shape...)), []*ir.Value{sizes}, ir.DimsParam(shape), ir.IntParam(free), ir.BoolParam(true))
		n.out(n.Reshape(n.Gather(s.data, 0, order), shape...))
		return
	}
	stacked := n.Reshape(s.data, append([]dim.Dim{lengthOf(s)}, shape...)...)
	if stack {
		n.out(n.MoveAxis(stacked, 0, n.int("axis", 0)))
	} else {
		n.out(n.Flatten(n.MoveAxis(stacked, 0, free), free, free+2))
	}
}

func lowerOptional(n *node) {
	declared := n.attr("type", onnx.AttrType)
	if n.has(0) {
		n.give(maybe{n.Scalar(ir.Bool, 1), unwrap(n.Builder, n.inputs[0])})
		return
	}
	n.need("type")
	t, empty := declared.Type, form{kind: tensorForm}
	if t != nil && t.Kind == onnx.KindOptional {
		t = t.Inner
	}
	if t != nil && t.Kind == onnx.KindSequence {
		t, empty.kind = t.Inner, listForm
	}
	if t == nil || t.Kind != onnx.KindTensor || t.Elem.Storage() == ir.Invalid {
		refusef("an optional of type %v is not supported", declared.Type)
	}
	if empty.elem = t.Elem; empty.kind == tensorForm {
		empty.ranks = []int{len(t.Shape)}
	}
	n.give(maybe{n.Scalar(ir.Bool, 0), empty.placeholder(n.Builder)})
}

func lowerOptionalHasElement(n *node) {
	if !n.has(0) {
		n.out(n.Scalar(ir.Bool, 0))
	} else if m, ok := n.inputs[0].(maybe); ok {
		n.out(m.present)
	} else {
		n.out(n.Scalar(ir.Bool, 1))
	}
}
