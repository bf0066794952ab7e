package outline

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/gelu"
)

// classifier tells weights from the constants that belong to the graph, by what reads them.
// A mistake never changes a result: code that cannot see a constant is slower, and a model
// that differs in one of the graph's is refused.
type classifier struct {
	uses      map[string][]use
	producers map[string]*onnx.Node
	constants map[string]*ir.Tensor
	fixed     map[string]bool // they decide sizes, or a flag sets them
	literals  map[string]bool // single numbers that the exporter tells apart from its weights
}

// mostSizes is the most elements of a constant that is taken for sizes, axes or their scales.
const mostSizes = 16

func newClassifier(g *flatGraph, options frontend.Options) *classifier {
	c := &classifier{uses: g.uses(), producers: map[string]*onnx.Node{}, constants: map[string]*ir.Tensor{}, fixed: map[string]bool{}}
	for n := range g.AllNodes() {
		for _, name := range n.Outputs {
			c.producers[name] = n
		}
	}
	for _, init := range g.Initializers {
		c.constants[init.Name] = init.Tensor
		// Some exporters put their weights in Constant nodes too.
		if !g.fromNode[init.Name] && init.Tensor.Elem != ir.Int64 {
			c.literals = g.fromNode
		}
	}
	for name := range options.Consts {
		c.fixed[name] = true
	}
	c.fixSizes(g.Graph, map[string]bool{})
	for n := range g.AllNodes() {
		c.fixGelu(n)
	}
	return c
}

func (c *classifier) isWeight(init *onnx.Initializer) bool {
	t, readers := init.Tensor, c.readers(init.Name)
	switch {
	case c.fixed[init.Name] || t.Len() == 0 || !t.Elem.IsNumber():
		return false
	case t.Elem == ir.Int64 && t.Len() <= mostSizes:
		return false
	case slices.ContainsFunc(readers, isLayerInput):
		return true
	case t.Elem.IsInteger():
		isTable := slices.ContainsFunc(readers, func(u use) bool { return u.node.OpType == "Gather" && u.index == 0 })
		return t.Elem.Size() == 1 && t.Len() > 1 || isTable && t.Len() > mostSizes
	case t.Len() > 1:
		return true
	}
	return !c.literals[init.Name] && !slices.ContainsFunc(readers, takesLiteral)
}

// readers returns the uses of a value, looking through nodes that only convert or rearrange it.
func (c *classifier) readers(name string) []use {
	var readers []use
	for _, u := range c.uses[name] {
		switch u.node.OpType {
		case "Cast", "CastLike", "Expand", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze":
			if u.index == 0 && len(u.node.Outputs) == 1 && u.node.Outputs[0] != "" {
				readers = append(readers, c.readers(u.node.Outputs[0])...)
			}
		default:
			readers = append(readers, u)
		}
	}
	return readers
}

// isLayerInput reports whether a use is by an operator whose constants are learned or calibrated.
func isLayerInput(u use) bool {
	op := u.node.OpType
	return strings.HasPrefix(op, "Q") || slices.ContainsFunc([]string{"Conv", "Gemm", "MatMul", "Normalization", "PRelu", "Quantize", "Dequantize"},
		func(part string) bool { return strings.Contains(op, part) })
}

// takesLiteral reports whether a single number in this place is part of a formula.
func takesLiteral(u use) bool {
	switch u.node.OpType {
	case "Dropout", "Equal", "Pad", "Where":
		return true
	case "Pow":
		return u.index == 1
	}
	return false
}

// fixSizes marks the small constants that sizes are computed from, and adds to static the values
// of g that depend on no input's elements.
func (c *classifier) fixSizes(g *onnx.Graph, static map[string]bool) {
	isStatic := func(name string) bool { return name == "" || static[name] || c.constants[name] != nil }
	var fix func(name string)
	fix = func(name string) {
		if c.fixed[name] || !isStatic(name) {
			return
		}
		if t := c.constants[name]; t != nil {
			c.fixed[name] = t.Len() <= mostSizes
			return
		}
		c.fixed[name] = true
		if n := c.producers[name]; n != nil && !readsOnlyShape(n) {
			for _, input := range n.Inputs {
				fix(input)
			}
		}
	}
	for _, n := range g.Nodes {
		for _, sub := range n.Subgraphs() {
			c.fixSizes(sub, static)
		}
		allStatic := len(n.Subgraphs()) == 0 && !slices.ContainsFunc(n.Inputs, func(name string) bool { return !isStatic(name) })
		for _, name := range n.Outputs {
			static[name] = allStatic || readsOnlyShape(n)
		}
		for _, name := range sizeInputs(n, allStatic) {
			fix(name)
		}
	}
}

func readsOnlyShape(n *onnx.Node) bool { return n.OpType == "Shape" || n.OpType == "Size" }

// sizeInputs returns the inputs through which fractions can become sizes or choose a branch.
func sizeInputs(n *onnx.Node, allStatic bool) []string {
	switch n.OpType {
	case "Resize", "Upsample", "OneHot":
		return n.Inputs[min(1, len(n.Inputs)):]
	case "If", "MelWeightMatrix", "Range":
		return n.Inputs
	case "Cast":
		if to := n.Attr("to"); allStatic && to != nil && to.Int == int64(ir.Int64) {
			return n.Inputs
		}
	}
	return nil
}

// fixGelu marks the numbers of a GELU that ends at n, so that kernels can still recognise it.
func (c *classifier) fixGelu(n *onnx.Node) {
	producer := func(name string) *onnx.Node { return c.producers[name] }
	match, _ := gelu.Find(onnx.Arithmetic{Producer: producer, Constants: c.constants}, nameAt(n.Outputs, 0))
	for _, name := range match.Numbers {
		c.fixed[name] = true
	}
}

// learnedAttributes has the attributes in which classical models keep weights that lowering does not read.
var learnedAttributes = map[string][]string{
	"LinearClassifier": {"coefficients", "intercepts"},
	"LinearRegressor":  {"coefficients", "intercepts"},
	"Scaler":           {"offset", "scale"},
}

// attributeWeights returns the weights in an attribute of n, or nil.
func attributeWeights(n *onnx.Node, a *onnx.Attr) *ir.Tensor {
	if n.Domain != "ai.onnx.ml" || a.Kind != onnx.AttrFloats || len(a.Floats) == 0 || !slices.Contains(learnedAttributes[n.OpType], a.Name) {
		return nil
	}
	return ir.VectorOf(a.Floats...)
}
