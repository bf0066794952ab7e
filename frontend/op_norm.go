package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var normOperators = []operator{
	{"BatchNormalization", 1, lowerBatchNorm},
	{"GroupNormalization", 18, lowerGroupNorm},
	{"Hardmax", 1, alongSoftmaxAxis((*node).hardmax)},
	{"InstanceNormalization", 1, lowerInstanceNorm},
	{"LRN", 1, lowerLRN},
	{"LayerNormalization", 1, lowerLayerNorm}, // ONNX Runtime's optimiser writes it at any opset
	{"LogSoftmax", 1, alongSoftmaxAxis((*node).logSoftmax)},
	{"LpNormalization", 1, lowerLpNorm},
	{"MeanVarianceNormalization", 9, lowerMeanVarianceNorm},
	{"RMSNormalization", 23, lowerRMSNorm},
	{"SimplifiedLayerNormalization", 1, lowerRMSNorm}, // ONNX Runtime's name for it
	{"Softmax", 1, alongSoftmaxAxis((*node).Softmax)},
}

// standardized is a tensor with mean 0 and variance 1 along some axes, and what made it so.
type standardized struct{ value, mean, inverseDeviation *ir.Value }

func (n *node) standardize(x *ir.Value, epsilon float64, axes ...int) standardized {
	mean := n.Mean(x, axes...)
	s := n.divideByRMS(n.Sub(x, mean), epsilon, axes...)
	s.mean = mean
	return s
}

// divideByRMS is standardize without the centring.
func (n *node) divideByRMS(x *ir.Value, epsilon float64, axes ...int) standardized {
	if !x.Elem.IsFloat() {
		ir.Failf("a normalisation needs floating-point numbers, not %v", x.Elem)
	}
	inverse := n.Div(n.Like(x, 1), n.Apply(ir.Sqrt, n.Add(n.Mean(n.Mul(x, x), axes...), n.Like(x, epsilon))))
	return standardized{value: n.Mul(x, inverse), inverseDeviation: inverse}
}

// scaleAndShift returns x * scale + bias in the shape and type of x. The bias may be nil.
func (n *node) scaleAndShift(x, scale, bias *ir.Value) *ir.Value {
	x = n.Mul(x, n.Broadcast(n.Cast(scale, x.Elem), x.Shape))
	return n.plusBias(x, bias)
}

// plusBias returns x + bias in the shape and type of x. The bias may be nil.
func (n *node) plusBias(x, bias *ir.Value) *ir.Value {
	if bias == nil {
		return x
	}
	return n.Add(x, n.Broadcast(n.Cast(bias, x.Elem), x.Shape))
}

func lowerLayerNorm(n *node) {
	x := n.in(0)
	axis, stash := n.axis("axis", -1, x.Rank()), n.dtype("stash_type", ir.Float32)
	s := n.standardize(x, n.float("epsilon", 1e-5), axesFrom(axis, x.Rank())...)
	y := n.scaleAndShift(s.value, n.overAxesFrom(axis, x, n.in(1)), n.overAxesFrom(axis, x, n.optional(2)))
	n.out(y, n.Cast(s.mean, stash), n.Cast(s.inverseDeviation, stash))
}

func lowerRMSNorm(n *node) {
	x, scale := n.in(0), n.in(1)
	axis, stash := n.axis("axis", -1, x.Rank()), n.dtype("stash_type", ir.Float32)
	s := n.divideByRMS(x, n.float("epsilon", 1e-5), axesFrom(axis, x.Rank())...)
	y := n.scaleAndShift(n.Cast(s.value, scale.Elem), n.overAxesFrom(axis, x, scale), nil)
	n.out(y, n.Cast(s.inverseDeviation, stash))
}

// overAxesFrom unflattens a parameter, which may be nil, that is one vector for several axes of x.
func (n *node) overAxesFrom(axis int, x, parameter *ir.Value) *ir.Value {
	if parameter != nil && parameter.Rank() == 1 && parameter.Count() == dim.Product(x.Shape[axis:]...) {
		return n.Reshape(parameter, x.Shape[axis:]...)
	}
	return parameter
}

func lowerInstanceNorm(n *node) {
	x := n.in(0)
	s := n.standardize(x, n.float("epsilon", 1e-5), spatialAxes(x)...)
	n.out(n.scaleAndShift(s.value, n.perChannel(n.in(1), x, "the scale"), n.perChannel(n.in(2), x, "the bias")))
}

func lowerGroupNorm(n *node) {
	n.ignore("stash_type") // statistics are never less precise than float32
	n.need("num_groups")
	x, groups := n.in(0), dim.Of(n.int("num_groups", 0))
	if x.Rank() < 2 || groups.Offset() < 1 {
		ir.Failf("an input of shape %v does not divide into %v groups", x.Shape, groups)
	}
	n.Require(dim.Equal(x.Shape[1].Mod(groups), dim.Zero), "%d channels do not divide into %d groups", x.Shape[1], groups)
	// Statistics are held for each channel, so that the large tensors keep their channel axis whole.
	members := x.Shape[1].Div(groups)
	forEachMember := func(v *ir.Value) *ir.Value { return n.Flatten(n.Broadcast(v, ir.WithDim(v.Shape, 2, members)), 1, 3) }
	groupMean := func(v *ir.Value) *ir.Value {
		return forEachMember(n.Mean(n.SplitAxis(n.Mean(v, spatialAxes(v)...), 1, groups, members), 2))
	}
	parameter := func(v *ir.Value, what string) *ir.Value {
		if n.opset < 21 && v.Count() == groups {
			v = forEachMember(n.Along(v, 1, 3))
		}
		return n.perChannel(v, x, what)
	}
	mean := groupMean(x)
	centred := n.Sub(x, mean)
	deviation := n.Apply(ir.Sqrt, n.Add(groupMean(n.Mul(centred, centred)), n.Like(x, n.float("epsilon", 1e-5))))
	// (mean - x) * -factor, unlike centred * factor, leaves centred one reader, so it is never stored.
	factor := n.Apply(ir.Neg, n.Div(parameter(n.in(1), "the scale"), deviation))
	n.out(n.scaleAndShift(n.Sub(mean, x), factor, parameter(n.in(2), "the bias")))
}

func lowerBatchNorm(n *node) {
	x, shape := n.in(0), n.in(0).Shape
	if x.Rank() == 1 {
		x = n.Unsqueeze(x, 1)
	}
	if n.int("spatial", 1) == 0 && n.in(1).Rank() > 1 {
		x = n.Flatten(x, 1, x.Rank()) // every position has statistics of its own
	}
	scale, bias := n.perChannel(n.in(1), x, "the scale"), n.perChannel(n.in(2), x, "the bias")
	mean, variance := n.perChannel(n.in(3), x, "the mean"), n.perChannel(n.in(4), x, "the variance")
	momentum := n.float("momentum", 0.9)
	// Before opset 14, asking for the statistics is what selects training.
	if tests := n.flag("is_test"); n.flag("training_mode") || n.opset < 14 && !tests && n.wants(1) {
		axes := slices.Delete(ir.Iota(x.Rank()), 1, 2)
		batchMean := n.Mean(x, axes...)
		centred := n.Sub(x, batchMean)
		batchVariance := n.Mean(n.Mul(centred, centred), axes...)
		running := func(old, batch *ir.Value) *ir.Value {
			return n.Add(n.scaledBy(old, momentum), n.scaledBy(batch, 1-momentum))
		}
		for i, v := range []*ir.Value{running(mean, batchMean), running(variance, batchVariance), batchMean, batchVariance} {
			n.outAt(1+i, n.Cast(n.Reshape(v, n.in(3).Shape...), n.in(3).Elem))
		}
		mean, variance = batchMean, batchVariance
	}
	factor := n.Div(scale, n.Apply(ir.Sqrt, n.Add(variance, n.Like(x, n.float("epsilon", 1e-5)))))
	n.out(n.Reshape(n.scaleAndShift(x, factor, n.Sub(bias, n.Mul(mean, factor))), shape...))
}

func lowerLRN(n *node) {
	n.need("size")
	x, size := n.in(0), n.int("size", 0)
	if x.Rank() < 2 || size < 1 || size > dim.MaxSize {
		ir.Failf("cannot normalise shape %v over %d channels", x.Shape, size)
	}
	none := make([]dim.Dim, x.Rank())
	squares := n.Pad(n.Mul(x, x), n.Like(x, 0), ir.WithDim(none, 1, dim.Of((size-1)/2)), ir.WithDim(none, 1, dim.Of(size/2)))
	sums := n.Squeeze(n.Reduce(ir.Add, n.Windows(squares, 1, x.Shape[1], dim.One, dim.Of(size), dim.One), -1), -1)
	base := n.Add(n.scaledBy(sums, n.float("alpha", 1e-4)/float64(size)), n.Like(x, n.float("bias", 1)))
	if beta := n.float("beta", 0.75); beta != 0.75 {
		n.out(n.Div(x, n.Apply(ir.Pow, base, n.Like(x, beta))))
		return
	}
	root := n.Apply(ir.Sqrt, base)
	n.out(n.Div(x, n.Mul(root, n.Apply(ir.Sqrt, root))))
}

func lowerLpNorm(n *node) {
	x := n.in(0)
	norm := n.pNorm(x, float64(n.int("p", 2)), n.axis("axis", -1, x.Rank()))
	zero := n.Like(x, 0)
	n.out(n.Apply(ir.Select, n.Apply(ir.Equal, norm, zero), zero, n.Div(x, norm)))
}

func lowerMeanVarianceNorm(n *node) {
	x, axes := n.in(0), n.ints("axes", 0, 2, 3)
	centred := n.Sub(x, n.Mean(x, axes...))
	deviation := n.Apply(ir.Sqrt, n.Mean(n.Mul(centred, centred), axes...))
	n.out(n.Div(centred, n.Add(deviation, n.Like(x, 1e-9))))
}

// alongSoftmaxAxis lowers an operator of the Softmax family, which before opset 13 spans
// every axis from the given one on.
func alongSoftmaxAxis(apply func(n *node, x *ir.Value, axis int) *ir.Value) func(*node) {
	return func(n *node) {
		x := n.in(0)
		if n.opset >= 13 {
			n.out(apply(n, x, n.axis("axis", -1, x.Rank())))
			return
		}
		axis := n.axis("axis", min(1, x.Rank()-1), x.Rank())
		n.out(n.Reshape(apply(n, n.Flatten(x, axis, x.Rank()), axis), x.Shape...))
	}
}

func (n *node) logSoftmax(x *ir.Value, axis int) *ir.Value {
	shifted := n.Sub(x, n.Reduce(ir.Max, x, axis))
	return n.Sub(shifted, n.Apply(ir.Log, n.Reduce(ir.Add, n.Apply(ir.Exp, shifted), axis)))
}

func (n *node) hardmax(x *ir.Value, axis int) *ir.Value {
	positions := n.Along(n.Arange(x.Shape[axis]), axis, x.Rank())
	wins := n.Apply(ir.Or, n.Apply(ir.Equal, x, n.Reduce(ir.Max, x, axis)), n.isNaN(x))
	first := n.Reduce(ir.Min, n.Apply(ir.Select, wins, positions, n.DimScalar(x.Shape[axis])), axis)
	return n.Cast(n.Apply(ir.Equal, positions, first), x.Elem)
}
