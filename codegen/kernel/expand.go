package kernel

import "github.com/onnxc/onnxc/ir"

// ExpandComposites spells out the composite operations that nothing can run. As a pass, it lets
// their parts be fused; the planner does it for any that are left.
func ExpandComposites(p *ir.Program) { p.RewriteRepeatedly(expandWithoutKernel) }

func expandWithoutKernel(b *ir.Builder, n *ir.Node) []*ir.Value {
	switch op := n.Op.(type) {
	case *ir.Map, *ir.Dense, Generator, ir.Library:
	case ir.Composite:
		return op.Expand(b, n, n.Inputs)
	}
	return nil
}
