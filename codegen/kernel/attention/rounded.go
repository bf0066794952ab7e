package attention

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir/dim"
)

// A rounded attention multiplies pairs of int16. Each query and each key has a scale that bounds its
// norm, as the rows of a rounded product have. Each value has one that bounds its greatest element, so
// a key that is hidden costs the others nothing. A query's weights take on the values' scales, and are
// then scaled for each block so that their norm is bounded. No sum can leave int32.
//
// Queries or a block that are not moderate are multiplied in float32.

// greatestValue is that of a rounded value. A feature of a block then has a norm below 65,200.
const greatestValue = 6650

// The parts of a block's record in the survey, in bytes. A key's word pairs a feature with the one
// half the key further on; the values' words pair the same feature of two keys.
const (
	keyScalesAt   = target.CacheLine
	valueScalesAt = keyScalesAt + blockKeys*floatSize
	keyWordsAt    = valueScalesAt + blockKeys*floatSize
)

func (p *problem) keyBytes() int     { return p.keySize / 2 * floatSize }
func (p *problem) valueWordsAt() int { return keyWordsAt + blockKeys*p.keyBytes() }
func (p *problem) recordBytes() int  { return p.valueWordsAt() + blockKeys/2*p.valueSize*floatSize }

// roundingPays reports whether the products outweigh the rounding.
func (p *problem) roundingPays() bool {
	const leastFeatures, fewKeys = 48, 16
	return p.keySize%2 == 0 && p.keySize <= weights.DeepestRounded && p.keySize+p.valueSize >= leastFeatures &&
		!dim.AtMost(p.queryCount, dim.Of(2*maxSingleRows)) && !dim.AtMost(p.keyCount, dim.Of(fewKeys))
}

func (p *problem) roundsOn(b *vec.Builder) bool { return p.rounds && b.Has(target.Pairs) }

// roundBlock writes count keys and values to their record, and adds their squares to a variable.
func (p *problem) roundBlock(b *vec.Builder, record vec.Ptr, k, v matrix, count vec.Int, squares vec.Vec) {
	zero, size := vec.Const(0), b.Lanes*floatSize
	keySquares, valueSizes := b.Local(b.Lanes*size), b.Local(b.Lanes*size)
	keyInverses, valueInverses := b.Local(size), b.Local(size)
	vectors := func(first vec.Ptr) (all []vec.Vec) {
		for i := range b.Lanes {
			all = append(all, b.Load(first.At(i*size)))
		}
		return all
	}
	b.Over("groups").For(zero, count, b.Lanes, func(top vec.Int) {
		key := func(i vec.Int) vec.Int { return top.Add(i).Min(count.Plus(-1)) } // past the end, the last one repeats
		b.Over("keys").For(zero, b.All(), 1, func(i vec.Int) {
			ofKey, ofValue, greatest := k.sumOfSquares(b, key(i), p.keySize), b.Var(b.Zero()), b.Var(b.Zero())
			b.Over("features").ForLanes(vec.Const(p.valueSize), func(column, width vec.Int) {
				x := v.load(b, key(i), column, width)
				b.Accumulate(ofValue, x, x)
				b.Set(greatest, b.MaxFast(greatest, b.Abs(x)))
			})
			b.Store(keySquares.Index(i, size), ofKey)
			b.Store(valueSizes.Index(i, size), greatest)
			b.Set(squares, b.Add(squares, b.Add(ofKey, ofValue)))
		})
		scales, inverses := multiply.Scales(b, b.Add(b.SumEach(vectors(keySquares)), b.Splat(multiply.LeastSquares)))
		b.Store(record.Index(top, floatSize).At(keyScalesAt), scales)
		b.Store(keyInverses, inverses)
		greatest := b.ReduceEach(vectors(valueSizes), b.MaxFast)
		scales = b.MaxFast(b.Mul(greatest, b.Splat(1.0/greatestValue)), b.Splat(leastScale))
		b.Store(record.Index(top, floatSize).At(valueScalesAt), b.And(b.Greater(greatest, b.Zero()), scales))
		b.Store(valueInverses, b.Div(b.Splat(1), scales))

		b.Over("keys").For(zero, b.All(), 1, func(i vec.Int) {
			to, inverse := record.Add(top.Add(i).Times(p.keyBytes())).At(keyWordsAt), b.Broadcast(keyInverses.Index(i, floatSize))
			b.Over("features").ForLanes(vec.Const(p.keySize/2), func(column, width vec.Int) {
				even, odd := k.load(b, key(i), column, width), k.load(b, key(i), column.Plus(p.keySize/2), width)
				b.StoreN(to.Index(column, floatSize), multiply.RoundPair(b, even, odd, inverse), width)
			})
		})
		b.Over("values").For(zero, b.All(), 2, func(i vec.Int) {
			to, inverses := record.Add(top.Add(i).Times(p.valueSize*floatSize/2)).At(p.valueWordsAt()), valueInverses.Index(i, floatSize)
			ofEven, ofOdd := b.Broadcast(inverses), b.Broadcast(inverses.At(floatSize))
			b.Over("features").ForLanes(vec.Const(p.valueSize), func(column, width vec.Int) {
				even, odd := v.load(b, key(i), column, width), v.load(b, key(i.Plus(1)), column, width)
				b.StoreN(to.Index(column, floatSize), multiply.RoundApart(b, even, ofEven, odd, ofOdd), width)
			})
		})
	})
}

// leastScale has a finite inverse.
const leastScale = 0x1p-126

// roundedSpan returns the keys, or the features of the values, in a register tile of pairs.
func (g *group) roundedSpan() int { return min(12, (g.b.Registers-g.vectors-2)/g.vectors) }

// roundQueries fills the panel of pairs. Its last line has the scales.
func (g *group) roundQueries(squares []vec.Vec) {
	b, half := g.b, g.keySize/2
	for v := range g.vectors {
		scale, inverse := multiply.Scales(b, b.Add(squares[v], b.Splat(multiply.LeastSquares)))
		b.Store(g.pairs.at(half, v), scale)
		b.Over("features").For(vec.Const(0), vec.Const(half), 1, func(line vec.Int) {
			floats := g.queries.from(line)
			b.Store(g.pairs.from(line).at(0, v), multiply.RoundPair(b, b.Load(floats.at(0, v)), b.Load(floats.at(half, v)), inverse))
		})
	}
}

// mayRound holds if a block can be multiplied as pairs.
func (g *group) mayRound(first vec.Int, again vec.Cond) vec.Cond {
	b := g.b
	rounds := b.IntVar(vec.Const(0))
	b.If(g.isSurveyed, func() {
		squares := b.Add(g.querySquares, b.Broadcast(g.recordOf(first).At(squaresAt)))
		b.If(b.Any(b.Not(isModerate(b, squares))).Not(), func() { b.SetInt(rounds, again.Select(vec.Const(0), vec.Const(1))) })
	})
	return rounds.Ne(vec.Const(0))
}

// multiplyRoundedKeys is multiplyKeys for pairs.
func (g *group) multiplyRoundedKeys(first, count vec.Int) {
	b, record, span, words := g.b, g.recordOf(first), g.roundedSpan(), g.keySize/2
	unroll := 2 - words%2
	b.Over("keys").For(vec.Const(0), count, span, func(key vec.Int) {
		sums, lines, rows := multiply.NewTile(b, span, g.vectors), g.pairs, b.PtrVar(record.Add(key.Times(g.keyBytes())).At(keyWordsAt))
		lines.first = b.PtrVar(lines.first)
		b.Over("depth").Repeat(vec.Const(words/unroll), func() {
			for u := range unroll {
				g.accumulate(sums, multiply.Pairs, lines, u, func(i int) vec.Ptr { return rows.At(i*g.keyBytes() + u*floatSize) })
			}
			b.Advance(rows, vec.Const(unroll*floatSize))
			b.Advance(lines.first, vec.Const(unroll*lines.lineSize()))
		})
		for i, row := range sums {
			keyScale := b.Broadcast(record.Index(key, floatSize).At(keyScalesAt + i*floatSize))
			for v, sum := range row {
				b.Store(g.scores.from(key).at(i, v), b.Mul(b.Mul(b.ToFloat(sum), keyScale), b.Load(g.pairs.at(words, v))))
			}
		}
	})
}

// addRoundedValues is addValues for pairs. It rounds the weights in place.
func (g *group) addRoundedValues(first, count vec.Int, shrink []vec.Vec) {
	b, record, pairs := g.b, g.recordOf(first), count.CeilDiv(vec.Const(2))
	eachPair := func(visit func(pair vec.Int, vector int, even, odd vec.Vec)) {
		b.Over("keys").For(vec.Const(0), pairs, 1, func(pair vec.Int) {
			lines, scales := g.scores.from(pair.Times(2)), record.Index(pair, 2*floatSize).At(valueScalesAt)
			ofEven, ofOdd := b.Broadcast(scales), b.Broadcast(scales.At(floatSize))
			for v := range g.vectors {
				visit(pair, v, b.Mul(b.Load(lines.at(0, v)), ofEven), b.Mul(b.Load(lines.at(1, v)), ofOdd))
			}
		})
	}
	// The square of a norm is at most the total times the greatest, and these cannot overflow.
	totals, greatest := multiply.NewTile(b, 1, g.vectors)[0], multiply.NewTile(b, 1, g.vectors)[0]
	eachPair(func(_ vec.Int, v int, even, odd vec.Vec) {
		b.Set(totals[v], b.Add(totals[v], b.Add(even, odd)))
		b.Set(greatest[v], b.MaxFast(greatest[v], b.MaxFast(even, odd)))
	})
	scales, inverses := make([]vec.Vec, g.vectors), make([]vec.Vec, g.vectors)
	for v := range scales {
		scales[v] = b.FMA(b.Mul(b.Sqrt(totals[v]), b.Sqrt(greatest[v])), b.Splat(1.0/weights.RowNorm), b.Splat(leastScale))
		inverses[v] = b.Div(b.Splat(1), scales[v])
	}
	eachPair(func(pair vec.Int, v int, even, odd vec.Vec) {
		b.Store(g.scores.from(pair).at(0, v), multiply.RoundPair(b, even, odd, inverses[v]))
	})
	words := matrix{elem: g.matrices[values].elem, first: record.At(g.valueWordsAt()), row: vec.Const(g.valueSize), column: vec.Const(1)}
	g.sumValues(words, pairs, multiply.Pairs, g.roundedSpan(), func(earlier, sum vec.Vec, v int) vec.Vec {
		return b.FMA(b.ToFloat(sum), scales[v], b.Mul(earlier, shrink[v]))
	})
}
