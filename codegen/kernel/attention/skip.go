package attention

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
)

// A block of keys is skipped if its ceiling is so far below the floor that no product could make up
// the gap: its weights would all be exactly 0. The survey bounds the products. It also shows a NaN or an
// infinity, which the formula lets through a weight of 0, and then nothing is skipped.
//
// With a few queries, as in decoding, a survey would cost what skipping saves. A block is then left unread
// only if its penalty is the lowest number of a type, or less, which no product in that type's range outweighs.

const (
	// widestGap is less than that between 0 and the lowest float32 or bfloat16, or half of those.
	widestGap = 1e38
	// lowestFloat16 hides a block if the floor is above leastFloat16Floor.
	lowestFloat16, leastFloat16Floor = -65504, -1000
	// weightlessGap is more than the distance below the greatest score at which a weight is 0.
	weightlessGap = 128
)

// hiding describes the ceilings of the blocks that can be skipped. NaN stands for none.
type hiding struct{ atMost, exactly vec.Vec }

// hidingLimit takes, in some lane, the sum of the squares of each query.
func (t share) hidingLimit(querySquares vec.Vec) hiding {
	b := t.b
	if !t.hasSummary {
		return hiding{}
	}
	none := b.Splat(float32(math.NaN()))
	limit := hiding{b.Var(none), b.Var(none)}
	b.If(t.isSummarised, func() {
		floor, gap := b.Broadcast(t.summary.At(floorAt)), b.Var(b.Splat(widestGap))
		unsurveyed := func() {
			b.Set(limit.exactly, b.Select(b.Greater(floor, b.Splat(leastFloat16Floor)), b.Splat(lowestFloat16), none))
		}
		if t.hasSurvey {
			b.IfElse(t.isSurveyed, func() { b.Set(gap, t.decisiveGap(b.ReduceMax(querySquares))) }, unsurveyed)
		} else {
			unsurveyed()
		}
		const rounding = 0x1p-20 // of a penalty plus a product
		b.Set(limit.atMost, b.Sub(b.Min(b.Mul(floor, b.Splat(1+rounding)), b.Mul(floor, b.Splat(1-rounding))), gap))
	})
	return limit
}

// decisiveGap returns one between two penalties that no products can close, or NaN.
func (t share) decisiveGap(querySquares vec.Vec) vec.Vec {
	b := t.b
	squares := b.Var(b.Zero())
	b.Over("keyBlocks").For(vec.Const(0), t.keys, blockKeys, func(first vec.Int) {
		b.Set(squares, b.Max(squares, b.Broadcast(t.recordOf(first).At(squaresAt))))
	})
	// Either score may move by twice its product, where that is added to a far greater number.
	gap := b.FMA(b.Mul(b.Sqrt(querySquares), b.Sqrt(squares)), b.Splat(float32(4*t.dependence.slope)), b.Splat(weightlessGap))
	return b.Select(isModerate(b, b.Add(querySquares, squares)), gap, b.Splat(float32(math.NaN())))
}

// unlessHidden runs body unless the block that starts at a key can be skipped.
func (t share) unlessHidden(first vec.Int, limit hiding, body func()) {
	b := t.b
	if !t.hasSummary {
		body()
		return
	}
	ceiling := b.Broadcast(entryOf(t.summary, first).At(ceilingAt))
	b.If(b.Any(b.Or(b.LessEqual(ceiling, limit.atMost), b.Equal(ceiling, limit.exactly))).Not(), body)
}

// ifAltered runs body unless the masks leave the products of a block as they are.
func (t share) ifAltered(first vec.Int, body func()) {
	if !t.hasSummary || t.dependence.bent {
		body()
		return
	}
	altered := t.b.LoadInt(vec.I32, entryOf(t.summary, first).At(alteredAt))
	t.b.If(t.isSummarised.Select(altered, vec.Const(1)).Ne(vec.Const(0)), body)
}

// neededKeys returns the range, within another that starts with a block, from the first block that
// cannot be skipped to the last. It is empty if there is none.
func (t share) neededKeys(start, stop vec.Int, querySquares vec.Vec) (first, count vec.Int) {
	if !t.hasSummary {
		return start, stop.Sub(start)
	}
	b, limit := t.b, t.hidingLimit(querySquares)
	from, to := b.IntVar(stop), b.IntVar(start)
	b.Over("keyBlocks").For(start, stop, blockKeys, func(first vec.Int) {
		t.unlessHidden(first, limit, func() {
			b.SetInt(from, from.Min(first))
			b.SetInt(to, first.Plus(blockKeys).Min(stop))
		})
	})
	first = from.Min(to)
	return first, to.Sub(first)
}

// withoutHiddenEnds returns the share with only its neededKeys.
func (t share) withoutHiddenEnds(querySquares vec.Vec) share {
	if !t.hasSummary {
		return t
	}
	first, count := t.neededKeys(vec.Const(0), t.keys, querySquares)
	// If all are hidden, the first key gives the result that they would.
	return t.withKeys(first, count.Max(t.keys.Min(vec.Const(1))))
}

// withKeys returns the share with only count keys, starting at a later one.
func (t share) withKeys(first, count vec.Int) share {
	t.matrices, t.keys = slices.Clone(t.matrices), count
	t.matrices[keys], t.matrices[values] = t.matrices[keys].from(first), t.matrices[values].from(first)
	for i := firstMask; i < len(t.matrices); i++ {
		t.matrices[i].first = t.matrices[i].at(vec.Const(0), first)
	}
	return t
}
