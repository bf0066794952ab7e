package choose

import (
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// OtherProducts gives the matrix products of float64 and of integers to the kernels of package
// contract, or spells them as reductions where one factor is little more than a vector.
func OtherProducts(p *ir.Program) {
	const mostVectors = 2
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.MatMul); !ok || !isContraction(n) || n.Output().Elem.Storage() == ir.Float32 {
			return nil
		}
		x, y, out := n.Inputs[0], n.Inputs[1], n.Output()
		if !lanes.Worthwhile(ir.TypeOf(out.Elem, out.Count(), x.Dim(-1))) || out.Count() == dim.Zero {
			return nil
		}
		if few := dim.Of(mostVectors); dim.AtMost(y.Dim(-1), few) || dim.AtMost(x.Dim(-2), few) && !y.IsConstant() {
			return ir.One(b.Squeeze(b.Reduce(ir.Add, b.Mul(b.Unsqueeze(x, -1), b.Unsqueeze(y, -3)), -2), -2))
		}
		return ir.One(productAlongColumns(b, contract.Product{Kind: contract.MatMul}, x, y))
	})
}

// productAlongColumns adds a product of [batch..., m, k] and [batch..., k, n] whose vectors run along n.
func productAlongColumns(b *ir.Builder, op contract.Product, x, y *ir.Value) *ir.Value {
	x, y = withoutBatchRepeats(b, x, y)
	x, y = b.Unsqueeze(x, -2), b.Unsqueeze(b.MoveAxis(asIsOrDense(b, y)[0], -1, -2), -3)
	op.Depth, op.Epilogue = 1, ir.IdentityExpr(x.Elem.Storage())
	return b.Emit1(&op, ir.TypeOf(x.Elem, contract.OuterShape(x.Shape, y.Shape, 1)...), x, y)
}
