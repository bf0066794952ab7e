package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var linearOperators = []lowering.Operator{
	{Name: "Conv", Since: 1, Lower: func(n *lowering.Node) { n.Out(PlusChannelBias(n, Convolve(n, n.In(0), n.In(1)), n.Optional(2))) }},
	{Name: "ConvTranspose", Since: 1, Lower: func(n *lowering.Node) { n.Out(PlusChannelBias(n, ConvolveTransposed(n, nil), n.Optional(2))) }},
	{Name: "Gemm", Since: 1, Lower: func(n *lowering.Node) { n.Out(GeneralProduct(n)) }},
	{Name: "MatMul", Since: 1, Lower: func(n *lowering.Node) { n.Out(n.MatMul(n.In(0), n.In(1))) }},
}

// Convolve pads and convolves as the node's attributes say.
func Convolve(n *lowering.Node, x, w *ir.Value) *ir.Value {
	w = filtersFor(n, x, w)
	s := slidingOver(n, x, w.Shape[2:])
	padded := padTrailing(n, x, n.Like(x, 0), s.before, s.after)
	return n.Conv(padded, w, ir.Conv{Strides: s.strides, Dilations: s.dilations, Groups: n.Int("group", 1)})
}

// filtersFor checks the weight w against the input and the kernel_shape attribute.
func filtersFor(n *lowering.Node, x, w *ir.Value) *ir.Value {
	if w.Rank() != spatialRank(x)+2 {
		ir.Failf("the weight has shape %v and the input %v; their ranks must be equal", w.Shape, x.Shape)
	}
	if len(n.Ints("kernel_shape")) == 0 {
		return w
	}
	kernel := dim.List(PerAxis(n, "kernel_shape", x.Rank()-2, 1)...)
	return n.Conform(w, slices.Concat(w.Shape[:2], kernel), "by attribute \"kernel_shape\", the weight")
}

// GeneralProduct computes Gemm's alpha A B + beta C.
func GeneralProduct(n *lowering.Node) *ir.Value {
	n.Ignore("broadcast") // before opset 7; a C that needs no broadcasting is unchanged by it
	y := n.MatMul(TransposedIf(n, "transA", n.InRank(0, 2)), TransposedIf(n, "transB", n.InRank(1, 2)))
	alpha, beta := n.Float("alpha", 1), n.Float("beta", 1)
	c, elem := n.Optional(2), y.Elem
	if c == nil || beta == 0 {
		c, beta = nil, 1
	}
	if elem.IsInteger() && (alpha != float64(int64(alpha)) || beta != float64(int64(beta))) {
		y = n.Cast(y, ir.Float64)
	}
	y = ScaledBy(n, y, alpha)
	if c != nil {
		y = n.Add(y, n.Broadcast(ScaledBy(n, n.Cast(c, y.Elem), beta), y.Shape))
	}
	return n.Cast(y, elem)
}

// TransposedIf swaps the last two axes of x if a flag attribute is set.
func TransposedIf(n *lowering.Node, flag string, x *ir.Value) *ir.Value {
	if n.Flag(flag) && x.Rank() > 1 {
		return n.MoveAxis(x, -1, -2)
	}
	return x
}

// ScaledBy multiplies x by a constant, unless that is 1.
func ScaledBy(n *lowering.Node, x *ir.Value, factor float64) *ir.Value {
	if factor == 1 {
		return x
	}
	return n.Mul(x, n.Like(x, factor))
}
