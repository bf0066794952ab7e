package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
)

// maxSingleRows is the most rows of a share that go one by one, straight from the packed weights.
const maxSingleRows = 4

// An ordinary row that goes by itself multiplies the stored integers, and each block's zero point
// and scale are applied to its sum. The row is divided by the integers' excess beforehand, and is
// followed by the sum of each of its blocks. That would turn an infinity into NaN, and let a fill
// value into the columns whose weight for it is 0. So any other row multiplies the weights themselves.

// goesSingly holds for a row whose share has few.
func (p *problem) goesSingly(args kernel.Args, row vec.Int) vec.Cond {
	from, to := p.rowsOf(args, row.Div(vec.Const(p.shareRows)))
	return to.Sub(from).Le(vec.Const(p.mostSingleRows()))
}

func (p *problem) blockSum(row vec.Ptr, block vec.Int) vec.Ptr {
	return row.Index(block, floatSize).At(p.paddedDepth() * floatSize)
}

// ordinaryMark points to the mask that tells whether a prepared row is ordinary.
func (p *problem) ordinaryMark(row vec.Ptr) vec.Ptr { return p.blockSum(row, vec.Const(p.blocks)) }

// isOrdinary returns a mask, the same in all lanes. It is set unless the row's largest element is near
// an end of float32's range, or dwarfs over a quarter of those that are not 0.
func (p *problem) isOrdinary(b *vec.Builder, row vec.Ptr) vec.Vec {
	const least, most, dwarfed = 0x1p-60, 0x1p100, 0x1p-14
	eachSize := func(name string, visit func(size vec.Vec)) {
		b.Over(name).ForLanes(vec.Const(p.paddedDepth()), func(at, count vec.Int) { visit(b.Abs(b.LoadN(row.Index(at, floatSize), count))) })
	}
	// Sizes are compared by their bits, which is sooner done and puts NaN above all.
	running, votes := b.Var(b.Zero()), b.Var(b.Zero())
	eachSize("findLargest", func(size vec.Vec) { b.Set(running, b.MaxI32(running, size)) })
	largest := b.Reduce(running, b.MaxI32)
	limit := b.Mul(largest, b.Splat(dwarfed))
	eachSize("countDwarfed", func(size vec.Vec) {
		vote := b.Select(b.Less(size, limit), b.SplatI32(3), b.SplatI32(-1))
		b.Set(votes, b.AddI32(votes, b.And(vote, b.Greater(size, b.Zero()))))
	})
	inRange := b.And(b.Less(largest, b.Splat(most)), b.Or(b.Greater(largest, b.Splat(least)), b.Equal(largest, b.Zero())))
	return b.AndNot(inRange, b.GreaterI32(b.Reduce(votes, b.AddI32), b.Zero()))
}

// prepareSingleRow finishes a row that has been written as floats.
func (p *problem) prepareSingleRow(b *vec.Builder, row vec.Ptr) {
	ordinary := p.isOrdinary(b, row)
	b.StoreLane(vec.F32, p.ordinaryMark(row), ordinary, 0)
	b.If(b.Any(ordinary), func() {
		b.Over("blocks").For(vec.Const(0), vec.Const(p.blocks), 1, func(block vec.Int) {
			size, period := p.blockSize(), max(b.Lanes, p.perWord())
			elements, sum := row.Add(block.Times(size*floatSize)), b.Var(b.Zero())
			b.Over("depth").For(vec.Const(0), vec.Const(size), period, func(start vec.Int) {
				for lane := 0; lane < period; lane += b.Lanes {
					at, count := start.Plus(lane), b.All()
					if size%period != 0 {
						count = count.Min(vec.Const(size).Sub(at))
					}
					x := b.LoadN(elements.Index(at, floatSize), count)
					b.Set(sum, b.Add(sum, x))
					b.StoreN(elements.Index(at, floatSize), b.Mul(x, b.Floats(func(i int) float32 { return 1 / p.excess((lane+i)%p.perWord()) })), count)
				}
			})
			b.StoreLane(vec.F32, p.blockSum(row, block), b.ReduceSum(sum), 0)
		})
	})
}

// singleRow does one row of a strip.
func (s strip) singleRow(index vec.Int) {
	b, row := s.b, s.row(index)
	totals := multiply.NewTile(b, 1, s.vectors)[0]
	b.IfElse(b.Any(b.Broadcast(s.ordinaryMark(row))), func() { s.addByIntegers(totals, row) }, func() { s.addByWeights(totals, row) })
	for v, total := range totals {
		s.store(index, vec.Const(v*b.Lanes), total)
	}
}

// addByIntegers adds the products of an ordinary row to totals.
func (s strip) addByIntegers(totals []vec.Vec, row vec.Ptr) {
	b := s.b
	x, words := b.PtrVar(row), b.PtrVar(s.words(vec.Const(0), vec.Const(0)))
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
		rowSum := b.Broadcast(s.blockSum(row, block))
		for v, total := range totals {
			scale, zero := s.grid(block, v)
			b.Accumulate(total, b.FNMA(zero, rowSum, b.Add(chains[0][0][v], chains[1][0][v])), scale)
		}
	})
}

// addByWeights adds the products of any other row to totals.
func (s strip) addByWeights(totals []vec.Vec, row vec.Ptr) {
	b := s.b
	b.Over("blocks").For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		b.Over("words").For(vec.Const(0), vec.Const(s.blockWords), 1, func(word vec.Int) {
			x := row.Index(block.Times(s.blockWords).Add(word), s.perWord()*floatSize)
			for v, total := range totals {
				scale, zero := s.grid(block, v)
				words := b.Load(s.vector(s.words(block, word), wordsOperand, v))
				for i := range s.perWord() {
					b.Accumulate(total, b.Broadcast(x.At(i*floatSize)), s.weight(b, words, i, scale, zero))
				}
			}
		})
	})
}
