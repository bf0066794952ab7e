package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir/dim"
)

// removeNoOp drops a node that returns one of its inputs.
func removeNoOp(e *editor, n *onnx.Node) bool {
	x, y := n.Input(0), n.Outputs[0]
	same := false
	switch n.OpType {
	case "Identity":
		same = true
	case "Dropout":
		same = (n.Input(2) == "" || e.isAll(n.Input(2), 0)) && (e.opset >= 7 || n.IntOr("is_test", 0) != 0)
	case "Sum", "Mean", "Min", "Max":
		same = len(n.Inputs) == 1
	case "Split":
		same = len(n.Outputs) == 1
	case "Cast", "CastLike":
		t, _ := e.typeOf(x)
		same = e.sameType(x, y) && (!t.Elem.IsNarrow() || t.Elem.Bits() == 16) // a float8 cast may saturate
	case "Reshape", "Flatten", "Squeeze", "Expand", "Tile":
		same = e.sameType(x, y)
	case "Slice":
		steps, ok := e.intList(n, "steps", 4)
		same = ok && e.sameType(x, y) && !slices.ContainsFunc(steps, func(step int64) bool { return step < 0 })
	case "Pad":
		pads, ok := e.intList(n, "pads", 1)
		same = ok && pads != nil && !slices.ContainsFunc(pads, func(pad int64) bool { return pad != 0 })
	case "Concat":
		return e.dropEmptyOperands(n)
	case "Add", "Sub":
		return e.dropNeutralOperand(n, 0)
	case "Mul", "Div", "Pow":
		return e.dropNeutralOperand(n, 1)
	}
	return same && e.forward(n, x)
}

func (e *editor) dropNeutralOperand(n *onnx.Node, neutral float64) bool {
	for _, pair := range operands(n) {
		// The operand may still broadcast the other one.
		if x, c := pair[0], pair[1]; e.isAll(c, neutral) && (len(e.constants[c].Shape) == 0 || e.sameType(x, n.Outputs[0])) {
			return e.forward(n, x)
		}
	}
	return false
}

func (e *editor) dropEmptyOperands(n *onnx.Node) bool {
	kept := slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool {
		t, known := e.typeOf(name)
		axis, ok := resolveAxes([]int64{int64(n.IntOr("axis", 1))}, t.Rank())
		return known && ok && t.Shape[axis[0]] == dim.Zero
	})
	switch len(kept) {
	case 1:
		return e.forward(n, kept[0])
	case 0, len(n.Inputs):
		return false
	}
	return e.replace(n, n.OpType, kept, n.Attrs...)
}
