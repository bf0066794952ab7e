package graph

import (
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// takeBranch replaces an If whose condition is constant by the branch that it takes.
func takeBranch(e *editor, n *onnx.Node) bool {
	condition := e.constants[input(n, 0)]
	if !is(n, "If") || condition == nil || condition.Elem != ir.Bool || condition.Len() != 1 {
		return false
	}
	taken := n.Attr("else_branch")
	if condition.Int(0) != 0 {
		taken = n.Attr("then_branch")
	}
	if taken == nil || taken.Graph == nil || len(taken.Graph.Inputs) > 0 || len(taken.Graph.Outputs) != len(n.Outputs) {
		return false
	}
	branch := taken.Graph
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
