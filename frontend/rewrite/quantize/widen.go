package quantize

import (
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// widenLayers has each layer of float16 or bfloat16 compute in float32, between casts, since
// that is what the quantising operators take and give.
func widenLayers(m *onnx.Model) {
	names, constants := onnx.NewNamer(m.Graph), constantsOf(m.Graph)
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
