package frontend

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var poolOperators = []operator{
	{"AveragePool", 1, func(n *node) { n.out(n.averagePool(n.in(0))) }},
	{"GlobalAveragePool", 1, func(n *node) { n.out(n.Mean(n.in(0), spatialAxes(n.in(0))...)) }},
	{"GlobalLpPool", 1, func(n *node) { n.out(n.pNorm(n.in(0), n.poolPower(), spatialAxes(n.in(0))...)) }},
	{"GlobalMaxPool", 1, func(n *node) { n.out(n.Reduce(ir.Max, n.in(0), spatialAxes(n.in(0))...)) }},
	{"LpPool", 1, lowerLpPool},
	{"MaxPool", 1, lowerMaxPool},
}

func spatialAxes(x *ir.Value) []int {
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, which has no channel axis", x.Shape)
	}
	return axesFrom(2, x.Rank())
}

// pooling is the geometry of a pool.
type pooling struct {
	sliding
	counts []dim.Dim // of windows
	end    []dim.Dim // the padding after each axis, with what ceil_mode adds
}

func (n *node) poolingOver(x *ir.Value) pooling {
	n.need("kernel_shape")
	p := pooling{sliding: n.slidingOver(x, dim.List(n.perAxis("kernel_shape", spatialRank(x), 1)...))}
	p.end = slices.Clone(p.after)
	roundsUp := n.flag("ceil_mode") && !p.keepsSize()
	for i, size := range x.Shape[2:] {
		if !roundsUp {
			p.counts = append(p.counts, n.positions(p.sliding, i, size))
			continue
		}
		stride, occupied := dim.Of(p.strides[i]), size.Add(p.before[i])
		count := occupied.Add(p.after[i]).Sub(p.span(i)).CeilDiv(stride).Plus(1)
		n.Require(n.Facts().LessEqual(dim.Zero, count), "a kernel that spans %d does not fit a padded input of size %d", p.span(i), occupied.Add(p.after[i]))
		if !dim.AtMost(p.after[i].Add(stride), p.span(i)) {
			// A last window that would start in the padding is dropped.
			count = count.Sub(n.Facts().LessEqual(occupied, count.Plus(-1).Mul(stride)))
		}
		p.counts = append(p.counts, count)
		p.end[i] = n.Facts().Max(p.after[i], count.Plus(-1).Mul(stride).Add(p.span(i)).Sub(occupied))
	}
	return p
}

// poolWindows pads x and returns [batch, channels, windows..., taps...] and the axes of the taps.
func (n *node) poolWindows(x, fill *ir.Value, p pooling) (*ir.Value, []int) {
	rank := x.Rank()
	x = n.padTrailing(x, fill, p.before, p.end)
	for i, count := range p.counts {
		x = n.Windows(x, 2+i, count, dim.Of(p.strides[i]), p.kernel[i], dim.Of(p.dilations[i]))
	}
	return x, axesFrom(rank, x.Rank())
}

// minSeparableTaps is the fewest taps of overlapping windows that are cheaper to combine an axis at a time.
const minSeparableTaps = 25

// pool pads x and combines each window by fn.
func (n *node) pool(fn ir.Fn, x, fill *ir.Value, p pooling) *ir.Value {
	if slices.Max(p.strides) > 1 || dim.Product(p.kernel...).Nominal() < minSeparableTaps {
		windows, taps := n.poolWindows(x, fill, p)
		return n.Squeeze(n.Reduce(fn, windows, taps...), taps...)
	}
	x = n.padTrailing(x, fill, p.before, p.end)
	for i, count := range p.counts {
		x = n.Squeeze(n.Reduce(fn, n.Windows(x, 2+i, count, dim.One, p.kernel[i], dim.Of(p.dilations[i])), -1), -1)
	}
	return x
}

// leastOf returns the padding of a maximum over x.
func (n *node) leastOf(x *ir.Value) *ir.Value {
	least := math.Inf(-1)
	if x.Elem.IsInteger() {
		least, _ = x.Elem.Limits()
	}
	return n.Like(x, least)
}

func lowerMaxPool(n *node) {
	x := n.in(0)
	p := n.poolingOver(x)
	y := n.pool(ir.Max, x, n.leastOf(x), p)
	n.out(y)
	columnMajor := n.flag("storage_order")
	if !n.wants(1) {
		return
	}
	windows, taps := n.poolWindows(x, n.leastOf(x), p)
	all, none := n.Arange(x.Count()), n.Scalar(ir.Int64, 1<<62)
	positions, _ := n.poolWindows(n.Reshape(all, x.Shape...), none, p)
	wins := n.Apply(ir.Or, n.Apply(ir.Equal, windows, n.Unsqueeze(y, taps...)), n.isNaN(windows))
	first := n.Squeeze(n.Reduce(ir.Min, n.Apply(ir.Select, wins, positions, none), taps...), taps...)
	if columnMajor {
		order, shape := ir.Iota(x.Rank()), slices.Clone(x.Shape)
		slices.Reverse(order[2:])
		slices.Reverse(shape[2:])
		first = n.Gather(n.Reshape(n.Transpose(n.Reshape(all, shape...), order...), x.Count()), 0, first)
	}
	n.outAt(1, first)
}

func (n *node) averagePool(x *ir.Value) *ir.Value {
	p := n.poolingOver(x)
	sums := n.pool(ir.Add, x, n.Like(x, 0), p)
	countsPadding := n.flag("count_include_pad")
	divisor := n.Like(x, 1)
	for i, size := range x.Shape[2:] {
		before, after := p.before[i], p.end[i]
		if countsPadding {
			size, before, after = size.Add(before).Add(p.after[i]), dim.Zero, after.Sub(p.after[i])
		}
		cells := n.DimAs(x.Elem, p.kernel[i])
		if before != dim.Zero || after != dim.Zero {
			counted := n.Pad(n.Full(x.Elem, 1, size), n.Like(x, 0), []dim.Dim{before}, []dim.Dim{after})
			counted = n.Windows(counted, 0, p.counts[i], dim.Of(p.strides[i]), p.kernel[i], dim.Of(p.dilations[i]))
			cells = n.Along(n.Reduce(ir.Add, counted, 1), 2+i, x.Rank())
		}
		divisor = n.Mul(divisor, cells)
	}
	return n.Div(sums, divisor)
}

func lowerLpPool(n *node) {
	x := n.in(0)
	windows, taps := n.poolWindows(x, n.Like(x, 0), n.poolingOver(x))
	n.out(n.Squeeze(n.pNorm(windows, n.poolPower(), taps...), taps...))
}

func (n *node) poolPower() float64 {
	if n.opset < 2 {
		return n.float("p", 2)
	}
	return float64(n.int("p", 2))
}

// pNorm returns the p-norm of x along axes, which keep size 1.
func (n *node) pNorm(x *ir.Value, p float64, axes ...int) *ir.Value {
	switch {
	case p <= 0:
		ir.Failf("attribute \"p\" is %v, but must be positive", p)
	case p == 1:
		return n.Reduce(ir.Add, n.Apply(ir.Abs, x), axes...)
	case p == 2:
		return n.Apply(ir.Sqrt, n.Reduce(ir.Add, n.Mul(x, x), axes...))
	}
	powers := n.Apply(ir.Pow, n.Apply(ir.Abs, x), n.Like(x, p))
	return n.Apply(ir.Pow, n.Reduce(ir.Add, powers, axes...), n.Like(x, 1/p))
}
