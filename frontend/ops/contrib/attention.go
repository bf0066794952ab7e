package contrib

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// contribAttentionOperators are ONNX Runtime's attention operators, of domain com.microsoft.
var contribAttentionOperators = []lowering.Operator{
	{Name: "Attention", Since: 1, Lower: func(n *lowering.Node) {
		selfAttention(n, ops.PlusBias(n, n.MatMul(n.InRank(0, 3), n.InRank(1, 2)), n.Optional(2)), n.Optional(3), n.Optional(4), n.Optional(5))
	}},
	{Name: "CausalConvWithState", Since: 1, Lower: func(n *lowering.Node) {
		refuseUnless(n, "ndim", 1)
		ops.LowerCausalConv(n)
	}},
	{Name: "GroupQueryAttention", Since: 1, Lower: lowerGroupQueryAttention},
	{Name: "LinearAttention", Since: 1, Lower: ops.LowerLinearAttention},
	{Name: "MultiHeadAttention", Since: 1, Lower: lowerMultiHeadAttention},
	{Name: "QAttention", Since: 1, Lower: func(n *lowering.Node) {
		projected := scaledProduct(n, n.InRank(0, 3), n.In(3), n.Optional(6), n.InRank(1, 2), n.In(4), n.Optional(7))
		selfAttention(n, n.Cast(ops.PlusBias(n, projected, n.In(2)), n.In(2).Elem), n.Optional(5), n.Optional(8), nil)
	}},
	{Name: "RotaryEmbedding", Since: 1, Lower: lowerContribRotaryEmbedding},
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
	if past != nil {
		past = n.Conform(past, []dim.Dim{dim.Of(2), k.Shape[0], heads, past.Dim(-2), k.Shape[3]}, "the past state")
		k, v = ops.AfterPast(n, n.Index(past, 0, dim.Zero), k), ops.AfterPast(n, n.Index(past, 0, dim.One), v)
	}
	y, _ := paddedAttention(n, q, k, v, mask, bias)
	n.Out(y)
	if n.Wants(1) {
		n.OutAt(1, n.Concat(0, n.Unsqueeze(k, 0), n.Unsqueeze(v, 0)))
	}
}

// paddedAttention is what Attention and MultiHeadAttention share. The mask and the bias may be nil.
func paddedAttention(n *lowering.Node, q, k, v, mask, bias *ir.Value) (y, scores *ir.Value) {
	scores = ops.AttentionScores(n, q, k)
	scores = ops.Masked(n, scores, bias, unpaddedKeys(n, scores, mask), n.Float("mask_filter_value", -10000))
	if n.Flag("unidirectional") {
		scores = ops.Masked(n, scores, nil, ops.CausalMask(n, scores, k.Shape[2].Sub(q.Shape[2])), math.Inf(-1))
	}
	return ops.MergeHeads(n, ops.WeighValues(n, n.Softmax(scores, -1), v)), scores
}

// unpaddedKeys reads any of ONNX Runtime's forms of padding mask, or nil.
func unpaddedKeys(n *lowering.Node, scores, mask *ir.Value) *ir.Value {
	if mask == nil {
		return nil
	}
	batch := scores.Shape[0]
	switch mask.Rank() {
	case 1: // each sequence's end, and perhaps then each one's start
		hasStarts := n.Facts().Less(batch, mask.Shape[0])
		n.Unify(mask.Shape[0], batch.Add(batch.Mul(hasStarts)), "the mask has %d elements, but must have %d")
		allowed := ops.KeysBefore(n, scores, n.Slice(mask, 0, dim.Zero, batch))
		if hasStarts == dim.Zero {
			return allowed
		}
		starts := n.Mul(n.Slice(mask, 0, batch.Mul(hasStarts), batch), n.DimAs(mask.Elem, hasStarts))
		return n.Apply(ir.And, allowed, n.Apply(ir.Not, ops.KeysBefore(n, scores, starts)))
	case 2:
		mask = n.Unsqueeze(mask, 1, 2)
	case 3:
		mask = n.Unsqueeze(mask, 1)
	default:
		ir.Failf("the mask has shape %v, but must have rank 1, 2 or 3", mask.Shape)
	}
	return n.Apply(ir.Less, n.Like(mask, 0), mask)
}

func lowerMultiHeadAttention(n *lowering.Node) {
	if n.Has(8) || n.Has(9) {
		lowering.Refusef("a shared cache buffer and cache indirection, which serve ONNX Runtime's beam search, are not supported")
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
	k, v := ops.AfterPast(n, n.Optional(6), parts[1]), ops.AfterPast(n, n.Optional(7), parts[2])
	y, scores := paddedAttention(n, parts[0], k, v, n.Optional(4), n.Optional(5))
	n.Out(y, k, v, scores)
}

func lowerContribRotaryEmbedding(n *lowering.Node) {
	refuseUnless(n, "is_packed_batching", 0)
	if scale := n.Float("scale", 1); scale != 1 {
		lowering.Refusef("attribute \"scale\" is %v, and only 1 is supported", scale)
	}
	x, positions, cos, sin := n.In(0), n.In(1), n.InRank(2, 2), n.InRank(3, 2)
	heads, turned, packed := dim.Of(n.Int("num_heads", 0)), dim.Of(n.Int("rotary_embedding_dim", 0)), x.Rank() != 4
	if packed {
		if heads.Offset() <= 0 {
			heads = x.Dim(-1).Div(cos.Shape[1].Times(2))
		}
		x = ops.SplitHeads(n, x, heads)
	}
	if positions.Rank() < 2 { // that of the first token
		positions = n.Unsqueeze(n.Add(n.Arange(x.Shape[2]), n.Reshape(positions)), 0)
	}
	if turned.Offset() > 0 {
		pairs := n.Facts().Min(turned.Div(dim.Of(2)), n.Unify(cos.Shape[1], sin.Shape[1], "the caches have %d and %d columns"))
		cos, sin = n.Slice(cos, 1, dim.Zero, pairs), n.Slice(sin, 1, dim.Zero, pairs)
	}
	y := ops.Rotate(n, x, n.Gather(cos, 0, positions), n.Gather(sin, 0, positions), n.Flag("interleaved"))
	if packed {
		y = ops.MergeHeads(n, y)
	}
	n.Out(y)
}

func lowerGroupQueryAttention(n *lowering.Node) {
	n.Choice("k_quant_type", "NONE")
	n.Choice("v_quant_type", "NONE")
	n.Ignore("kv_cache_bit_width")
	q, k, v := groupedOperands(n)
	batch, fresh, total := q.Shape[0], q.Shape[2], n.ReadSize(n.In(6))
	n.Require(n.Facts().LessEqual(fresh, total), "%d new tokens exceed the total sequence length %d", fresh, total)

	// A prompt starts at 0, however it is padded; later tokens end where their sequence does.
	ends := n.Add(n.Cast(n.Reshape(n.In(5), batch), ir.Int64), n.DimScalar(dim.One))
	starts := n.Mul(n.Sub(ends, n.DimScalar(fresh)), n.DimScalar(n.Facts().Less(fresh, total)))
	positions := n.Add(n.Unsqueeze(starts, 1), n.Arange(fresh))
	if interleaved := n.Flag("rotary_interleaved"); n.Flag("do_rotary") {
		ids := positions
		if n.Has(9) {
			ids = n.InRank(9, 2)
		}
		cos, sin := n.Gather(n.InRank(7, 2), 0, ids), n.Gather(n.InRank(8, 2), 0, ids)
		q, k = ops.Rotate(n, q, cos, sin, interleaved), ops.Rotate(n, k, cos, sin, interleaved)
	}
	k, v = appendToCache(n, n.Optional(3), k, starts, total), appendToCache(n, n.Optional(4), v, starts, total)

	scores := ops.SoftCapped(n, ops.AttentionScores(n, q, n.Slice(k, 2, dim.Zero, total)))
	age := n.Sub(n.Cast(n.Unsqueeze(positions, 1, 3), ir.Int32), n.Cast(n.Arange(total), ir.Int32))
	allowed := n.Apply(ir.LessEqual, n.Like(age, 0), age)
	if window := n.Int("local_window_size", -1); window > 0 {
		allowed = n.Apply(ir.And, allowed, n.Apply(ir.Less, age, n.Like(age, float64(min(window, dim.MaxSize)))))
	}
	bias := n.Optional(10)
	if bias != nil {
		n.Require(n.Facts().LessEqual(total, bias.Dim(-1)), "the attention bias covers %d keys, but there are %d", bias.Dim(-1), total)
		bias = n.Slice(bias, -1, dim.Zero, total)
	}
	probabilities := softmaxWithSink(n, ops.Masked(n, scores, bias, allowed, math.Inf(-1)))
	n.Out(ops.MergeHeads(n, ops.WeighValues(n, probabilities, n.Slice(v, 2, dim.Zero, total))), k, v)
	switch n.Int("qk_output", 0) {
	case 1:
		n.OutAt(3, scores)
	case 2:
		n.OutAt(3, probabilities)
	}
}

// groupedOperands returns GroupQueryAttention's queries, keys and values, split into heads.
func groupedOperands(n *lowering.Node) (q, k, v *ir.Value) {
	heads, shared := n.PositiveAttr("num_heads", 0), n.PositiveAttr("kv_num_heads", 0)
	if n.Has(1) {
		q, k = ops.SplitHeads(n, n.In(0), heads), ops.SplitHeads(n, n.In(1), shared)
		shape := ir.WithDim(q.Shape, 1, shared)
		return q, n.Conform(k, shape, "split into heads, the key"), n.Conform(ops.SplitHeads(n, n.In(2), shared), shape, "split into heads, the value")
	}
	all := ops.SplitHeads(n, n.In(0), heads.Add(shared.Times(2)))
	return n.Slice(all, 1, dim.Zero, heads), n.Slice(all, 1, heads, shared), n.Slice(all, 1, heads.Add(shared), shared)
}

// appendToCache puts fresh at starts in past, which may be nil, grown to at least total positions.
func appendToCache(n *lowering.Node, past, fresh, starts *ir.Value, total dim.Dim) *ir.Value {
	if past == nil {
		past = n.Slice(fresh, 2, dim.Zero, dim.Zero)
	}
	past = n.Conform(past, ir.WithDim(fresh.Shape, 2, past.Dim(-2)), "the cache")
	return n.Call("AppendToCache", ir.TypeOf(fresh.Elem, ir.WithDim(fresh.Shape, 2, n.Facts().Max(total, past.Shape[2]))...), []*ir.Value{past, fresh, starts})
}

// softmaxWithSink is a softmax in which one more score, if the node gives it, takes a share.
func softmaxWithSink(n *lowering.Node, scores *ir.Value) *ir.Value {
	sink := n.Like(scores, 0)
	if smooth := n.Int("smooth_softmax", -1) == 1; n.Has(11) {
		sink = ops.PerChannel(n, n.In(11), scores, "the head sink")
	} else if !smooth {
		return n.Softmax(scores, -1)
	}
	extended := n.Concat(3, scores, n.Broadcast(sink, ir.WithDim(scores.Shape, 3, dim.One)))
	return n.Slice(n.Softmax(extended, -1), 3, dim.Zero, scores.Shape[3])
}
