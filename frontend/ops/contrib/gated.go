package contrib

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
)

// gatedOperators make up the recurrent layers of hybrid language models.
var gatedOperators = []lowering.Operator{
	{Name: "CausalConvWithState", Since: 1, Lower: lowerCausalConv},
	{Name: "GatedAdd", Since: 1, Lower: func(n *lowering.Node) { n.Out(ops.PlusBias(n, n.In(0), n.Mul(n.In(1), n.In(2)))) }},
	{Name: "GatedRMSNorm", Since: 1, Lower: lowerGatedRMSNorm},
	{Name: "LinearAttention", Since: 1, Lower: func(n *lowering.Node) {
		refuseStateWindow(n)
		ops.LowerLinearAttention(n)
	}},
	{Name: "LinearAttentionGate", Since: 1, Lower: lowerLinearAttentionGate},
}

func refuseStateWindow(n *lowering.Node) {
	if n.Int("state_window", 0) != 0 {
		lowering.Refusef("attribute \"state_window\" is for GPUs; build the model for the CPU")
	}
}

func lowerCausalConv(n *lowering.Node) {
	refuseStateWindow(n)
	if axes := n.Int("ndim", 1); axes != 1 {
		lowering.Refusef("attribute \"ndim\" is %d, and only 1 is supported", axes)
	}
	dilation, _ := n.PositiveAttr("dilation", 1).Const()
	if !n.Flag("channels_last") {
		n.Out(ops.CausalConv(n, n.InRank(0, 3), n.Optional(3), dilation))
		return
	}
	x, past := n.In(0), n.Optional(3)
	channelsFirst := func(v *ir.Value) *ir.Value {
		if v.Rank() < 3 {
			ir.Failf("shape %v is not [batch, sequence, channels...]", v.Shape)
		}
		return n.MoveAxis(n.Flatten(v, 2, v.Rank()), 2, 1)
	}
	channelsLast := func(v *ir.Value) *ir.Value {
		v = n.MoveAxis(v, 1, 2)
		return n.Reshape(v, slices.Concat(v.Shape[:2], x.Shape[2:])...)
	}
	if past != nil {
		past = channelsFirst(past)
	}
	y, present := ops.CausalConv(n, channelsFirst(x), past, dilation)
	n.Out(channelsLast(y), channelsLast(present))
}

func lowerGatedRMSNorm(n *lowering.Node) {
	x, scale := n.In(0), n.InRank(1, 1)
	last, size := ir.Axis(-1, x.Rank()), scale.Shape[0]
	heads := n.SplitAxis(x, last, x.Dim(-1).Div(size), size)
	normalized := ops.ScaleAndShift(n, ops.DivideByRMS(n, heads, n.Float("epsilon", 1e-5), -1).Value, scale, nil)
	gate := n.Reshape(n.Conform(n.In(2), x.Shape, "the gate"), heads.Shape...)
	if n.Choice("activation", "silu", "swish", "sigmoid") == "sigmoid" {
		gate = n.Apply(ir.Sigmoid, gate)
	} else {
		gate = ops.SwishOf(n, gate, 1)
	}
	n.Out(n.Reshape(n.Mul(normalized, gate), x.Shape...))
}

func lowerLinearAttentionGate(n *lowering.Node) {
	rates := n.Apply(ir.Softplus, ops.PlusBias(n, n.In(0), n.InRank(1, 1)))
	n.Out(ops.ScaleAndShift(n, rates, n.InRank(2, 1), nil))
	if n.Has(3) {
		n.OutAt(1, n.Apply(ir.Sigmoid, n.In(3)))
	}
}
