package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	tileSpan      = 6 // rows in a register tile
	maxSingleRows = 4 // up to this many rows go one by one, straight from the packed weights
)

// A lane holds a word of one column's weights. Each weight is masked where it lies, which saves
// a shift, and so comes out too large by a power of two; the rows are prepared to make up for it.

// excess returns the factor by which element returns the ith weight of a word too large.
func (p *problem) excess(i int) float32 {
	if i == p.perWord()-1 {
		return 1
	}
	return float32(uint32(1) << (i * p.Bits))
}

// element returns the ith weight of each word, times its excess.
func (p *problem) element(b *vec.Builder, words vec.Vec, i int) vec.Vec {
	if i == p.perWord()-1 { // it holds the sign bit
		return b.ToFloat(b.ShiftRight(words, i*p.Bits))
	}
	return b.ToFloat(b.And(words, b.SplatBits((1<<p.Bits-1)<<(i*p.Bits))))
}

// prepareRows divides each element by its weight's excess, pads with zeros, and sums each block.
func (p *problem) prepareRows(strides []dim.Dim) func(*vec.Builder, kernel.Args) {
	return func(b *vec.Builder, args kernel.Args) {
		first, end := args.Tiles()
		step, size := args.Dim(strides[1]), p.blockSize()
		period := max(b.Lanes, p.perWord())
		b.For(first, end, 1, func(row vec.Int) {
			dst := args.Operand(0).Add(row.Times(p.rowSize() * floatSize))
			src := args.Operand(1).Add(row.Mul(args.Dim(strides[0])).Times(floatSize))
			b.For(vec.Const(0), vec.Const(p.blocks), 1, func(block vec.Int) {
				sum := b.Var(b.Zero())
				b.For(vec.Const(0), vec.Const(size), period, func(start vec.Int) {
					for lane := 0; lane < period; lane += b.Lanes {
						at, room := block.Times(size).Add(start).Plus(lane), b.All()
						if size%period != 0 {
							room = room.Min(vec.Const(size - lane).Sub(start))
						}
						count := room
						if p.depth < p.paddedDepth() {
							count = room.Min(vec.Const(p.depth).Sub(at))
						}
						x := b.LoadStrided(vec.F32, src.Add(at.Mul(step).Times(floatSize)), step.Times(floatSize), count)
						b.Set(sum, b.Add(sum, x))
						b.StoreN(dst.Index(at, floatSize), b.Mul(x, b.Floats(func(i int) float32 { return 1 / p.excess((lane+i)%p.perWord()) })), room)
					}
				})
				b.StoreLane(vec.F32, dst.Index(block, floatSize).At(p.paddedDepth()*floatSize), b.ReduceSum(sum), 0)
			})
		})
	}
}

// strip is as many of a panel's columns as a register tile holds.
type strip struct {
	*problem
	b             *vec.Builder
	args          kernel.Args
	vectors       int
	panel, offset vec.Int // the strip starts at column offset of the panel
}

func (p *problem) multiply(b *vec.Builder, args kernel.Args) {
	first, end := args.Tiles()
	rows, panels := args.Dim(p.operands[outputOperand].Shape[0]), vec.Const(p.panels())
	vectors := min(panelColumns/b.Lanes, max(b.Registers/8, 2))
	b.For(first, end, 1, func(tile vec.Int) {
		from, to := vec.Const(0), rows
		if count, ok := rows.Const(); !ok || count > p.tileRows {
			from = tile.Div(panels).Times(p.tileRows)
			to = from.Plus(p.tileRows).Min(rows)
		}
		b.For(vec.Const(0), vec.Const(panelColumns), vectors*b.Lanes, func(offset vec.Int) {
			s := strip{p, b, args, vectors, tile.Mod(panels), offset}
			b.IfElse(to.Sub(from).Le(vec.Const(maxSingleRows)), func() { b.For(from, to, 1, s.singleRow) }, func() {
				s.widen()
				b.For(from, to, tileSpan, func(row vec.Int) { s.severalRows(row, to) })
			})
		})
	})
}

// line points to the strip's part of a line of the panel, in an operand with this many lines.
func (s strip) line(operand, lines int, line vec.Int) vec.Ptr {
	return s.args.Operand(operand).Index(s.panel.Times(lines).Add(line).Times(panelColumns).Add(s.offset), s.operands[operand].Elem.Size())
}

func (s strip) words(block, word vec.Int) vec.Ptr {
	return s.line(wordsOperand, s.blocks*s.blockWords, block.Times(s.blockWords).Add(word))
}

// grid returns the scales and zero points of a block, for one vector of columns.
func (s strip) grid(block vec.Int, vector int) (scale, zero vec.Vec) {
	b := s.b
	scale = b.Load(s.line(scalesOperand, s.blocks, block).At(vector * b.Lanes * floatSize))
	if s.zeroElem == ir.Invalid {
		return scale, b.Splat(s.zero)
	}
	zero = lanes.Load(b, s.zeroElem, s.line(zerosOperand, s.blocks, block).At(vector*b.Lanes*s.zeroElem.Size()), b.All())
	if s.zeroElem == ir.Uint8 {
		zero = b.ToFloat(zero)
	}
	return scale, zero
}

func (s strip) row(row vec.Int) vec.Ptr {
	return s.args.Operand(rowsOperand).Add(row.Times(s.rowSize() * floatSize))
}

func (s strip) zeroed() []vec.Vec {
	sums := make([]vec.Vec, s.vectors)
	for v := range sums {
		sums[v] = s.b.Var(s.b.Zero())
	}
	return sums
}

// singleRow multiplies by the packed integers, and applies each block's grid to its sum.
func (s strip) singleRow(row vec.Int) {
	const lookAhead = 32 * lineSize
	b, totals := s.b, s.zeroed()
	x, words := b.PtrVar(s.row(row)), b.PtrVar(s.words(vec.Const(0), vec.Const(0)))
	b.For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		chains := [2][]vec.Vec{s.zeroed(), s.zeroed()}
		b.Repeat(vec.Const(s.blockWords), func() {
			b.Prefetch(words.At(lookAhead))
			loaded := make([]vec.Vec, s.vectors)
			for v := range loaded {
				loaded[v] = b.Load(words.At(v * b.Lanes * WordBytes))
			}
			for i := range s.perWord() {
				factor := b.Broadcast(x.At(i * floatSize))
				for v, sum := range chains[i%2] {
					b.Accumulate(sum, s.element(b, loaded[v], i), factor)
				}
			}
			b.Advance(x, vec.Const(s.perWord()*floatSize))
			b.Advance(words, vec.Const(lineSize))
		})
		rowSum := b.Broadcast(s.row(row).Index(block, floatSize).At(s.paddedDepth() * floatSize))
		for v, total := range totals {
			scale, zero := s.grid(block, v)
			b.Accumulate(total, b.FNMA(zero, rowSum, b.Add(chains[0][v], chains[1][v])), scale)
		}
	})
	for v, total := range totals {
		s.store(row, vec.Const(v*b.Lanes), total)
	}
}

// widen writes the strip's weights, times their excess, to the scratch memory as floats.
func (s strip) widen() {
	b, width := s.b, s.vectors*s.b.Lanes*floatSize
	b.For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		for v := range s.vectors {
			scale, zero := s.grid(block, v)
			b.For(vec.Const(0), vec.Const(s.blockWords), 1, func(word vec.Int) {
				words := b.Load(s.words(block, word).At(v * b.Lanes * WordBytes))
				dst := s.args.Scratch().Add(block.Times(s.blockWords).Add(word).Times(s.perWord() * width))
				for i := range s.perWord() {
					b.Store(dst.At(i*width+v*b.Lanes*floatSize), b.Mul(b.FNMA(zero, b.Splat(s.excess(i)), s.element(b, words, i)), scale))
				}
			})
		}
	})
}

// severalRows multiplies tileSpan rows, or those up to end, by the widened weights.
func (s strip) severalRows(first, end vec.Int) {
	const unroll = 4
	b, width := s.b, s.vectors*s.b.Lanes*floatSize
	rows, sums := make([]vec.Ptr, tileSpan), make([][]vec.Vec, tileSpan)
	for i := range rows {
		rows[i], sums[i] = b.PtrVar(s.row(first.Plus(i).Min(end.Plus(-1)))), s.zeroed()
	}
	weights := b.PtrVar(s.args.Scratch())
	b.Repeat(vec.Const(s.paddedDepth()/unroll), func() {
		for u := range unroll {
			loaded := make([]vec.Vec, s.vectors)
			for v := range loaded {
				loaded[v] = b.Load(weights.At(u*width + v*b.Lanes*floatSize))
			}
			for i, row := range rows {
				factor := b.Broadcast(row.At(u * floatSize))
				for v, sum := range sums[i] {
					b.Accumulate(sum, factor, loaded[v])
				}
			}
		}
		for _, row := range rows {
			b.Advance(row, vec.Const(unroll*floatSize))
		}
		b.Advance(weights, vec.Const(unroll*width))
	})
	// The sums go through memory, so that the epilogue is described once.
	held := b.Local(tileSpan * width)
	for i, row := range sums {
		for v, sum := range row {
			b.Store(held.At(i*width+v*b.Lanes*floatSize), sum)
		}
	}
	b.For(vec.Const(0), end.Sub(first).Min(vec.Const(tileSpan)), 1, func(i vec.Int) {
		b.For(vec.Const(0), vec.Const(s.vectors*b.Lanes), b.Lanes, func(lane vec.Int) {
			s.store(first.Add(i), lane, b.Load(held.Add(i.Times(width)).Index(lane, floatSize)))
		})
	})
}

// store applies the epilogue to a vector of results, from a column of the strip on, and stores it.
func (s strip) store(row, lane vec.Int, sum vec.Vec) {
	b, column, count := s.b, s.panel.Times(panelColumns).Add(s.offset).Add(lane), s.b.All()
	if s.columns%panelColumns != 0 {
		count = count.Min(vec.Const(s.columns).Sub(column))
	}
	place := func(operand int) (ir.DType, vec.Ptr, vec.Int) {
		o := s.operands[operand]
		step := s.args.Dim(o.Strides[1])
		return o.Elem, s.args.Operand(operand).Index(row.Mul(s.args.Dim(o.Strides[0])).Add(column.Mul(step)), o.Elem.Size()), step
	}
	b.If(count.Gt(vec.Const(0)), func() {
		result := lanes.Eval(b, s.Epilogue, func(input int) vec.Vec {
			if input == 0 {
				return sum
			}
			elem, p, step := place(outputOperand + input)
			return lanes.LoadStrided(b, elem, p, step, count)
		})[0]
		elem, p, step := place(outputOperand)
		lanes.StoreStrided(b, elem, p, step, result, count)
	})
}
