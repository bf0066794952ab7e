package randomgraph

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// Shrink returns a part of the case that still fails, from which no output or node can be
// removed. A removed node's results become inputs.
func (c *Case) Shrink(fails func(*Case) bool) *Case {
	for {
		smaller := c.smaller()
		i := slices.IndexFunc(smaller, fails)
		if i < 0 {
			return c
		}
		c = smaller[i]
	}
}

// smaller lists the cases that are one step smaller, the likeliest to be much smaller first.
func (c *Case) smaller() []*Case {
	var cases []*Case
	if count := len(c.Outputs); count > 1 {
		cases = append(cases, c.part(c.Outputs[:count/2], nil), c.part(c.Outputs[count/2:], nil))
	}
	for _, n := range c.nodes {
		if results := c.lookup(n.Outputs); !slices.ContainsFunc(results, func(v *Value) bool { return slices.Contains(c.Outputs, v) }) {
			if !results[0].unspecified {
				cases = append(cases, c.part(results, nil))
			}
			cases = append(cases, c.part(c.Outputs, n))
		}
	}
	for i := 0; i < len(c.Outputs) && len(c.Outputs) > 2; i++ {
		cases = append(cases, c.part(slices.Delete(slices.Clone(c.Outputs), i, i+1), nil))
	}
	return cases
}

func (c *Case) lookup(names []string) []*Value {
	var values []*Value
	for _, name := range names {
		if v := c.values[name]; v != nil { // a fragment's inner names have none
			values = append(values, v)
		}
	}
	return values
}

// part returns the case that computes these outputs without one node, which may be nil.
func (c *Case) part(outputs []*Value, without *onnx.Node) *Case {
	part := &Case{Name: c.Name, Outputs: outputs, values: c.values}
	g, needed := &onnx.Graph{}, map[string]bool{}
	for _, v := range outputs {
		needed[v.Name] = true
	}
	for _, n := range slices.Backward(c.nodes) {
		if n != without && slices.ContainsFunc(n.Outputs, func(name string) bool { return needed[name] }) {
			g.Nodes = append(g.Nodes, n)
			for _, name := range n.Reads() {
				needed[name] = true
			}
		}
	}
	slices.Reverse(g.Nodes)
	part.nodes = g.Nodes
	part.Inputs = slices.DeleteFunc(c.lookup(g.Captures()), func(v *Value) bool { return v.constant })
	return part
}
