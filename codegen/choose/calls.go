package choose

import (
	"github.com/onnxc/onnxc/codegen/kernel/determinant"
	"github.com/onnxc/onnxc/codegen/kernel/scan"
	"github.com/onnxc/onnxc/codegen/kernel/topk"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Determinants gives matrices whose columns fill a vector or more to a kernel.
func Determinants(p *ir.Program) {
	const fewestRows = 16
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if call, ok := n.Op.(*ir.Call); !ok || call.Func != library.Determinant || n.Inputs[0].Dim(-1).Nominal() < fewestRows {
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
		if !ok || call.Func != library.Arange && call.Func != library.Progression || !worth(n.Output().Type) {
			return nil
		}
		inputs := n.Inputs
		if call.Func == library.Arange {
			inputs = []*ir.Value{b.Scalar(ir.Int64, 0), b.Scalar(ir.Int64, 1)}
		}
		return ir.One(b.Emit1(&scan.Count{}, n.Output().Type, inputs...))
	})
}

// TopK gives a kernel the short rows of which a few elements are wanted, as in routing among experts.
func TopK(p *ir.Program) {
	const mostWork, fewestRows = 2048, 4 // elements times results, in a row
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		call, ok := n.Op.(*ir.Call)
		if !ok || call.Func != library.TopK || n.Inputs[0].Elem != ir.Float32 {
			return nil
		}
		x, values := n.Inputs[0], n.Outputs[0]
		rows, k := dim.Product(x.Shape[:x.Rank()-1]...), values.Dim(-1)
		sizes, fixed := dim.Consts([]dim.Dim{x.Dim(-1), k})
		if !fixed || sizes[1] == 0 || sizes[0]*max(sizes[1], 4) > mostWork || rows.Nominal() < fewestRows {
			return nil
		}
		top := b.Emit(&topk.Op{Largest: call.Params[0].Ints[0] != dim.Zero}, ir.One(b.Reshape(x, rows, x.Dim(-1))), ir.TypeOf(x.Elem, rows, k), ir.TypeOf(ir.Int64, rows, k))
		return []*ir.Value{b.Reshape(top[0], values.Shape...), b.Reshape(top[1], values.Shape...)}
	})
}
