package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// is reports whether n is one of these ai.onnx operators, and has a first input and output.
func is(n *onnx.Node, ops ...string) bool {
	return n.Domain == "" && slices.Contains(ops, n.OpType) && n.Input(0) != "" && len(n.Outputs) > 0 && n.Outputs[0] != ""
}

// bodies returns the subgraphs of a control-flow node. Those of other operators stay as they are.
func bodies(n *onnx.Node) []*onnx.Graph {
	if n.Domain != "" || !slices.Contains([]string{"If", "Loop", "Scan", "SequenceMap"}, n.OpType) {
		return nil
	}
	return n.Subgraphs()
}

// nodesOf lists the nodes of g in order, each after those of its bodies.
func nodesOf(g *onnx.Graph) (nodes []*onnx.Node) {
	for _, n := range g.Nodes {
		for _, body := range bodies(n) {
			nodes = append(nodes, nodesOf(body)...)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func intVector(values ...int) *ir.Tensor {
	t := ir.NewTensor(ir.Int64, len(values))
	for i, value := range values {
		t.SetInt(i, int64(value))
	}
	return t
}

func scalar(elem ir.DType, value float64) *ir.Tensor {
	t := ir.NewTensor(elem)
	t.SetFloat(0, value)
	return t
}

// helperOpset is the least opset in which added nodes are read. Those that reach a file mean
// the same in the model's own.
const helperOpset = 13

// builder adds nodes and initialisers to a graph.
type builder struct {
	graph *onnx.Graph
	names *onnx.Namer
	opset int
}

// define adds a node with the given outputs.
func (b builder) define(outputs []string, op string, inputs []string, attrs ...*onnx.Attr) {
	b.graph.Nodes = append(b.graph.Nodes, &onnx.Node{OpType: op, Opset: max(b.opset, helperOpset), Inputs: inputs, Outputs: outputs, Attrs: attrs})
}

// compute adds a node with one new output, and returns that.
func (b builder) compute(hint, op string, inputs []string, attrs ...*onnx.Attr) string {
	name := b.names.Fresh(hint)
	b.define([]string{name}, op, inputs, attrs...)
	return name
}

// stepName is the stem for values that only lead to the next node. It is short, because in a small
// model names are much of the file.
const stepName = "t"

// apply is compute for such a value.
func (b builder) apply(op string, inputs ...string) string { return b.compute(stepName, op, inputs) }

func (b builder) constant(hint string, t *ir.Tensor) string {
	name := b.names.Fresh(hint)
	b.graph.Initializers = append(b.graph.Initializers, &onnx.Initializer{Name: name, Tensor: t})
	return name
}

func (b builder) cast(x string, elem ir.DType) string {
	return b.compute(x+"_"+elem.String(), "Cast", []string{x}, onnx.IntAttr("to", int(elem)))
}

func (b builder) reshape(x string, shape ...int) string {
	return b.compute(x+"_reshaped", "Reshape", []string{x, b.constant(x+"_shape", intVector(shape...))})
}

// reduce adds a reduction other than ReduceSum, which keeps its axes.
func (b builder) reduce(op, x string, axes ...int) string {
	const axesAsInput = 18
	if b.opset >= axesAsInput {
		return b.compute(stepName, op, []string{x, b.constant("axes", intVector(axes...))})
	}
	return b.compute(stepName, op, []string{x}, onnx.IntsAttr("axes", axes...))
}

// finite returns x with zeros for NaN and the infinities.
func (b builder) finite(x string) string {
	number := func(value float64) string { return b.constant(stepName, scalar(ir.Float32, value)) }
	return b.apply("Where", b.apply("Less", b.apply("Abs", x), number(math.Inf(1))), x, number(0))
}

// removeUnused drops the nodes and initialisers that no output needs, from the bodies too.
func removeUnused(g *onnx.Graph) {
	live := map[string]bool{}
	for _, out := range g.Outputs {
		live[out.Name] = true
	}
	var kept []*onnx.Node
	for _, n := range slices.Backward(g.Nodes) {
		if len(n.Outputs) > 0 && !slices.ContainsFunc(n.Outputs, func(name string) bool { return live[name] }) {
			continue
		}
		for _, body := range bodies(n) {
			removeUnused(body)
		}
		for _, name := range n.Reads() {
			live[name] = true
		}
		kept = append(kept, n)
	}
	slices.Reverse(kept)
	g.Nodes = kept
	g.Initializers = slices.DeleteFunc(g.Initializers, func(init *onnx.Initializer) bool { return !live[init.Name] })
}

// nameNodes gives each nameless node a name of its own.
func nameNodes(g *onnx.Graph) {
	names, nodes := onnx.NewNamer(nil), nodesOf(g)
	for _, n := range nodes {
		names.Reserve(n.Name)
	}
	for _, n := range nodes {
		if n.Name == "" {
			n.Name = names.Fresh(n.OpType)
		}
	}
}

// finish has the last node added, which must have one output, stand for n.
func (b builder) finish(n *onnx.Node) {
	last := b.graph.Nodes[len(b.graph.Nodes)-1]
	last.Outputs = n.Outputs
}

// asMatMul adds a dense layer n as the product that multiply adds, and the rest of a Gemm.
func (b builder) asMatMul(n *onnx.Node, multiply func(x string) string) {
	x, y := n.Inputs[0], n.Outputs[0]
	if n.IntOr("transA", 0) != 0 {
		x = b.compute(x+"_transposed", "Transpose", []string{x})
	}
	times := func(v, attr string) string {
		if factor := n.FloatOr(attr, 1); factor != 1 {
			return b.compute(y+"_scaled", "Mul", []string{v, b.constant(y+"_"+attr, scalar(ir.Float32, float64(factor)))})
		}
		return v
	}
	sums := times(multiply(x), "alpha")
	if bias := n.Input(2); bias != "" {
		b.compute(y, "Add", []string{sums, times(bias, "beta")})
	}
	b.finish(n)
}

// computeAs is compute for the node that takes over n's name and doc string.
func (b builder) computeAs(n *onnx.Node, op string, inputs []string, attrs ...*onnx.Attr) string {
	result := b.compute(n.Outputs[0]+"_"+op, op, inputs, attrs...)
	added := b.graph.Nodes[len(b.graph.Nodes)-1]
	added.Name, added.Doc, added.Metadata = n.Name, n.Doc, n.Metadata
	return result
}

// declaredTypes returns the types of the values that are not constants, where they are known.
func declaredTypes(root *onnx.Graph) map[string]*onnx.Type {
	types := map[string]*onnx.Type{}
	for g := range root.Graphs() {
		for _, v := range slices.Concat(g.Inputs, g.ValueInfo, g.Outputs) {
			types[v.Name] = v.Type
		}
	}
	return types
}
