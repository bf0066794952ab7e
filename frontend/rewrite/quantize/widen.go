package quantize

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// widenLayers has each layer of float16 or bfloat16 compute in float32, between casts, since
// that is what the quantising operators take and give.
func widenLayers(m *onnx.Model) {
	names := onnx.NewNamer(m.Graph)
	constants, _ := weightsOf(m.Graph)
	root, widened := builder{m.Graph, names, m.Opsets[""]}, map[string]string{}
	var widenGraph func(g *onnx.Graph)
	widenGraph = func(g *onnx.Graph) {
		b, nodes := builder{g, names, root.opset}, g.Nodes
		g.Nodes = nil
		for _, n := range nodes {
			for _, body := range bodies(n) {
				widenGraph(body)
			}
			l := layerAt(n, constants)
			if l == nil || !l.weights[0].tensor.Elem.IsNarrow() {
				g.Nodes = append(g.Nodes, n)
				continue
			}
			for i, name := range n.Inputs {
				const sequenceLengths = 4 // of a recurrent layer
				switch t := constants[name]; {
				case name == "" || i == sequenceLengths || l.kind == table && i == 1:
				case t == nil:
					n.Inputs[i] = b.cast(name, ir.Float32)
				default:
					if widened[name] == "" {
						widened[name] = root.constant(name+"_float32", t.As(ir.Float32))
					}
					n.Inputs[i] = widened[name]
				}
			}
			g.Nodes = append(g.Nodes, n)
			for i, name := range n.Outputs {
				if name != "" {
					n.Outputs[i] = names.Fresh(name + "_float32")
					b.define([]string{name}, "Cast", []string{n.Outputs[i]}, onnx.IntAttr("to", int(l.weights[0].tensor.Elem)))
				}
			}
		}
	}
	widenGraph(m.Graph)
	removeUnused(m.Graph)
	nameNodes(m.Graph)
}

// narrowAgain puts back behind a Cast the weights that were so in the original, and were not quantised.
func (w *writer) narrowAgain(root *onnx.Graph) {
	const leastWeights = 1024
	if w.narrow == ir.Invalid {
		return
	}
	originals := constantsOf(w.Float.Graph)
	isInexact := func(x float32) bool { return kernels.RoundFloat(float64(x), kernels.FloatFormat(w.narrow), false) != x }
	for g := range root.Graphs() {
		b, nodes := builder{g, w.names, w.opset}, g.Nodes
		for i, init := range g.Initializers {
			t := init.Tensor
			if originals[init.Name] != t || t.Elem != ir.Float32 || t.Len() < leastWeights || slices.ContainsFunc(ir.Data[float32](t), isInexact) {
				continue
			}
			g.Initializers[i] = &onnx.Initializer{Name: w.names.Fresh(init.Name + "_" + w.narrow.String()), Tensor: t.As(w.narrow)}
			b.define([]string{init.Name}, "Cast", []string{g.Initializers[i].Name}, onnx.IntAttr("to", int(ir.Float32)))
		}
		if len(g.Nodes) > len(nodes) {
			g.Nodes = slices.Concat(g.Nodes[len(nodes):], nodes)
		}
	}
}
