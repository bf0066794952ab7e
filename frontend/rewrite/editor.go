package rewrite

import (
	"fmt"
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// A rule looks at a node and the nodes before it. If it returns true, it has given each of
// the node's used outputs another definition, and the node is dropped.
//
// A name never changes its value, so what inference found stays true while rules run.
type rule func(e *editor, n *onnx.Node) bool

// editor rebuilds one graph, node by node.
type editor struct {
	*optimizer
	graph     *onnx.Graph
	nodes     []*onnx.Node          // the new list so far
	producers map[string]*onnx.Node // of the values in that list
	uses      map[string]int        // by live nodes, old and new, and by the graph's outputs
	fixed     map[string]bool       // names that must go on existing
	aliases   map[string]string     // for dropped values, an earlier one that is equal
	renames   map[string]string     // values that take over an output's name at the end
	small     map[string]string     // the graph's first small constant with each content
	seen      map[string]*onnx.Node // for mergeCommon
}

func (o *optimizer) edit(g *onnx.Graph) *editor {
	e := &editor{
		optimizer: o, graph: g, producers: map[string]*onnx.Node{}, uses: map[string]int{}, fixed: maps.Clone(o.pinned),
		aliases: map[string]string{}, renames: map[string]string{}, small: map[string]string{}, seen: map[string]*onnx.Node{},
	}
	for _, n := range g.Nodes {
		for _, name := range n.Reads() {
			e.uses[name]++
		}
	}
	for _, out := range g.Outputs {
		e.uses[out.Name]++
		e.fixed[out.Name] = true
	}
	for _, init := range slices.Backward(g.Initializers) {
		if key := contentKey(init.Tensor); key != "" {
			e.small[key] = init.Name
		}
	}
	return e
}

// apply runs a rule over the graph and returns how often it fired.
func (e *editor) apply(r rule) (fired int) {
	for _, n := range e.graph.Nodes {
		renameReads(n, e.aliases)
		if e.isUnderstood(n) && r(e, n) {
			e.release(n)
			fired++
		} else {
			e.keep(n)
		}
	}
	e.graph.Nodes = e.nodes
	renameValues(e.graph, e.renames)
	return fired
}

func (e *editor) keep(n *onnx.Node) {
	e.nodes = append(e.nodes, n)
	for _, name := range n.Outputs {
		e.producers[name] = n
	}
	delete(e.producers, "")
}

// release stops counting what a dropped node read, and what only it kept alive.
func (e *editor) release(n *onnx.Node) {
	for _, name := range n.Reads() {
		e.uses[name]--
		if p := e.producers[name]; p != nil && !slices.ContainsFunc(p.Outputs, e.isUsed) {
			e.release(p)
		}
	}
}

func (e *editor) isUsed(name string) bool { return e.uses[name] > 0 }

// emit adds a new node.
func (e *editor) emit(n *onnx.Node) {
	for _, name := range n.Reads() {
		e.uses[name]++
	}
	e.keep(n)
}

// replace emits an operator that computes n's first output, under n's name and doc string.
func (e *editor) replace(n *onnx.Node, op string, inputs []string, attrs ...*onnx.Attr) bool {
	e.emit(&onnx.Node{
		Name: n.Name, OpType: op, Opset: e.opset, Inputs: inputs, Outputs: []string{n.Outputs[0]}, Attrs: attrs,
		Doc: n.Doc, Metadata: n.Metadata,
	})
	return true
}

// absorb returns a copy of producer that computes n's first output, to be changed and emitted.
func absorb(producer, n *onnx.Node) *onnx.Node {
	fused := producer.Clone()
	fused.Outputs = []string{n.Outputs[0]}
	if fused.Doc == "" {
		fused.Doc = n.Doc
	}
	return fused
}

// compute emits an operator with one new output, and returns that.
func (e *editor) compute(hint, op string, inputs []string, attrs ...*onnx.Attr) string {
	name := e.names.Fresh(hint)
	e.emit(&onnx.Node{OpType: op, Opset: e.opset, Inputs: inputs, Outputs: []string{name}, Attrs: attrs})
	return name
}

// equate defines name as the earlier value from.
func (e *editor) equate(name, from string) {
	switch {
	case !e.isUsed(name):
	case e.fixed[name]:
		e.emit(&onnx.Node{OpType: "Identity", Opset: e.opset, Inputs: []string{from}, Outputs: []string{name}})
	default:
		e.aliases[name] = from
		e.uses[from] += e.uses[name]
	}
}

// forward is the result of a rule that finds n's first output to be the value from.
func (e *editor) forward(n *onnx.Node, from string) bool {
	name := n.Outputs[0]
	if from == "" || slices.ContainsFunc(n.Outputs[1:], e.isUsed) {
		return false
	}
	if n.OpType != "Identity" || !e.fixed[name] {
		e.equate(name, from)
		return true
	}
	// An Identity that names an output can go only if its input can take that name.
	if e.producers[from] == nil || e.fixed[from] {
		return false
	}
	e.renames[from], e.fixed[from] = name, true
	e.uses[from]++
	return true
}

// contentKey identifies a small constant by its type and elements; it is "" for others.
func contentKey(t *ir.Tensor) string {
	if t == nil || t.Elem == ir.String || t.Len() > 64 {
		return ""
	}
	return fmt.Sprint(t.Elem, t.Shape, string(t.Bytes()))
}

// constant returns the name of an initialiser that holds t.
func (e *editor) constant(hint string, t *ir.Tensor) string {
	if e.inFunction { // a function has no initialisers
		return e.compute(hint, "Constant", nil, &onnx.Attr{Name: "value", Kind: onnx.AttrTensor, Tensor: t})
	}
	if name, ok := e.small[contentKey(t)]; ok {
		return name
	}
	name := e.names.Fresh(hint)
	e.initialize(name, t)
	return name
}

func (e *editor) initialize(name string, t *ir.Tensor) {
	e.graph.Initializers = append(e.graph.Initializers, &onnx.Initializer{Name: name, Tensor: t})
	e.constants[name] = t
	if key := contentKey(t); key != "" {
		e.small[key] = name
	}
}

// define makes an existing name a constant. An output goes through an Identity, because some
// runtimes want a node behind every output.
func (e *editor) define(name string, t *ir.Tensor) {
	if _, repeated := e.small[contentKey(t)]; repeated || e.fixed[name] {
		e.equate(name, e.constant(name+"_value", t))
	} else {
		e.initialize(name, t)
	}
}

// isUnderstood reports whether rules may touch n: it is an ai.onnx operator that onnxc has,
// and that inference did not reject.
func (o *optimizer) isUnderstood(n *onnx.Node) bool {
	return o.isStandard(n) && slices.ContainsFunc(n.Outputs, func(name string) bool { return name != "" }) &&
		frontend.Supports(n) && o.rejection(n) == nil
}

func (o *optimizer) isStandard(n *onnx.Node) bool { return n.Domain == "" && !o.functions[n.Callee()] }
