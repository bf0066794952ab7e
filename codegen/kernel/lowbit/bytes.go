package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// With rounded rows, the product of a block is one of bytes. A row is then prepared as its
// int8 elements and, for each block, two words: its scale, and what its zero point takes away.
// That is an int32 to start the sum with if all blocks have one whole zero point, and otherwise
// the float32 sum of the block's elements.
const blockNoteBytes = 8

// inBytes reports whether a machine multiplies bytes. The others multiply the same rounded
// rows as floats, which for them is faster than widening.
func (p *problem) inBytes(b *vec.Builder) bool {
	return p.RoundsRows && (b.Dots || b.Family == target.X86 && p.Bits < 8)
}

// signOffset is what a machine must take from each weight to multiply it as an int8.
func (p *problem) signOffset(b *vec.Builder) int {
	if b.SignedDots() && p.Bits == 8 {
		return 128
	}
	return 0
}

func (p *problem) hasOneWholeZero() bool {
	return p.zeroElem == ir.Invalid && p.zero >= 0 && p.zero < 256 && p.zero == float32(int(p.zero))
}

// roundBlock loads a block of a row as whole numbers from -127 to 127, and returns their scale.
func (p *problem) roundBlock(b *vec.Builder, load func(at vec.Int) vec.Vec, visit func(at vec.Int, whole, scale vec.Vec)) vec.Vec {
	size, largest := vec.Const(p.blockSize()), b.Var(b.Splat(ir.LeastRoundedRange))
	b.Over("findLargest").For(vec.Const(0), size, b.Lanes, func(at vec.Int) { b.Set(largest, b.Max(largest, b.Abs(load(at)))) })
	limit := b.ReduceMax(largest)
	limit = b.Add(limit, b.Sub(limit, limit)) // an infinity cannot be rounded, and gives NaN
	scale, inverse := b.Div(limit, b.Splat(127)), b.Div(b.Splat(127), limit)
	b.Over("round").For(vec.Const(0), size, b.Lanes, func(at vec.Int) { visit(at, b.Round(b.Mul(load(at), inverse)), scale) })
	return scale
}

// prepareBytes writes one block of a row.
func (p *problem) prepareBytes(b *vec.Builder, row vec.Ptr, block vec.Int, load func(at vec.Int) vec.Vec) {
	total := b.Var(b.Zero())
	scale := p.roundBlock(b, load, func(at vec.Int, whole, _ vec.Vec) {
		b.Set(total, b.Add(total, whole))
		b.StoreAs(vec.I8, row.Add(block.Times(p.blockSize())).Add(at), b.TruncToInt(whole), b.All())
	})
	sum := b.ReduceSum(total)
	if p.hasOneWholeZero() {
		sum = b.MulI32(b.TruncToInt(sum), b.SplatI32(int32(p.signOffset(b))-int32(p.zero)))
	}
	note := row.Index(block, blockNoteBytes).At(p.paddedDepth())
	b.StoreLane(vec.F32, note, scale, 0)
	b.StoreLane(vec.F32, note.At(floatSize), sum, 0)
}

// multiplyBytes does some rows of a strip.
func (s strip) multiplyBytes(from, to vec.Int) {
	height := 4
	if s.b.Registers > 16 && s.vectors == 2 {
		height = 6
	}
	tiled := to.Sub(to.Sub(from).Mod(vec.Const(height)))
	if most, ok := s.rows.Const(); !ok || most >= height {
		s.b.Over("rowTiles").For(from, tiled, height, func(row vec.Int) { s.byteRows(row, height) })
	}
	s.b.Over("lastRows").For(tiled, to, 1, func(row vec.Int) { s.byteRows(row, 1) })
}

// byteRows sums each block in integers, and adds that to totals which wait in memory.
func (s strip) byteRows(first vec.Int, height int) {
	b, x := s.b, s.row(first)
	totals := s.newHeld(height)
	for row := range height {
		for v := range s.vectors {
			b.Store(totals.at(row, v), b.Zero())
		}
	}
	b.Over("blocks").For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		notes := x.Index(block, blockNoteBytes).At(s.paddedDepth())
		note := func(row, word int) vec.Vec { return b.Broadcast(notes.At(row*s.rowBytes() + word*floatSize)) }
		sums := s.blockSums(x.Add(block.Times(s.blockSize())), block, height, func(row, _ int) vec.Vec {
			if s.hasOneWholeZero() {
				return note(row, 1)
			}
			return b.Zero()
		})
		for v := range s.vectors {
			scale, zero := s.grid(block, v)
			if offset := s.signOffset(b); offset != 0 {
				zero = b.Sub(zero, b.Splat(float32(offset)))
			}
			for row := range height {
				sum := b.ToFloat(sums(row, v))
				if !s.hasOneWholeZero() {
					sum = b.FNMA(zero, note(row, 1), sum)
				}
				b.Store(totals.at(row, v), b.FMA(sum, b.Mul(scale, note(row, 0)), b.Load(totals.at(row, v))))
			}
		}
	})
	s.storeHeld(totals, first, vec.Const(height))
}

// blockSums multiplies a block of some rows, and returns a reader of the int32 sums.
func (s strip) blockSums(x vec.Ptr, block vec.Int, height int, start func(row, vector int) vec.Vec) func(row, vector int) vec.Vec {
	b := s.b
	// Without dot products, the sums of this many words still fit 16 bits: 32 * 15 * 127 / 2.
	const shortWords = 4
	group := min(s.blockWords, shortWords)
	for s.blockWords%group != 0 {
		group--
	}
	eachGroup := func(body func(x, words vec.Ptr)) {
		b.Over("words").For(vec.Const(0), vec.Const(s.blockWords), group, func(word vec.Int) { body(x.Index(word, s.perWord()), s.words(block, word)) })
	}
	if b.Dots {
		sums := multiply.TileOf(b, height, s.vectors, start)
		eachGroup(func(x, words vec.Ptr) { s.addWords(sums, multiply.BytesSwapped, x, words, group) })
		return func(row, vector int) vec.Vec { return sums[row][vector] }
	}
	short := func(x, words vec.Ptr, earlier func(row, vector int) vec.Vec) func(row, vector int) vec.Vec {
		halves := multiply.NewTile(b, height, s.vectors)
		s.addWords(halves, multiply.SmallBytes, x, words, group)
		return func(row, vector int) vec.Vec {
			return b.AddI32(b.MulPairs(halves[row][vector], b.SplatBits(0x10001)), earlier(row, vector))
		}
	}
	if group == s.blockWords {
		return short(x, s.words(block, vec.Const(0)), start)
	}
	held := s.newHeld(height)
	keep := func(sum func(row, vector int) vec.Vec) {
		for row := range height {
			for v := range s.vectors {
				b.Store(held.at(row, v), sum(row, v))
			}
		}
	}
	kept := func(row, vector int) vec.Vec { return b.Load(held.at(row, vector)) }
	keep(start)
	eachGroup(func(x, words vec.Ptr) { keep(short(x, words, kept)) })
	return kept
}

// addWords adds the products of some words of weights, each of which has one or more quads.
func (s strip) addWords(sums multiply.Tile, arithmetic multiply.Arithmetic, x, words vec.Ptr, count int) {
	b := s.b
	for word := range count {
		at := words.At(word * lineSize)
		if len(sums) == 1 {
			s.prefetch(at)
		}
		loaded := make([]vec.Vec, s.vectors)
		for quad := range 8 / s.Bits {
			sums.Add(b, arithmetic,
				func(row int) vec.Vec { return b.Broadcast(x.At(row*s.rowBytes() + word*s.perWord() + 4*quad)) },
				func(v int) vec.Vec {
					if quad == 0 {
						loaded[v] = b.Load(s.vector(at, wordsOperand, v))
					}
					return s.quad(loaded[v], quad)
				})
		}
	}
}

// quad returns four consecutive weights of each word, a byte each.
func (s strip) quad(words vec.Vec, i int) vec.Vec {
	b := s.b
	switch {
	case s.signOffset(b) != 0:
		return b.Xor(words, b.SplatBits(0x80808080))
	case s.Bits == 8:
		return words
	}
	return b.And(b.ShiftRight(words, i*s.Bits), b.SplatBits((1<<s.Bits-1)*0x01010101))
}
