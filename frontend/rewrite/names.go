package rewrite

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// isControlFlow reports whether n's subgraphs have the meaning that ONNX gives them. Those of
// other operators may be matched by name or by structure, so they stay as they are.
func isControlFlow(n *onnx.Node) bool {
	return n.Domain == "" && is(n, "If", "Loop", "Scan", "SequenceMap")
}

// editableGraphs returns g and the control-flow graphs inside it, inner ones first.
func editableGraphs(g *onnx.Graph) []*onnx.Graph {
	var graphs []*onnx.Graph
	for _, n := range g.Nodes {
		if isControlFlow(n) {
			for _, sub := range n.Subgraphs() {
				graphs = append(graphs, editableGraphs(sub)...)
			}
		}
	}
	return append(graphs, g)
}

func renameAll(names []string, renames map[string]string) {
	for i, name := range names {
		names[i] = cmp.Or(renames[name], name)
	}
}

// renameReads renames what n and its subgraphs read.
func renameReads(n *onnx.Node, renames map[string]string) {
	renameAll(n.Inputs, renames)
	for _, sub := range n.Subgraphs() {
		visible := map[string]string{} // leaves out what the subgraph hides
		for _, name := range sub.Captures() {
			if renamed, ok := renames[name]; ok {
				visible[name] = renamed
			}
		}
		renameValues(sub, visible)
	}
}

// renameValues renames values wherever g defines, declares or reads them.
func renameValues(g *onnx.Graph, renames map[string]string) {
	if len(renames) == 0 {
		return
	}
	for _, v := range slices.Concat(g.Inputs, g.Outputs, g.ValueInfo) {
		v.Name = cmp.Or(renames[v.Name], v.Name)
	}
	for _, init := range g.Initializers {
		init.Name = cmp.Or(renames[init.Name], init.Name)
	}
	for _, n := range g.Nodes {
		renameReads(n, renames)
		renameAll(n.Outputs, renames)
	}
}

// separateScopes gives a new name to each value of a subgraph that shares its name with one
// elsewhere, so that a name identifies a value in the whole model.
func (o *optimizer) separateScopes() {
	taken := map[string]bool{}
	for _, g := range slices.Backward(editableGraphs(o.model.Graph)) {
		renames := map[string]string{}
		for _, name := range definitions(g) {
			if taken[name] {
				renames[name] = o.names.Fresh(name)
			}
			taken[name] = true
		}
		renameValues(g, renames)
	}
}

// definitions lists the values that g defines, in order.
func definitions(g *onnx.Graph) []string {
	var names []string
	for _, in := range g.RunInputs() {
		names = append(names, in.Name)
	}
	for _, init := range g.Initializers {
		names = append(names, init.Name)
	}
	for _, n := range g.Nodes {
		names = append(names, n.Outputs...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// nameNodes gives a name of its own to every node that lacks one, and to every graph a name.
func (o *optimizer) nameNodes() {
	names := onnx.NewNamer(nil)
	var nameless []*onnx.Node
	for _, g := range slices.Backward(editableGraphs(o.model.Graph)) {
		g.Name = cmp.Or(g.Name, "graph")
		for _, n := range g.Nodes {
			if n.Name == "" || !names.Reserve(n.Name) {
				nameless = append(nameless, n)
			}
		}
	}
	for _, n := range nameless {
		n.Name = names.Fresh(cmp.Or(n.Name, n.OpType))
	}
}
