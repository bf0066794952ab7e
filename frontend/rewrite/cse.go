package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// mergeCommon drops a node that computes what an earlier one does.
func mergeCommon(e *editor, n *onnx.Node) bool {
	// Runtimes fuse a quantised operator only if it has DequantizeLinear nodes of its own.
	if isRandom(n) || len(n.Subgraphs()) > 0 || is(n, "DequantizeLinear", "Identity", "Constant") {
		return false
	}
	keys := e.keys(n)
	for _, key := range keys {
		// An earlier node that has lost all its uses no longer counts those of its inputs.
		if first := e.seen[key]; first != nil && slices.ContainsFunc(first.Outputs, e.isUsed) {
			for i, name := range n.Outputs {
				e.equate(name, first.Outputs[i])
			}
			return true
		}
	}
	for _, key := range keys {
		e.seen[key] = n
	}
	return false
}

// keys returns texts that two nodes share only if their results are equal: one from what the
// node does and, for arithmetic on sizes, one from its result.
func (e *editor) keys(n *onnx.Node) []string {
	var keys []string
	if fact := e.facts.Values[n.Outputs[0]]; fact != nil && len(n.Outputs) == 1 {
		if sizes, ok := ir.OpOf[*ir.Dims](fact); ok {
			keys = append(keys, fmt.Sprint(fact.Type, sizes.Elems))
		}
	}
	inputs := make([]string, len(n.Inputs))
	for i, name := range n.Inputs {
		inputs[i] = "value " + name
		if content := contentKey(e.constants[name]); content != "" {
			inputs[i] = content
		}
	}
	if len(operands(n)) == 2 && !is(n, "Max") { // Max may keep either zero or NaN
		slices.Sort(inputs)
	}
	var key strings.Builder
	fmt.Fprintf(&key, "%q %q", n.OpType, inputs)
	for _, name := range n.Outputs {
		fmt.Fprint(&key, " ", name != "")
	}
	for _, a := range slices.SortedFunc(slices.Values(n.Attrs), func(a, b *onnx.Attr) int { return cmp.Compare(a.Name, b.Name) }) {
		if a.Type != nil || a.Types != nil || a.Tensors != nil || a.Tensor != nil && contentKey(a.Tensor) == "" {
			return keys
		}
		fmt.Fprintf(&key, " %q %v %v %v %q %v %v %q %q", a.Name, a.Kind, a.Float, a.Int, a.String, a.Floats, a.Ints, a.Strings, contentKey(a.Tensor))
	}
	return append(keys, key.String())
}
