package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var lossOperators = []lowering.Operator{
	{Name: "NegativeLogLikelihoodLoss", Since: 12, Lower: func(n *lowering.Node) { n.Out(negativeLogLikelihood(n, n.In(0))) }},
	{Name: "SoftmaxCrossEntropyLoss", Since: 12, Lower: func(n *lowering.Node) {
		logProbabilities := logSoftmax(n, n.In(0), 1)
		n.Out(negativeLogLikelihood(n, logProbabilities), logProbabilities)
	}},
}

// negativeLogLikelihood scores x, [batch, classes, ...], by the node's labels and weights.
func negativeLogLikelihood(n *lowering.Node, x *ir.Value) *ir.Value {
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, which has no axis of classes", x.Shape)
	}
	classes, shape := x.Shape[1], slices.Delete(slices.Clone(x.Shape), 1, 2)
	labels := n.Cast(n.Conform(n.In(1), shape, "the tensor of labels"), ir.Int64)
	ignored := n.Scalar(ir.Bool, 0)
	if n.HasAttr("ignore_index") {
		ignored = n.Apply(ir.Equal, labels, n.DimScalar(dim.Of(n.Int("ignore_index", 0))))
	}
	unlessIgnored := func(v *ir.Value) *ir.Value { return n.Apply(ir.Select, ignored, n.Like(v, 0), v) }
	labels = n.Gather(n.Arange(classes), 0, unlessIgnored(labels)) // checks their range

	weights := n.Full(x.Elem, 1, shape...)
	if n.Has(2) {
		weights = n.Gather(n.Conform(n.In(2), x.Shape[1:2], "the weight"), 0, labels)
	}
	rows := n.Mul(n.Reshape(n.Arange(labels.Count()), shape...), n.DimScalar(classes))
	picked := n.Gather(n.Reshape(n.MoveAxis(x, 1, -1), x.Count()), 0, n.Add(rows, labels))
	losses := unlessIgnored(n.Apply(ir.Neg, n.Mul(picked, weights)))

	total := func(v *ir.Value) *ir.Value { return n.Reshape(n.Reduce(ir.Add, v, ir.Iota(v.Rank())...)) }
	switch n.Choice("reduction", "mean", "sum", "none") {
	case "mean":
		return n.Div(total(losses), total(unlessIgnored(weights)))
	case "sum":
		return total(losses)
	}
	return losses
}
