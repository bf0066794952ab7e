package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var sequenceOperators = []lowering.Operator{
	{Name: "SequenceEmpty", Since: 11, Lower: func(n *lowering.Node) { n.Give(lowering.List{Elem: n.DType("dtype", ir.Float32)}) }},
	{Name: "SequenceConstruct", Since: 11, Lower: lowerSequenceConstruct},
	{Name: "SequenceLength", Since: 11, Lower: func(n *lowering.Node) { n.Out(n.DimScalar(lowering.LengthOf(n.Sequence(0)))) }},
	{Name: "SequenceAt", Since: 11, Lower: lowerSequenceAt},
	{Name: "SequenceInsert", Since: 11, Lower: lowerSequenceInsert},
	{Name: "SequenceErase", Since: 11, Lower: lowerSequenceErase},
	{Name: "SplitToSequence", Since: 11, Lower: lowerSplitToSequence},
	{Name: "ConcatFromSequence", Since: 11, Lower: lowerConcatFromSequence},
	{Name: "Optional", Since: 15, Lower: lowerOptional},
	{Name: "OptionalHasElement", Since: 15, Lower: lowerOptionalHasElement},
	{Name: "OptionalGetElement", Since: 15, Lower: func(n *lowering.Node) { n.Give(lowering.Unwrap(n.Builder, n.Value(0))) }},
}

// maxListLength is the most parts that SplitToSequence keeps as separate values.
const maxListLength = 1024

// position returns an input that counts from either end of a sequence, as an index of at
// most last, which is also its default.
func position(n *lowering.Node, i int, length, last dim.Dim) dim.Dim {
	at, facts := last, n.Facts()
	if n.Has(i) {
		at = n.ReadDims(lowering.ScalarOf(n.Builder, n.Value(i), ir.Int64, "the position"))[0]
	}
	const message = "position %d is out of range for a sequence of length %d"
	n.Require(facts.LessEqual(length.Times(-1), at), message, at, length)
	n.Require(facts.LessEqual(at, last), message, at, length)
	if !n.Has(i) {
		return at
	}
	return at.Add(facts.Less(at, dim.Zero).Mul(length))
}

func lowerSequenceConstruct(n *lowering.Node) {
	items := n.All()
	for _, x := range items {
		if x.Elem != items[0].Elem {
			ir.Failf("a sequence cannot hold both %v and %v tensors", items[0].Elem, x.Elem)
		}
	}
	n.Give(lowering.List{Elem: items[0].Elem, Items: items})
}

func lowerSequenceAt(n *lowering.Node) {
	s := n.Sequence(0)
	n.In(1)
	n.Give(lowering.ItemAt(n.Builder, s, position(n, 1, lowering.LengthOf(s), lowering.LengthOf(s).Plus(-1))))
}

func lowerSequenceInsert(n *lowering.Node) {
	s := n.Sequence(0)
	n.Give(lowering.InsertItem(n.Builder, s, lowering.Tensor{Value: n.In(1)}, position(n, 2, lowering.LengthOf(s), lowering.LengthOf(s))))
}

func lowerSequenceErase(n *lowering.Node) {
	s := n.Sequence(0)
	n.Give(lowering.EraseItem(n.Builder, s, position(n, 1, lowering.LengthOf(s), lowering.LengthOf(s).Plus(-1))))
}

func lowerSplitToSequence(n *lowering.Node) {
	x := n.In(0)
	axis := n.Axis("axis", 0, x.Rank())
	squeeze := n.Int("keepdims", 1) == 0 && !n.Has(1)
	total, chunk := x.Shape[axis], dim.One
	if n.Has(1) && n.In(1).Rank() == 0 {
		chunk = n.ReadSize(n.In(1))
		n.Require(n.Facts().Less(dim.Zero, chunk), "the parts must not be empty")
	}
	count := total.CeilDiv(chunk)
	explicit := n.Has(1) && n.In(1).Rank() > 0
	if explicit {
		count = n.InRank(1, 1).Shape[0]
	}
	parts, known := count.Const()
	switch {
	case known && parts <= maxListLength:
		sizes := make([]dim.Dim, parts)
		for i := range sizes {
			if explicit {
				sizes[i] = n.ReadSize(n.Index(n.In(1), 0, dim.Of(i)))
			} else {
				sizes[i] = n.Facts().Min(chunk, total.Sub(chunk.Times(i)))
			}
		}
		n.Give(splitToList(n.Builder, x, axis, sizes, squeeze))
	case explicit && isSplat(n.In(1)):
		// PyTorch's repeat_interleave splits by ones, and then needs the parts' sizes to be known.
		size, _ := n.In(1).Splat()
		chunk = n.AsSize(dim.Of(int64(size)), "the size of a part")
		n.Unify(count.Mul(chunk), total, "the parts add up to %d, but the axis has size %d")
		n.Give(unstack(n.Builder, n.MoveAxis(n.SplitAxis(x, axis, count, chunk), axis, 0)))
	case explicit:
		n.Give(splitUnevenly(n.Builder, x, axis, n.Cast(n.In(1), ir.Int64)))
	case chunk == dim.One:
		x = n.MoveAxis(x, axis, 0)
		if !squeeze {
			x = n.Unsqueeze(x, axis+1)
		}
		n.Give(unstack(n.Builder, x))
	default:
		rest := n.Sub(n.DimScalar(total), n.Mul(n.Arange(count), n.DimScalar(chunk)))
		n.Give(splitUnevenly(n.Builder, x, axis, n.Apply(ir.Min, rest, n.DimScalar(chunk))))
	}
}

func isSplat(v *ir.Value) bool {
	_, ok := v.Splat()
	return ok
}

func splitToList(b *ir.Builder, x *ir.Value, axis int, sizes []dim.Dim, squeeze bool) lowering.List {
	sum := dim.Zero
	for _, size := range sizes {
		sum = sum.Add(size)
	}
	b.Unify(sum, x.Shape[axis], "the parts add up to %d, but the axis has size %d")
	parts, start := lowering.List{Elem: x.Elem}, dim.Zero
	for _, size := range sizes {
		part := b.Slice(x, axis, start, size)
		if squeeze {
			part = b.Squeeze(part, axis)
		}
		parts.Items, start = append(parts.Items, part), start.Add(size)
	}
	return parts
}

// unstack returns the sequence of x's slices along its first axis.
func unstack(b *ir.Builder, x *ir.Value) lowering.Sequence {
	count, shape := x.Shape[0], x.Shape[1:]
	dims := b.Broadcast(b.DimVector(shape...), []dim.Dim{count, dim.Of(len(shape))})
	ranks := b.Full(ir.Int64, float64(len(shape)), count)
	return lowering.Sequence{Data: b.Reshape(x, x.Count()), Dims: b.Reshape(dims, dims.Count()), Ranks: ranks, Item: lowering.ItemShape{Ranked: true, Sizes: shape}}
}

// splitUnevenly cuts x along an axis into parts whose sizes are in an int64 vector.
func splitUnevenly(b *ir.Builder, x *ir.Value, axis int, sizes *ir.Value) lowering.Sequence {
	onAxis := ir.NewTensor(ir.Bool, x.Rank())
	onAxis.SetInt(axis, 1)
	dims := b.Apply(ir.Select, b.Const(onAxis), b.Unsqueeze(sizes, 1), b.DimVector(x.Shape...))
	b.Unify(b.ReadSize(b.Call(library.SplitTotal, ir.TypeOf(ir.Int64), []*ir.Value{sizes})), x.Shape[axis], "the parts add up to %d, but the axis has size %d")
	order := b.Call(library.SplitOrder, ir.TypeOf(ir.Int64, x.Count()), []*ir.Value{sizes}, ir.DimsParam(x.Shape), ir.IntParam(axis), ir.BoolParam(false))
	return lowering.Sequence{
		Data:  b.Gather(b.Reshape(x, x.Count()), 0, order),
		Dims:  b.Reshape(dims, dims.Count()),
		Ranks: b.Full(ir.Int64, float64(x.Rank()), sizes.Shape[0]),
		Item:  lowering.ItemShape{Ranked: true, Sizes: ir.WithDim(x.Shape, axis, lowering.Varying)},
	}
}

func lowerConcatFromSequence(n *lowering.Node) {
	n.Need("axis")
	v, stack := n.Sequence(0), n.Flag("new_axis")
	n.Require(n.Facts().Less(dim.Zero, lowering.LengthOf(v)), "the sequence is empty")
	if l, ok := v.(lowering.List); ok {
		items := slices.Clone(l.Items)
		if stack {
			for i, x := range items {
				items[i] = n.Unsqueeze(x, n.Int("axis", 0))
			}
		}
		n.Out(n.Concat(n.Int("axis", 0), items...))
		return
	}
	s := v.(lowering.Sequence)
	axis := n.Int("axis", 0)
	n.Give(s.AtRankOf(n.Builder, dim.Zero, func(b *ir.Builder, item lowering.ItemShape) *ir.Value {
		if !s.Item.Ranked {
			misfits := b.ReadSize(b.Call(library.SequenceMisfits, ir.TypeOf(ir.Int64), []*ir.Value{s.Ranks}, ir.IntParam(len(item.Sizes))))
			b.Require(dim.Equal(misfits, dim.Zero), "%d items do not have the rank of the first", misfits)
		}
		return joinItems(b, s, item, axis, stack)
	}))
}

// joinItems concatenates the items of a sequence along an axis, or stacks them along a new one.
func joinItems(b *ir.Builder, s lowering.Sequence, item lowering.ItemShape, axis int, stack bool) *ir.Value {
	rank, free := len(item.Sizes), -1
	if !stack {
		free = ir.Axis(axis, rank)
	}
	// shape is that of every item, but for the sum of their sizes along the free axis.
	shape := item.Sizes
	if !item.IsUniform() {
		shape = item.Resolve(b, b.Call(library.SequenceJoinShape, ir.TypeOf(ir.Int64, dim.Of(rank)), []*ir.Value{s.Dims}, ir.IntParam(free)))
	}
	if !stack && item.Sizes[free] == lowering.Varying {
		sizes := b.Index(b.Reshape(s.Dims, lowering.LengthOf(s), dim.Of(rank)), 1, dim.Of(free))
		order := b.Call(library.SplitOrder, ir.TypeOf(ir.Int64, dim.Product(shape...)), []*ir.Value{sizes}, ir.DimsParam(shape), ir.IntParam(free), ir.BoolParam(true))
		return b.Reshape(b.Gather(s.Data, 0, order), shape...)
	}
	stacked := b.Reshape(s.Data, append([]dim.Dim{lowering.LengthOf(s)}, shape...)...)
	if stack {
		return b.MoveAxis(stacked, 0, axis)
	}
	return b.Flatten(b.MoveAxis(stacked, 0, free), free, free+2)
}

func lowerOptional(n *lowering.Node) {
	declared := n.Attr("type", onnx.AttrType)
	if n.Has(0) {
		n.Give(lowering.Maybe{Present: n.Scalar(ir.Bool, 1), Content: lowering.Unwrap(n.Builder, n.Value(0))})
		return
	}
	n.Need("type")
	t, empty := declared.Type, lowering.Form{Kind: lowering.TensorForm}
	if t != nil && t.Kind == onnx.KindOptional {
		t = t.Inner
	}
	if t != nil && t.Kind == onnx.KindSequence {
		t, empty.Kind = t.Inner, lowering.ListForm
	}
	if t == nil || t.Kind != onnx.KindTensor || t.Elem.Storage() == ir.Invalid {
		lowering.Refusef("an optional of type %v is not supported", declared.Type)
	}
	empty.Elem = t.Elem
	if empty.Kind == lowering.TensorForm {
		empty.Ranks = []int{len(t.Shape)}
	}
	n.Give(lowering.Maybe{Present: n.Scalar(ir.Bool, 0), Content: empty.Placeholder(n.Builder)})
}

func lowerOptionalHasElement(n *lowering.Node) {
	if !n.Has(0) {
		n.Out(n.Scalar(ir.Bool, 0))
	} else if m, ok := n.Value(0).(lowering.Maybe); ok {
		n.Out(m.Present)
	} else {
		n.Out(n.Scalar(ir.Bool, 1))
	}
}
