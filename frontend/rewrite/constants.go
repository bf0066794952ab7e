package rewrite

import (
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// liftConstant turns a Constant node into an initialiser.
func liftConstant(e *editor, n *onnx.Node) bool {
	if !is(n, "Constant") || len(n.Attrs) != 1 || e.fixed[n.Outputs[0]] {
		return false
	}
	var t *ir.Tensor
	switch a := n.Attrs[0]; a.Kind {
	case onnx.AttrTensor:
		t = a.Tensor
	case onnx.AttrFloat:
		t = ir.TensorOf([]float32{a.Float})
	case onnx.AttrInt:
		t = ir.TensorOf([]int64{a.Int})
	case onnx.AttrString:
		t = ir.TensorOf([]string{a.String})
	case onnx.AttrFloats:
		t = ir.VectorOf(a.Floats...)
	case onnx.AttrInts:
		t = ir.VectorOf(a.Ints...)
	case onnx.AttrStrings:
		t = ir.VectorOf(a.Strings...)
	default:
		return false
	}
	e.define(n.Outputs[0], t)
	return true
}
