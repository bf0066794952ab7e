package attention

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
)

// The blocked form gives each query a lane. Both products then take their other factor, a key
// or a value, by broadcasting from wherever it lies, and the softmax never crosses lanes. Keys
// come a block at a time; the sums so far are rescaled whenever a greater score turns up.

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// blockedScratch returns the bytes of the panels.
func (p *problem) blockedScratch() int {
	lines := roundUp(p.keySize, target.MaxLanes) + roundUp(p.valueSize, target.MaxLanes) + blockKeys + target.MaxLanes + 1
	if p.rounds {
		lines += p.keySize/2 + 1
	}
	return lines * shareRows * floatSize
}

// panel is scratch memory whose lines hold a number for each query.
type panel struct {
	first            vec.Ptr
	vectors, spacing int // in a line, and the bytes from one to the next
}

func (p panel) lineSize() int { return p.vectors * p.spacing }

func (p panel) from(line vec.Int) panel {
	p.first = p.first.Add(line.Times(p.lineSize()))
	return p
}

func (p panel) at(line, vector int) vec.Ptr { return p.first.At(line*p.lineSize() + vector*p.spacing) }

// group is as many of a share's queries as a register tile holds. Lanes past the last query repeat it.
type group struct {
	share
	vectors, span         int // the register tile
	queries, sums, scores panel
	pairs                 panel     // the rounded queries
	inverses              panel     // one line, of the inverses of the total weights
	greatest, total       []vec.Vec // variables: of the scores and the weights so far
	querySquares          vec.Vec   // each lane has the sums of the squares of its queries
}

// groupVectors returns the vectors of queries in a machine's register tile.
func (p *problem) groupVectors(b *vec.Builder) int {
	vectors := min(shareRows/b.Lanes, max(b.Registers/8, 2))
	if count, ok := p.queryCount.Const(); ok {
		vectors = min(vectors, max((count+b.Lanes-1)/b.Lanes, 1))
	}
	return vectors
}

func (t share) blocked(vectors int) {
	const mostKeys = 8 // each takes an integer register
	b := t.b
	g := group{share: t, vectors: vectors, span: min(b.Registers*3/4/vectors, (b.Registers-vectors-1)/vectors, mostKeys)}
	g.queries = panel{t.scratch, vectors, b.Lanes * floatSize}
	g.sums = g.queries.from(vec.Const(roundUp(t.keySize, target.MaxLanes)))
	g.inverses = g.sums.from(vec.Const(roundUp(t.valueSize, target.MaxLanes)))
	g.scores = g.inverses.from(vec.Const(1))
	g.pairs = g.scores.from(vec.Const(blockKeys + target.MaxLanes))
	g.attend()
}

func (g *group) attend() {
	b := g.b
	g.loadQueries()
	limit := g.hidingLimit(g.querySquares)
	for range g.vectors {
		// A finite start gives a score of -inf the weight 0 even where no other has come yet.
		g.greatest, g.total = append(g.greatest, b.Var(b.Splat(-math.MaxFloat32))), append(g.total, b.Var(b.Zero()))
	}
	g.untilFinite(func(again vec.Cond, check func(sum vec.Vec)) {
		g.forSums(func(sum vec.Ptr) { b.Store(sum, b.Zero()) })
		g.addBlocks(limit, again)
		g.forSums(func(sum vec.Ptr) { check(b.Load(sum)) })
		for v, total := range g.total {
			inverse := g.inverses.at(0, v)
			b.IfElse(again, func() { b.Store(inverse, b.Splat(1)) }, func() { b.Store(inverse, g.inverseOf(total)) })
		}
	})
	g.storeResults()
}

// loadQueries fills their panels.
func (g *group) loadQueries() {
	b := g.b
	g.forSquares(g.allLanes(), vec.Const(g.keySize), func(row, column, count vec.Int) {
		for i, x := range g.transposed(g.matrices[queries], row, column, count) {
			b.Store(g.queries.from(column).at(i, 0).Index(row, floatSize), b.Mul(x, b.Splat(float32(g.Scale))))
		}
	})
	g.querySquares = b.Var(b.Zero())
	if !g.hasSurvey {
		return
	}
	b.If(g.isSurveyed, func() {
		squares := multiply.NewTile(b, 1, g.vectors)[0]
		b.Over("features").For(vec.Const(0), vec.Const(g.keySize), 1, func(line vec.Int) {
			for v, sum := range squares {
				x := b.Load(g.queries.from(line).at(0, v))
				b.Accumulate(sum, x, x)
			}
		})
		for _, sum := range squares {
			b.Set(g.querySquares, b.Add(g.querySquares, sum))
		}
		if g.roundsOn(b) {
			g.roundQueries(squares)
		}
	})
}

func (g *group) forSums(visit func(sum vec.Ptr)) {
	g.b.Over("features").For(vec.Const(0), vec.Const(g.valueSize), 1, func(line vec.Int) {
		for v := range g.vectors {
			visit(g.sums.from(line).at(0, v))
		}
	})
}

// addBlocks adds all the values to the sums. Going through them again, it knows the greatest scores
// and the total weights from the start.
func (g *group) addBlocks(limit hiding, again vec.Cond) {
	g.b.Over("keyBlocks").For(vec.Const(0), g.keys, blockKeys, func(first vec.Int) {
		g.unlessHidden(first, limit, func() { g.addBlock(first, again) })
	})
}

func (g *group) addBlock(first vec.Int, again vec.Cond) {
	b, count := g.b, g.keys.Sub(first).Min(vec.Const(blockKeys))
	either := func(_, inFloats func()) { inFloats() }
	if g.roundsOn(b) {
		rounds := g.mayRound(first, again)
		either = func(inPairs, inFloats func()) { b.IfElse(rounds, inPairs, inFloats) }
	}
	either(func() { g.multiplyRoundedKeys(first, count) }, func() {
		g.withFilledVectors(func(g *group) { g.multiplyKeys(first, count) })
	})
	g.ifAltered(first, func() { g.applyScore(first, count) })
	shrink := g.exponentiate(count)
	b.If(again, func() {
		for v := range g.vectors {
			b.Set(shrink[v], b.Splat(1))
			b.Over("normalise").For(vec.Const(0), count, 1, func(key vec.Int) {
				g.normalise(g.scores.from(key).at(0, v), b.Load(g.inverses.at(0, v)))
			})
		}
	})
	either(func() { g.addRoundedValues(first, count, shrink) }, func() {
		g.withFilledVectors(func(g *group) { g.addValues(first, count, shrink) })
	})
}

// mayLeaveVector reports whether the group may have too many queries to go one by one, yet none in its last vector.
func (g *group) mayLeaveVector() bool {
	return g.vectors == 2 && g.b.Lanes > maxSingleRows && !g.queryCount.IsConst()
}

// withFilledVectors describes a product for the whole group, and without a vector that may have no query.
// The sums of that one stay 0.
func (g *group) withFilledVectors(product func(g *group)) {
	if !g.mayLeaveVector() {
		product(g)
		return
	}
	half := *g
	half.vectors = 1
	g.b.IfElse(g.rows.Le(g.b.All()), func() { product(&half) }, func() { product(g) })
}

// allLanes returns the group's queries, with the lanes that repeat the last.
func (g *group) allLanes() vec.Int { return vec.Const(g.vectors * g.b.Lanes) }

// filledLanes is allLanes, but for a vector that products leave out.
func (g *group) filledLanes() vec.Int {
	if g.mayLeaveVector() {
		return g.rows
	}
	return g.allLanes()
}

// forSquares covers some queries, by some columns, with squares of a vector's lanes.
func (g *group) forSquares(rows, columns vec.Int, body func(row, column, count vec.Int)) {
	b := g.b
	b.Over("queries").For(vec.Const(0), rows, b.Lanes, func(row vec.Int) {
		b.Over("features").ForLanes(columns, func(column, count vec.Int) { body(row, column, count) })
	})
}

// clamped returns the query that a lane stands for.
func (g *group) clamped(row vec.Int) vec.Int {
	if g.rows.Is(g.vectors * g.b.Lanes) {
		return row
	}
	return row.Min(g.rows.Plus(-1))
}

// transposed returns the columns of a square of m, of which only the first count are read.
func (g *group) transposed(m matrix, row, column, count vec.Int) []vec.Vec {
	b := g.b
	square := make([]vec.Vec, b.Lanes)
	if m.row.Is(0) {
		for i := range square {
			square[i] = lanes.Broadcast(b, m.elem, m.at(vec.Const(0), column.Add(vec.Const(i).Min(count.Plus(-1)))))
		}
		return square
	}
	if m.column.Is(0) {
		return slices.Repeat([]vec.Vec{g.perQuery(m, row)}, b.Lanes)
	}
	for i := range square {
		square[i] = m.load(b, g.clamped(row.Plus(i)), column, count)
	}
	return b.Transpose(square)
}

// perQuery loads the first column of m, for a vector of queries.
func (g *group) perQuery(m matrix, row vec.Int) vec.Vec {
	b, zero := g.b, vec.Const(0)
	count := g.rows.Sub(row).Min(b.All()).Max(zero)
	if g.rows.Is(g.vectors * b.Lanes) {
		count = b.All()
	}
	last := lanes.Broadcast(b, m.elem, m.at(g.rows.Plus(-1), zero))
	return b.KeepN(lanes.LoadStrided(b, m.elem, m.at(row, zero), m.row, count), count, last)
}

// accumulate adds to each row of sums a line of p times the number at factor(row).
func (g *group) accumulate(sums multiply.Tile, arithmetic multiply.Arithmetic, p panel, line int, factor func(row int) vec.Ptr) {
	sums.Add(g.b, arithmetic,
		func(row int) vec.Vec { return g.b.Broadcast(factor(row)) },
		func(vector int) vec.Vec { return g.b.Load(p.at(line, vector)) })
}

// multiplyKeys fills the scores with the products of the queries and a block of keys.
func (g *group) multiplyKeys(first, count vec.Int) {
	b, k := g.b, g.matrices[keys].from(first)
	unroll := 1
	if g.keySize%4 == 0 && b.Lanes > 1 {
		unroll = 4
	}
	b.Over("keys").For(vec.Const(0), count, g.span, func(key vec.Int) {
		rows := make([]vec.Ptr, g.span)
		for i := range rows { // past the block, they repeat its last key
			rows[i] = b.PtrVar(k.from(key.Plus(i).Min(count.Plus(-1))).first)
		}
		g.prefetch(g.matrices[keys], first.Add(key).Plus(2*g.span), g.keySize)
		g.prefetch(g.matrices[values], first.Add(key), g.valueSize)
		sums, lines := multiply.NewTile(b, g.span, g.vectors), g.queries
		lines.first = b.PtrVar(lines.first)
		step := k.column.Times(floatSize)
		b.Over("depth").Repeat(vec.Const(g.keySize/unroll), func() {
			for u := range unroll {
				g.accumulate(sums, multiply.Floats, lines, u, func(i int) vec.Ptr { return offset(rows[i], step.Times(u)) })
			}
			for _, row := range rows {
				b.Advance(row, step.Times(unroll))
			}
			b.Advance(lines.first, vec.Const(unroll*lines.lineSize()))
		})
		for i, row := range sums {
			for v := range g.scores.vectors { // one that is left out must not keep garbage, which may be slow
				b.Store(g.scores.from(key).at(i, v), row[min(v, len(row)-1)])
			}
		}
	})
}

// prefetch asks for a span of rows of m, if they lie too far apart for the processor to foresee.
func (g *group) prefetch(m matrix, row vec.Int, size int) {
	if g.b.Lanes == 1 || !m.column.Is(1) || m.row.Is(size) {
		return
	}
	m = m.from(row)
	for i := range g.span {
		for at := 0; at < min(size*floatSize, 8*target.CacheLine); at += target.CacheLine {
			g.b.Prefetch(offset(m.first, m.row.Times(i*floatSize)).At(at))
		}
	}
}

// offset is p plus some bytes, at no cost if they are constant.
func offset(p vec.Ptr, bytes vec.Int) vec.Ptr {
	if constant, ok := bytes.Const(); ok {
		return p.At(constant)
	}
	return p.Add(bytes)
}

// exponentiate turns a block's scores into raised weights. It returns, in variables, by how much earlier ones shrink.
func (g *group) exponentiate(count vec.Int) []vec.Vec {
	const together = 2 // lines
	b := g.b
	eachPair := func(visit func(scores []vec.Ptr)) {
		lines := g.scores
		lines.first = b.PtrVar(lines.first)
		b.Over("keys").Repeat(count.CeilDiv(vec.Const(together)), func() {
			scores := make([]vec.Ptr, together*g.vectors)
			for i := range scores {
				scores[i] = lines.at(0, i)
			}
			visit(scores)
			b.Advance(lines.first, vec.Const(together*lines.lineSize()))
		})
	}
	greatest := make([]vec.Vec, g.vectors)
	for v := range greatest {
		b.Store(g.scores.from(count).at(0, v), b.Splat(float32(math.Inf(-1)))) // completes an odd line
		greatest[v] = b.Var(g.greatest[v])
	}
	eachPair(func(scores []vec.Ptr) {
		for v, soFar := range greatest { // a NaN that this loses still reaches the total, through its own weight
			b.Set(soFar, b.MaxFast(soFar, b.MaxFast(b.Load(scores[v]), b.Load(scores[g.vectors+v]))))
		}
	})
	totals := multiply.NewTile(b, 1, g.vectors)[0]
	eachPair(func(scores []vec.Ptr) {
		distances := make([]vec.Vec, len(scores))
		for i, score := range scores {
			distances[i] = b.Sub(b.Load(score), greatest[i%g.vectors])
		}
		weights := vmath.RaisedExpEach(b, distances)
		for i, weight := range weights {
			b.Store(scores[i], weight)
		}
		for v, total := range totals {
			b.Set(total, b.Add(total, b.Add(weights[v], weights[g.vectors+v])))
		}
	})
	shrink := make([]vec.Vec, g.vectors)
	for v := range shrink {
		shrink[v] = b.Var(vmath.Lower(b, vmath.RaisedExp(b, b.Sub(g.greatest[v], greatest[v]))))
		b.Set(g.greatest[v], greatest[v])
		b.Set(g.total[v], b.FMA(g.total[v], shrink[v], totals[v]))
	}
	return shrink
}

// addValues shrinks the sums and adds a block of values by their weights.
func (g *group) addValues(first, count vec.Int, shrink []vec.Vec) {
	g.sumValues(g.matrices[values].from(first), count, multiply.Floats, g.span, func(earlier, sum vec.Vec, vector int) vec.Vec {
		return g.b.FMA(earlier, shrink[vector], sum)
	})
}

// sumValues multiplies count lines of weights by the rows of v, at most span features at a time,
// and merges the results into the sums.
func (g *group) sumValues(v matrix, count vec.Int, arithmetic multiply.Arithmetic, span int, merge func(earlier, sum vec.Vec, vector int) vec.Vec) {
	b := g.b
	// Spans of nearly equal size leave no narrow remainder.
	spans := kernel.CeilDiv(g.valueSize, span)
	short := g.valueSize / spans
	cut := g.valueSize % spans * (short + 1)
	for _, part := range []struct{ from, to, span int }{{0, cut, short + 1}, {cut, g.valueSize, short}} {
		b.Over("features").For(vec.Const(part.from), vec.Const(part.to), part.span, func(column vec.Int) {
			sums, lines, row := multiply.NewTile(b, part.span, g.vectors), g.scores, b.PtrVar(v.at(vec.Const(0), column))
			lines.first = b.PtrVar(lines.first)
			b.Over("keys").Repeat(count, func() {
				g.accumulate(sums, arithmetic, lines, 0, func(i int) vec.Ptr { return offset(row, v.column.Times(i*floatSize)) })
				b.Advance(row, v.row.Times(floatSize))
				b.Advance(lines.first, vec.Const(lines.lineSize()))
			})
			for i, line := range sums {
				for vector, sum := range line {
					earlier := g.sums.from(column).at(i, vector)
					b.Store(earlier, merge(b.Load(earlier), sum, vector))
				}
			}
		})
	}
}

func (g *group) storeResults() {
	b, out := g.b, g.matrices[output]
	g.forSquares(g.filledLanes(), vec.Const(g.valueSize), func(row, column, count vec.Int) {
		inverse, square := b.Load(g.inverses.first.Index(row, floatSize)), make([]vec.Vec, b.Lanes)
		for i := range square {
			square[i] = b.Mul(b.Load(g.sums.from(column).at(i, 0).Index(row, floatSize)), inverse)
		}
		for i, result := range b.Transpose(square) {
			lanes.StoreStrided(b, out.elem, out.at(g.clamped(row.Plus(i)), column), out.column, result, count)
		}
	})
}
