package ml

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var predictorOperators = []lowering.Operator{
	{Name: "LinearClassifier", Since: 1, Lower: lowerLinearClassifier},
	{Name: "LinearRegressor", Since: 1, Lower: lowerLinearRegressor},
	{Name: "SVMClassifier", Since: 1, Lower: lowerSVMClassifier},
	{Name: "SVMRegressor", Since: 1, Lower: lowerSVMRegressor},
	{Name: "TreeEnsemble", Since: 5, Lower: lowerTreeEnsemble},
	{Name: "TreeEnsembleClassifier", Since: 1, Lower: lowerTreeClassifier},
	{Name: "TreeEnsembleRegressor", Since: 1, Lower: lowerTreeRegressor},
}

// scoreTransforms lists the values of post_transform, in the order that numbers them.
var scoreTransforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

func postTransform(n *lowering.Node) string { return n.Choice("post_transform", scoreTransforms...) }

// transformScores applies one of scoreTransforms to each row.
func transformScores(n *lowering.Node, scores *ir.Value, transform string) *ir.Value {
	switch transform {
	case "SOFTMAX":
		return n.Softmax(scores, 1)
	case "LOGISTIC":
		return n.Apply(ir.Sigmoid, scores)
	case "SOFTMAX_ZERO":
		nonzero := n.Apply(ir.Less, n.Like(scores, 1e-7), n.Apply(ir.Abs, scores))
		powers := n.Apply(ir.Exp, n.Sub(scores, n.Reduce(ir.Max, scores, 1)))
		powers = n.Apply(ir.Select, nonzero, powers, n.Like(scores, 0))
		return n.Div(powers, n.Reduce(ir.Add, powers, 1))
	case "PROBIT":
		return n.Call(library.Probit, scores.Type, []*ir.Value{scores})
	}
	return scores
}

// classify sets a classifier's outputs: the label whose merit is highest, and the transformed scores.
func classify(n *lowering.Node, labels *ir.Tensor, merits, scores *ir.Value) {
	n.Unify(merits.Shape[1], dim.Of(labels.Len()), "there are scores for %d classes, and %d labels")
	best := n.Squeeze(ops.FindExtreme(n, merits, 1, true, false), 1)
	n.Out(n.Gather(n.Const(labels), 0, best), n.Cast(transformScores(n, scores, postTransform(n)), ir.Float32))
}

// bothClasses turns the score of the second of two classes into a score for each: a
// probability and its complement, or a margin and its opposite.
func bothClasses(n *lowering.Node, score *ir.Value, isProbability bool) *ir.Value {
	if isProbability {
		return n.Concat(1, n.Sub(n.Like(score, 1), score), score)
	}
	return n.Concat(1, n.Apply(ir.Neg, score), score)
}

// samples returns the first input as rows of floats.
func samples(n *lowering.Node) *ir.Value {
	x := featureRows(n, n.In(0))
	if x.Elem == ir.Float64 {
		return x
	}
	return n.Cast(x, ir.Float32)
}

// matrixAttr returns a list of numbers as a matrix with this many rows, of the type of x.
func matrixAttr(n *lowering.Node, name string, rows int, x *ir.Value) *ir.Value {
	list := cmp.Or(n.OptionalList(name), ir.VectorOf[float32]())
	if list.Elem == ir.String {
		ir.Failf("attribute %q must hold numbers", name)
	}
	if rows < 1 || list.Len() == 0 || list.Len()%rows != 0 {
		ir.Failf("attribute %q has %d values, which do not make %d rows", name, list.Len(), rows)
	}
	return n.Cast(n.Const(list.Reshaped(rows, list.Len()/rows)), x.Elem)
}

// linearScores multiplies the samples by rows of coefficients, and adds the named offsets.
func linearScores(n *lowering.Node, rows int, offsets string) *ir.Value {
	x := samples(n)
	scores := n.MatMul(x, n.Transpose(matrixAttr(n, "coefficients", rows, x), 1, 0))
	if list := n.OptionalList(offsets); list != nil {
		scores = n.Add(scores, perFeature(n, scores, list))
	}
	return scores
}

// regress sets a regressor's output to the transformed scores.
func regress(n *lowering.Node, scores *ir.Value) {
	n.Out(n.Cast(transformScores(n, scores, postTransform(n)), ir.Float32))
}

func lowerLinearRegressor(n *lowering.Node) {
	regress(n, linearScores(n, n.Int("targets", 1), "intercepts"))
}

func lowerLinearClassifier(n *lowering.Node) {
	n.Ignore("multi_class") // says how the model was trained
	labels := n.ListAttr("classlabels_ints", "classlabels_strings")
	rows := cmp.Or(n.OptionalList("intercepts"), labels).Len()
	scores := linearScores(n, rows, "intercepts")
	if rows == 1 && labels.Len() == 2 {
		classify(n, labels, bothClasses(n, scores, false), bothClasses(n, scores, postTransform(n) == "NONE"))
		return
	}
	classify(n, labels, scores, scores)
}

// supportKernels returns the kernel function of each sample and each of count support vectors.
func supportKernels(n *lowering.Node, count int) *ir.Value {
	x := samples(n)
	vectors := matrixAttr(n, "support_vectors", count, x)
	params := append(n.NumberList("kernel_params"), 0, 0, 0)
	gamma, offset, degree := params[0], params[1], params[2]
	kind := n.Choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID")
	if kind == "RBF" {
		x = n.Conform(x, []dim.Dim{x.Shape[0], vectors.Shape[1]}, "the input")
		distances := n.Squeeze(ops.SumOfSquares(n, n.Sub(n.Unsqueeze(x, 1), vectors), []int{2}), 2)
		return n.Apply(ir.Exp, ops.ScaledBy(n, distances, -gamma))
	}
	products := n.MatMul(x, n.Transpose(vectors, 1, 0))
	if kind == "LINEAR" {
		return products
	}
	products = n.Add(ops.ScaledBy(n, products, gamma), n.Like(x, offset))
	if kind == "SIGMOID" {
		return n.Apply(ir.Tanh, products)
	}
	if power := ops.SimplePower(n, products, degree); power != nil {
		return power
	}
	return n.Apply(ir.Pow, products, n.Like(x, degree))
}

func lowerSVMRegressor(n *lowering.Node) {
	var scores *ir.Value
	if count := n.Int("n_supports", 0); count == 0 {
		n.Ignore("kernel_type", "kernel_params", "support_vectors")
		scores = linearScores(n, 1, "rho")
	} else {
		kernels := supportKernels(n, count)
		scores = n.MatMul(kernels, matrixAttr(n, "coefficients", count, kernels))
		scores = n.Add(scores, perFeature(n, scores, n.ListAttr("rho")))
	}
	if n.Flag("one_class") {
		scores = n.Apply(ir.Select, n.Apply(ir.Less, n.Like(scores, 0), scores), n.Like(scores, 1), n.Like(scores, -1))
	}
	regress(n, scores)
}

func lowerSVMClassifier(n *lowering.Node) {
	labels, perClass := n.ListAttr("classlabels_ints", "classlabels_strings"), n.Ints("vectors_per_class")
	if !slices.ContainsFunc(perClass, func(count int) bool { return count != 0 }) {
		n.Ignore("kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b")
		scores := linearScores(n, labels.Len(), "rho")
		classify(n, labels, scores, scores)
		return
	}
	classes := labels.Len()
	margins := pairwiseMargins(n, classes, perClass)
	rows := ir.TypeOf(margins.Elem, margins.Shape[0], dim.Of(classes))
	scores := margins
	n.Ignore("prob_b") // it counts only beside prob_a
	if slopes := n.OptionalList("prob_a"); slopes != nil {
		odds := n.Add(n.Mul(margins, perFeature(n, margins, slopes)), perFeature(n, margins, n.ListAttr("prob_b")))
		scratch := ir.TypeOf(ir.Float64, dim.Of(classes+2), dim.Of(classes))
		scores = n.CallN(library.CoupleProbabilities, []ir.Type{rows, scratch}, []*ir.Value{n.Apply(ir.Sigmoid, n.Apply(ir.Neg, odds))})[0]
	} else if classes == 2 {
		scores = bothClasses(n, margins, false)
	}
	classify(n, labels, n.Call(library.CountWins, rows, []*ir.Value{margins}), scores)
}

// pairwiseMargins returns the decision value for each pair of classes, positive if the first wins.
func pairwiseMargins(n *lowering.Node, classes int, perClass []int) *ir.Value {
	coefficients, offsets := n.NumberList("coefficients"), n.ListAttr("rho")
	starts := []int{0}
	for i, count := range perClass {
		starts = append(starts, starts[i]+min(max(count, 0), dim.MaxSize))
	}
	total := starts[len(perClass)]
	if len(perClass) != classes || len(coefficients) != (classes-1)*total || offsets.Len() != classes*(classes-1)/2 {
		ir.Failf("vectors_per_class, coefficients and rho do not fit %d classes", classes)
	}
	// Each class's vectors have a coefficient against each other class.
	kernels := supportKernels(n, total)
	weights := n.Transpose(n.Numbers(kernels.Elem, coefficients, classes-1, total), 1, 0)
	var shares []*ir.Value
	var first, second []int64
	for i := range classes {
		start, count := dim.Of(starts[i]), dim.Of(starts[i+1]-starts[i])
		shares = append(shares, n.MatMul(n.Slice(kernels, 1, start, count), n.Slice(weights, 0, start, count)))
		for j := i + 1; j < classes; j++ {
			first, second = append(first, int64(i*(classes-1)+j-1)), append(second, int64(j*(classes-1)+i))
		}
	}
	all := n.Concat(1, shares...)
	margins := n.Add(n.Gather(all, 1, n.Const(ir.VectorOf(first...))), n.Gather(all, 1, n.Const(ir.VectorOf(second...))))
	return n.Add(margins, perFeature(n, margins, offsets))
}
