package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// growth is the memory of a carried value that a loop only appends to, as to a sequence. Each
// longer value lies on top of the last, whose elements stay as they are.
type growth struct {
	buffer *kernel.Buffer
	axis   int
	room   dim.Dim // the symbol that is the buffer's size along the axis
}

// at returns a value that starts where the buffer does.
func (g *growth) at(t ir.Type) kernel.Operand {
	return kernel.Operand{Type: t, Buffer: g.buffer, Strides: ir.RowMajor(t.Shape)}
}

// chain collects the values by which a loop makes a carried value from the last.
type chain struct {
	axis  int // -1 until a Concat shows it
	links []*ir.Value
}

// source follows v back for as long as r makes it by appending, and returns where that ends.
// One run of r passes each link once at most, so nothing is appended to twice.
func (c *chain) source(r *ir.Region, v *ir.Value) *ir.Value {
	for v.Node != nil && slices.Contains(r.Nodes, v.Node) {
		mark := len(c.links)
		shorter := c.shorter(v)
		if shorter == nil {
			c.links = c.links[:mark]
			break
		}
		c.links = append(c.links, v)
		v = shorter
	}
	return v
}

// shorter returns the value that v's node appends to, or nil.
func (c *chain) shorter(v *ir.Value) *ir.Value {
	n := v.Node
	at := slices.Index(n.Outputs, v)
	switch op := n.Op.(type) {
	case *ir.Concat:
		if (c.axis < 0 || c.axis == op.Axis) && dim.Product(v.Shape[:op.Axis]...) == dim.One {
			c.axis = op.Axis
			return n.Inputs[0]
		}
	case *ir.If:
		yes, no := n.Regions[0], n.Regions[1]
		if shorter := c.source(yes, yes.Results[at]); shorter == c.source(no, no.Results[at]) {
			return shorter
		}
	case *ir.Loop:
		if body := n.Regions[0]; at < op.Carried && c.source(body, body.Results[1+at]) == body.Params[1+at] {
			return n.Inputs[2+at]
		}
	}
	return nil
}

// findGrowth gives memory that grows to a loop's carried value, if the loop only appends to it.
func (p *planner) findGrowth(n *ir.Node, at int) {
	v, body, c := n.Outputs[at], n.Regions[0], chain{axis: -1}
	if p.growths[v] != nil || c.source(body, body.Results[1+at]) != body.Params[1+at] || c.axis < 0 {
		return
	}
	// A link that is another carried value's too would have to lie in two places.
	if slices.ContainsFunc(c.links, func(link *ir.Value) bool { return p.growths[link] != nil }) {
		return
	}
	g := &growth{axis: c.axis, room: p.Program.NewSize()}
	g.buffer = kernel.Temp(v.Elem, ir.WithDim(v.Shape, c.axis, g.room)...).Buffer
	for _, link := range append(c.links, v) {
		p.growths[link] = g
	}
}

// makeRoom sizes the buffer for a value.
func (p *planner) makeRoom(g *growth, t ir.Type, keep bool) {
	p.bind(&Bind{[]dim.Dim{g.room}, []dim.Dim{t.Shape[g.axis]}})
	p.reserved[g.buffer] = true
	p.add(&Reserve{Buffer: g.buffer, Keep: keep})
}

// appendInPlace plans a Concat whose first input lies in g.
func (p *planner) appendInPlace(n *ir.Node, g *growth, inputs []kernel.Operand) {
	whole := g.at(n.Output().Type)
	p.makeRoom(g, whole.Type, true)
	for i, part := range parts(n, whole)[1:] {
		p.copy(part, inputs[1+i])
	}
	p.operands[n.Output()] = whole
}
