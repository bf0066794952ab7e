package choose

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// OneRow gives a product of two run-time matrices a version of its own for a single row, as when one
// query meets many entries. The version for many rows rearranges a factor, or leaves lanes idle.
func OneRow(p *ir.Program) {
	const fewestElements = 1 << 14 // of the second factor: below, either version is brief
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.MatMul); !ok || !isContraction(n) || n.Output().Elem != ir.Float32 {
			return nil
		}
		x, y := n.Inputs[0], n.Inputs[1]
		rows, matrix := x.Dim(-2), y.Dim(-2).Mul(y.Dim(-1))
		isOne := b.Facts().Equal(rows, dim.One)
		if isOne.IsConst() || y.IsConstant() || y.Count() != matrix || y.Dim(-1) == rows || dim.AtMost(matrix, dim.Of(fewestElements-1)) {
			return nil
		}
		branches := b.Branch(b.DimTensor(ir.Bool, []dim.Dim{isOne}))
		one, many := branches.Arms[0], branches.Arms[1]
		row := one.MatMul(one.Slice(x, -2, dim.Zero, dim.One), y)
		one.Region.Results = ir.One(one.Broadcast(row, n.Output().Shape))
		many.Region.Results = ir.One(fewOrManyRows(many, x, y))
		return branches.Join()
	})
}

// fewOrManyRows multiplies x by y. If y is transposed, a few rows go as a fixed number, which suits dot products.
func fewOrManyRows(b *ir.Builder, x, y *ir.Value) *ir.Value {
	few := dim.Of(4)
	rows, isFew := x.Dim(-2), b.Facts().LessEqual(x.Dim(-2), few)
	if isFew.IsConst() || ir.StridesOf(y)[y.Rank()-2] != dim.One {
		return b.MatMul(x, y)
	}
	branches := b.Branch(b.DimTensor(ir.Bool, []dim.Dim{isFew}))
	short, long := branches.Arms[0], branches.Arms[1]
	missing := ir.WithDim(make([]dim.Dim, x.Rank()), x.Rank()-2, dim.Max(few.Sub(rows), dim.Zero))
	padded := short.Slice(extend(short, x, missing), -2, dim.Zero, few)
	short.Region.Results = ir.One(short.Slice(short.MatMul(padded, y), -2, dim.Zero, rows))
	long.Region.Results = ir.One(long.MatMul(x, y))
	return branches.Join()[0]
}
