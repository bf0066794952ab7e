package contract

import (
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// dotProducts returns count neighbouring sums as one vector. Both factors are contiguous
// along the last depth axis.
func (w *writer) dotProducts(at cursor, count vec.Int) vec.Vec {
	b := w.b
	results, fixed := count.Const()
	if !fixed {
		results = b.Lanes
	}
	factors := [result]vec.Ptr{b.PtrVar(at[first]), b.PtrVar(at[second])}
	sums := make([]vec.Vec, results)
	for i := range sums {
		sums[i] = b.Var(b.Zero())
	}
	address := func(factor, i int) vec.Ptr {
		stride := w.lane.strides[factor]
		if fixed || stride == dim.Zero {
			return w.args.Offset(factors[factor], stride.Times(i))
		}
		// Results past the end repeat the last one.
		return factors[factor].Index(count.Plus(-1).Min(vec.Const(i)).Mul(w.args.Dim(stride)), 1)
	}
	multiply := func(n vec.Int) {
		var loaded [result]vec.Vec
		for i, sum := range sums {
			for factor := range loaded {
				if i == 0 || w.lane.moves(factor) {
					loaded[factor] = b.LoadN(address(factor, i), n)
				}
			}
			b.Accumulate(sum, loaded[first], loaded[second])
		}
	}
	advance := func(bytes vec.Int) {
		b.Advance(factors[first], bytes)
		b.Advance(factors[second], bytes)
	}
	last := len(w.depth) - 1
	size := w.args.Dim(w.depth[last].size)
	whole, rest := size.Div(b.All()), size.Mod(b.All())
	w.depthLoops(factors, w.depth[:last], []step{{}}, 1, func([]step) {
		b.Over("depth").Repeat(whole, func() {
			multiply(b.All())
			advance(vec.Const(4 * b.Lanes))
		})
		b.If(rest.Ne(vec.Const(0)), func() { multiply(rest) })
		advance(whole.Times(-4 * b.Lanes))
	})
	return b.SumEach(sums)
}
