package quantize

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// flow is who reads each value of the float model.
type flow struct {
	nodes     []*onnx.Node
	producers map[string]*onnx.Node
	readers   map[string][]*onnx.Node
	escapes   map[string]bool // an output of a graph, or captured by a body
	feeds     map[string]bool // some layer's input depends on it
	follows   map[string]bool // it depends on some layer's result
	droppable map[string]bool // the outputs need not depend on each of its elements, as on padding
}

// newFlow takes the layers that feeds and follows are about.
func newFlow(root *onnx.Graph, layers []*Layer) *flow {
	layerOf := map[*onnx.Node]*Layer{}
	for _, l := range layers {
		layerOf[l.node] = l
	}
	f := &flow{
		nodes: nodesOf(root), producers: map[string]*onnx.Node{}, readers: map[string][]*onnx.Node{},
		escapes: map[string]bool{}, follows: map[string]bool{},
	}
	var layerInputs, selectedFrom []string
	for g := range root.Graphs() {
		for _, out := range g.Outputs {
			f.escapes[out.Name] = true
			if g != root {
				selectedFrom = append(selectedFrom, out.Name)
			}
		}
		for _, name := range g.Captures() {
			f.escapes[name] = true
		}
	}
	for _, n := range f.nodes {
		l := layerOf[n]
		follows := l != nil || readsElements(n) && anyOf(n.Reads(), f.follows)
		for _, name := range n.Outputs {
			f.producers[name], f.follows[name] = n, follows
		}
		for _, name := range n.Inputs {
			if name != "" && readsElements(n) {
				f.readers[name] = append(f.readers[name], n)
			}
		}
		if l != nil && l.takesBytes() {
			layerInputs = append(layerInputs, n.Inputs...)
		}
		if selects(n) {
			selectedFrom = append(selectedFrom, n.Inputs...)
		}
	}
	delete(f.follows, "")
	f.feeds, f.droppable = f.upstream(layerInputs, readsElements), f.upstream(selectedFrom, readsElements)
	return f
}

func anyOf(names []string, set map[string]bool) bool {
	return slices.ContainsFunc(names, func(name string) bool { return set[name] })
}

func readsElements(n *onnx.Node) bool { return !is(n, "Shape", "Size") }

// selects reports whether n may leave elements of an input out of its results.
func selects(n *onnx.Node) bool {
	return n.Domain != "" || bodies(n) != nil || is(n, "Where", "IsNaN", "IsInf", "Slice", "Split", "Compress", "Trilu",
		"Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND", "LSTM", "GRU", "RNN", "Attention")
}

// upstream returns the values, and those that reach them through such nodes as pass.
func (f *flow) upstream(values []string, passes func(*onnx.Node) bool) map[string]bool {
	found := map[string]bool{}
	add := func(names []string) {
		for _, name := range names {
			found[name] = name != ""
		}
	}
	add(values)
	for _, n := range slices.Backward(f.nodes) {
		if anyOf(n.Outputs, found) && passes(n) {
			add(n.Inputs)
		}
	}
	return found
}

// activated returns n's result or, if only a Relu or a Clip reads that, the latter's.
func (f *flow) activated(n *onnx.Node) string {
	y := n.Outputs[0]
	if readers := f.readers[y]; len(readers) == 1 && !f.escapes[y] && is(readers[0], "Relu", "Clip") && readers[0].Inputs[0] == y {
		return readers[0].Outputs[0]
	}
	return y
}

// moves reports whether n only rearranges, repeats or leaves out elements of its first input.
func moves(n *onnx.Node) bool {
	return is(n, "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "DepthToSpace", "SpaceToDepth",
		"Slice", "Split", "Expand", "Tile", "Gather", "GatherElements", "GatherND")
}

// squares reports whether n takes the magnitudes of its input, or a power of them.
func squares(n *onnx.Node) bool {
	return is(n, "Abs", "Pow", "ReduceL1", "ReduceL2", "ReduceSumSquare") || is(n, "Mul") && n.Input(0) == n.Input(1)
}

// keepsMagnitudes reports whether n's results are near zero where its inputs are, so that a reader
// that magnifies small results magnifies small inputs too.
func keepsMagnitudes(n *onnx.Node) bool {
	return !squares(n) && (moves(n) || is(n, "Add", "Sum", "Mul", "Div", "Neg", "Sqrt", "Max", "Clip", "Concat", "Pad", "Cast", "ReduceSum", "ReduceMean", "AveragePool"))
}
