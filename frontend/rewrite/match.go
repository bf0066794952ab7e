package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func is(n *onnx.Node, ops ...string) bool { return n != nil && slices.Contains(ops, n.OpType) }

// from returns the node whose first output is name, if it is one of ops.
func (e *editor) from(name string, ops ...string) *onnx.Node {
	if n := e.producers[name]; is(n, ops...) && n.Outputs[0] == name && e.isUnderstood(n) {
		return n
	}
	return nil
}

// onlyFrom is from for a value that has one use.
func (e *editor) onlyFrom(name string, ops ...string) *onnx.Node {
	if e.uses[name] != 1 {
		return nil
	}
	return e.from(name, ops...)
}

// operands returns the inputs of an arithmetic node that broadcasts as NumPy does: in order
// and, if it commutes, swapped too.
func operands(n *onnx.Node) [][2]string {
	switch {
	case !is(n, "Add", "Sub", "Mul", "Div", "Pow", "Max") || len(n.Inputs) != 2 || len(n.Attrs) > 0:
		return nil
	case is(n, "Add", "Mul", "Max"):
		return [][2]string{{n.Inputs[0], n.Inputs[1]}, {n.Inputs[1], n.Inputs[0]}}
	}
	return [][2]string{{n.Inputs[0], n.Inputs[1]}}
}

// typeOf returns a value's type, if its rank is known.
func (e *editor) typeOf(name string) (ir.Type, bool) {
	if t := e.constants[name]; t != nil {
		return ir.TypeOf(t.Elem, dim.List(t.Shape...)...), true
	}
	if fact := e.facts.Values[name]; fact != nil {
		return fact.Type, true
	}
	return ir.Type{}, false
}

// sameType reports whether two values are known to have one type and shape.
func (e *editor) sameType(a, b string) bool {
	s, known := e.typeOf(a)
	t, alsoKnown := e.typeOf(b)
	return known && alsoKnown && s.Elem == t.Elem && slices.Equal(s.Shape, t.Shape)
}

// scalar returns the value of a floating-point constant of one element.
func (e *editor) scalar(name string) (float64, bool) {
	if t := e.constants[name]; t != nil && t.Len() == 1 && t.Elem.IsFloat() {
		return t.Float(0), true
	}
	return 0, false
}

// isAll reports whether a value is a constant whose elements all equal x.
func (e *editor) isAll(name string, x float64) bool {
	t := e.constants[name]
	if t == nil || t.Elem == ir.String {
		return false
	}
	for i := range t.Len() {
		if t.Float(i) != x {
			return false
		}
	}
	return true
}

// intList returns a list that older opsets give as an attribute, and newer ones as input i.
// It is nil if left out, and the result is false if it is not a constant.
func (e *editor) intList(n *onnx.Node, attr string, i int) ([]int64, bool) {
	if a := n.Attr(attr); a != nil {
		return a.Ints, a.Kind == onnx.AttrInts
	}
	if t := e.constants[n.Input(i)]; t != nil && t.Elem.IsInteger() {
		return t.Ints(), true
	}
	return nil, n.Input(i) == ""
}

// resolveAxes makes axes non-negative; the result is false if one is out of range or repeated.
func resolveAxes(axes []int64, rank int) ([]int64, bool) {
	var resolved []int64
	for _, axis := range axes {
		if axis < 0 {
			axis += int64(rank)
		}
		if axis < 0 || axis >= int64(rank) || slices.Contains(resolved, axis) {
			return nil, false
		}
		resolved = append(resolved, axis)
	}
	return resolved, true
}

// takeAttr removes an attribute and returns it, or nil.
func takeAttr(n *onnx.Node, name string) *onnx.Attr {
	a := n.Attr(name)
	n.Attrs = slices.DeleteFunc(n.Attrs, func(other *onnx.Attr) bool { return other == a })
	return a
}

func setAttr(n *onnx.Node, a *onnx.Attr) {
	takeAttr(n, a.Name)
	n.Attrs = append(n.Attrs, a)
}

func setInput(n *onnx.Node, i int, name string) {
	for len(n.Inputs) <= i {
		n.Inputs = append(n.Inputs, "")
	}
	n.Inputs[i] = name
}
