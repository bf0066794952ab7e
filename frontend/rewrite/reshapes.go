package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var reshapingOperators = []string{"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}

// simplifyReshapes makes one node of two that keep the order of elements, and gives a Reshape
// a constant shape where 0 and -1 can say what the model computes.
func simplifyReshapes(e *editor, n *onnx.Node) bool {
	if e.opset < 5 || !e.onlyReshapes(n) {
		return false
	}
	if first := e.from(n.Input(0), reshapingOperators...); first != nil && e.onlyReshapes(first) {
		x := first.Input(0)
		if e.sameType(x, n.Outputs[0]) {
			return e.forward(n, x)
		}
		if e.uses[first.Outputs[0]] == 1 && (e.mergeUnsqueezes(first, n) || e.reshapeFrom(x, n)) {
			return true
		}
	}
	return is(n, "Reshape") && e.constants[n.Input(1)] == nil && e.reshapeFrom(n.Input(0), n)
}

// onlyReshapes reports whether n leaves the elements in their order.
func (e *editor) onlyReshapes(n *onnx.Node) bool {
	if !is(n, "Transpose") {
		return is(n, reshapingOperators...)
	}
	perm, ok := e.permutation(n)
	t, known := e.typeOf(n.Input(0))
	return ok && known && t.Rank() == len(perm) &&
		slices.IsSorted(slices.DeleteFunc(perm, func(axis int64) bool { return t.Shape[axis] == dim.One }))
}

// reshapeFrom replaces n by a Reshape of x to a constant shape, if there is one.
func (e *editor) reshapeFrom(x string, n *onnx.Node) bool {
	var asked []dim.Dim // n's own shape operand
	if is(n, "Reshape") {
		if t := e.constants[n.Input(1)]; t != nil && t.Elem == ir.Int64 {
			asked = dim.List(t.Ints()...)
			if !slices.Contains(asked, dim.Zero) {
				return e.replace(n, "Reshape", []string{x, n.Input(1)})
			}
		} else if fact := e.facts.Values[n.Input(1)]; fact != nil {
			asked, _ = fact.Symbolic()
		}
	}
	from, known := e.typeOf(x)
	to, alsoKnown := e.typeOf(n.Outputs[0])
	if !known || !alsoKnown {
		return false
	}
	shape := make([]int64, to.Rank())
	inferred := 0
	for i, d := range to.Shape {
		size, isConst := d.Const()
		switch {
		case isConst && size > 0:
			shape[i] = int64(size)
		case i < from.Rank() && (d == from.Shape[i] || x == n.Input(0) && i < len(asked) && asked[i] == from.Shape[i]):
			shape[i] = 0
		case isConst:
			return false
		default:
			shape[i] = -1
			inferred++
		}
	}
	// Beside a copied size that turns out 0, -1 is an error, which the model may not have had.
	if inferred > 1 || inferred == 1 && slices.Contains(shape, 0) && !slices.Contains(asked, dim.Of(-1)) {
		return false
	}
	return e.replace(n, "Reshape", []string{x, e.constant(n.Outputs[0]+"_shape", ir.VectorOf(shape...))})
}

func (e *editor) mergeUnsqueezes(first, n *onnx.Node) bool {
	t, known := e.typeOf(n.Outputs[0])
	if !known || !is(first, "Unsqueeze") || !is(n, "Unsqueeze") {
		return false
	}
	outer, _ := e.intList(n, "axes", 1)
	inner, _ := e.intList(first, "axes", 1)
	outer, _ = resolveAxes(outer, t.Rank())
	inner, _ = resolveAxes(inner, t.Rank()-len(outer))
	if outer == nil || inner == nil {
		return false
	}
	var axes []int64
	for axis, middle := int64(0), int64(0); axis < int64(t.Rank()); axis++ {
		added := slices.Contains(outer, axis)
		if added || slices.Contains(inner, middle) {
			axes = append(axes, axis)
		}
		if !added {
			middle++
		}
	}
	if e.opset < 13 {
		return e.replace(n, "Unsqueeze", []string{first.Input(0)}, onnx.IntsAttr("axes", axes...))
	}
	return e.replace(n, "Unsqueeze", []string{first.Input(0), e.constant(n.Outputs[0]+"_axes", ir.VectorOf(axes...))})
}
