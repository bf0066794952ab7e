package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
)

// Each weight is masked where it lies in its word, which saves a shift, and so comes out too
// large by a power of two.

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

// weight returns the ith weight of each word, as the formula has it.
func (p *problem) weight(b *vec.Builder, words vec.Vec, i int, scale, zero vec.Vec) vec.Vec {
	return b.Mul(b.FMA(p.element(b, words, i), b.Splat(1/p.excess(i)), b.Neg(zero)), scale)
}

// floatRows does several rows of a strip.
func (s strip) floatRows(from, to vec.Int) {
	height := min(s.b.Registers*3/4/s.vectors, 8)
	widened := func() {
		s.widen()
		s.b.Over("rowTiles").For(from, to, height, func(row vec.Int) { s.severalRows(row, to, height) })
	}
	if !s.Stacked || s.b.Lanes == 1 {
		widened()
		return
	}
	s.b.IfElse(to.Sub(from).Le(vec.Const(s.mostDirectRows())), func() { s.fewRows(from, to) }, widened)
}

// widen writes the strip's weights to the scratch memory as floats.
func (s strip) widen() {
	b, width := s.b, s.vectors*s.b.Lanes*floatSize
	b.Over("blocks").For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		for v := range s.vectors {
			scale, zero := s.grid(block, v)
			b.Over("words").For(vec.Const(0), vec.Const(s.blockWords), 1, func(word vec.Int) {
				words := b.Load(s.vector(s.words(block, word), wordsOperand, v))
				dst := s.args.Scratch().Add(block.Times(s.blockWords).Add(word).Times(s.perWord() * width))
				for i := range s.perWord() {
					b.Store(dst.At(i*width+v*b.Lanes*floatSize), s.weight(b, words, i, scale, zero))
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
	s.storeTile(sums, first, end)
}

// storeTile stores the sums of the rows from first on, or those up to end.
func (s strip) storeTile(sums multiply.Tile, first, end vec.Int) {
	b, height := s.b, len(sums)
	results := s.newHeld(height)
	for row := range sums {
		for v, sum := range sums[row] {
			b.Store(results.at(row, v), sum)
		}
	}
	s.storeHeld(results, first, end.Sub(first).Min(vec.Const(height)))
}
