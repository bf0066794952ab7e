package onnx

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Reads returns the values that the node needs: its inputs, and what its subgraphs capture.
func (n *Node) Reads() []string {
	names := make([]string, 0, len(n.Inputs))
	for _, name := range n.Inputs {
		if name != "" {
			names = append(names, name)
		}
	}
	for _, sub := range n.Subgraphs() {
		names = append(names, sub.Captures()...)
	}
	return names
}

// Defined returns the names that g itself defines: inputs, initialisers and node outputs.
func (g *Graph) Defined() map[string]bool {
	defined := map[string]bool{}
	for _, in := range g.Inputs {
		defined[in.Name] = true
	}
	for _, init := range g.Initializers {
		defined[init.Name] = true
	}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			defined[name] = true
		}
	}
	delete(defined, "")
	return defined
}

// Captures returns the values of outer graphs that g and its subgraphs read, each once,
// in order of first use.
func (g *Graph) Captures() []string {
	seen := g.Defined()
	var captures []string
	read := func(name string) {
		if !seen[name] {
			seen[name] = true
			captures = append(captures, name)
		}
	}
	for _, n := range g.Nodes {
		for _, name := range n.Reads() {
			read(name)
		}
	}
	for _, out := range g.Outputs {
		read(out.Name)
	}
	return captures
}

// RunInputs returns the inputs that a caller supplies: those without an initialiser.
func (g *Graph) RunInputs() []*ValueInfo {
	constant := map[string]bool{}
	for _, init := range g.Initializers {
		constant[init.Name] = true
	}
	return keep(g.Inputs, func(in *ValueInfo) bool { return !constant[in.Name] })
}

// Graphs yields g and then every graph inside it, outer ones first.
func (g *Graph) Graphs() iter.Seq[*Graph] {
	return func(yield func(*Graph) bool) { g.walk(yield) }
}

func (g *Graph) walk(yield func(*Graph) bool) bool {
	if !yield(g) {
		return false
	}
	for _, n := range g.Nodes {
		for _, sub := range n.Subgraphs() {
			if !sub.walk(yield) {
				return false
			}
		}
	}
	return true
}

// AllNodes yields the nodes of g and of every graph inside it.
func (g *Graph) AllNodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for sub := range g.Graphs() {
			for _, n := range sub.Nodes {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Prune returns a graph with the given outputs, which may be any of g's own values, and only
// the nodes, initialisers and inputs that they need. It shares those with g.
func (g *Graph) Prune(outputs []string) (*Graph, error) {
	defined := g.Defined()
	pruned := *g
	pruned.Outputs = nil
	needed := map[string]bool{}
	for _, name := range outputs {
		if !defined[name] {
			return nil, g.unknownValue(name)
		}
		if !needed[name] {
			needed[name] = true
			pruned.Outputs = append(pruned.Outputs, g.declaration(name))
		}
	}
	pruned.Nodes = nil
	for _, n := range slices.Backward(g.Nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return needed[name] }) {
			pruned.Nodes = append(pruned.Nodes, n)
			for _, name := range n.Reads() {
				needed[name] = true
			}
		}
	}
	slices.Reverse(pruned.Nodes)
	isNeeded := func(v *ValueInfo) bool { return needed[v.Name] }
	pruned.Inputs, pruned.ValueInfo = keep(g.Inputs, isNeeded), keep(g.ValueInfo, isNeeded)
	pruned.Initializers = keep(g.Initializers, func(init *Initializer) bool { return needed[init.Name] })
	return &pruned, nil
}

func (g *Graph) declaration(name string) *ValueInfo {
	for _, v := range slices.Concat(g.Outputs, g.Inputs, g.ValueInfo) {
		if v.Name == name {
			return v
		}
	}
	return &ValueInfo{Name: name}
}

func (g *Graph) unknownValue(name string) error {
	for _, n := range g.Nodes {
		if n.Name == name && len(n.Outputs) > 0 {
			return fmt.Errorf("%q is a node, not a value; its output is %q", name, n.Outputs[0])
		}
	}
	for sub := range g.Graphs() {
		if sub.Defined()[name] {
			return fmt.Errorf("value %q is inside a branch or loop body, so it cannot be an output", name)
		}
	}
	var outputs []string
	for _, out := range g.Outputs {
		outputs = append(outputs, fmt.Sprintf("%q", out.Name))
	}
	return fmt.Errorf("the model has no value named %q; its outputs are %s", name, strings.Join(outputs, ", "))
}

// keep returns a new list of the items that pass.
func keep[T any](list []T, pass func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !pass(item) })
}

// Clone returns a copy whose graphs, nodes, attributes and declarations may be changed
// freely. Tensors, types and the lists inside attributes are shared.
func (g *Graph) Clone() *Graph {
	clone := *g
	clone.Inputs, clone.Outputs, clone.ValueInfo = copies(g.Inputs), copies(g.Outputs), copies(g.ValueInfo)
	clone.Initializers = copies(g.Initializers)
	clone.Nodes = make([]*Node, len(g.Nodes))
	for i, n := range g.Nodes {
		clone.Nodes[i] = n.Clone()
	}
	return &clone
}

// Clone returns a copy, as Graph.Clone does.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Inputs, clone.Outputs, clone.Attrs = slices.Clone(n.Inputs), slices.Clone(n.Outputs), copies(n.Attrs)
	for _, a := range clone.Attrs {
		a.replaceGraphs((*Graph).Clone)
	}
	return &clone
}

func (a *Attr) replaceGraphs(replace func(*Graph) *Graph) {
	if a.Graph != nil {
		a.Graph = replace(a.Graph)
	}
	a.Graphs = slices.Clone(a.Graphs)
	for i, g := range a.Graphs {
		a.Graphs[i] = replace(g)
	}
}

func copies[T any](list []*T) []*T {
	list = slices.Clone(list)
	for i, item := range list {
		list[i] = new(*item)
	}
	return list
}

// Namer hands out names that differ from each other and from those it was told of.
type Namer struct {
	next map[string]int // for each name taken, the last suffix tried on it
}

// NewNamer returns a Namer that avoids every value name in g and its subgraphs. g may be nil.
func NewNamer(g *Graph) *Namer {
	names := &Namer{map[string]int{}}
	if g != nil {
		for sub := range g.Graphs() {
			for name := range sub.Defined() {
				names.Reserve(name)
			}
		}
	}
	return names
}

// Reserve marks a name as taken, and reports whether it was free.
func (names *Namer) Reserve(name string) bool {
	if names.next[name] > 0 {
		return false
	}
	names.next[name] = 1
	return true
}

// Fresh returns base, with a suffix if that is taken.
func (names *Namer) Fresh(base string) string {
	name := base
	for !names.Reserve(name) {
		names.next[base]++
		name = fmt.Sprintf("%s_%d", base, names.next[base])
	}
	return name
}
