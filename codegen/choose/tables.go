package choose

import (
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Tables turns a costly Map from bytes to bytes, such as a quantised Sigmoid, into a table of its 256 results.
func Tables(p *ir.Program) {
	const leastCost, fewestElements = 20, 1024
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		m, ok := n.Op.(*ir.Map)
		if !ok || len(m.Axes) > 0 || len(n.Inputs) != 1 || len(n.Outputs) != 1 || lanes.ExprCost(m.Expr) < leastCost {
			return nil
		}
		x, y := n.Inputs[0], n.Output()
		if !isByte(x.Elem) || !isByte(y.Elem) || x.Count().Nominal() < fewestElements || !ir.IsDense(x.Shape, ir.StridesOf(x)) {
			return nil
		}
		all := ir.NewTensor(x.Elem, 256)
		for i := range all.Bytes() {
			all.Bytes()[i] = byte(i)
		}
		table := b.Emit1(&ir.Map{Expr: m.Expr, Shape: dim.List(256)}, ir.TypeOf(y.Elem, dim.Of(256)), b.Const(all)).Constant()
		if table == nil {
			return nil
		}
		return ir.One(b.Call(library.LookUpBytes, y.Type, []*ir.Value{x, b.Const(table)}))
	})
}

func isByte(elem ir.DType) bool { return elem == ir.Uint8 || elem == ir.Int8 }
