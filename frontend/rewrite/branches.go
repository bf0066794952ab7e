package rewrite

import (
	"fmt"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// takeBranch replaces an If by the only branch that a run can take.
func takeBranch(e *editor, n *onnx.Node) bool {
	if !is(n, "If") {
		return false
	}
	branch := e.onlyBranch(n)
	if branch == nil {
		return false
	}
	e.graph.Initializers = append(e.graph.Initializers, branch.Initializers...)
	e.graph.ValueInfo = append(e.graph.ValueInfo, branch.ValueInfo...)
	for _, inner := range branch.Nodes {
		e.emit(inner)
	}
	for i, name := range n.Outputs {
		e.equate(name, branch.Outputs[i].Name)
	}
	return true
}

func (e *editor) onlyBranch(n *onnx.Node) *onnx.Graph {
	names := [2]string{"else_branch", "then_branch"}
	var branches [2]*onnx.Graph
	for i, name := range names {
		a := n.Attr(name)
		if a == nil || a.Graph == nil || len(a.Graph.Inputs) > 0 || len(a.Graph.Outputs) != len(n.Outputs) {
			return nil
		}
		branches[i] = a.Graph
	}
	if condition := e.constants[n.Input(0)]; condition != nil && condition.Elem == ir.Bool && condition.Len() == 1 {
		return branches[condition.Int(0)]
	}
	// Fixed sizes can make a branch invalid, and runtimes would then refuse the whole file.
	for i, name := range names {
		if err := e.contradiction(branches[i]); e.resized && err != nil && e.contradiction(branches[1-i]) == nil {
			e.remarks = append(e.remarks, fmt.Sprintf(
				"%v now always takes its %s, whatever its condition, because its %s cannot run with these input sizes: %v", n, names[1-i], name, err))
			return branches[1-i]
		}
	}
	return nil
}
