package choose

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
)

// ExpandComposites spells out what no recogniser has given a kernel, so that it can be fused.
func ExpandComposites(p *ir.Program) { p.RewriteRepeatedly(kernel.ExpandWithoutKernel) }

// Maps turns each elementwise node and reduction that vector code can do into a Map.
func Maps(p *ir.Program) {
	p.Vectorised = true
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		var term ir.Term
		var axes []int
		switch op := n.Op.(type) {
		case *ir.Elementwise:
			elems := make([]ir.DType, len(n.Inputs))
			for i, v := range n.Inputs {
				elems[i] = v.Elem
			}
			if !lanes.Supports(op.Fn, n.Output().Elem, elems...) {
				return nil
			}
			term = ir.Term{Kind: ir.ApplyTerm, Fn: op.Fn}
		case *ir.Reduce:
			if elem := n.Output().Elem; !lanes.Supports(op.Fn, elem, elem, elem) {
				return nil
			}
			term, axes = ir.Term{Kind: ir.ReduceTerm, Fn: op.Fn}, op.Axes
		default:
			return nil
		}
		var e ir.ExprBuilder
		for _, v := range n.Inputs {
			term.Args = append(term.Args, e.Input(v))
		}
		term.Elem = n.Output().Elem
		return ir.One(e.EmitMap(b, e.Term(term), n.Inputs[0].Shape, axes, n.Output().Shape))
	})
}
