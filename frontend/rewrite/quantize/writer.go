package quantize

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// writer copies one graph of the float model, with layers in their quantised forms.
type writer struct {
	*Quantizer
	builder
	outer *writer
	made  map[purpose][]string // the values of this graph that several nodes may read

	chosen       Choice
	onGrid       map[string]bool
	switches     *Switchable // if not nil, chosen and onGrid are the most that a run may ask for
	roundsBlocks bool        // 4-bit products round their inputs; see AsInONNXRuntime
}

// purpose identifies what was made from a value.
type purpose struct {
	source, form string
	axis         int
}

func (q *Quantizer) newWriter(choice Choice) *writer {
	b := builder{names: onnx.NewNamer(q.Float.Graph), opset: q.Float.Opsets[""]}
	return &writer{Quantizer: q, builder: b, chosen: choice, onGrid: q.valuesOnGrid(choice)}
}

func (w *writer) model() *onnx.Model {
	m := *w.Float
	m.Graph = w.write(m.Graph)
	removeUnused(m.Graph)
	w.narrowAgain(m.Graph)
	nameNodes(m.Graph)
	return &m
}

func (w *writer) write(source *onnx.Graph) *onnx.Graph {
	w.graph, w.made = new(*source), map[purpose][]string{}
	w.graph.Nodes, w.graph.Initializers = nil, slices.Clone(source.Initializers)
	w.lendWeights()
	for _, n := range source.Nodes {
		switch l := cmp.Or(w.layerOf[n], w.units[n]); {
		case !w.chosen[l]:
			w.add(w.copyOf(n))
		case w.switches != nil:
			w.switchedNode(l, n)
		default:
			w.quantizedNode(n, n.Clone())
		}
	}
	return w.graph
}

func (w *writer) add(n *onnx.Node) { w.graph.Nodes = append(w.graph.Nodes, n) }

// copyOf returns a node that is not itself quantised, with its bodies written.
func (w *writer) copyOf(source *onnx.Node) *onnx.Node {
	n := source.Clone()
	for i, name := range n.Inputs {
		if w.onGrid[name] && readsElements(n) {
			n.Inputs[i] = w.readOnGrid(name)
		}
	}
	w.leaveUnits(n)
	for i, a := range source.Attrs {
		if a.Graph != nil && bodies(source) != nil {
			inner := *w
			inner.outer = w
			n.Attrs[i].Graph = inner.write(a.Graph)
		}
	}
	return n
}

// quantizedNode adds the quantised form of a layer or of another unit. It is given a copy of source, whose outputs it defines.
func (w *writer) quantizedNode(source, n *onnx.Node) {
	if l := w.layerOf[source]; l != nil {
		w.layer(l, n)
	} else {
		w.unit(source, n)
	}
}

func (w *writer) layer(l *Layer, n *onnx.Node) {
	_, hasRange := w.grids[n.Input(0)]
	switch {
	case l.borrows:
		w.add(n)
	case w.Options.For == QNN && w.fitsUnit(l):
		w.layerUnit(l, n)
	case l.kind == table:
		w.table(l, n)
	case l.kind == dense && w.inBlocks(l):
		w.blockedProduct(l, n)
	case w.Options.Static && w.Options.For != QNN && l.takesBytes() && hasRange:
		w.add(w.staticLayer(l, n))
	case w.Options.To == Int8 && !w.Options.Static && suitsDynamic(l):
		w.dynamicLayer(l, n)
	default:
		w.leaveUnits(n)
		for _, wt := range l.weights {
			n.Inputs[wt.input] = w.widened(l, wt)
		}
		w.add(n)
	}
}

// once returns what build has made for the purpose in this graph, and calls it if need be.
func (w *writer) once(p purpose, build func() []string) []string {
	if w.made[p] == nil {
		w.made[p] = build()
	}
	return w.made[p]
}

// store is once for a constant that stands for a weight. It lies in the graph that had the weight.
func (w *writer) store(p purpose, build func() *ir.Tensor) string {
	owner := w
	for owner.outer != nil && !slices.ContainsFunc(owner.graph.Initializers, func(init *onnx.Initializer) bool { return init.Name == p.source }) {
		owner = owner.outer
	}
	return owner.storeHere(p, build)
}

func (w *writer) storeHere(p purpose, build func() *ir.Tensor) string {
	return w.once(p, func() []string { return []string{w.constant(p.source+"_"+p.form, build())} })[0]
}

// number returns a scalar that the nodes of this graph share.
func (w *writer) number(elem ir.DType, value float64) string {
	return w.once(purpose{source: fmt.Sprint(value), form: "number " + elem.String()}, func() []string {
		return []string{w.constant(stepName, scalar(elem, value))}
	})[0]
}

// storeWeight is store for the elements of a weight, which build makes in the shape of the
// weight that it is given. One with a twin reads the twin's.
func (w *writer) storeWeight(wt *weight, form string, build func(*weight) *ir.Tensor) string {
	if wt.twin == nil {
		return w.store(purpose{wt.name, form, wt.axis}, func() *ir.Tensor { return build(wt) })
	}
	rows := w.storeWeight(wt.twin, form, build)
	if wt.axis == 0 {
		return rows
	}
	return w.compute(wt.name+"_"+form, "Transpose", []string{rows})
}
