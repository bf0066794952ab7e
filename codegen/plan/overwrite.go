package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
)

// overwriter returns the node by which a loop writes a part of v, which it carries, if nothing else
// reads the old value. v then stays in one place, which may be anywhere.
func (p *planner) overwriter(v *ir.Value) *ir.Node {
	loop, ok := ir.OpOf[*ir.Loop](v)
	if !ok {
		return nil
	}
	at, body := slices.Index(v.Node.Outputs, v), v.Node.Regions[0]
	if at >= loop.Carried {
		return nil
	}
	old, n := body.Params[1+at], body.Results[1+at].Node
	if n == nil || !slices.Equal(p.users[old], []*ir.Node{n}) || slices.Contains(body.Results, old) {
		return nil
	}
	if _, _, ok := ir.Overwritten(n); !ok || n.Inputs[0] != old {
		return nil
	}
	return n
}

// overwrittenPart returns where n's second input goes, if n overwrites its first in place.
func (p *planner) overwrittenPart(n *ir.Node) (kernel.Operand, bool) {
	if !p.overwriters[n] {
		return kernel.Operand{}, false
	}
	axis, start, _ := ir.Overwritten(n)
	return p.operands[n.Inputs[0]].Slice(axis, start, n.Inputs[1].Shape[axis]), true
}
