package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
)

// A quad is four consecutive weights of a column, a byte each.
const quadSize = 4

// mostSingleByteRows is the most rows of a share that go one by one, straight from the packed weights.
const mostSingleByteRows = 2

// byteTile is a register tile of a product of bytes. A register has sums of one row or, with
// matrix multiplies, of two rows and half as many columns.
type byteTile struct {
	strip
	rows       vec.Ptr // the first, as prepared
	height     int
	inBlocks   bool
	isUnpacked bool    // the weights come from the scratch memory
	ahead      vec.Int // a variable, if isUnpacked: the bytes of the next strip that have been asked for
}

// singleByteRow does one row of a strip.
func (s strip) singleByteRow(row vec.Int) {
	for v, total := range (byteTile{strip: s, rows: s.row(row), height: 1}).totals()[0] {
		s.store(row, vec.Const(v*s.b.Lanes), total)
	}
}

// byteRows does several rows of a strip. A tile has an even height, so it may read one row too many.
func (s strip) byteRows(from, to vec.Int) {
	b, tallest := s.b, 4
	if b.Registers > 16 && s.vectors == 2 {
		tallest = 6
	}
	s.unpack()
	results, row, ahead := s.newHeld(tallest), b.IntVar(from), b.IntVar(vec.Const(0))
	b.Over("rowTiles").DoWhile(func() vec.Cond {
		first := row.Value()
		left := to.Sub(first)
		height := left.Plus(1).And(vec.Const(-2)).Min(vec.Const(tallest))
		height = left.Plus(-tallest-1).Within(vec.Const(2)).Select(vec.Const(4), height) // the lowest tile is the slowest
		for h := 2; h <= tallest; h += 2 {
			b.If(height.Eq(vec.Const(h)), func() {
				t := byteTile{strip: s, rows: s.row(first), height: h, inBlocks: b.Blocks, isUnpacked: true, ahead: ahead}
				t.keep(t.totals(), results)
			})
		}
		s.storeHeld(results, first, height.Min(left))
		b.SetInt(row, first.Add(height))
		return row.Lt(to)
	})
}

func (t byteTile) keep(totals multiply.Tile, results held) {
	for row := range t.height {
		for v := range t.vectors {
			if t.inBlocks {
				t.b.Store(results.at(row, v), multiply.FromBlocks(t.b, totals, row, v))
			} else {
				t.b.Store(results.at(row, v), totals[row][v])
			}
		}
	}
}

// unpack writes the strip's weights to the scratch memory as bytes, two quads at a time.
func (s strip) unpack() {
	b, quadsPerWord := s.b, s.perWord()/quadSize
	words := max(2/quadsPerWord, 1)
	b.Over("unpack").For(vec.Const(0), vec.Const(s.blocks*s.blockWords), words, func(word vec.Int) {
		from, to := s.words(vec.Const(0), word), s.args.Scratch().Add(word.Times(s.perWord()*s.vectors*b.Lanes))
		s.prefetch(from)
		for v := range s.vectors {
			var quads []vec.Vec
			for i := range words {
				loaded := b.Load(s.vector(from.At(i*lineSize), wordsOperand, v))
				for quad := range quadsPerWord {
					quads = append(quads, s.quad(loaded, quad))
				}
			}
			for i := 0; b.Blocks && i < len(quads); i += 2 {
				quads[i], quads[i+1] = multiply.TwoColumns(b, quads[i], quads[i+1])
			}
			for i, quad := range quads {
				b.Store(to.At((i*s.vectors+v)*b.Lanes*quadSize), quad)
			}
		}
	})
}

// quad returns one of each word.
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

// newTile returns variables that cover the tile.
func (t byteTile) newTile(start func(row, vector int) vec.Vec) multiply.Tile {
	if t.inBlocks {
		return multiply.TileOf(t.b, t.height/2, 2*t.vectors, start)
	}
	return multiply.TileOf(t.b, t.height, t.vectors, start)
}

// ofRows spreads a word of each prepared row over the lanes of one row of registers.
func (t byteTile) ofRows(first vec.Ptr, row int) vec.Vec {
	b := t.b
	if t.inBlocks {
		return multiply.SpreadRows(b, first.At(2*row*t.rowBytes()), first.At((2*row+1)*t.rowBytes()))
	}
	return b.Broadcast(first.At(row * t.rowBytes()))
}

// gridOf is grid for one column of registers, and for weights as the machine multiplies them.
func (t byteTile) gridOf(block vec.Int, vector int) (scale, zero vec.Vec) {
	b := t.b
	if t.inBlocks {
		scale, zero = t.grid(block, vector/2)
		scale, zero = multiply.SpreadColumns(b, scale, vector%2), multiply.SpreadColumns(b, zero, vector%2)
	} else {
		scale, zero = t.grid(block, vector)
	}
	if offset := t.signOffset(b); offset != 0 {
		zero = b.Sub(zero, b.Splat(float32(offset)))
	}
	return scale, zero
}

// totals sums each block in integers, and adds those sums by their scales.
func (t byteTile) totals() multiply.Tile {
	b := t.b
	totals := t.newTile(func(int, int) vec.Vec { return b.Zero() })
	b.Over("blocks").For(vec.Const(0), vec.Const(t.blocks), 1, func(block vec.Int) {
		rowScales, corrections := t.rows.Index(block, floatSize).At(t.rowScalesAt()), t.rows.Index(block, floatSize).At(t.correctionsAt())
		t.prefetchForBlock(block)
		sums := t.blockSums(block, func(row, _ int) vec.Vec {
			if t.hasOneIntegerZero() {
				return t.ofRows(corrections, row)
			}
			return b.Zero()
		})
		for v := range totals[0] {
			scale, zero := t.gridOf(block, v)
			for row := range totals {
				sum := b.ToFloat(sums(row, v))
				if !t.hasOneIntegerZero() {
					sum = b.FNMA(zero, t.ofRows(corrections, row), sum)
				}
				b.Accumulate(totals[row][v], sum, b.Mul(scale, t.ofRows(rowScales, row)))
			}
		}
	})
	return totals
}

// prefetchForBlock asks for scales further on and, unless the tile reads packed weights itself, for
// half a block of the next strip's.
func (t byteTile) prefetchForBlock(block vec.Int) {
	b, panels := t.b, max(t.vectors*t.b.Lanes/target.PanelColumns, 1)
	b.Prefetch(t.line(scalesOperand, block.Times(panels).Plus(panels*t.blocks)))
	if !t.isUnpacked {
		return
	}
	const mostLines = 8
	stripBytes, lines := panels*t.blocks*t.blockWords*lineSize, min(max(panels*t.blockWords/2, 1), mostLines)
	for i := range lines {
		b.Prefetch(t.words(vec.Const(0), vec.Const(0)).Add(t.ahead).At(stripBytes + i*lineSize))
	}
	b.SetInt(t.ahead, t.ahead.Plus(lines*lineSize).Min(vec.Const(stripBytes)))
}

// blockSums multiplies a block, and returns a reader of the int32 sums.
func (t byteTile) blockSums(block vec.Int, start func(row, vector int) vec.Vec) func(row, vector int) vec.Vec {
	b := t.b
	// Without dot products, the sums of this many weights still fit 16 bits: 32 * 15 * 127 / 2.
	const mostInGroup = 32
	group := min(t.blockSize(), mostInGroup)
	for t.blockSize()%group != 0 {
		group /= 2
	}
	eachGroup := func(body func(first vec.Int)) {
		b.Over("groups").For(vec.Const(0), vec.Const(t.blockSize()), group, func(at vec.Int) { body(block.Times(t.blockSize()).Add(at)) })
	}
	if b.Dots {
		sums := t.newTile(start)
		eachGroup(func(first vec.Int) { t.addProducts(sums, multiply.BytesSwapped, first, group) })
		return func(row, vector int) vec.Vec { return sums[row][vector] }
	}
	short := func(first vec.Int, earlier func(row, vector int) vec.Vec) func(row, vector int) vec.Vec {
		halves := multiply.NewTile(b, t.height, t.vectors)
		t.addProducts(halves, multiply.SmallBytes, first, group)
		return func(row, vector int) vec.Vec {
			return b.AddI32(b.MulPairs(halves[row][vector], b.SplatBits(0x10001)), earlier(row, vector))
		}
	}
	if group == t.blockSize() {
		return short(block.Times(group), start)
	}
	held := t.newHeld(t.height)
	keep := func(sum func(row, vector int) vec.Vec) {
		for row := range t.height {
			for v := range t.vectors {
				b.Store(held.at(row, v), sum(row, v))
			}
		}
	}
	kept := func(row, vector int) vec.Vec { return b.Load(held.at(row, vector)) }
	keep(start)
	eachGroup(func(first vec.Int) { keep(short(first, kept)) })
	return kept
}

// addProducts adds those of count positions along the depth, from the first on.
func (t byteTile) addProducts(sums multiply.Tile, arithmetic multiply.Arithmetic, first vec.Int, count int) {
	b, x, vectorSize := t.b, t.rows.Add(first), t.b.Lanes*quadSize
	unpacked := func(quad, vector int) vec.Vec {
		return b.Load(t.args.Scratch().Add(first.Times(t.vectors * b.Lanes)).At((quad*t.vectors + vector) * vectorSize))
	}
	if t.inBlocks {
		for quad := 0; quad < count/quadSize; quad += 2 {
			at := x.At(quad * quadSize)
			sums.Add(b, multiply.SignedBlocks,
				func(pair int) vec.Vec {
					return multiply.TwoRows(b, at.At(2*pair*t.rowBytes()), at.At((2*pair+1)*t.rowBytes()))
				},
				func(pair int) vec.Vec { return unpacked(quad+pair%2, pair/2) })
		}
		return
	}
	quadsPerWord, loaded := t.perWord()/quadSize, make([]vec.Vec, t.vectors)
	for quad := range count / quadSize {
		if !t.isUnpacked && quad%quadsPerWord == 0 {
			words := t.words(vec.Const(0), first.Div(vec.Const(t.perWord()))).At(quad / quadsPerWord * lineSize)
			t.prefetch(words)
			for v := range loaded {
				loaded[v] = b.Load(t.vector(words, wordsOperand, v))
			}
		}
		sums.Add(b, arithmetic, func(row int) vec.Vec { return t.ofRows(x.At(quad*quadSize), row) }, func(v int) vec.Vec {
			if t.isUnpacked {
				return unpacked(quad, v)
			}
			return t.quad(loaded[v], quad%quadsPerWord)
		})
	}
}
