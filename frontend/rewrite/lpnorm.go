package rewrite

import (
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// maxNormFloor is the largest lower bound on a norm that counts as a guard against dividing
// by zero, which LpNormalization has itself. PyTorch's is 1e-12.
const maxNormFloor = 1.001e-12

// fuseLpNorm recognises x divided by its L1 or L2 norm along one axis.
func fuseLpNorm(e *editor, n *onnx.Node) bool {
	x, norm := n.Input(0), n.Input(1)
	t, _ := e.typeOf(x)
	if !is(n, "Div") || operands(n) == nil || !t.Elem.IsFloat() || t.Elem == ir.BFloat16 || !e.sameType(x, n.Outputs[0]) {
		return false
	}
	if expand := e.from(norm, "Expand"); expand != nil {
		norm = expand.Input(0)
	}
	bare := e.withoutFloor(norm)
	p, of, axes := e.norm(bare)
	if of != x || len(axes) != 1 || bare == norm && e.testsForNaN() {
		return false
	}
	return e.replace(n, "LpNormalization", []string{x}, onnx.IntAttr("axis", axes[0]), onnx.IntAttr("p", p))
}

// testsForNaN reports whether the model could tell the NaN of 0/0 from LpNormalization's 0.
func (e *editor) testsForNaN() bool {
	for n := range e.model.Graph.AllNodes() {
		if is(n, "IsNaN") || is(n, "Equal") && n.Input(0) == n.Input(1) {
			return true
		}
	}
	return false
}

// withoutFloor looks through a Clip or Max that only keeps a value above a tiny bound.
func (e *editor) withoutFloor(name string) string {
	n := e.from(name, "Clip", "Max")
	if is(n, "Clip") && n.Input(2) == "" && n.Attr("max") == nil {
		floor, ok := e.scalar(n.Input(1))
		if n.Input(1) == "" {
			floor, ok = float64(n.FloatOr("min", 0)), true
		}
		if ok && floor <= maxNormFloor {
			return n.Input(0)
		}
	}
	for _, pair := range operands(n) {
		if floor, ok := e.scalar(pair[1]); ok && floor <= maxNormFloor {
			return pair[0]
		}
	}
	return name
}

// norm returns p, x and the axes if name is the Lp norm of x.
func (e *editor) norm(name string) (p int64, x string, axes []int64) {
	if x, axes := e.reduction(name, "ReduceL1"); axes != nil {
		return 1, x, axes
	}
	if x, axes := e.reduction(name, "ReduceL2"); axes != nil {
		return 2, x, axes
	}
	if terms, axes := e.reduction(name, "ReduceSum"); e.from(terms, "Abs") != nil {
		return 1, e.producers[terms].Input(0), axes
	}
	root := e.from(name, "Sqrt", "Pow")
	if root == nil || is(root, "Pow") && !e.isAll(root.Input(1), 0.5) {
		return 0, "", nil
	}
	if x, axes := e.reduction(root.Input(0), "ReduceSumSquare"); axes != nil {
		return 2, x, axes
	}
	terms, axes := e.reduction(root.Input(0), "ReduceSum")
	return 2, e.squareOf(terms), axes
}
