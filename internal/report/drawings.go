package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// originName is what the compiler calls a node.
func originName(n *onnx.Node) string {
	if n.Name == "" && len(n.Outputs) > 0 {
		return n.Outputs[0]
	}
	return n.Name
}

// onnxDrawer draws a model whose functions are inlined. Constants appear only in the details
// of what reads them, and the nodes of a subgraph lead into the node that holds it.
type onnxDrawer struct {
	drawing
	customOps map[string]string
	types     map[string]*onnx.Type
	// names gives, for a value, the name of the original model's node that computes it.
	names map[string]string
}

// drawONNX draws the model's graph, or one that was made from it.
func (r *Report) drawONNX(g *onnx.Graph) *drawing {
	d := onnxDrawer{customOps: r.options.CustomOps, types: map[string]*onnx.Type{}, names: map[string]string{}}
	for n := range r.inlined.Graph.AllNodes() {
		for _, name := range n.Outputs {
			d.names[name] = originName(n)
		}
	}
	for sub := range g.Graphs() {
		for _, v := range slices.Concat(sub.ValueInfo, sub.Outputs, sub.Inputs) {
			d.types[v.Name] = v.Type
		}
		for _, init := range sub.Initializers {
			d.types[init.Name] = onnx.TypeOf(init.Tensor)
		}
	}
	makers := map[string]*box{}
	for _, in := range g.RunInputs() {
		makers[in.Name] = d.add(portBox("input", in.Name, in.Type.String()))
	}
	d.nodes(g, makers, "")
	for _, out := range g.Outputs {
		d.add(portBox("output", out.Name, out.Type.String()), makers[out.Name])
	}
	d.layOut()
	return &d.drawing
}

func portBox(role, name, typeText string) *box {
	return &box{Kind: "port", Label: name, Caption: typeText, Details: [][2]string{{role, name}, {"type", typeText}}}
}

func (d *onnxDrawer) nodes(g *onnx.Graph, makers map[string]*box, inside string) {
	for _, n := range g.Nodes {
		if n.OpType == "Constant" && n.Domain == "" && len(n.Outputs) == 1 {
			if a := n.Attr("value"); a != nil && a.Tensor != nil {
				d.types[n.Outputs[0]] = onnx.TypeOf(a.Tensor)
			}
			continue
		}
		b := &box{Kind: "node", Label: n.OpType, Caption: originName(n), Nodes: []string{originName(n)}}
		b.Details = [][2]string{{"node", originName(n)}, {"operator", fmt.Sprintf("%s, opset %d of %s", n.OpType, n.Opset, domainName(n.Domain))}}
		if op := operatorOf(n); !op.Supported && d.customOps[op.FullName()] == "" {
			b.Kind = "unsupported"
		}
		if inside != "" {
			b.Details = append(b.Details, [2]string{"inside", inside})
		}
		var sources []*box
		for _, name := range n.Inputs {
			sources = append(sources, makers[name])
			d.describe(b, "input", name)
		}
		for _, a := range n.Attrs {
			b.Details = append(b.Details, [2]string{a.Name, a.Summary()})
			if a.Graph != nil {
				inner := maps.Clone(makers)
				for name := range a.Graph.Defined() {
					delete(inner, name)
				}
				d.nodes(a.Graph, inner, a.Name+" of "+originName(n))
				for _, out := range a.Graph.Outputs {
					sources = append(sources, inner[out.Name])
				}
			}
		}
		for _, name := range n.Outputs {
			d.describe(b, "output", name)
			if origin, ok := d.names[name]; ok && !slices.Contains(b.Nodes, origin) {
				b.Nodes = append(b.Nodes, origin)
			}
			makers[name] = b
		}
		delete(makers, "") // the empty name stands for an input or output that is left out
		d.add(b, sources...)
	}
}

func (d *onnxDrawer) describe(b *box, role, name string) {
	if t := d.types[name]; t != nil {
		name += ": " + t.String()
	}
	if name != "" {
		b.Details = append(b.Details, [2]string{role, name})
	}
}

// programDrawer draws the compiled program: a box for each node that runs kernels or branches.
// Other nodes, such as views, pass on where their inputs come from.
type programDrawer struct {
	drawing
	program *ir.Program
	steps   []step
	stepsOf map[*ir.Node][]int
	sources map[*ir.Value][]*box
}

func (r *Report) drawProgram() *drawing {
	p, steps := r.plan.Program, r.steps
	d := programDrawer{program: p, steps: steps, stepsOf: map[*ir.Node][]int{}, sources: map[*ir.Value][]*box{}}
	for i, s := range steps {
		d.stepsOf[s.source.Node] = append(d.stepsOf[s.source.Node], i)
	}
	params := p.Body.Params
	for _, port := range p.Inputs {
		b := d.add(portBox("input", port.Name, typeOfPort(r.Inputs, port.Name)))
		for _, v := range params[:port.Width()] {
			d.sources[v] = []*box{b}
		}
		params = params[port.Width():]
	}
	d.region(p.Body)
	results := p.Body.Results
	for _, port := range p.Outputs {
		d.add(portBox("output", port.Name, typeOfPort(r.Outputs, port.Name)), d.sourcesOf(results[:port.Width()])...)
		results = results[port.Width():]
	}
	d.layOut()
	return &d.drawing
}

func (d *programDrawer) typeText(v *ir.Value) string {
	return typeText(v.Elem, v.Shape, d.program.SymbolNames)
}

func (d *programDrawer) sourcesOf(values []*ir.Value) (boxes []*box) {
	for _, v := range values {
		for _, b := range d.sources[v] {
			if !slices.Contains(boxes, b) {
				boxes = append(boxes, b)
			}
		}
	}
	return boxes
}

func (d *programDrawer) region(r *ir.Region) {
	for _, n := range r.Nodes {
		sources := d.sourcesOf(n.Inputs)
		for _, inner := range n.Regions {
			for _, v := range inner.Params {
				d.sources[v] = d.sourcesOf(n.Inputs)
			}
			d.region(inner)
			sources = append(sources, d.sourcesOf(inner.Results)...)
		}
		if len(d.stepsOf[n]) > 0 || len(n.Regions) > 0 {
			sources = []*box{d.add(d.box(n), sources...)}
		}
		for _, v := range n.Outputs {
			d.sources[v] = sources
		}
	}
}

func (d *programDrawer) box(n *ir.Node) *box {
	b := &box{Kind: "node", Label: n.Op.Name(), Steps: d.stepsOf[n]}
	for _, i := range b.Steps {
		b.Label = d.steps[i].Kernel // earlier steps only prepare the last one's operands
		b.Details = append(b.Details, [2]string{"kernel", d.steps[i].Kernel})
	}
	var operators []string
	for _, origin := range n.Origins {
		b.Nodes = append(b.Nodes, origin.Name)
		b.Details = append(b.Details, [2]string{"node", origin.Name + " (" + origin.OpType + ")"})
		if !slices.Contains(operators, origin.OpType) {
			operators = append(operators, origin.OpType)
		}
	}
	b.Caption = strings.Join(operators, " + ")
	for _, v := range n.Inputs {
		b.Details = append(b.Details, [2]string{"input", d.typeText(v)})
	}
	for _, v := range n.Outputs {
		b.Details = append(b.Details, [2]string{"output", d.typeText(v)})
	}
	return b
}
