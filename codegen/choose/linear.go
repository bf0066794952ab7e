package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/linear"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// LinearAttention gives the recurrence of linear attention to its vector kernel.
func LinearAttention(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		call, ok := n.Op.(*ir.Call)
		if !ok || call.Func != library.LinearAttention || !dim.AtMost(n.Inputs[1].Shape[1], n.Inputs[0].Shape[1]) {
			return nil
		}
		op := &linear.Op{Corrects: call.Params[0].Ints[0] == dim.One}
		return slices.Concat(b.Emit(op, n.Inputs, n.Outputs[0].Type, n.Outputs[1].Type), ir.One(scratchOf(b, n)))
	})
}
