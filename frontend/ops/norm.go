package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var normOperators = []lowering.Operator{
	{Name: "BatchNormalization", Since: 1, Lower: lowerBatchNorm},
	{Name: "GroupNormalization", Since: 18, Lower: lowerGroupNorm},
	{Name: "Hardmax", Since: 1, Lower: alongSoftmaxAxis(hardmax)},
	{Name: "InstanceNormalization", Since: 1, Lower: lowerInstanceNorm},
	{Name: "LRN", Since: 1, Lower: lowerLRN},
	{Name: "LayerNormalization", Since: 1, Lower: lowerLayerNorm}, // ONNX Runtime's optimiser writes it at any opset
	{Name: "LogSoftmax", Since: 1, Lower: alongSoftmaxAxis(logSoftmax)},
	{Name: "LpNormalization", Since: 1, Lower: lowerLpNorm},
	{Name: "MeanVarianceNormalization", Since: 1, Lower: lowerMeanVarianceNorm},
	{Name: "RMSNormalization", Since: 23, Lower: lowerRMSNorm},
	{Name: "SimplifiedLayerNormalization", Since: 1, Lower: lowerRMSNorm}, // ONNX Runtime's name for it
	{Name: "Softmax", Since: 1, Lower: alongSoftmaxAxis((*lowering.Node).Softmax)},
}

// Standardized is a tensor with mean 0 and variance 1 along some axes, and what made it so.
type Standardized struct{ Value, Mean, InverseDeviation *ir.Value }

// Standardize centres and scales x along axes, with epsilon added to the variance.
func Standardize(n *lowering.Node, x *ir.Value, epsilon float64, axes ...int) Standardized {
	mean := n.Mean(x, axes...)
	s := DivideByRMS(n, n.Sub(x, mean), epsilon, axes...)
	s.Mean = mean
	return s
}

// DivideByRMS is Standardize without the centring.
func DivideByRMS(n *lowering.Node, x *ir.Value, epsilon float64, axes ...int) Standardized {
	if !x.Elem.IsFloat() {
		ir.Failf("a normalisation needs floating-point numbers, not %v", x.Elem)
	}
	inverse := n.Div(n.Like(x, 1), n.Apply(ir.Sqrt, n.Add(n.Mean(n.Mul(x, x), axes...), n.Like(x, epsilon))))
	return Standardized{Value: n.Mul(x, inverse), InverseDeviation: inverse}
}

// ScaleAndShift returns x * scale + bias in the shape and type of x. The bias may be nil.
func ScaleAndShift(n *lowering.Node, x, scale, bias *ir.Value) *ir.Value {
	x = n.Mul(x, n.Broadcast(n.Cast(scale, x.Elem), x.Shape))
	return PlusBias(n, x, bias)
}

// PlusBias returns x + bias in the shape and type of x. The bias may be nil.
func PlusBias(n *lowering.Node, x, bias *ir.Value) *ir.Value {
	if bias == nil {
		return x
	}
	return n.Add(x, n.Broadcast(n.Cast(bias, x.Elem), x.Shape))
}

func lowerLayerNorm(n *lowering.Node) {
	x := n.In(0)
	axis, stash := n.Axis("axis", -1, x.Rank()), n.DType("stash_type", ir.Float32)
	s := Standardize(n, x, n.Float("epsilon", 1e-5), axesFrom(axis, x.Rank())...)
	y := ScaleAndShift(n, s.Value, overAxesFrom(n, axis, x, n.In(1)), overAxesFrom(n, axis, x, n.Optional(2)))
	n.Out(y, n.Cast(s.Mean, stash), n.Cast(s.InverseDeviation, stash))
}

func lowerRMSNorm(n *lowering.Node) {
	x, scale := n.In(0), n.In(1)
	axis, stash := n.Axis("axis", -1, x.Rank()), n.DType("stash_type", ir.Float32)
	s := DivideByRMS(n, x, n.Float("epsilon", 1e-5), axesFrom(axis, x.Rank())...)
	y := ScaleAndShift(n, n.Cast(s.Value, scale.Elem), overAxesFrom(n, axis, x, scale), nil)
	n.Out(y, n.Cast(s.InverseDeviation, stash))
}

// overAxesFrom unflattens a parameter, which may be nil, that is one vector for several axes of x.
func overAxesFrom(n *lowering.Node, axis int, x, parameter *ir.Value) *ir.Value {
	if parameter != nil && parameter.Rank() == 1 && parameter.Count() == dim.Product(x.Shape[axis:]...) {
		return n.Reshape(parameter, x.Shape[axis:]...)
	}
	return parameter
}

func lowerInstanceNorm(n *lowering.Node) {
	x := n.In(0)
	s := Standardize(n, x, n.Float("epsilon", 1e-5), SpatialAxes(x)...)
	n.Out(ScaleAndShift(n, s.Value, PerChannel(n, n.In(1), x, "the scale"), PerChannel(n, n.In(2), x, "the bias")))
}

func lowerGroupNorm(n *lowering.Node) {
	n.Ignore("stash_type") // statistics are never less precise than float32
	n.Out(NormalizeGroups(n, n.In(0), n.In(1), n.In(2), n.PositiveAttr("num_groups", 0)))
}

// NormalizeGroups standardises each group of channels, by the node's epsilon, and then scales and shifts it.
func NormalizeGroups(n *lowering.Node, x, scale, bias *ir.Value, groups dim.Dim) *ir.Value {
	if x.Rank() < 2 {
		ir.Failf("an input of shape %v does not divide into %v groups", x.Shape, groups)
	}
	n.Require(dim.Equal(x.Shape[1].Mod(groups), dim.Zero), "%d channels do not divide into %d groups", x.Shape[1], groups)
	// Statistics are held for each channel, so that the large tensors keep their channel axis whole.
	members := x.Shape[1].Div(groups)
	forEachMember := func(v *ir.Value) *ir.Value { return n.Flatten(n.Broadcast(v, ir.WithDim(v.Shape, 2, members)), 1, 3) }
	groupMean := func(v *ir.Value) *ir.Value {
		return forEachMember(n.Mean(n.SplitAxis(n.Mean(v, SpatialAxes(v)...), 1, groups, members), 2))
	}
	parameter := func(v *ir.Value, what string) *ir.Value {
		if n.Opset < 21 && v.Count() == groups {
			v = forEachMember(n.Along(v, 1, 3))
		}
		return PerChannel(n, v, x, what)
	}
	mean := groupMean(x)
	centred := n.Sub(x, mean)
	deviation := n.Apply(ir.Sqrt, n.Add(groupMean(n.Mul(centred, centred)), n.Like(x, n.Float("epsilon", 1e-5))))
	// (mean - x) * -factor, unlike centred * factor, leaves centred one reader, so it is never stored.
	factor := n.Apply(ir.Neg, n.Div(parameter(scale, "the scale"), deviation))
	return ScaleAndShift(n, n.Sub(mean, x), factor, parameter(bias, "the bias"))
}

func lowerBatchNorm(n *lowering.Node) {
	x, shape := n.In(0), n.In(0).Shape
	if x.Rank() == 1 {
		x = n.Unsqueeze(x, 1)
	}
	if n.Int("spatial", 1) == 0 && n.In(1).Rank() > 1 {
		x = n.Flatten(x, 1, x.Rank()) // every position has statistics of its own
	}
	scale, bias := PerChannel(n, n.In(1), x, "the scale"), PerChannel(n, n.In(2), x, "the bias")
	mean, variance := PerChannel(n, n.In(3), x, "the mean"), PerChannel(n, n.In(4), x, "the variance")
	momentum := n.Float("momentum", 0.9)
	// Before opset 14, asking for the statistics is what selects training.
	wantsStatistics := !n.Flag("is_test") && n.Opset < 14 && n.Wants(1)
	if n.Flag("training_mode") || wantsStatistics {
		axes := slices.Delete(ir.Iota(x.Rank()), 1, 2)
		batchMean := n.Mean(x, axes...)
		centred := n.Sub(x, batchMean)
		batchVariance := n.Mean(n.Mul(centred, centred), axes...)
		running := func(old, batch *ir.Value) *ir.Value {
			return n.Add(ScaledBy(n, old, momentum), ScaledBy(n, batch, 1-momentum))
		}
		for i, v := range []*ir.Value{running(mean, batchMean), running(variance, batchVariance), batchMean, batchVariance} {
			n.OutAt(1+i, n.Cast(n.Reshape(v, n.In(3).Shape...), n.In(3).Elem))
		}
		mean, variance = batchMean, batchVariance
	}
	factor := n.Div(scale, n.Apply(ir.Sqrt, n.Add(variance, n.Like(x, n.Float("epsilon", 1e-5)))))
	n.Out(n.Reshape(ScaleAndShift(n, x, factor, n.Sub(bias, n.Mul(mean, factor))), shape...))
}

func lowerLRN(n *lowering.Node) {
	n.Need("size")
	x, size := n.In(0), n.Int("size", 0)
	if x.Rank() < 2 || size < 1 || size > dim.MaxSize {
		ir.Failf("cannot normalise shape %v over %d channels", x.Shape, size)
	}
	none := make([]dim.Dim, x.Rank())
	squares := n.Pad(n.Mul(x, x), n.Like(x, 0), ir.WithDim(none, 1, dim.Of((size-1)/2)), ir.WithDim(none, 1, dim.Of(size/2)))
	sums := n.Squeeze(n.Reduce(ir.Add, n.Windows(squares, 1, x.Shape[1], dim.One, dim.Of(size), dim.One), -1), -1)
	base := n.Add(ScaledBy(n, sums, n.Float("alpha", 1e-4)/float64(size)), n.Like(x, n.Float("bias", 1)))
	if beta := n.Float("beta", 0.75); beta != 0.75 {
		n.Out(n.Div(x, n.Apply(ir.Pow, base, n.Like(x, beta))))
		return
	}
	root := n.Apply(ir.Sqrt, base) // the usual power is a root times its root
	n.Out(n.Div(x, n.Mul(root, n.Apply(ir.Sqrt, root))))
}

func lowerLpNorm(n *lowering.Node) {
	x := n.In(0)
	norm := pNorm(n, x, float64(n.Int("p", 2)), n.Axis("axis", -1, x.Rank()))
	zero := n.Like(x, 0)
	n.Out(n.Apply(ir.Select, n.Apply(ir.Equal, norm, zero), zero, n.Div(x, norm)))
}

func lowerMeanVarianceNorm(n *lowering.Node) {
	if n.Opset < 9 {
		lowerEarlyMeanVarianceNorm(n)
		return
	}
	x, ofImages := n.In(0), []int{0, 2, 3}
	axes := n.Ints("axes", ofImages...)
	if slices.Equal(axes, ofImages) { // as in ONNX Runtime, a tensor of lower rank takes those that it has
		axes = slices.DeleteFunc(axes, func(axis int) bool { return axis >= x.Rank() })
	}
	n.Out(withUnitVariance(n, x, axes))
}

func withUnitVariance(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
	centred := n.Sub(x, n.Mean(x, axes...))
	deviation := n.Apply(ir.Sqrt, n.Mean(n.Mul(centred, centred), axes...))
	return n.Div(centred, n.Add(deviation, n.Like(x, 1e-9)))
}

// alongSoftmaxAxis lowers an operator of the Softmax family, which before opset 13 spans
// every axis from the given one on.
func alongSoftmaxAxis(apply func(n *lowering.Node, x *ir.Value, axis int) *ir.Value) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x := n.In(0)
		if n.Opset >= 13 {
			n.Out(apply(n, x, n.Axis("axis", -1, x.Rank())))
			return
		}
		axis := n.Axis("axis", min(1, x.Rank()-1), x.Rank())
		n.Out(n.Reshape(apply(n, n.Flatten(x, axis, x.Rank()), axis), x.Shape...))
	}
}

func logSoftmax(n *lowering.Node, x *ir.Value, axis int) *ir.Value {
	shifted := n.Sub(x, n.Reduce(ir.Max, x, axis))
	return n.Sub(shifted, n.Apply(ir.Log, n.Reduce(ir.Add, n.Apply(ir.Exp, shifted), axis)))
}

func hardmax(n *lowering.Node, x *ir.Value, axis int) *ir.Value {
	positions := n.Along(n.Arange(x.Shape[axis]), axis, x.Rank())
	wins := n.Apply(ir.Or, n.Apply(ir.Equal, x, n.Reduce(ir.Max, x, axis)), IsNaN(n, x))
	first := n.Reduce(ir.Min, n.Apply(ir.Select, wins, positions, n.DimScalar(x.Shape[axis])), axis)
	return n.Cast(n.Apply(ir.Equal, positions, first), x.Elem)
}
