package contrib

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// twinOperators are standard operators in another spelling. Most are older than the standard's.
var twinOperators = []lowering.Operator{
	{Name: "ConvTransposeWithDynamicPads", Since: 1, Lower: func(n *lowering.Node) {
		n.Out(ops.PlusChannelBias(n, ops.ConvolveTransposed(n, n.Optional(2)), n.Optional(3)))
	}},
	{Name: "ExpandDims", Since: 1, Lower: func(n *lowering.Node) { n.Out(ops.Unsqueezed(n, n.In(0), []dim.Dim{n.OneDim(1)})) }},
	{Name: "GatherND", Since: 1, Lower: ops.LowerGatherND},
	{Name: "GridSample", Since: 1, Lower: ops.LowerGridSample},
	{Name: "GroupNorm", Since: 1, Lower: lowerGroupNorm},
	{Name: "MatMulInteger16", Since: 1, Lower: lowerMatMulInteger16},
	{Name: "MulInteger", Since: 1, Lower: func(n *lowering.Node) {
		centred := func(i int) *ir.Value {
			return n.Sub(n.Cast(n.In(i), ir.Int32), n.Cast(ops.ZeroPoint(n, i+1, ir.Int32), ir.Int32))
		}
		n.Out(n.Mul(centred(0), centred(2)))
	}},
	{Name: "NhwcConv", Since: 1, Lower: func(n *lowering.Node) {
		y := ops.Convolve(n, n.MoveAxis(n.In(0), -1, 1), n.MoveAxis(n.In(1), -1, 1))
		n.Out(n.MoveAxis(ops.PlusChannelBias(n, y, n.Optional(2)), 1, -1))
	}},
	{Name: "Pad", Since: 1, Lower: func(n *lowering.Node) { ops.PadBy(n, n.CountedDims(1, 2*n.In(0).Rank()), ops.FillInput(n)) }},
	{Name: "Range", Since: 1, Lower: func(n *lowering.Node) {
		delta := n.Optional(2)
		if delta == nil {
			delta = n.Like(n.In(0), 1)
		}
		n.Out(ops.RangeOf(n, n.In(0), n.In(1), delta))
	}},
	{Name: "ReduceSumInteger", Since: 1, Lower: lowerReduceSumInteger},
	{Name: "TorchEmbedding", Since: 1, Lower: func(n *lowering.Node) {
		n.IgnoreInputs(2, 3) // they concern only gradients
		n.Out(n.Gather(n.InRank(0, 2), 0, ops.Indices(n, 1)))
	}},
	{Name: "Trilu", Since: 1, Lower: ops.LowerTrilu},
	{Name: "Unique", Since: 1, Lower: func(n *lowering.Node) {
		distinct := ops.FindDistinct(n, n.InRank(0, 1), 0, false)
		n.Out(distinct.Values, distinct.Inverse, distinct.Counts)
	}},
}

// sumsOf returns the type of 32 bits that holds sums over these integers: unsigned only if they all are.
func sumsOf(operands ...*ir.Value) ir.DType {
	elem := ir.Uint32
	for _, x := range operands {
		if !x.Elem.IsInteger() {
			ir.Failf("an operand holds %v, but must hold integers", x.Elem)
		}
		if x.Elem.IsSigned() {
			elem = ir.Int32
		}
	}
	return elem
}

func lowerMatMulInteger16(n *lowering.Node) {
	a, b := n.In(0), n.In(1)
	elem := sumsOf(a, b)
	n.Out(n.MatMul(n.Cast(a, elem), n.Cast(b, elem)))
}

func lowerReduceSumInteger(n *lowering.Node) {
	x := n.In(0)
	n.Out(overAxes(n, n.Cast(x, sumsOf(x)), func(x *ir.Value, axes ...int) *ir.Value { return n.Reduce(ir.Add, x, axes...) }))
}

// overAxes reduces x as the attributes "axes" and "keepdims" say.
func overAxes(n *lowering.Node, x *ir.Value, reduce func(x *ir.Value, axes ...int) *ir.Value) *ir.Value {
	axes := n.Ints("axes")
	if len(axes) == 0 {
		axes = ir.Iota(x.Rank())
	}
	if n.Int("keepdims", 1) == 0 {
		return n.Squeeze(reduce(x, axes...), axes...)
	}
	return reduce(x, axes...)
}

func lowerGroupNorm(n *lowering.Node) {
	x, channelAxis := n.InRank(0, 4), 1
	if n.Int("channels_last", 1) != 0 {
		channelAxis = 3
	}
	y := ops.NormalizeGroups(n, n.MoveAxis(x, channelAxis, 1), n.In(1), n.In(2), n.PositiveAttr("groups", 0))
	if n.Flag("activation") {
		y = ops.SwishOf(n, y, 1)
	}
	n.Out(n.MoveAxis(y, 1, channelAxis))
}
