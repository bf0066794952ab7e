package contrib

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// attentionOperators are ONNX Runtime's attention operators, of domain com.microsoft.
var attentionOperators = []lowering.Operator{
	{Name: "Attention", Since: 1, Lower: func(n *lowering.Node) {
		selfAttention(n, ops.PlusBias(n, n.MatMul(n.InRank(0, 3), n.InRank(1, 2)), n.Optional(2)), n.Optional(3), n.Optional(4), n.Optional(5))
	}},
	{Name: "GroupQueryAttention", Since: 1, Lower: lowerGroupQueryAttention},
	{Name: "MultiHeadAttention", Since: 1, Lower: lowerMultiHeadAttention},
	{Name: "QAttention", Since: 1, Lower: func(n *lowering.Node) {
		projected := scaledProduct(n, n.InRank(0, 3), n.In(3), n.Optional(6), n.InRank(1, 2), n.In(4), n.Optional(7))
		selfAttention(n, n.Cast(ops.PlusBias(n, projected, n.In(2)), n.In(2).Elem), n.Optional(5), n.Optional(8), nil)
	}},
	{Name: "SparseAttention", Since: 1, Lower: lowerSparseAttention},
}

// refuseUnless rejects an integer attribute that has any other value than its default.
func refuseUnless(n *lowering.Node, name string, fallback int) {
	if value := n.Int(name, fallback); value != fallback {
		lowering.Refusef("attribute %q is %d, and only %d is supported; bring the model as it was before ONNX Runtime optimised it", name, value, fallback)
	}
}

// selfAttention attends within projected: queries, keys and values side by side. The rest may be nil.
func selfAttention(n *lowering.Node, projected, mask, past, bias *ir.Value) {
	refuseUnless(n, "past_present_share_buffer", 0)
	refuseUnless(n, "do_rotary", 0)
	n.Ignore("rotary_embedding_dim")
	heads, third := n.PositiveAttr("num_heads", 0), projected.Dim(-1).Div(dim.Of(3))
	widths := []dim.Dim{third, third, third}
	if len(n.Ints("qkv_hidden_sizes")) > 0 {
		widths = dim.List(ops.PerAxis(n, "qkv_hidden_sizes", 3, 1)...)
	}
	n.Unify(widths[0].Add(widths[1]).Add(widths[2]), projected.Dim(-1), "queries, keys and values take %d columns, but the weight has %d")
	q := ops.SplitHeads(n, n.Slice(projected, 2, dim.Zero, widths[0]), heads)
	k := ops.SplitHeads(n, n.Slice(projected, 2, widths[0], widths[1]), heads)
	v := ops.SplitHeads(n, n.Slice(projected, 2, widths[0].Add(widths[1]), widths[2]), heads)
	if past != nil || n.Wants(1) {
		present := n.Concat(0, n.Unsqueeze(k, 0), n.Unsqueeze(v, 0))
		if past != nil { // one Concat onto the past, so that a stream can append in place
			present = n.Concat(3, n.Conform(past, ir.WithDim(present.Shape, 3, past.Dim(-2)), "the past state"), present)
			k, v = n.Index(present, 0, dim.Zero), n.Index(present, 0, dim.One)
		}
		if n.Wants(1) {
			n.OutAt(1, present)
		}
	}
	y, _ := paddedAttention(n, q, k, v, mask, bias, q.Shape[2])
	n.OutAt(0, y)
}

// paddedAttention is what Attention and MultiHeadAttention share. The mask and the bias may be nil.
// So many of the keys are fresh, and the rest from the past.
func paddedAttention(n *lowering.Node, q, k, v, mask, bias *ir.Value, fresh dim.Dim) (y, scores *ir.Value) {
	scores = ops.AttentionScores(n, q, k)
	scores = ops.Masked(n, scores, bias, unpaddedKeys(n, scores, mask), n.Float("mask_filter_value", -10000))
	if n.Flag("unidirectional") {
		queries := q.Shape[2]
		allowed := ops.KeysUpTo(n, scores, n.DimScalar(k.Shape[2].Sub(fresh)))
		if fresh != queries { // ONNX Runtime, which defines these operators, hides no key from the last query
			isLast := n.Apply(ir.Equal, n.Arange(queries), n.DimScalar(queries.Plus(-1)))
			allowed = n.Apply(ir.Or, allowed, n.Unsqueeze(isLast, 1))
		}
		scores = ops.Masked(n, scores, nil, allowed, math.Inf(-1))
	}
	return ops.MergeHeads(n, ops.WeighValues(n, n.Softmax(scores, -1), v)), scores
}

// unpaddedKeys reads any of ONNX Runtime's forms of padding mask, or nil.
func unpaddedKeys(n *lowering.Node, scores, mask *ir.Value) *ir.Value {
	if mask == nil {
		return nil
	}
	switch mask.Rank() {
	case 1:
		return keysWithinBounds(n, scores, mask)
	case 2:
		if mask.Shape[1] == dim.One { // a placeholder, whatever it holds
			return nil
		}
		mask = n.Unsqueeze(mask, 1, 2)
	case 3:
		mask = n.Unsqueeze(mask, 1)
	case 4: // Megatron's, with a row and a column for every position that a sequence may have
		queries, keys := scores.Shape[2], scores.Shape[3]
		room := n.Facts().Min(mask.Shape[2], mask.Shape[3])
		n.Require(n.Facts().LessEqual(queries, keys).Mul(n.Facts().LessEqual(keys, room)), "a mask of %d positions does not serve %d queries and %d keys", room, queries, keys)
		mask = n.Slice(n.Slice(mask, 2, keys.Sub(queries), queries), 3, dim.Zero, keys)
	default:
		ir.Failf("the mask has shape %v, but must have rank 1 to 4", mask.Shape)
	}
	return n.Apply(ir.Less, n.Like(mask, 0), mask)
}

// keysWithinBounds reads a mask that starts with each sequence's end. Then may come each one's start; or else
// the offsets at which the queries and the keys would lie without their padding, which say nothing new.
func keysWithinBounds(n *lowering.Node, scores, mask *ir.Value) *ir.Value {
	batch, length, facts := scores.Shape[0], mask.Shape[0], n.Facts()
	hasStarts, hasOffsets := facts.Equal(length, batch.Times(2)), facts.Equal(length, batch.Times(3).Plus(2))
	if length == batch || hasOffsets == dim.One {
		hasStarts = dim.Zero
	}
	n.Require(dim.Or(facts.Equal(length, batch), dim.Or(hasStarts, hasOffsets)),
		"the mask has %d elements, but for a batch of %d must have %d, %d or %d", length, batch, batch, batch.Times(2), batch.Times(3).Plus(2))
	allowed := ops.KeysBefore(n, scores, n.Slice(mask, 0, dim.Zero, batch))
	if hasStarts == dim.Zero {
		return allowed
	}
	starts := n.Mul(n.Slice(mask, 0, batch.Mul(hasStarts), batch), n.DimAs(mask.Elem, hasStarts))
	return n.Apply(ir.And, allowed, n.Apply(ir.Not, ops.KeysBefore(n, scores, starts)))
}

func lowerMultiHeadAttention(n *lowering.Node) {
	if n.Has(8) || n.Has(9) {
		lowering.Refusef("a shared cache buffer and cache indirection, which serve ONNX Runtime's beam search, are not supported; " +
			"export the decoder with a plain past and present")
	}
	heads := n.PositiveAttr("num_heads", 0)
	// unpack takes one of the tensors packed in [batch, sequence, heads, count, size].
	unpack := func(packed *ir.Value, i, count int) *ir.Value {
		packed = n.Conform(packed, []dim.Dim{packed.Dim(0), packed.Dim(1), heads, dim.Of(count), packed.Dim(-1)}, "the packed input")
		return n.Flatten(n.Index(packed, 3, dim.Of(i)), 2, 4)
	}
	var parts []*ir.Value
	switch {
	case n.In(0).Rank() == 5:
		parts = []*ir.Value{unpack(n.In(0), 0, 3), unpack(n.In(0), 1, 3), unpack(n.In(0), 2, 3)}
	case n.In(1).Rank() == 5:
		parts = []*ir.Value{n.InRank(0, 3), unpack(n.In(1), 0, 2), unpack(n.In(1), 1, 2)}
	default:
		parts = []*ir.Value{n.InRank(0, 3), n.In(1), n.In(2)}
	}
	start := dim.Zero
	for i, part := range parts {
		if part.Rank() == 4 { // already split into heads, and biased
			continue
		}
		if n.Has(3) {
			bias, end := n.InRank(3, 1), start.Add(part.Dim(-1))
			n.Require(n.Facts().LessEqual(end, bias.Shape[0]), "the bias has %d elements, which is too few", bias.Shape[0])
			part, start = ops.PlusBias(n, part, n.Slice(bias, 0, start, part.Dim(-1))), end
		}
		parts[i] = ops.SplitHeads(n, part, heads)
	}
	k, v := ops.AfterPasts(n, n.Optional(6), n.Optional(7), parts[1], parts[2])
	y, scores := paddedAttention(n, parts[0], k, v, n.Optional(4), n.Optional(5), parts[1].Shape[2])
	n.Out(y, k, v, scores)
}
