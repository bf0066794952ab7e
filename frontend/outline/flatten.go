package outline

import (
	"slices"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// flatGraph has no functions, defines each name once, and has all of its subgraphs' constants,
// however they were spelled, as its own initialisers.
type flatGraph struct {
	*onnx.Graph
	opsets   map[string]int
	fromNode map[string]bool // the initialisers that were Constant nodes
}

func flatten(model *onnx.Model, options frontend.Options) (*flatGraph, error) {
	inlined, err := model.InlineFunctions()
	if err != nil {
		return nil, err
	}
	g := &flatGraph{inlined.Graph.Clone(), inlined.Opsets, map[string]bool{}}
	frontend.SeparateNames(g.Graph)
	var all []*onnx.Initializer
	constants := map[string]*ir.Tensor{}
	add := func(name string, t *ir.Tensor) {
		all = append(all, &onnx.Initializer{Name: name, Tensor: t})
		constants[name] = t
	}
	for sub := range g.Graphs() {
		if sub != g.Graph {
			sub.Inputs, sub.ValueInfo = sub.RunInputs(), nil
		}
		for _, init := range sub.Initializers {
			add(init.Name, init.Tensor)
		}
		sub.Initializers = nil
		sub.Nodes = slices.DeleteFunc(sub.Nodes, func(n *onnx.Node) bool {
			t, literal := valueOf(n), true
			// An exporter that finds two weights equal makes one an Identity of the other.
			if isIdentity(n) && !isOverridden(n.Inputs[0], options) {
				t, literal = constants[n.Inputs[0]], g.fromNode[n.Inputs[0]]
			}
			if t != nil {
				add(n.Outputs[0], t)
				g.fromNode[n.Outputs[0]] = literal
			}
			return t != nil
		})
	}
	g.Initializers = all
	return g, nil
}

// isOverridden reports whether --const gives a constant another value.
func isOverridden(name string, options frontend.Options) bool {
	_, given := options.Consts[name]
	return given
}

// keptValues returns the values that flags make outputs of.
func keptValues(options frontend.Options) []string {
	names := slices.Clone(options.Outputs)
	for _, state := range slices.Concat(options.States, options.StatesOnce) {
		names = append(names, state[1])
	}
	return names
}

func isIdentity(n *onnx.Node) bool {
	return n.Domain == "" && n.OpType == "Identity" && len(n.Inputs) == 1 && len(n.Outputs) == 1 && len(n.Attrs) == 0
}

// valueOf returns the tensor of a well-formed Constant node of numbers, or nil.
func valueOf(n *onnx.Node) *ir.Tensor {
	if n.Domain != "" || n.OpType != "Constant" || len(n.Attrs) != 1 || len(n.Inputs) > 0 || len(n.Outputs) != 1 || n.Outputs[0] == "" {
		return nil
	}
	switch a := n.Attrs[0]; {
	case a.Name == "value" && a.Kind == onnx.AttrTensor:
		return a.Tensor
	case a.Name == "value_float" && a.Kind == onnx.AttrFloat:
		return ir.TensorOf([]float32{a.Float})
	case a.Name == "value_floats" && a.Kind == onnx.AttrFloats:
		return ir.VectorOf(a.Floats...)
	case a.Name == "value_int" && a.Kind == onnx.AttrInt:
		return ir.TensorOf([]int64{a.Int})
	case a.Name == "value_ints" && a.Kind == onnx.AttrInts:
		return ir.VectorOf(a.Ints...)
	}
	return nil
}

// use is one input of a node.
type use struct {
	node  *onnx.Node
	index int
}

func (g *flatGraph) uses() map[string][]use {
	uses := map[string][]use{}
	for n := range g.AllNodes() {
		for i, name := range n.Inputs {
			uses[name] = append(uses[name], use{n, i})
		}
	}
	return uses
}

// named returns the values that something other than a node's input refers to by name.
func (g *flatGraph) named(options frontend.Options) map[string]bool {
	named := map[string]bool{}
	for sub := range g.Graphs() {
		for _, output := range sub.Outputs {
			named[output.Name] = true
		}
	}
	for _, name := range keptValues(options) {
		named[name] = true
	}
	for name := range options.Consts {
		named[name] = true
	}
	return named
}

func (g *flatGraph) dropUnusedConstants(options frontend.Options) {
	uses, named, unused := g.uses(), g.named(options), map[string]bool{}
	g.Initializers = slices.DeleteFunc(g.Initializers, func(init *onnx.Initializer) bool {
		unused[init.Name] = len(uses[init.Name]) == 0 && !named[init.Name]
		return unused[init.Name]
	})
	g.Inputs = slices.DeleteFunc(g.Inputs, func(input *onnx.ValueInfo) bool { return unused[input.Name] })
}

// separateVectors gives each use of a scalar or a vector its own copy. Exporters merge those that
// happen to be equal, such as biases that are still zero, and the next model may have them apart.
// A scale stays one, with its zero point: quantisers share it to say that two grids are the same.
func (g *flatGraph) separateVectors(options frontend.Options) {
	uses, named, namer := g.uses(), g.named(options), onnx.NewNamer(g.Graph)
	for _, init := range slices.Clone(g.Initializers) {
		longestAxis := slices.Max(append([]int{1}, init.Tensor.Shape...))
		if isOverridden(init.Name, options) || init.Tensor.Len() > longestAxis {
			continue
		}
		copies := map[sharers]string{}
		for _, u := range uses[init.Name] {
			group := sharersOf(u)
			switch {
			case copies[group] != "":
			case len(copies) == 0 && !named[init.Name]:
				copies[group] = init.Name
			default:
				copies[group] = namer.Fresh(init.Name)
				g.Initializers = append(g.Initializers, &onnx.Initializer{Name: copies[group], Tensor: init.Tensor})
				g.fromNode[copies[group]] = g.fromNode[init.Name]
			}
			u.node.Inputs[u.index] = copies[group]
		}
	}
}

// sharers is equal for the uses of a constant that keep one copy of it.
type sharers struct {
	use
	scale string
}

func sharersOf(u use) sharers {
	const scaleInput = 1
	switch {
	case u.node.OpType != "QuantizeLinear" && u.node.OpType != "DequantizeLinear" || u.index < scaleInput:
		return sharers{use: u}
	case u.index == scaleInput:
		return sharers{}
	}
	return sharers{scale: u.node.Inputs[scaleInput]}
}
