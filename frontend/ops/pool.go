package ops

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var poolOperators = []lowering.Operator{
	{Name: "AveragePool", Since: 1, Lower: func(n *lowering.Node) { n.Out(AveragePool(n, n.In(0))) }},
	{Name: "GlobalAveragePool", Since: 1, Lower: func(n *lowering.Node) { n.Out(n.Mean(n.In(0), SpatialAxes(n.In(0))...)) }},
	{Name: "GlobalLpPool", Since: 1, Lower: func(n *lowering.Node) { n.Out(pNorm(n, n.In(0), poolPower(n), SpatialAxes(n.In(0))...)) }},
	{Name: "GlobalMaxPool", Since: 1, Lower: func(n *lowering.Node) { n.Out(n.Reduce(ir.Max, n.In(0), SpatialAxes(n.In(0))...)) }},
	{Name: "LpPool", Since: 1, Lower: lowerLpPool},
	{Name: "MaxPool", Since: 1, Lower: lowerMaxPool},
}

// SpatialAxes returns the axes of x that follow its batch and channels.
func SpatialAxes(x *ir.Value) []int {
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, which has no channel axis", x.Shape)
	}
	return axesFrom(2, x.Rank())
}

// pooling is the geometry of a pool.
type pooling struct {
	sliding
	counts []dim.Dim // of windows
	end    []dim.Dim // the padding after each axis, with what a partial window adds
}

// PoolingOver reads a pool's attributes, for the input x.
func PoolingOver(n *lowering.Node, x *ir.Value) pooling {
	n.Need("kernel_shape")
	p := pooling{sliding: slidingOver(n, x, dim.List(PerAxis(n, "kernel_shape", spatialRank(x), 1)...))}
	p.end = slices.Clone(p.after)
	roundsUp := n.Flag("ceil_mode") && !p.keepsSize()
	for i, size := range x.Shape[2:] {
		if !roundsUp {
			p.counts = append(p.counts, positions(n, p.sliding, i, size))
			p.allowOverhang(n, i, size)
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

// allowOverhang gives one partial window to an axis that is shorter than the kernel by less than
// a stride. Paddle and ONNX Runtime do, since they count windows with a division that truncates.
func (p pooling) allowOverhang(n *lowering.Node, axis int, size dim.Dim) {
	fits := p.span(axis).Sub(p.before[axis]).Sub(p.after[axis]) // the least size for a whole window
	if p.keepsSize() || p.strides[axis] == 1 || dim.AtMost(fits, dim.One) || n.Facts().AtMost(fits, size) {
		return
	}
	reaches := n.Facts().Less(dim.Max(fits.Plus(-p.strides[axis]), dim.Zero), size)
	p.counts[axis] = n.Facts().Max(p.counts[axis], reaches)
	p.end[axis] = p.after[axis].Add(n.Facts().Max(fits.Sub(size), dim.Zero))
}

// poolWindows pads x and returns [batch, channels, windows..., taps...] and the axes of the taps.
func poolWindows(n *lowering.Node, x, fill *ir.Value, p pooling) (*ir.Value, []int) {
	rank := x.Rank()
	x = padTrailing(n, x, fill, p.before, p.end)
	for i, count := range p.counts {
		x = n.Windows(x, 2+i, count, dim.Of(p.strides[i]), p.kernel[i], dim.Of(p.dilations[i]))
	}
	return x, axesFrom(rank, x.Rank())
}

// minSeparableTaps is the fewest taps of overlapping windows that are cheaper to combine an axis at a time.
const minSeparableTaps = 25

// Pool pads x and combines each window by fn.
func Pool(n *lowering.Node, fn ir.Fn, x, fill *ir.Value, p pooling) *ir.Value {
	if slices.Max(p.strides) > 1 || dim.Product(p.kernel...).Nominal() < minSeparableTaps {
		windows, taps := poolWindows(n, x, fill, p)
		return n.Squeeze(n.Reduce(fn, windows, taps...), taps...)
	}
	x = padTrailing(n, x, fill, p.before, p.end)
	for i, count := range p.counts {
		x = n.Squeeze(n.Reduce(fn, n.Windows(x, 2+i, count, dim.One, p.kernel[i], dim.Of(p.dilations[i])), -1), -1)
	}
	return x
}

// LeastOf returns the padding of a maximum over x.
func LeastOf(n *lowering.Node, x *ir.Value) *ir.Value {
	least := math.Inf(-1)
	if x.Elem.IsInteger() {
		least, _ = x.Elem.Limits()
	}
	return n.Like(x, least)
}

func lowerMaxPool(n *lowering.Node) {
	x := n.In(0)
	p := PoolingOver(n, x)
	y := Pool(n, ir.Max, x, LeastOf(n, x), p)
	n.Out(y)
	columnMajor := n.Flag("storage_order")
	if !n.Wants(1) {
		return
	}
	first := positionsOfMaxima(n, x, y, p)
	if columnMajor {
		order, shape := ir.Iota(x.Rank()), slices.Clone(x.Shape)
		slices.Reverse(order[2:])
		slices.Reverse(shape[2:])
		first = n.Gather(n.Reshape(n.Transpose(n.Reshape(n.Arange(x.Count()), shape...), order...), x.Count()), 0, first)
	}
	n.OutAt(1, first)
}

// positionsOfMaxima returns the row-major position in x of each window's first element that is
// its maximum, y, or is NaN. That is the window's own position plus the least such tap's.
func positionsOfMaxima(n *lowering.Node, x, y *ir.Value, p pooling) *ir.Value {
	windows, taps := poolWindows(n, x, LeastOf(n, x), p)
	wins := n.Apply(ir.Or, n.Apply(ir.Equal, windows, n.Unsqueeze(y, taps...)), IsNaN(n, windows))
	strides, offsets := ir.RowMajor(x.Shape), n.Scalar(ir.Int64, 0)
	steps := func(count, step dim.Dim) *ir.Value { return n.Mul(n.Arange(count), n.DimScalar(step)) }
	for i, tap := range taps {
		offsets = n.Add(offsets, n.Along(steps(p.kernel[i], strides[2+i].Times(p.dilations[i])), tap, windows.Rank()))
		if p.before[i] != dim.Zero || p.end[i] != dim.Zero { // Padding may equal the maximum.
			inside := padTrailing(n, n.Full(ir.Bool, 1, x.Shape[2+i]), n.Scalar(ir.Bool, 0), p.before[i:i+1], p.end[i:i+1])
			inside = n.Windows(inside, 0, p.counts[i], dim.Of(p.strides[i]), p.kernel[i], dim.Of(p.dilations[i]))
			shape := slices.Repeat([]dim.Dim{dim.One}, windows.Rank())
			shape[2+i], shape[tap] = p.counts[i], p.kernel[i]
			wins = n.Apply(ir.And, wins, n.Reshape(inside, shape...))
		}
	}
	const beyond = 1 << 52
	first := n.Squeeze(n.Reduce(ir.Min, n.Apply(ir.Select, wins, offsets, n.Like(offsets, beyond)), taps...), taps...)
	for i, count := range p.counts {
		starts := n.Sub(steps(count, strides[2+i].Times(p.strides[i])), n.DimScalar(p.before[i].Mul(strides[2+i])))
		first = n.Add(first, n.Along(starts, 2+i, x.Rank()))
	}
	planes := n.Reshape(steps(x.Shape[0].Mul(x.Shape[1]), strides[1]), x.Shape[:2]...)
	return n.Add(first, n.Unsqueeze(planes, SpatialAxes(x)...))
}

// AveragePool pools x by the node's attributes.
func AveragePool(n *lowering.Node, x *ir.Value) *ir.Value {
	p := PoolingOver(n, x)
	sums := Pool(n, ir.Add, x, n.Like(x, 0), p)
	countsPadding := n.Flag("count_include_pad")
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

func lowerLpPool(n *lowering.Node) {
	x := n.In(0)
	windows, taps := poolWindows(n, x, n.Like(x, 0), PoolingOver(n, x))
	n.Out(n.Squeeze(pNorm(n, windows, poolPower(n), taps...), taps...))
}

func poolPower(n *lowering.Node) float64 {
	if n.Opset < 2 {
		return n.Float("p", 2)
	}
	return float64(n.Int("p", 2))
}

// pNorm returns the p-norm of x along axes, which keep size 1.
func pNorm(n *lowering.Node, x *ir.Value, p float64, axes ...int) *ir.Value {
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
