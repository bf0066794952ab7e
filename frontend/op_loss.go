package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var lossOperators = []operator{
	{"NegativeLogLikelihoodLoss", 12, func(n *node) { n.out(n.negativeLogLikelihood(n.in(0))) }},
	{"SoftmaxCrossEntropyLoss", 12, func(n *node) {
		logProbabilities := n.logSoftmax(n.in(0), 1)
		n.out(n.negativeLogLikelihood(logProbabilities), logProbabilities)
	}},
}

// negativeLogLikelihood scores x, [batch, classes, ...], by the node's labels and weights.
func (n *node) negativeLogLikelihood(x *ir.Value) *ir.Value {
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, which has no axis of classes", x.Shape)
	}
	classes, shape := x.Shape[1], slices.Delete(slices.Clone(x.Shape), 1, 2)
	labels := n.Cast(n.Conform(n.in(1), shape, "the tensor of labels"), ir.Int64)
	ignored := n.Scalar(ir.Bool, 0)
	if n.hasAttr("ignore_index") {
		ignored = n.Apply(ir.Equal, labels, n.DimScalar(dim.Of(n.int("ignore_index", 0))))
	}
	unlessIgnored := func(v *ir.Value) *ir.Value { return n.Apply(ir.Select, ignored, n.Like(v, 0), v) }
	labels = n.Gather(n.Arange(classes), 0, unlessIgnored(labels)) // checks their range

	weights := n.Full(x.Elem, 1, shape...)
	if n.has(2) {
		weights = n.Gather(n.Conform(n.in(2), x.Shape[1:2], "the weight"), 0, labels)
	}
	rows := n.Mul(n.Reshape(n.Arange(labels.Count()), shape...), n.DimScalar(classes))
	picked := n.Gather(n.Reshape(n.MoveAxis(x, 1, -1), x.Count()), 0, n.Add(rows, labels))
	losses := unlessIgnored(n.Apply(ir.Neg, n.Mul(picked, weights)))

	total := func(v *ir.Value) *ir.Value { return n.Reshape(n.Reduce(ir.Add, v, ir.Iota(v.Rank())...)) }
	switch n.choice("reduction", "mean", "sum", "none") {
	case "mean":
		return n.Div(total(losses), total(unlessIgnored(weights)))
	case "sum":
		return total(losses)
	}
	return losses
}
