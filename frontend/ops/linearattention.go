package ops

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// CausalConv convolves each channel of x, [batch, channels, sequence], with inputs 1 and 2 of a
// CausalConvWithState. past, which may be nil, and present hold the positions before and after x.
func CausalConv(n *lowering.Node, x, past *ir.Value, dilation int) (y, present *ir.Value) {
	w := n.InRank(1, 3)
	channels, ok := n.Unify(w.Shape[0], x.Shape[1], "the weight has %d channels, the input %d").Const()
	if !ok {
		lowering.Refusef("the number of channels must be known at compile time; give it with --shape")
	}
	history := w.Shape[2].Plus(-1).Times(dilation)
	n.Require(n.Facts().LessEqual(dim.Zero, history), "the kernel is empty")
	shape := ir.WithDim(x.Shape, 2, history)
	if past == nil {
		past = n.Full(x.Elem, 0, shape...)
	}
	all := n.Concat(2, n.Conform(past, shape, "the past state"), x)
	y = PlusChannelBias(n, n.Conv(all, w, ir.Conv{Strides: []int{1}, Dilations: []int{dilation}, Groups: channels}), n.Optional(2))
	if n.Choice("activation", "none", "silu", "swish") != "none" {
		y = SwishOf(n, y, 1)
	}
	return y, n.Slice(all, 2, x.Shape[2], history)
}

// LowerLinearAttention lowers LinearAttention. Each value head has a state. Keys may have
// fewer heads than that, and queries fewer or more.
func LowerLinearAttention(n *lowering.Node) {
	n.Ignore("chunk_size") // a tuning hint
	n.IgnoreInputs(4, 5)   // the update rule says which gates count
	heads := n.PositiveAttr("kv_num_heads", 0)
	q, v := SplitHeads(n, n.In(0), n.PositiveAttr("q_num_heads", 0)), SplitHeads(n, n.In(2), heads)
	n.Require(n.Facts().Less(dim.Zero, q.Shape[3]), "the heads are empty")
	k := shareHeads(n, SplitHeads(n, n.In(1), n.InRank(1, 3).Dim(-1).Div(q.Shape[3])), heads)
	if dim.AtMost(q.Shape[1], heads) {
		q = shareHeads(n, q, heads)
	}
	n.Require(dim.Equal(q.Shape[1].Mod(heads), dim.Zero), "%d query heads do not divide among %d key and value heads", q.Shape[1], heads)
	k = n.Conform(k, ir.WithDim(q.Shape, 1, heads), "split into heads, the key")
	v = n.Conform(v, ir.WithDim(k.Shape, 3, v.Shape[3]), "split into heads, the value")
	state := n.Full(q.Elem, 0, ir.WithDim(v.Shape, 2, k.Shape[3])...)
	if n.Has(3) {
		state = n.Conform(n.In(3), state.Shape, "the past state")
	}
	rule := n.Choice("update_rule", "gated_delta", "linear", "gated", "delta")
	decay, rate, corrects := n.Like(q, 1), n.Like(q, 1), rule == "delta" || rule == "gated_delta"
	if rule == "gated" || rule == "gated_delta" {
		decay = n.Apply(ir.Exp, SplitHeads(n, n.In(4), heads))
	}
	if corrects {
		rate = n.Unsqueeze(n.MoveAxis(n.InRank(5, 3), 2, 1), 3)
	}
	results := n.CallN(library.LinearAttention,
		[]ir.Type{ir.TypeOf(q.Elem, ir.WithDim(q.Shape, 3, v.Shape[3])...), state.Type, ir.TypeOf(q.Elem, v.Shape[3])},
		[]*ir.Value{q, k, v, state, n.Broadcast(decay, k.Shape), n.Broadcast(rate, ir.WithDim(k.Shape, 3, dim.One))}, ir.BoolParam(corrects))
	n.Out(MergeHeads(n, n.Mul(results[0], attentionScale(n, q))), results[1])
}
