package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// removeDead drops the nodes and initialisers of g that no output needs, and returns how
// many nodes those were.
func (o *optimizer) removeDead(g *onnx.Graph) int {
	live := map[string]bool{}
	for _, v := range slices.Concat(g.Inputs, g.Outputs) {
		live[v.Name] = true
	}
	var kept []*onnx.Node
	for _, n := range slices.Backward(g.Nodes) {
		// An operator without outputs is there for some effect.
		if len(n.Outputs) == 0 || slices.ContainsFunc(n.Outputs, func(name string) bool { return live[name] }) {
			kept = append(kept, n)
			for _, name := range n.Reads() {
				live[name] = true
			}
		}
	}
	slices.Reverse(kept)
	removed := len(g.Nodes) - len(kept)
	g.Nodes = kept
	g.Initializers = slices.DeleteFunc(g.Initializers, func(init *onnx.Initializer) bool {
		if !live[init.Name] {
			delete(o.constants, init.Name)
		}
		return !live[init.Name]
	})
	return removed
}
