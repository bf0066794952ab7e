package frontend

import (
	"errors"
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// prepare returns a copy of the model's graph that is ready to lower: functions inlined,
// options applied, unused nodes dropped, every name defined once across all subgraphs,
// and Inputs listing only what the caller supplies.
func prepare(model *onnx.Model, options Options) (*onnx.Graph, error) {
	model, err := model.InlineFunctions()
	if err != nil {
		return nil, err
	}
	model, err = Specialize(model, options)
	if err != nil {
		return nil, err
	}
	g := model.Graph
	if len(g.Outputs) == 0 {
		return nil, errors.New("the model has no outputs; name the values to compute with --output")
	}
	g.Inputs = g.RunInputs()
	if err := options.checkPortNames(g); err != nil {
		return nil, err
	}
	dropUnused(g)
	SeparateNames(g)
	return g, nil
}

// SeparateNames renames values in the subgraphs of g, so that each name is defined once in all.
func SeparateNames(g *onnx.Graph) {
	separateNames(g, g.Defined(), map[string]string{}, onnx.NewNamer(g))
}

func dropUnused(g *onnx.Graph) {
	needed := map[string]bool{}
	for _, output := range g.Outputs {
		needed[output.Name] = true
	}
	isNeeded := func(name string) bool { return needed[name] }
	for i, n := range slices.Backward(g.Nodes) {
		if !slices.ContainsFunc(n.Outputs, isNeeded) {
			g.Nodes[i] = nil
			continue
		}
		for _, sub := range n.Subgraphs() {
			dropUnused(sub)
		}
		for _, name := range n.Reads() {
			needed[name] = true
		}
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *onnx.Node) bool { return n == nil })
}

// separateNames applies renamed to g, and renames what its subgraphs define where the name is taken.
func separateNames(g *onnx.Graph, taken map[string]bool, renamed map[string]string, namer *onnx.Namer) {
	rename := func(name *string) {
		if fresh, ok := renamed[*name]; ok {
			*name = fresh
		}
	}
	for _, v := range slices.Concat(g.Inputs, g.Outputs) {
		rename(&v.Name)
	}
	for _, init := range g.Initializers {
		rename(&init.Name)
	}
	for _, n := range g.Nodes {
		for _, names := range [][]string{n.Inputs, n.Outputs} {
			for i := range names {
				rename(&names[i])
			}
		}
		for _, sub := range n.Subgraphs() {
			inner := maps.Clone(renamed)
			for _, name := range slices.Sorted(maps.Keys(sub.Defined())) {
				if taken[name] {
					inner[name] = namer.Fresh(name)
				}
				taken[name] = true
			}
			separateNames(sub, taken, inner, namer)
		}
	}
}
