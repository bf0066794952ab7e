package attention

import (
	"math"
	"math/bits"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/ir/dim"
)

// maxSingleRows is the most queries of a share that are faster one by one, as in decoding.
const maxSingleRows = 8

// hasAdjacentFeatures reports whether vectors can run along the features of the keys and values.
func (p *problem) hasAdjacentFeatures() bool {
	return p.operands[keys].Strides[p.operands[keys].Rank()-1] == dim.One && p.operands[values].Strides[p.operands[values].Rank()-1] == dim.One
}

// hasSingleRows reports whether some share may take its queries one by one, with vectors
// along their features.
func (p *problem) hasSingleRows() bool {
	count, ok := p.queryCount.Const()
	return p.hasAdjacentFeatures() && (!ok || (count-1)%(2*maxSingleRows) < maxSingleRows && count < 4*shareRows)
}

// team is a few queries that have the same keys, values and masks, and share the loading of those.
// They are the first rows of its share. Vectors run along their features.
type team struct {
	share
	size int
	// The scratch memory has a line for each member's query, and for its scores, which become its weights.
	queries, weights lines
	// A team that takes a chunk also has lines for its weights times the scales of packed values,
	// and for a vector of partial products with each of a vector's keys.
	scaled, products lines
}

// lines is scratch memory.
type lines struct {
	first vec.Ptr
	bytes int // from one to the next
}

func (l lines) at(line int, index vec.Int) vec.Ptr {
	return l.first.Index(index, floatSize).At(line * l.bytes)
}

// after returns the lines of so many floats that follow count of these.
func (l lines) after(count, floats int) lines {
	return lines{l.first.At(count * l.bytes), roundUp(floats, target.MaxLanes) * floatSize}
}

// teamOf returns the team of the share's first queries. One of several has at most a chunk of keys.
func (t share) teamOf(size int) team {
	m := team{share: t, size: size, queries: lines{first: t.scratch}.after(0, t.keySize)}
	m.weights = m.queries.after(size, t.chunkKeys())
	m.scaled = m.weights.after(size, t.chunkKeys())
	m.products = m.scaled.after(size, target.MaxLanes*target.MaxLanes)
	return m
}

// teamScratch returns the bytes that a team needs for a chunk.
func (p *problem) teamScratch(size int) int {
	return size * (roundUp(p.keySize, target.MaxLanes) + 2*p.chunkKeys() + target.MaxLanes*target.MaxLanes) * floatSize
}

// singleRow attends for the share's first query.
func (t share) singleRow() {
	m := t.teamOf(1)
	m.share = m.withoutHiddenEnds(m.loadQueries())
	m.average(m.exponentiate(m.scoreKeys()))
}

// variables returns one for each member.
func (t team) variables(initial vec.Vec) []vec.Vec {
	all := make([]vec.Vec, t.size)
	for i := range all {
		all[i] = t.b.Var(initial)
	}
	return all
}

// loadQueries scales them. If there is a survey, it returns the sum of their squares.
func (t team) loadQueries() vec.Vec {
	b, scale := t.b, float32(t.Scale)
	if t.matrices[keys].isPacked() {
		scale /= packedHeadroom
	}
	squares := b.Var(b.Zero())
	b.Over("features").ForLanes(vec.Const(t.keySize), func(column, count vec.Int) {
		for i := range t.size {
			x := b.Mul(t.matrices[queries].load(b, vec.Const(i), column, count), b.Splat(scale))
			b.Store(t.queries.at(i, column), x)
			if t.hasSummary && t.hasSurvey {
				b.Accumulate(squares, x, x)
			}
		}
	})
	return b.ReduceSum(squares)
}

// scoreKeys stores each member's scores, and returns its greatest.
func (t team) scoreKeys() []vec.Vec {
	b := t.b
	greatest := t.variables(b.Splat(-math.MaxFloat32))
	scoreVector := func(key, count vec.Int) {
		products := t.dotKeys(key, count)
		var masks []vec.Vec
		for _, m := range t.matrices[firstMask:] {
			masks = append(masks, m.load(b, vec.Const(0), key, count))
		}
		for i, running := range greatest {
			score := b.KeepN(t.score(b, products[i], masks), count, b.Splat(float32(math.Inf(-1))))
			b.Store(t.weights.at(i, key), score)
			b.Set(running, b.MaxFast(running, score))
		}
	}
	b.Over("keys").ForLanes(t.keys, scoreVector)
	for i := range greatest {
		greatest[i] = b.ReduceMax(greatest[i])
	}
	return greatest
}

// dotKeys returns the products of each member and count keys, one in each lane.
func (t team) dotKeys(first, count vec.Int) []vec.Vec {
	b, k := t.b, t.matrices[keys].from(first)
	span := min(b.Lanes, powerOfTwoWithin(b.Registers/2/t.size))
	var sums multiply.Tile
	if span == b.Lanes {
		sums = t.dotSpan(first, vec.Const(0), count, span)
	} else {
		b.Over("spans").For(vec.Const(0), b.All(), span, func(key vec.Int) {
			for i, ofMember := range t.dotSpan(first, key, count, span) {
				for j, sum := range ofMember {
					b.Store(t.products.at(i, key.Times(b.Lanes)).At(j*b.Lanes*floatSize), sum)
				}
			}
		})
	}
	products := make([]vec.Vec, t.size)
	for i := range products {
		if sums != nil {
			products[i] = b.SumEach(sums[i])
			continue
		}
		stored := make([]vec.Vec, b.Lanes)
		for j := range stored {
			stored[j] = b.Load(t.products.at(i, vec.Const(j*b.Lanes)))
		}
		products[i] = b.SumEach(stored)
	}
	if k.isPacked() {
		scales := k.scales(b, t.keySize, count)
		for i := range products {
			products[i] = b.Mul(b.Mul(products[i], scales), b.Splat(packedHeadroom))
		}
	}
	return products
}

func powerOfTwoWithin(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// dotSpan returns, for each member and a span of the count keys from first on, lanes that add up to their
// product. Past those keys, the last repeats.
func (t team) dotSpan(first, start, count vec.Int, span int) multiply.Tile {
	b, k := t.b, t.matrices[keys].from(first)
	key := func(j int) vec.Int { return start.Plus(j).Min(count.Plus(-1)) }
	if count.Is(b.Lanes) {
		k, key = k.from(start), vec.Const
	}
	if t.isChunked {
		t.prefetch(t.matrices[values], first.Add(start), span, t.valueSize)
	}
	sums := multiply.NewTile(b, t.size, span)
	b.Over("features").ForLanes(vec.Const(t.keySize), func(column, width vec.Int) {
		sums.Add(b, multiply.Floats,
			func(i int) vec.Vec { return b.Load(t.queries.at(i, column)) },
			func(j int) vec.Vec { return k.loadFeatures(b, key(j), column, width) })
	})
	return sums
}

// prefetch asks for some rows of m.
func (t team) prefetch(m matrix, row vec.Int, rows, size int) {
	if t.b.Lanes == 1 {
		return
	}
	at := t.b.PtrVar(m.from(row).first)
	t.b.Over("prefetch").Repeat(vec.Const(rows), func() {
		for line := 0; line < size*m.elem.Size(); line += target.CacheLine {
			t.b.Prefetch(at.At(line))
		}
		t.b.Advance(at, m.row.Times(m.elem.Size()))
	})
}

// exponentiate turns the scores into raised weights, and returns each member's total.
func (t team) exponentiate(greatest []vec.Vec) []vec.Vec {
	b := t.b
	totals := t.variables(b.Zero())
	b.Over("keys").For(vec.Const(0), t.keys, b.Lanes, func(key vec.Int) {
		for i, total := range totals {
			weight := vmath.RaisedExp(b, b.Sub(b.Load(t.weights.at(i, key)), greatest[i]))
			b.Store(t.weights.at(i, key), weight)
			b.Set(total, b.Add(total, weight))
		}
	})
	for i := range totals {
		totals[i] = b.ReduceSum(totals[i])
	}
	return totals
}

// average writes each member's mean of the values, by its weights.
func (t team) average(totals []vec.Vec) {
	b, zero, v := t.b, vec.Const(0), t.matrices[values]
	inverses := make([]vec.Vec, t.size)
	for i := range inverses {
		inverses[i] = b.Var(t.inverseOf(totals[i]))
	}
	width := b.Lanes * 8
	if t.size > 1 {
		width = b.Lanes * min(8, powerOfTwoWithin(b.Registers/2/t.size))
	}
	whole := t.valueSize / width * width
	t.untilFinite(func(again vec.Cond, check func(sum vec.Vec)) {
		b.If(again, func() {
			b.Over("normalise").For(zero, t.keys, b.Lanes, func(key vec.Int) {
				for i, inverse := range inverses {
					t.normalise(t.weights.at(i, key), inverse)
				}
			})
			for _, inverse := range inverses {
				b.Set(inverse, b.Splat(1))
			}
		})
		weights := t.weights
		if v.isPacked() {
			weights = t.scaled
			b.Over("scales").ForLanes(t.keys, func(key, count vec.Int) {
				scales := v.from(key).scales(b, t.valueSize, count)
				for i := range t.size {
					b.Store(weights.at(i, key), b.Mul(b.Load(t.weights.at(i, key)), scales))
				}
			})
		}
		b.Over("features").For(zero, vec.Const(whole), width, func(column vec.Int) { t.weighValues(weights, inverses, column, width, check) })
		if whole < t.valueSize {
			t.weighValues(weights, inverses, vec.Const(whole), t.valueSize-whole, check)
		}
	})
}

// weighValues computes width features of the results.
func (t team) weighValues(weights lines, inverses []vec.Vec, column vec.Int, width int, check func(sum vec.Vec)) {
	b, zero, v, out := t.b, vec.Const(0), t.matrices[values], t.matrices[output]
	sums := multiply.NewTile(b, t.size, (width+b.Lanes-1)/b.Lanes)
	count := func(j int) vec.Int { return vec.Const(min(b.Lanes, width-j*b.Lanes)) }
	row := b.PtrVar(v.at(zero, column))
	b.Over("keys").For(zero, t.keys, 1, func(key vec.Int) {
		sums.Add(b, multiply.Floats,
			func(i int) vec.Vec { return b.Broadcast(weights.at(i, key)) },
			func(j int) vec.Vec {
				return v.asFloats(b, lanes.Load(b, v.elem, row.At(j*b.Lanes*v.elem.Size()), count(j)))
			})
		b.Advance(row, v.row.Times(v.elem.Size()))
	})
	for i, ofMember := range sums {
		for j, sum := range ofMember {
			check(sum)
			lanes.StoreStrided(b, out.elem, out.at(vec.Const(i), column.Plus(j*b.Lanes)), out.column, b.Mul(sum, inverses[i]), count(j))
		}
	}
}
