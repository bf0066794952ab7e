package frontend

import (
	"math"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// contribAttentionOperators are ONNX Runtime's attention operators, of domain com.microsoft.
var contribAttentionOperators = []operator{
	{"Attention", 1, func(n *node) {
		n.selfAttention(n.plusBias(n.MatMul(n.inRank(0, 3), n.inRank(1, 2)), n.optional(2)), n.optional(3), n.optional(4), n.optional(5))
	}},
	{"CausalConvWithState", 1, func(n *node) {
		n.refuseUnless("ndim", 1)
		lowerCausalConv(n)
	}},
	{"GroupQueryAttention", 1, lowerGroupQueryAttention},
	{"LinearAttention", 1, lowerLinearAttention},
	{"MultiHeadAttention", 1, lowerMultiHeadAttention},
	{"QAttention", 1, func(n *node) {
		projected := n.scaledProduct(n.inRank(0, 3), n.in(3), n.optional(6), n.inRank(1, 2), n.in(4), n.optional(7))
		n.selfAttention(n.Cast(n.plusBias(projected, n.in(2)), n.in(2).Elem), n.optional(5), n.optional(8), nil)
	}},
	{"RotaryEmbedding", 1, lowerContribRotaryEmbedding},
}

// refuseUnless rejects an integer attribute that has any other value than its default.
func (n *node) refuseUnless(name string, fallback int) {
	if value := n.int(name, fallback); value != fallback {
		refusef("attribute %q is %d, and only %d is supported; bring the model as it was before ONNX Runtime optimised it", name, value, fallback)
	}
}

// selfAttention attends within projected: queries, keys and values side by side. The rest may be nil.
func (n *node) selfAttention(projected, mask, past, bias *ir.Value) {
	n.refuseUnless("past_present_share_buffer", 0)
	n.refuseUnless("do_rotary", 0)
	n.ignore("rotary_embedding_dim")
	heads, third := n.positiveAttr("num_heads", 0), projected.Dim(-1).Div(dim.Of(3))
	widths := []dim.Dim{third, third, third}
	if len(n.ints("qkv_hidden_sizes")) > 0 {
		widths = dim.List(n.perAxis("qkv_hidden_sizes", 3, 1)...)
	}
	n.Unify(widths[0].Add(widths[1]).Add(widths[2]), projected.Dim(-1), "queries, keys and values take %d columns, but the weight has %d")
	q := n.splitHeads(n.Slice(projected, 2, dim.Zero, widths[0]), heads)
	k := n.splitHeads(n.Slice(projected, 2, widths[0], widths[1]), heads)
	v := n.splitHeads(n.Slice(projected, 2, widths[0].Add(widths[1]), widths[2]), heads)
	if past != nil {
		past = n.Conform(past, []dim.Dim{dim.Of(2), k.Shape[0], heads, past.Dim(-2), k.Shape[3]}, "the past state")
		k, v = n.afterPast(n.Index(past, 0, dim.Zero), k), n.afterPast(n.Index(past, 0, dim.One), v)
	}
	y, _ := n.paddedAttention(q, k, v, mask, bias)
	n.out(y)
	if n.wants(1) {
		n.outAt(1, n.Concat(0, n.Unsqueeze(k, 0), n.Unsqueeze(v, 0)))
	}
}

// paddedAttention is what Attention and MultiHeadAttention share. The mask and the bias may be nil.
func (n *node) paddedAttention(q, k, v, mask, bias *ir.Value) (y, scores *ir.Value) {
	scores = n.attentionScores(q, k)
	scores = n.masked(scores, bias, n.unpaddedKeys(scores, mask), n.float("mask_filter_value", -10000))
	if n.flag("unidirectional") {
		scores = n.masked(scores, nil, n.causalMask(scores, k.Shape[2].Sub(q.Shape[2])), math.Inf(-1))
	}
	return n.mergeHeads(n.weighValues(n.Softmax(scores, -1), v)), scores
}

// unpaddedKeys reads any of ONNX Runtime's forms of padding mask, or nil.
func (n *node) unpaddedKeys(scores, mask *ir.Value) *ir.Value {
	if mask == nil {
		return nil
	}
	batch := scores.Shape[0]
	switch mask.Rank() {
	case 1: // each sequence's end, and perhaps then each one's start
		hasStarts := n.Facts().Less(batch, mask.Shape[0])
		n.Unify(mask.Shape[0], batch.Add(batch.Mul(hasStarts)), "the mask has %d elements, but must have %d")
		allowed := n.keysBefore(scores, n.Slice(mask, 0, dim.Zero, batch))
		if hasStarts == dim.Zero {
			return allowed
		}
		starts := n.Mul(n.Slice(mask, 0, batch.Mul(hasStarts), batch), n.DimAs(mask.Elem, hasStarts))
		return n.Apply(ir.And, allowed, n.Apply(ir.Not, n.keysBefore(scores, starts)))
	case 2:
		mask = n.Unsqueeze(mask, 1, 2)
	case 3:
		mask = n.Unsqueeze(mask, 1)
	default:
		ir.Failf("the mask has shape %v, but must have rank 1, 2 or 3", mask.Shape)
	}
	return n.Apply(ir.Less, n.Like(mask, 0), mask)
}

func lowerMultiHeadAttention(n *node) {
	if n.has(8) || n.has(9) {
		refusef("a shared cache buffer and cache indirection, which serve ONNX Runtime's beam search, are not supported")
	}
	heads := n.positiveAttr("num_heads", 0)
	// unpack takes one of the tensors packed in [batch, sequence, heads, count, size].
	unpack := func(packed *ir.Value, i, count int) *ir.Value {
		packed = n.Conform(packed, []dim.Dim{packed.Dim(0), packed.Dim(1), heads, dim.Of(count), packed.Dim(-1)}, "the packed input")
		return n.Flatten(n.Index(packed, 3, dim.Of(i)), 2, 4)
	}
	var parts []*ir.Value
	switch {
	case n.in(0).Rank() == 5:
		parts = []*ir.Value{unpack(n.in(0), 0, 3), unpack(n.in(0), 1, 3), unpack(n.in(0), 2, 3)}
	case n.in(1).Rank() == 5:
		parts = []*ir.Value{n.inRank(0, 3), unpack(n.in(1), 0, 2), unpack(n.in(1), 1, 2)}
	default:
		parts = []*ir.Value{n.inRank(0, 3), n.in(1), n.in(2)}
	}
	start := dim.Zero
	for i, part := range parts {
		if part.Rank() == 4 { // already split into heads, and biased
			continue
		}
		if n.has(3) {
			bias, end := n.inRank(3, 1), start.Add(part.Dim(-1))
			n.Require(n.Facts().LessEqual(end, bias.Shape[0]), "the bias has %d elements, which is too few", bias.Shape[0])
			part, start = n.plusBias(part, n.Slice(bias, 0, start, part.Dim(-1))), end
		}
		parts[i] = n.splitHeads(part, heads)
	}
	k, v := n.afterPast(n.optional(6), parts[1]), n.afterPast(n.optional(7), parts[2])
	y, scores := n.paddedAttention(parts[0], k, v, n.optional(4), n.optional(5))
	n.out(y, k, v, scores)
}

func lowerContribRotaryEmbedding(n *node) {
	n.refuseUnless("is_packed_batching", 0)
	if scale := n.float("scale", 1); scale != 1 {
		refusef("attribute \"scale\" is %v, and only 1 is supported", scale)
	}
	x, positions, cos, sin := n.in(0), n.in(1), n.inRank(2, 2), n.inRank(3, 2)
	heads, turned, packed := dim.Of(n.int("num_heads", 0)), dim.Of(n.int("rotary_embedding_dim", 0)), x.Rank() != 4
	if packed {
		if heads.Offset() <= 0 {
			heads = x.Dim(-1).Div(cos.Shape[1].Times(2))
		}
		x = n.splitHeads(x, heads)
	}
	if positions.Rank() < 2 { // that of the first token
		positions = n.Unsqueeze(n.Add(n.Arange(x.Shape[2]), n.Reshape(positions)), 0)
	}
	if turned.Offset() > 0 {
		pairs := n.Facts().Min(turned.Div(dim.Of(2)), n.Unify(cos.Shape[1], sin.Shape[1], "the caches have %d and %d columns"))
		cos, sin = n.Slice(cos, 1, dim.Zero, pairs), n.Slice(sin, 1, dim.Zero, pairs)
	}
	y := n.rotate(x, n.Gather(cos, 0, positions), n.Gather(sin, 0, positions), n.flag("interleaved"))
	if packed {
		y = n.mergeHeads(y)
	}
	n.out(y)
}

func lowerGroupQueryAttention(n *node) {
	n.choice("k_quant_type", "NONE")
	n.choice("v_quant_type", "NONE")
	n.ignore("kv_cache_bit_width")
	q, k, v := n.groupedOperands()
	batch, fresh, total := q.Shape[0], q.Shape[2], n.ReadSize(n.in(6))
	n.Require(n.Facts().LessEqual(fresh, total), "%d new tokens exceed the total sequence length %d", fresh, total)

	// A prompt starts at 0, however it is padded; later tokens end where their sequence does.
	ends := n.Add(n.Cast(n.Reshape(n.in(5), batch), ir.Int64), n.DimScalar(dim.One))
	starts := n.Mul(n.Sub(ends, n.DimScalar(fresh)), n.DimScalar(n.Facts().Less(fresh, total)))
	positions := n.Add(n.Unsqueeze(starts, 1), n.Arange(fresh))
	if interleaved := n.flag("rotary_interleaved"); n.flag("do_rotary") {
		ids := positions
		if n.has(9) {
			ids = n.inRank(9, 2)
		}
		cos, sin := n.Gather(n.inRank(7, 2), 0, ids), n.Gather(n.inRank(8, 2), 0, ids)
		q, k = n.rotate(q, cos, sin, interleaved), n.rotate(k, cos, sin, interleaved)
	}
	k, v = n.appendToCache(n.optional(3), k, starts, total), n.appendToCache(n.optional(4), v, starts, total)

	scores := n.softCapped(n.attentionScores(q, n.Slice(k, 2, dim.Zero, total)))
	age := n.Sub(n.Cast(n.Unsqueeze(positions, 1, 3), ir.Int32), n.Cast(n.Arange(total), ir.Int32))
	allowed := n.Apply(ir.LessEqual, n.Like(age, 0), age)
	if window := n.int("local_window_size", -1); window > 0 {
		allowed = n.Apply(ir.And, allowed, n.Apply(ir.Less, age, n.Like(age, float64(min(window, dim.MaxSize)))))
	}
	bias := n.optional(10)
	if bias != nil {
		n.Require(n.Facts().LessEqual(total, bias.Dim(-1)), "the attention bias covers %d keys, but there are %d", bias.Dim(-1), total)
		bias = n.Slice(bias, -1, dim.Zero, total)
	}
	probabilities := n.softmaxWithSink(n.masked(scores, bias, allowed, math.Inf(-1)))
	n.out(n.mergeHeads(n.weighValues(probabilities, n.Slice(v, 2, dim.Zero, total))), k, v)
	switch n.int("qk_output", 0) {
	case 1:
		n.outAt(3, scores)
	case 2:
		n.outAt(3, probabilities)
	}
}

// groupedOperands returns GroupQueryAttention's queries, keys and values, split into heads.
func (n *node) groupedOperands() (q, k, v *ir.Value) {
	heads, shared := n.positiveAttr("num_heads", 0), n.positiveAttr("kv_num_heads", 0)
	if n.has(1) {
		q, k = n.splitHeads(n.in(0), heads), n.splitHeads(n.in(1), shared)
		shape := ir.WithDim(q.Shape, 1, shared)
		return q, n.Conform(k, shape, "split into heads, the key"), n.Conform(n.splitHeads(n.in(2), shared), shape, "split into heads, the value")
	}
	all := n.splitHeads(n.in(0), heads.Add(shared.Times(2)))
	return n.Slice(all, 1, dim.Zero, heads), n.Slice(all, 1, heads, shared), n.Slice(all, 1, heads.Add(shared), shared)
}

// appendToCache puts fresh at starts in past, which may be nil, grown to at least total positions.
func (n *node) appendToCache(past, fresh, starts *ir.Value, total dim.Dim) *ir.Value {
	if past == nil {
		past = n.Slice(fresh, 2, dim.Zero, dim.Zero)
	}
	past = n.Conform(past, ir.WithDim(fresh.Shape, 2, past.Dim(-2)), "the cache")
	return n.Call("AppendToCache", ir.TypeOf(fresh.Elem, ir.WithDim(fresh.Shape, 2, n.Facts().Max(total, past.Shape[2]))...), []*ir.Value{past, fresh, starts})
}

// softmaxWithSink is a softmax in which one more score, if the node gives it, takes a share.
func (n *node) softmaxWithSink(scores *ir.Value) *ir.Value {
	sink := n.Like(scores, 0)
	if smooth := n.int("smooth_softmax", -1) == 1; n.has(11) {
		sink = n.perChannel(n.in(11), scores, "the head sink")
	} else if !smooth {
		return n.Softmax(scores, -1)
	}
	extended := n.Concat(3, scores, n.Broadcast(sink, ir.WithDim(scores.Shape, 3, dim.One)))
	return n.Slice(n.Softmax(extended, -1), 3, dim.Zero, scores.Shape[3])
}
