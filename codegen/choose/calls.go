package choose

import (
	"github.com/onnxc/onnxc/codegen/kernel/determinant"
	"github.com/onnxc/onnxc/codegen/kernel/scan"
	"github.com/onnxc/onnxc/ir"
)

// Determinants gives matrices whose columns fill a vector or more to a kernel.
func Determinants(p *ir.Program) {
	const fewestRows = 16
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if call, ok := n.Op.(*ir.Call); !ok || call.Func != "Determinant" || n.Inputs[0].Dim(-1).Nominal() < fewestRows {
			return nil
		}
		x, out, scratch := n.Inputs[0], n.Outputs[0], n.Outputs[1]
		matrices := b.Reshape(x, out.Count(), x.Dim(-1), x.Dim(-1))
		results := b.Emit1(&determinant.Op{}, ir.TypeOf(ir.Float64, out.Count()), matrices)
		return []*ir.Value{b.Reshape(b.Cast(results, out.Elem), out.Shape...), b.Broadcast(b.Scalar(scratch.Elem, 0), scratch.Shape)}
	})
}

// Counts gives long ranges of int64 to a kernel.
func Counts(p *ir.Program) {
	worth := worthWithin(p)
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		call, ok := n.Op.(*ir.Call)
		if !ok || call.Func != "Arange" && call.Func != "Progression" || !worth(n.Output().Type) {
			return nil
		}
		inputs := n.Inputs
		if call.Func == "Arange" {
			inputs = []*ir.Value{b.Scalar(ir.Int64, 0), b.Scalar(ir.Int64, 1)}
		}
		return ir.One(b.Emit1(&scan.Count{}, n.Output().Type, inputs...))
	})
}
