package choose

import (
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/scatter"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/library"
)

// Scatters gives vector code the scatters that combine whole rows.
func Scatters(p *ir.Program) {
	const fewestColumns = 8
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Call)
		if !ok || op.Func != library.CombineRows {
			return nil
		}
		x, updates, rows, width := n.Inputs[0], n.Inputs[1], n.Inputs[2], op.Params[0].Ints[0]
		count, exact := x.Count().DivExact(width)
		if width.Nominal() < fewestColumns || !exact || !lanes.Worthwhile(updates.Type) {
			return nil
		}
		matrix := b.Reshape(x, count, width)
		combined := b.Emit1(&scatter.Op{Fn: ir.Fn(op.Params[1].Text)}, matrix.Type, matrix, b.Reshape(updates, rows.Count(), width), rows)
		return ir.One(b.Reshape(combined, x.Shape...))
	})
}
