package ops

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Attention is lowered to primitives as exporters spell it, so that one pass recognises both.
var attentionOperators = []lowering.Operator{
	{Name: "Attention", Since: 23, Lower: lowerAttention},
	{Name: "CausalConvWithState", Since: 27, Lower: func(n *lowering.Node) { n.Out(CausalConv(n, n.InRank(0, 3), n.Optional(3), 1)) }},
	{Name: "LinearAttention", Since: 27, Lower: LowerLinearAttention},
	{Name: "RotaryEmbedding", Since: 23, Lower: lowerRotaryEmbedding},
}

// SplitHeads turns [batch, sequence, heads * size] into [batch, heads, sequence, size].
func SplitHeads(n *lowering.Node, x *ir.Value, heads dim.Dim) *ir.Value {
	if x.Rank() != 3 {
		ir.Failf("shape %v is not [batch, sequence, hidden]", x.Shape)
	}
	n.Require(dim.Equal(x.Shape[2].Mod(heads), dim.Zero), "a hidden size of %d does not divide into %d heads", x.Shape[2], heads)
	return n.Transpose(n.SplitAxis(x, 2, heads, x.Shape[2].Div(heads)), 0, 2, 1, 3)
}

// MergeHeads undoes SplitHeads.
func MergeHeads(n *lowering.Node, x *ir.Value) *ir.Value {
	return n.Flatten(n.Transpose(x, 0, 2, 1, 3), 2, 4)
}

// shareHeads repeats each head of keys or values for the query heads of its group.
func shareHeads(n *lowering.Node, x *ir.Value, heads dim.Dim) *ir.Value {
	if x.Shape[1] == heads {
		return x
	}
	n.Require(n.Facts().Less(dim.Zero, x.Shape[1]).Mul(dim.Equal(heads.Mod(x.Shape[1]), dim.Zero)),
		"%d query heads do not divide among %d key and value heads", heads, x.Shape[1])
	shape := ir.WithDim(x.Shape, 1, heads)
	x = n.Unsqueeze(x, 2)
	return n.Reshape(n.Broadcast(x, ir.WithDim(x.Shape, 2, heads.Div(x.Shape[1]))), shape...)
}

// AfterPasts puts keys and values, [batch, heads, sequence, size], after their caches, which may be nil.
func AfterPasts(n *lowering.Node, pastKeys, pastValues, k, v *ir.Value) (keys, values *ir.Value) {
	if pastKeys != nil && pastValues != nil {
		n.Unify(k.Dim(-2), v.Dim(-2), "there are %d new keys, but %d new values")
	}
	if pastKeys != nil {
		k = n.Concat(2, pastKeys, k)
	}
	if pastValues != nil {
		v = n.Concat(2, pastValues, v)
	}
	return k, v
}

// attentionScale returns the "scale" attribute, by default one over the root of the head size.
func attentionScale(n *lowering.Node, q *ir.Value) *ir.Value {
	if scale := n.Float("scale", 0); scale != 0 {
		return n.Like(q, scale)
	}
	return n.Div(n.Like(q, 1), n.Apply(ir.Sqrt, n.DimAs(q.Elem, q.Dim(-1))))
}

// AttentionScores returns the scaled products, [batch, heads, queries, keys].
func AttentionScores(n *lowering.Node, q, k *ir.Value) *ir.Value {
	return n.Mul(n.MatMul(q, n.MoveAxis(shareHeads(n, k, q.Shape[1]), -1, -2)), attentionScale(n, q))
}

// SoftCapped squashes scores to within the "softcap" attribute, if that is set.
func SoftCapped(n *lowering.Node, scores *ir.Value) *ir.Value {
	limit := n.Float("softcap", 0)
	if limit <= 0 {
		return scores
	}
	return ScaledBy(n, n.Apply(ir.Tanh, n.Div(scores, n.Like(scores, limit))), limit)
}

// Masked adds to the scores a bias, and penalty where allowed is false. Either may be nil.
func Masked(n *lowering.Node, scores, bias, allowed *ir.Value, penalty float64) *ir.Value {
	return PlusBias(n, scores, penalties(n, scores.Elem, bias, allowed, penalty))
}

// penalties returns what Masked adds, or nil.
func penalties(n *lowering.Node, elem ir.DType, bias, allowed *ir.Value, penalty float64) *ir.Value {
	if bias != nil {
		bias = n.Cast(bias, elem)
	}
	if allowed == nil {
		return bias
	}
	return combine(n, ir.Add, bias, n.Apply(ir.Select, allowed, n.Scalar(elem, 0), n.Scalar(elem, penalty)))
}

// KeysUpTo returns [..., queries, keys]: whether a key is no later than a query's index plus offset.
func KeysUpTo(n *lowering.Node, scores, offset *ir.Value) *ir.Value {
	return keysUpToLast(n, scores, n.Add(n.Unsqueeze(n.Arange(scores.Dim(-2)), 1), offset))
}

// keysUpToLast compares in int32, which an attention kernel can do as it goes.
func keysUpToLast(n *lowering.Node, scores, last *ir.Value) *ir.Value {
	keys := scores.Dim(-1)
	n.Require(n.Facts().LessEqual(keys, dim.Of(math.MaxInt32)), "%d keys are too many for a mask", keys)
	last = n.Apply(ir.Min, n.Apply(ir.Max, last, n.Like(last, -1)), n.Like(last, math.MaxInt32))
	return n.Apply(ir.LessEqual, n.Cast(n.Arange(keys), ir.Int32), n.Cast(last, ir.Int32))
}

// KeysBefore returns [batch, 1, 1, keys]: whether a key lies before its batch's end.
func KeysBefore(n *lowering.Node, scores, ends *ir.Value) *ir.Value {
	ends = n.Cast(ends, ir.Int64)
	return keysUpToLast(n, scores, n.Along(n.Sub(n.Apply(ir.Max, ends, n.Like(ends, 0)), n.Like(ends, 1)), 0, 4))
}

// WeighValues sums values by probabilities.
func WeighValues(n *lowering.Node, probabilities, v *ir.Value) *ir.Value {
	return n.MatMul(probabilities, n.Cast(shareHeads(n, v, probabilities.Shape[1]), probabilities.Elem))
}

func lowerAttention(n *lowering.Node) {
	n.Ignore("softmax_precision", "q_num_heads", "kv_num_heads") // never less precise than float32; implied at rank 4
	heads := func(i int, attribute string) *ir.Value {
		if n.In(i).Rank() == 3 {
			return SplitHeads(n, n.In(i), n.PositiveAttr(attribute, 0))
		}
		return n.InRank(i, 4)
	}
	q, incoming := heads(0, "q_num_heads"), heads(1, "kv_num_heads")
	k, v := AfterPasts(n, n.Optional(4), n.Optional(5), incoming, heads(2, "kv_num_heads"))
	products := AttentionScores(n, q, k)

	var bias, allowed *ir.Value
	if mask := n.Optional(3); mask != nil && mask.Elem == ir.Bool {
		allowed = extendMask(n, mask, 0, k.Shape[2])
	} else if mask != nil {
		bias = extendMask(n, n.Cast(mask, q.Elem), math.Inf(-1), k.Shape[2])
	}
	allowed = withinReach(n, allowed, products, k.Shape[2].Sub(incoming.Shape[2]))
	bias = penalties(n, products.Elem, bias, allowed, math.Inf(-1))
	capped := SoftCapped(n, products)
	scores := PlusBias(n, capped, bias)
	probabilities := n.Softmax(scores, -1)
	y := WeighValues(n, probabilities, v)
	if n.Has(3) || n.Has(6) || n.Int("left_window_size", -1) >= 0 {
		// A query that may see no key gives zeros. The mask alone decides that, so a NaN in the data stays one.
		bias = n.Broadcast(bias, n.BroadcastShape(bias.Shape, dim.List(1)))
		blind := n.Apply(ir.Equal, n.Reduce(ir.Max, bias, -1), n.Like(bias, math.Inf(-1)))
		y = n.Apply(ir.Select, blind, n.Like(y, 0), y)
		probabilities = n.Apply(ir.Select, blind, n.Like(y, 0), probabilities)
	}
	stages := []*ir.Value{products, capped, scores, probabilities}
	if n.In(0).Rank() == 3 {
		y = MergeHeads(n, y)
	}
	stage := n.Int("qk_matmul_output_mode", 0)
	if stage < 0 || stage >= len(stages) {
		ir.Failf("attribute \"qk_matmul_output_mode\" is %d, but must be from 0 to 3", stage)
	}
	n.Out(y, k, v, stages[stage])
}

// withinReach narrows allowed, which may be nil, to the keys that Attention's causality, windows
// and padding leave to each query. The queries follow the past, or else end with the unpadded keys.
func withinReach(n *lowering.Node, allowed, scores *ir.Value, past dim.Dim) *ir.Value {
	offset := n.DimScalar(past)
	if n.Has(6) {
		ends := n.Conform(n.In(6), scores.Shape[:1], "nonpad_kv_seqlen")
		allowed = combine(n, ir.And, allowed, KeysBefore(n, scores, ends))
		if !n.Has(4) {
			offset = n.Along(n.Sub(n.Cast(ends, ir.Int64), n.DimScalar(scores.Dim(-2))), 0, 4)
		}
	}
	left, right := min(n.Int("left_window_size", -1), dim.MaxSize), min(n.Int("right_window_size", -1), dim.MaxSize)
	if left < -1 || right < -1 {
		ir.Failf("the window's sizes are %d and %d, but each must be -1 or more", left, right)
	}
	if n.Flag("is_causal") {
		right = 0
	}
	if right >= 0 {
		allowed = combine(n, ir.And, allowed, KeysUpTo(n, scores, n.Add(offset, n.DimScalar(dim.Of(right)))))
	}
	if left >= 0 {
		tooEarly := KeysUpTo(n, scores, n.Sub(offset, n.DimScalar(dim.Of(left+1))))
		allowed = combine(n, ir.And, allowed, n.Apply(ir.Not, tooEarly))
	}
	return allowed
}

// extendMask pads a mask to the number of keys, as opset 24 allows. Before that it broadcasts.
func extendMask(n *lowering.Node, mask *ir.Value, fill float64, keys dim.Dim) *ir.Value {
	if n.Opset < 24 || mask.Rank() == 0 {
		return mask
	}
	n.Require(n.Facts().LessEqual(mask.Dim(-1), keys), "the mask covers %d keys, but there are %d", mask.Dim(-1), keys)
	return padTrailing(n, mask, n.Like(mask, fill), dim.List(0), []dim.Dim{keys.Sub(mask.Dim(-1))})
}

// Rotate turns pairs among the leading features of x, [batch, heads, sequence, size], by angles
// whose cosines and sines are [batch, sequence, pairs]. A pair is neighbours if interleaved, and
// else one feature from each half.
func Rotate(n *lowering.Node, x, cos, sin *ir.Value, interleaved bool) *ir.Value {
	if cos.Rank() != 3 || sin.Rank() != 3 {
		ir.Failf("cosines of shape %v and sines of shape %v are not [batch, sequence, pairs]", cos.Shape, sin.Shape)
	}
	pairs, size := cos.Dim(-1), x.Dim(-1)
	turned := pairs.Times(2)
	n.Require(n.Facts().LessEqual(turned, size), "%d features are to rotate, but a head has %d", turned, size)
	split, side := []dim.Dim{dim.Of(2), pairs}, 3
	if interleaved {
		split, side = []dim.Dim{pairs, dim.Of(2)}, 4
	}
	both := n.SplitAxis(n.Slice(x, 3, dim.Zero, turned), 3, split...)
	swapped := n.SliceStep(both, side, dim.One, dim.Of(2), dim.Of(-1))
	signs := n.Along(n.Cast(n.Const(ir.VectorOf[float32](-1, 1)), x.Elem), side, 5)
	cos, sin = n.Unsqueeze(cos, 1, side), n.Mul(n.Unsqueeze(sin, 1, side), signs)
	y := n.Add(n.Mul(both, n.Broadcast(cos, both.Shape)), n.Mul(swapped, n.Broadcast(sin, both.Shape)))
	return n.Concat(3, n.Flatten(y, 3, 5), n.Slice(x, 3, turned, size.Sub(turned)))
}

func lowerRotaryEmbedding(n *lowering.Node) {
	n.Ignore("num_heads") // implied at rank 4
	x, cos, sin := n.In(0), n.In(1), n.In(2)
	packed := x.Rank() != 4
	if packed {
		x = SplitHeads(n, x, n.PositiveAttr("num_heads", 0))
	}
	if n.Has(3) {
		cos, sin = n.Gather(cos, 0, n.In(3)), n.Gather(sin, 0, n.In(3))
	}
	y := Rotate(n, x, cos, sin, n.Flag("interleaved"))
	turned := dim.Of(n.Int("rotary_embedding_dim", 0))
	if turned == dim.Zero {
		turned = x.Dim(-1)
	}
	n.Unify(cos.Dim(-1).Times(2), turned, "the caches rotate %d features, but %d are to rotate")
	if packed {
		y = MergeHeads(n, y)
	}
	n.Out(y)
}
