package onnx

import (
	"fmt"
	"slices"
	"strings"
)

// order sorts the nodes of every graph and function, and checks their references.
func (m *Model) order() error {
	if err := m.Graph.order(nil); err != nil {
		return err
	}
	for n := range m.Graph.AllNodes() {
		if i := slices.IndexFunc(n.Attrs, func(a *Attr) bool { return a.Ref != "" }); i >= 0 {
			return fmt.Errorf("%v: attribute %q refers to %q outside any function; export the model again", n, n.Attrs[i].Name, n.Attrs[i].Ref)
		}
	}
	for _, f := range m.Functions {
		body := f.Body()
		if err := body.order(nil); err != nil {
			return fmt.Errorf("function %q: %w", f.Name, err)
		}
		f.Nodes = body.Nodes
	}
	return nil
}

// Body returns the function as a graph that shares its nodes.
func (f *Function) Body() *Graph {
	g := &Graph{Name: f.Name, Nodes: f.Nodes, ValueInfo: f.ValueInfo}
	for _, name := range f.Inputs {
		g.Inputs = append(g.Inputs, &ValueInfo{Name: name})
	}
	for _, name := range f.Outputs {
		g.Outputs = append(g.Outputs, &ValueInfo{Name: name})
	}
	return g
}

// scope maps the names that a graph defines to their nodes: nil for an input or initialiser.
// A name hides the same name of an outer graph.
type scope struct {
	producers map[string]*Node
	outer     *scope
}

func (s *scope) has(name string) bool {
	for ; s != nil; s = s.outer {
		if _, ok := s.producers[name]; ok {
			return true
		}
	}
	return false
}

func (g *Graph) order(outer *scope) error {
	s := &scope{map[string]*Node{}, outer}
	for _, in := range g.Inputs {
		if _, ok := s.producers[in.Name]; ok && in.Name != "" {
			return fmt.Errorf("input %q is defined twice; export the model again", in.Name)
		}
		s.producers[in.Name] = nil
	}
	for _, init := range g.Initializers {
		s.producers[init.Name] = nil
	}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			if name == "" {
				continue
			}
			if first, ok := s.producers[name]; ok {
				by := "as an input or initializer"
				if first != nil {
					by = "by " + first.String()
				}
				return fmt.Errorf("value %q is defined twice, %s and by %v; give each value its own name", name, by, n)
			}
			s.producers[name] = n
		}
	}
	for _, n := range g.Nodes {
		for _, name := range n.Inputs {
			if name != "" && !s.has(name) {
				return fmt.Errorf("%v reads %q, which no node, input or initializer defines; export the model again", n, name)
			}
		}
		for _, sub := range n.Subgraphs() {
			if err := sub.order(s); err != nil {
				return fmt.Errorf("in %v: %w", n, err)
			}
		}
	}
	for _, out := range g.Outputs {
		if !s.has(out.Name) {
			return fmt.Errorf("output %q is not defined by any node, input or initializer; export the model again", out.Name)
		}
	}
	return g.sort(s.producers)
}

// sort moves each node's producers ahead of it, and nothing else.
func (g *Graph) sort(producers map[string]*Node) error {
	const visiting, placed = 1, 2
	state := make(map[*Node]int, len(g.Nodes))
	sorted := make([]*Node, 0, len(g.Nodes))
	var path []string // the values being followed back
	var place func(n *Node) error
	place = func(n *Node) error {
		state[n] = visiting
		for _, name := range n.Reads() {
			producer := producers[name]
			if producer == nil || state[producer] == placed {
				continue
			}
			path = append(path, name)
			if state[producer] == visiting {
				return cycleError(path, producers)
			}
			if err := place(producer); err != nil {
				return err
			}
			path = path[:len(path)-1]
		}
		state[n] = placed
		sorted = append(sorted, n)
		return nil
	}
	for _, n := range g.Nodes {
		if state[n] != placed {
			if err := place(n); err != nil {
				return err
			}
		}
	}
	g.Nodes = sorted
	return nil
}

func cycleError(path []string, producers map[string]*Node) error {
	last := path[len(path)-1]
	first := slices.IndexFunc(path[:len(path)-1], func(name string) bool { return producers[name] == producers[last] })
	cycle := path[first+1:]
	var steps []string
	for _, name := range cycle[:min(len(cycle), 8)] {
		steps = append(steps, fmt.Sprintf("%q", name))
	}
	if len(cycle) > len(steps) {
		steps = append(steps, "...")
	}
	return fmt.Errorf("the graph has a cycle: %q needs %s; make a value that is fed back an input and an output, and connect them with --state",
		last, strings.Join(steps, ", which needs "))
}
