package passes

import (
	"github.com/onnxc/onnxc/codegen/kernel/lowbit"
	"github.com/onnxc/onnxc/ir"
)

// recogniseLowBit gives products with block-quantised constant weights a kernel that keeps them packed.
func recogniseLowBit(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.BlockMatMul)
		if !ok {
			return nil
		}
		var weights []*ir.Value
		for _, v := range n.Inputs[1:] {
			t := v.Constant()
			if t == nil {
				return nil
			}
			weights = append(weights, b.Const(t))
		}
		if weights[0].Dim(2).Offset()%lowbit.WordBytes != 0 {
			return nil
		}
		return one(lowBitProduct(b, op.Bits, n.Inputs[0], weights))
	})
}

// lowBitProduct multiplies the rows of x by weights: the packed elements, scales and zero points.
func lowBitProduct(b *ir.Builder, bits int, x *ir.Value, weights []*ir.Value) *ir.Value {
	rows, columns := b.Flatten(x, 0, x.Rank()-1), weights[0].Dim(0)
	op := &lowbit.Product{Bits: bits, Epilogue: ir.IdentityExpr(ir.Float32)}
	y := b.Emit1(op, ir.TypeOf(ir.Float32, rows.Dim(0), columns), append([]*ir.Value{rows}, weights...)...)
	return b.Reshape(y, ir.WithDim(x.Shape, x.Rank()-1, columns)...)
}
