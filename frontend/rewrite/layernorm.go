package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/kernels"
)

// fuseLayerNorm recognises (x - mean) / sqrt(variance + epsilon) over the last axes, and then
// the scale and the bias that follow it.
func fuseLayerNorm(e *editor, n *onnx.Node) bool {
	if e.opset < 17 {
		return false
	}
	for _, pair := range operands(n) {
		switch a, b := pair[0], pair[1]; {
		case is(n, "Div") && e.standardize(n, a, b):
			return true
		case is(n, "Mul") && e.standardize(n, a, e.reciprocalOf(b)):
			return true
		case is(n, "Mul", "Add") && e.extendLayerNorm(n, e.onlyFrom(a, "LayerNormalization"), b):
			return true
		}
	}
	return false
}

// reciprocalOf returns x if name is 1/x, and otherwise "".
func (e *editor) reciprocalOf(name string) string {
	switch n := e.from(name, "Reciprocal", "Div"); {
	case is(n, "Reciprocal"):
		return n.Input(0)
	case n != nil && e.isAll(n.Input(0), 1):
		return n.Input(1)
	}
	return ""
}

// squareOf returns x if name is x², and otherwise "".
func (e *editor) squareOf(name string) string {
	n := e.from(name, "Pow", "Mul")
	if (is(n, "Mul") && n.Input(0) == n.Input(1) || is(n, "Pow") && e.isAll(n.Input(1), 2)) && e.sameType(name, n.Input(0)) {
		return n.Input(0)
	}
	return ""
}

// reduction returns the input and the sorted axes of name, if op computes it and keeps its rank.
func (e *editor) reduction(name, op string) (string, []int64) {
	n := e.from(name, op)
	if n == nil || n.IntOr("keepdims", 1) != 1 {
		return "", nil
	}
	t, _ := e.typeOf(n.Input(0))
	axes, _ := e.intList(n, "axes", 1)
	axes, _ = resolveAxes(axes, t.Rank())
	if axes == nil {
		return "", nil
	}
	slices.Sort(axes)
	return n.Input(0), axes
}

// centering returns x and the axes if name is x - mean(x).
func (e *editor) centering(name string) (string, []int64) {
	if sub := e.from(name, "Sub"); sub != nil {
		if x, axes := e.reduction(sub.Input(1), "ReduceMean"); x == sub.Input(0) {
			return x, axes
		}
	}
	return "", nil
}

// standardize replaces n, which is centered/deviation, if those are what their names say.
func (e *editor) standardize(n *onnx.Node, centered, deviation string) bool {
	x, axes := e.centering(centered)
	t, _ := e.typeOf(x)
	root := e.from(deviation, "Sqrt")
	// The operator computes in float32 whatever its input.
	if axes == nil || root == nil || int(axes[0])+len(axes) != t.Rank() || t.Elem.Storage() != ir.Float32 || !e.sameType(x, n.Outputs[0]) {
		return false
	}
	shape, static := dim.Consts(t.Shape[axes[0]:])
	if count, _ := ir.TypeOf(t.Elem, t.Shape[axes[0]:]...).StaticCount(); !static || count == 0 || count > ir.MaxFolded {
		return false
	}
	for _, pair := range operands(e.from(root.Input(0), "Add")) {
		squares, varianceAxes := e.reduction(pair[0], "ReduceMean")
		again, againAxes := e.centering(e.squareOf(squares))
		epsilon, ok := e.scalar(pair[1])
		if !ok || again != x || !slices.Equal(axes, varianceAxes) || !slices.Equal(axes, againAxes) {
			continue
		}
		return e.replace(n, "LayerNormalization", []string{x, e.ones(n.Outputs[0]+"_scale", t.Elem, shape)},
			onnx.IntAttr("axis", -len(axes)), onnx.FloatAttr("epsilon", float32(epsilon)))
	}
	return false
}

// ones returns a tensor of ones. Accelerators want a scale stored, but a node makes one that is wider than a usual layer.
func (e *editor) ones(hint string, elem ir.DType, shape []int) string {
	const mostStored = 4096
	filled := func(shape ...int) *ir.Tensor {
		return ir.TensorOf(slices.Repeat([]float32{1}, kernels.ElementCount(shape)), shape...).As(elem)
	}
	if kernels.ElementCount(shape) <= mostStored {
		return e.constant(hint, filled(shape...))
	}
	sizes := ir.NewTensor(ir.Int64, len(shape))
	for i, size := range shape {
		sizes.SetInt(i, int64(size))
	}
	return e.compute(hint, "Expand", []string{e.constant(hint+"_one", filled()), e.constant(hint+"_shape", sizes)})
}

func (e *editor) isOnes(name string) bool {
	if expand := e.from(name, "Expand"); expand != nil {
		name = expand.Input(0)
	}
	return e.isAll(name, 1)
}

// extendLayerNorm makes operand the scale or the bias of a normalisation that lacks it.
func (e *editor) extendLayerNorm(n, norm *onnx.Node, operand string) bool {
	if norm == nil || len(norm.Outputs) != 1 || norm.Input(2) != "" || is(n, "Mul") && !e.isOnes(norm.Input(1)) {
		return false
	}
	if !e.sameType(operand, norm.Input(1)) {
		// A constant may have leading axes of size 1.
		c := e.constants[operand]
		scale, known := e.typeOf(norm.Input(1))
		shape, static := dim.Consts(scale.Shape)
		if c == nil || !known || !static || c.Len() != kernels.ElementCount(shape) || len(c.Shape) < len(shape) ||
			!slices.Equal(c.Shape[len(c.Shape)-len(shape):], shape) || !e.sameType(norm.Input(0), n.Outputs[0]) {
			return false
		}
		operand = e.constant(operand, c.Reshaped(shape...))
	}
	fused := absorb(norm, n)
	if is(n, "Mul") {
		setInput(fused, 1, operand)
	} else {
		setInput(fused, 2, operand)
	}
	e.emit(fused)
	return true
}
