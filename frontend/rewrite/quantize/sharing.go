package quantize

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// A weight is stored once, however it is read. The layers that share it are quantised together.
// One of them owns it, and those that read it alike, or as the twin of a table, read its codes.
// It is lent to every other reader, widened and under its old name.

// weightsOf returns the constants, and the matrices that a Transpose makes of them. sources has
// the constant for each of those.
func weightsOf(root *onnx.Graph) (constants map[string]*ir.Tensor, sources map[string]string) {
	stored := constantsOf(root)
	constants, sources = maps.Clone(stored), map[string]string{}
	for _, n := range nodesOf(root) {
		t, perm := stored[n.Input(0)], n.Attr("perm")
		if is(n, "Transpose") && t != nil && len(t.Shape) == 2 && (perm == nil || slices.Equal(perm.Ints, []int64{1, 0})) {
			constants[n.Outputs[0]], sources[n.Outputs[0]] = t.Strided(0, []int{1, t.Shape[1]}, []int{t.Shape[1], t.Shape[0]}), n.Inputs[0]
		}
	}
	return constants, sources
}

// groupSharers sets each layer's sharers.
func groupSharers(layers []*Layer) {
	groups := map[string][]*Layer{}
	for _, l := range layers {
		if source := l.weights[0].source; l.kind == table {
			groups[source] = slices.Insert(groups[source], 0, l)
		} else {
			groups[source] = append(groups[source], l)
		}
	}
	for _, l := range layers {
		l.sharers = groups[l.weights[0].source]
	}
}

// Owners returns one layer of each group that shares a weight. Choosing it chooses the group.
func (q *Quantizer) Owners() []*Layer {
	return slices.DeleteFunc(slices.Clone(q.Layers), func(l *Layer) bool { return l.Owner() != l })
}

// Owner returns the layer in whose form l's weight is stored.
func (l *Layer) Owner() *Layer { return l.sharers[0] }

// findBorrowers marks the layers that cannot read their owner's codes.
func findBorrowers(layers []*Layer) {
	for _, l := range layers {
		w, owned := l.weights[0], l.Owner().weights[0]
		readsAlike := l.kind == l.Owner().kind && w.name == owned.name && w.axis == owned.axis
		if !readsAlike && w.twin == nil {
			l.kind, l.borrows = other, true
		}
	}
}

// needsWidened reports whether something reads a weight, or its transpose, that cannot read the owner's codes.
func (q *Quantizer) needsWidened(name string, owner *Layer) bool {
	return slices.ContainsFunc(q.flow.readers[name], func(n *onnx.Node) bool {
		if is(n, "Transpose") && !q.flow.escapes[n.Outputs[0]] {
			return q.needsWidened(n.Outputs[0], owner)
		}
		l := q.layerOf[n]
		return l == nil || l.Owner() != owner || l.borrows || l.weights[0].name != name
	})
}

// lendWeights replaces each initialiser of the graph that is lent by nodes that widen its codes.
func (w *writer) lendWeights() {
	for i, l := range w.Layers {
		wt := l.weights[0]
		if !l.lends || !w.chosen[l] {
			continue
		}
		at := slices.IndexFunc(w.graph.Initializers, func(init *onnx.Initializer) bool { return init.Name == wt.source })
		if at < 0 {
			continue
		}
		widened := w.widened(l, wt)
		if wt.name != wt.source {
			widened = w.apply("Transpose", widened)
		}
		exact := &onnx.Initializer{Name: w.names.Fresh(wt.source + "_exact"), Tensor: w.graph.Initializers[at].Tensor}
		w.graph.Initializers[at] = exact
		if w.switches != nil {
			widened = w.apply("Where", w.switchAt(i), widened, exact.Name)
		}
		w.define([]string{wt.source}, "Identity", []string{widened})
	}
}

// findTwins pairs each matrix with an embedding table that has the same channels.
func findTwins(layers []*Layer) {
	for _, embedding := range layers {
		if embedding.kind != table || embedding.Owner() != embedding {
			continue
		}
		for _, l := range layers {
			if l.kind == dense && sameChannels(l.weights[0], embedding.weights[0]) {
				l.weights[0].twin = embedding.weights[0]
				embedding.isTied = true
			}
		}
	}
}

func sameChannels(a, b *weight) bool {
	if a.channels() != b.channels() || a.depth() != b.depth() {
		return false
	}
	first, second := make([]float32, a.depth()), make([]float32, a.depth())
	for c := range a.channels() {
		if !slices.Equal(a.channel(c, first), b.channel(c, second)) {
			return false
		}
	}
	return true
}
