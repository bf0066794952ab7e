package passes

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/library"
)

// CountInOneStep makes one call of a count that is scaled and shifted by single numbers, as a Range
// is, so that it takes one pass over memory.
func CountInOneStep(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Elementwise)
		if !ok || op.Fn != ir.Add && op.Fn != ir.Mul || n.Output().Elem != ir.Int64 {
			return nil
		}
		for i, counted := range n.Inputs {
			number, _ := ir.SplitView(n.Inputs[1-i])
			call, isCall := ir.OpOf[*ir.Call](counted)
			if !isCall || call.Func != library.Arange && call.Func != library.Progression || number.Rank() > 0 {
				continue
			}
			start, step := b.Scalar(ir.Int64, 0), b.Scalar(ir.Int64, 1)
			if call.Func == library.Progression {
				start, step = counted.Node.Inputs[0], counted.Node.Inputs[1]
			}
			if op.Fn == ir.Mul {
				step = b.Mul(step, number)
			}
			return ir.One(b.Call(library.Progression, n.Output().Type, []*ir.Value{b.Apply(op.Fn, start, number), step}))
		}
		return nil
	})
}
