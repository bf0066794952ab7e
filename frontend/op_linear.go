package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var linearOperators = []operator{
	{"Conv", 1, func(n *node) { n.out(n.plusChannelBias(n.convolve(n.in(0), n.in(1)), n.optional(2))) }},
	{"ConvTranspose", 1, lowerConvTranspose},
	{"Gemm", 1, func(n *node) { n.out(n.generalProduct()) }},
	{"MatMul", 1, func(n *node) { n.out(n.MatMul(n.in(0), n.in(1))) }},
}

// convolve pads and convolves as the node's attributes say.
func (n *node) convolve(x, w *ir.Value) *ir.Value {
	w = n.filtersFor(x, w)
	s := n.slidingOver(x, w.Shape[2:])
	padded := n.padTrailing(x, n.Like(x, 0), s.before, s.after)
	return n.Conv(padded, w, ir.Conv{Strides: s.strides, Dilations: s.dilations, Groups: n.int("group", 1)})
}

// filtersFor checks the weight w against the input and the kernel_shape attribute.
func (n *node) filtersFor(x, w *ir.Value) *ir.Value {
	if w.Rank() != spatialRank(x)+2 {
		ir.Failf("the weight has shape %v and the input %v; their ranks must be equal", w.Shape, x.Shape)
	}
	if len(n.ints("kernel_shape")) == 0 {
		return w
	}
	kernel := dim.List(n.perAxis("kernel_shape", x.Rank()-2, 1)...)
	return n.Conform(w, slices.Concat(w.Shape[:2], kernel), "by attribute \"kernel_shape\", the weight")
}

// generalProduct computes Gemm's alpha A B + beta C.
func (n *node) generalProduct() *ir.Value {
	n.ignore("broadcast") // before opset 7; a C that needs no broadcasting is unchanged by it
	y := n.MatMul(n.transposedIf("transA", n.inRank(0, 2)), n.transposedIf("transB", n.inRank(1, 2)))
	alpha, beta := n.float("alpha", 1), n.float("beta", 1)
	c, elem := n.optional(2), y.Elem
	if c == nil || beta == 0 {
		c, beta = nil, 1
	}
	if elem.IsInteger() && (alpha != float64(int64(alpha)) || beta != float64(int64(beta))) {
		y = n.Cast(y, ir.Float64)
	}
	y = n.scaledBy(y, alpha)
	if c != nil {
		y = n.Add(y, n.Broadcast(n.scaledBy(n.Cast(c, y.Elem), beta), y.Shape))
	}
	return n.Cast(y, elem)
}

// transposedIf swaps the last two axes of x if a flag attribute is set.
func (n *node) transposedIf(flag string, x *ir.Value) *ir.Value {
	if n.flag(flag) && x.Rank() > 1 {
		return n.MoveAxis(x, -1, -2)
	}
	return x
}

// scaledBy multiplies x by a constant, unless that is 1.
func (n *node) scaledBy(x *ir.Value, factor float64) *ir.Value {
	if factor == 1 {
		return x
	}
	return n.Mul(x, n.Like(x, factor))
}
