package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// maxSingleRows is the most rows that go one by one, straight from the packed weights.
const maxSingleRows = 4

// Each weight is masked where it lies in its word, which saves a shift, and so comes out too
// large by a power of two. A row is prepared to make up for that, and is followed by the sum
// of each of its blocks.

// excess returns the factor by which element returns the ith weight of a word too large.
func (p *problem) excess(i int) float32 {
	if i == p.perWord()-1 {
		return 1
	}
	return float32(uint32(1) << p.bitOf(i))
}

// element returns the ith weight of each word, times its excess.
func (p *problem) element(b *vec.Builder, words vec.Vec, i int) vec.Vec {
	if i == p.perWord()-1 { // it holds the sign bit
		return b.ToFloat(b.ShiftRight(words, p.bitOf(i)))
	}
	return b.ToFloat(b.And(words, b.SplatBits((1<<p.Bits-1)<<p.bitOf(i))))
}

// prepareFloats writes one block of a row.
func (p *problem) prepareFloats(b *vec.Builder, row vec.Ptr, block vec.Int, load func(at, count vec.Int) vec.Vec) {
	size, period := p.blockSize(), max(b.Lanes, p.perWord())
	elements := row.Add(block.Times(size * floatSize))
	if p.RoundsRows {
		source := load
		p.roundBlock(b, func(at vec.Int) vec.Vec { return source(at, b.All()) }, func(at vec.Int, whole, scale vec.Vec) {
			b.Store(elements.Index(at, floatSize), b.Mul(whole, scale))
		})
		load = func(at, count vec.Int) vec.Vec { return b.LoadN(elements.Index(at, floatSize), count) }
	}
	sum := b.Var(b.Zero())
	b.Over("depth").For(vec.Const(0), vec.Const(size), period, func(start vec.Int) {
		for lane := 0; lane < period; lane += b.Lanes {
			at, count := start.Plus(lane), b.All()
			if size%period != 0 {
				count = count.Min(vec.Const(size).Sub(at))
			}
			x := load(at, count)
			b.Set(sum, b.Add(sum, x))
			b.StoreN(elements.Index(at, floatSize), b.Mul(x, b.Floats(func(i int) float32 { return 1 / p.excess((lane+i)%p.perWord()) })), count)
		}
	})
	b.StoreLane(vec.F32, row.Index(block, floatSize).At(p.paddedDepth()*floatSize), b.ReduceSum(sum), 0)
}

// multiplyFloats does some rows of a strip.
func (s strip) multiplyFloats(from, to vec.Int) {
	b := s.b
	singly := func() { b.Over("rows").For(from, to, 1, s.singleRow) }
	if dim.AtMost(s.rows, dim.Of(maxSingleRows)) {
		singly()
		return
	}
	height := min(b.Registers*3/4/s.vectors, 8)
	b.IfElse(to.Sub(from).Le(vec.Const(maxSingleRows)), singly, func() {
		s.widen()
		b.Over("rowTiles").For(from, to, height, func(row vec.Int) { s.severalRows(row, to, height) })
	})
}

// singleRow multiplies by the packed integers, and applies each block's grid to its sum.
func (s strip) singleRow(row vec.Int) {
	b := s.b
	totals := multiply.NewTile(b, 1, s.vectors)[0]
	x, words := b.PtrVar(s.row(row)), b.PtrVar(s.words(vec.Const(0), vec.Const(0)))
	b.Over("blocks").For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		chains := [2]multiply.Tile{multiply.NewTile(b, 1, s.vectors), multiply.NewTile(b, 1, s.vectors)}
		b.Over("words").Repeat(vec.Const(s.blockWords), func() {
			s.prefetch(words)
			loaded := make([]vec.Vec, s.vectors)
			for v := range loaded {
				loaded[v] = b.Load(s.vector(words, wordsOperand, v))
			}
			for i := range s.perWord() {
				chains[i%2].Add(b, multiply.Floats,
					func(int) vec.Vec { return b.Broadcast(x.At(i * floatSize)) },
					func(v int) vec.Vec { return s.element(b, loaded[v], i) })
			}
			b.Advance(x, vec.Const(s.perWord()*floatSize))
			b.Advance(words, vec.Const(lineSize))
		})
		rowSum := b.Broadcast(s.row(row).Index(block, floatSize).At(s.paddedDepth() * floatSize))
		for v, total := range totals {
			scale, zero := s.grid(block, v)
			b.Accumulate(total, b.FNMA(zero, rowSum, b.Add(chains[0][0][v], chains[1][0][v])), scale)
		}
	})
	for v, total := range totals {
		s.store(row, vec.Const(v*b.Lanes), total)
	}
}

// widen writes the strip's weights, times their excess, to the scratch memory as floats.
func (s strip) widen() {
	b, width := s.b, s.vectors*s.b.Lanes*floatSize
	b.Over("blocks").For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		for v := range s.vectors {
			scale, zero := s.grid(block, v)
			b.Over("words").For(vec.Const(0), vec.Const(s.blockWords), 1, func(word vec.Int) {
				words := b.Load(s.vector(s.words(block, word), wordsOperand, v))
				dst := s.args.Scratch().Add(block.Times(s.blockWords).Add(word).Times(s.perWord() * width))
				for i := range s.perWord() {
					b.Store(dst.At(i*width+v*b.Lanes*floatSize), b.Mul(b.FNMA(zero, b.Splat(s.excess(i)), s.element(b, words, i)), scale))
				}
			})
		}
	})
}

// severalRows multiplies some rows, or those up to end, by the widened weights.
func (s strip) severalRows(first, end vec.Int, height int) {
	const unroll = 4
	b, width := s.b, s.vectors*s.b.Lanes*floatSize
	rows, sums := make([]vec.Ptr, height), multiply.NewTile(b, height, s.vectors)
	for i := range rows {
		rows[i] = b.PtrVar(s.row(first.Plus(i).Min(end.Plus(-1))))
	}
	weights := b.PtrVar(s.args.Scratch())
	b.Over("depth").Repeat(vec.Const(s.paddedDepth()/unroll), func() {
		for u := range unroll {
			sums.Add(b, multiply.Floats,
				func(row int) vec.Vec { return b.Broadcast(rows[row].At(u * floatSize)) },
				func(v int) vec.Vec { return b.Load(weights.At(u*width + v*b.Lanes*floatSize)) })
		}
		for _, row := range rows {
			b.Advance(row, vec.Const(unroll*floatSize))
		}
		b.Advance(weights, vec.Const(unroll*width))
	})
	results := s.newHeld(height)
	for row := range sums {
		for v, sum := range sums[row] {
			b.Store(results.at(row, v), sum)
		}
	}
	s.storeHeld(results, first, end.Sub(first).Min(vec.Const(height)))
}
