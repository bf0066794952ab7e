package attention

import (
	"math"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/ir/dim"
)

// maxSingleRows is the most queries of a share that are faster one by one, as in decoding.
const maxSingleRows = 8

// hasSingleRows reports whether some share may take its queries one by one, with vectors
// along their features.
func (p *problem) hasSingleRows() bool {
	for _, o := range p.operands[keys : values+1] {
		if o.Strides[o.Rank()-1] != dim.One {
			return false
		}
	}
	count, ok := p.queryCount.Const()
	return !ok || (count-1)%(2*maxSingleRows) < maxSingleRows && count < 4*shareRows
}

// singleRow attends for the share's first query. The scratch memory holds it, and then its scores.
func (t share) singleRow() {
	b, zero := t.b, vec.Const(0)
	query, scores := t.scratch, t.scratch.At(roundUp(t.keySize, target.MaxLanes)*floatSize)
	squares := b.Var(b.Zero())
	b.Over("features").ForLanes(vec.Const(t.keySize), func(i, count vec.Int) {
		x := b.Mul(t.matrices[queries].load(b, zero, i, count), b.Splat(float32(t.Scale)))
		b.Store(query.Index(i, floatSize), x)
		if t.hasSummary && t.hasSurvey {
			b.Accumulate(squares, x, x)
		}
	})
	t = t.withoutHiddenEnds(b.ReduceSum(squares))
	running := b.Var(b.Splat(-math.MaxFloat32))
	b.Over("keys").ForLanes(t.keys, func(key, count vec.Int) {
		products := t.dotKeys(query, key, count)
		var masks []vec.Vec
		for _, m := range t.matrices[firstMask:] {
			masks = append(masks, m.load(b, zero, key, count))
		}
		score := b.KeepN(t.score(b, products, masks), count, b.Splat(float32(math.Inf(-1))))
		b.Store(scores.Index(key, floatSize), score)
		b.Set(running, b.MaxFast(running, score))
	})
	greatest, total := b.ReduceMax(running), b.Var(b.Zero())
	b.Over("keys").For(zero, t.keys, b.Lanes, func(key vec.Int) {
		weight := vmath.RaisedExp(b, b.Sub(b.Load(scores.Index(key, floatSize)), greatest))
		b.Store(scores.Index(key, floatSize), weight)
		b.Set(total, b.Add(total, weight))
	})
	inverse, width := b.Var(t.inverseOf(b.ReduceSum(total))), 8*b.Lanes
	whole := t.valueSize / width * width
	t.untilFinite(func(again vec.Cond, check func(sum vec.Vec)) {
		b.If(again, func() {
			b.Over("normalise").For(zero, t.keys, b.Lanes, func(key vec.Int) { t.normalise(scores.Index(key, floatSize), inverse) })
			b.Set(inverse, b.Splat(1))
		})
		b.Over("features").For(zero, vec.Const(whole), width, func(column vec.Int) { t.weighValues(scores, inverse, column, width, check) })
		if whole < t.valueSize {
			t.weighValues(scores, inverse, vec.Const(whole), t.valueSize-whole, check)
		}
	})
}

// dotKeys returns the products of the query and count keys, one in each lane.
func (t share) dotKeys(query vec.Ptr, first, count vec.Int) vec.Vec {
	b, k := t.b, t.matrices[keys].from(first)
	sums := make([]vec.Vec, b.Lanes)
	for i := range sums {
		sums[i] = b.Var(b.Zero())
	}
	b.Over("features").ForLanes(vec.Const(t.keySize), func(column, width vec.Int) {
		q := b.Load(query.Index(column, floatSize))
		for i, sum := range sums {
			b.Accumulate(sum, q, k.load(b, vec.Const(i).Min(count.Plus(-1)), column, width))
		}
	})
	return b.SumEach(sums)
}

// weighValues computes width features of the result.
func (t share) weighValues(weights vec.Ptr, inverse vec.Vec, column vec.Int, width int, check func(sum vec.Vec)) {
	b, v, out := t.b, t.matrices[values], t.matrices[output]
	sums := make([]vec.Vec, (width+b.Lanes-1)/b.Lanes)
	for i := range sums {
		sums[i] = b.Var(b.Zero())
	}
	count := func(i int) vec.Int { return vec.Const(min(b.Lanes, width-i*b.Lanes)) }
	row := b.PtrVar(v.at(vec.Const(0), column))
	b.Over("keys").For(vec.Const(0), t.keys, 1, func(key vec.Int) {
		weight := b.Broadcast(weights.Index(key, floatSize))
		for i, sum := range sums {
			b.Accumulate(sum, weight, b.LoadN(row.At(i*b.Lanes*floatSize), count(i)))
		}
		b.Advance(row, v.row.Times(floatSize))
	})
	for i, sum := range sums {
		check(sum)
		lanes.StoreStrided(b, out.elem, out.at(vec.Const(0), column.Plus(i*b.Lanes)), out.column, b.Mul(sum, inverse), count(i))
	}
}
