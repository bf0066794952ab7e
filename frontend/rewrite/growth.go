package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// This file keeps folding from making a model's file larger.

// maxGrowth is how many bytes larger than its sources a new constant may be: about a few nodes' worth.
const maxGrowth = 1 << 10

func fileBytes(elem ir.DType, count int) int { return (count*elem.Bits() + 7) / 8 }

// foldable returns the constant values that are worth storing.
func (e *editor) foldable() map[string]bool {
	foldable, sources := e.withinGrowth(nil)
	if copied := e.copiedConstants(foldable, sources); len(copied) > 0 {
		foldable, _ = e.withinGrowth(copied)
	}
	return foldable
}

// withinGrowth returns the values that are no larger than the constants that they replace, given
// some constants that stay. sources has those bytes, for each value that may be computed now.
func (e *editor) withinGrowth(staying map[string]bool) (foldable map[string]bool, sources map[string]int) {
	foldable, sources = map[string]bool{}, map[string]int{}
	for _, n := range e.graph.Nodes {
		size, computable := 0, e.isUnderstood(n) && len(n.Subgraphs()) == 0 && !isRandom(n) && !e.expandsWeights(n)
		for _, name := range n.Inputs {
			if e.constants[name] != nil && !staying[name] {
				sources[name] = e.bytesOf(name)
			}
			if bytes, ok := sources[name]; ok || staying[name] {
				size += bytes
			} else if fact := e.facts.Values[name]; fact != nil && fact.IsConstant() && !is(n, "Shape", "Size") {
				computable = false // it follows from something that must stay
			}
		}
		for _, name := range n.Outputs {
			if fact := e.facts.Values[name]; !computable || fact == nil || !fact.IsConstant() {
				continue
			}
			bytes := e.bytesOf(name)
			sources[name] = min(size, bytes)
			// These two have passes of their own, and are how a constant output is written.
			foldable[name] = bytes <= size+maxGrowth && !is(n, "Constant", "Identity")
		}
	}
	return foldable, sources
}

// bytesOf returns what a constant value takes in a file.
func (e *editor) bytesOf(name string) int {
	t, _ := e.typeOf(name)
	count, _ := t.StaticCount()
	return fileBytes(t.Elem, count)
}

// copiedConstants returns those that folding would store more than once, such as a table that is
// also read through a Transpose. It charges each folded value to its sources, by their sizes.
func (e *editor) copiedConstants(foldable map[string]bool, sources map[string]int) map[string]bool {
	needed, charged := map[string]bool{}, map[string]float64{}
	for _, out := range e.graph.Outputs {
		needed[out.Name] = true
	}
	for _, n := range slices.Backward(e.graph.Nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return needed[name] && !foldable[name] }) {
			for _, name := range n.Reads() {
				needed[name] = true
			}
			continue
		}
		cost, size := 0.0, 0
		for _, name := range n.Outputs {
			cost += charged[name]
			if needed[name] {
				cost += float64(e.bytesOf(name))
			}
		}
		for _, name := range n.Inputs {
			size += sources[name]
		}
		for _, name := range n.Inputs {
			charged[name] += cost * float64(sources[name]) / float64(max(size, 1))
		}
	}
	copied := map[string]bool{}
	for name, cost := range charged {
		if e.constants[name] != nil && cost > maxGrowth && (needed[name] || cost > float64(sources[name]+maxGrowth) || e.otherGraphReads(name)) {
			copied[name] = true
		}
	}
	return copied
}

// otherGraphReads reports whether a node of another graph than the edited one has the value as an input.
func (e *editor) otherGraphReads(name string) bool {
	for g := range e.model.Graph.Graphs() {
		if g != e.graph && slices.ContainsFunc(g.Nodes, func(n *onnx.Node) bool { return slices.Contains(n.Inputs, name) }) {
			return true
		}
	}
	return false
}
