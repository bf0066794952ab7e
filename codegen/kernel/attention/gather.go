package attention

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// gatheringPays reports whether many queries may read many keys or values that lie among other heads'.
// Such rows use few of a cache's sets, and a page each.
func (p *problem) gatheringPays(o kernel.Operand) bool {
	const fewestQueries, fewestKeys = 128, 512
	isScattered := o.Strides[p.RowAxis] != o.Dim(-1) && o.Strides[o.Rank()-1] == dim.One
	// A number of queries that is open, and not that of the keys, is often a handful.
	manyQueries := p.queryCount == p.keyCount || dim.AtMost(dim.Of(fewestQueries), p.queryCount)
	return isScattered && manyQueries && !dim.AtMost(p.keyCount, dim.Of(fewestKeys-1))
}

// gathered returns keys or values as floats, head by head, and the launch that fills them if the
// condition is 1 and not 0. Heads that share keys or values still do.
func (p *problem) gathered(source kernel.Operand, condition dim.Dim) (kernel.Operand, *kernel.Launch) {
	last := source.Rank() - 1
	order := append(slices.Delete(ir.Iota(last), p.RowAxis, p.RowAxis+1), p.RowAxis, last)
	distinct := source
	distinct.Shape, distinct.Strides = ir.Pick(source.Shape, order), ir.Pick(source.Strides, order)
	distinct.Shape[last-1] = distinct.Shape[last-1].Mul(condition)
	for axis := range last - 1 {
		if distinct.Strides[axis] == dim.Zero {
			distinct.Shape[axis] = dim.One
		}
	}
	floats := kernel.Temp(ir.Float32, distinct.Shape...)
	l := convert(floats, distinct)
	floats.Shape, floats.Strides = source.Shape, ir.Pick(floats.Strides, ir.Inverse(order))
	for axis, stride := range source.Strides[:last] {
		if stride == dim.Zero {
			floats.Strides[axis] = dim.Zero
		}
	}
	return floats, l
}

func copyRow(b *vec.Builder, dst, src matrix, size int) {
	zero := vec.Const(0)
	b.Over("features").ForLanes(vec.Const(size), func(column, count vec.Int) {
		b.StoreN(dst.at(zero, column), src.load(b, zero, column, count), count)
	})
}
