package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// mergeTransposes makes one Transpose of two, and none of one that moves nothing.
func mergeTransposes(e *editor, n *onnx.Node) bool {
	perm, ok := e.permutation(n)
	if !ok {
		return false
	}
	if slices.IsSorted(perm) {
		return e.forward(n, n.Input(0))
	}
	first := e.from(n.Input(0), "Transpose")
	inner, ok := e.permutation(first)
	if !ok || len(inner) != len(perm) {
		return false
	}
	for i, axis := range perm {
		perm[i] = inner[axis]
	}
	if slices.IsSorted(perm) {
		return e.forward(n, first.Input(0))
	}
	return e.replace(n, "Transpose", []string{first.Input(0)}, onnx.IntsAttr("perm", perm...))
}

// permutation returns a new list of the axes in the order that n, if a Transpose, gives them.
func (e *editor) permutation(n *onnx.Node) ([]int64, bool) {
	if !is(n, "Transpose") {
		return nil, false
	}
	if a := n.Attr("perm"); a != nil {
		return resolveAxes(a.Ints, len(a.Ints))
	}
	t, known := e.typeOf(n.Input(0))
	perm := make([]int64, t.Rank())
	for i := range perm {
		perm[i] = int64(len(perm) - 1 - i)
	}
	return perm, known
}
