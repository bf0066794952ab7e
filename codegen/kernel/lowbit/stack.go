package lowbit

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// Stack implements kernel.Stackable.
func (p *Product) Stack(inputs []kernel.Operand, _ kernel.Operand) (kernel.Stacking, bool) {
	weights := inputs[1 : len(inputs)+1-p.Epilogue.InputCount()]
	stacked := &Product{Bits: p.Bits, RoundsRows: p.RoundsRows, Epilogue: ir.IdentityExpr(ir.Float32), Stacked: true}
	return kernel.Stacking{Op: stacked, Depth: 1, Sum: ir.Float32, Inputs: func(rows kernel.Operand) []kernel.Operand {
		return slices.Concat([]kernel.Operand{rows}, weights)
	}}, true
}

// A handful of rows is too many to go one by one, and too few to repay widening the weights into
// memory. Each register tile of those widens the weights for itself, which gives the same bits.

const tallRows, blocksAhead = 8, 8

// mostDirectRows is where widening into memory starts to pay.
func (s strip) mostDirectRows() int { return max(s.b.Registers*3/4, 2*tallRows) }

func (p *problem) mostSingleRows() int {
	if p.Stacked {
		return maxSingleRows / 2
	}
	return maxSingleRows
}

// fewRows takes tiles of tallRows. Where the registers do not hold one across the strip,
// it is narrower, since widening a weight costs more than loading a row's element.
func (s strip) fewRows(from, to vec.Int) {
	b := s.b
	tall := func(row vec.Int) {
		part := s
		part.vectors = min(max(b.Registers/2/tallRows, 1), s.vectors)
		end := s.column.Plus(s.vectors * b.Lanes).Min(vec.Const(s.columns))
		b.Over("parts").For(s.column, end, part.vectors*b.Lanes, func(column vec.Int) {
			part.column = column
			part.directRows(row, to, tallRows)
		})
	}
	b.Over("rowTiles").For(from, to, tallRows, func(row vec.Int) {
		b.IfElse(to.Sub(row).Le(vec.Const(tallRows/2)), func() { s.directRows(row, to, tallRows/2) }, func() { tall(row) })
	})
}

// directRows multiplies some rows, or those up to end, by the packed weights.
func (s strip) directRows(first, end vec.Int, height int) {
	b := s.b
	rows, sums := make([]vec.Ptr, height), multiply.NewTile(b, height, s.vectors)
	for i := range rows {
		rows[i] = b.PtrVar(s.row(first.Plus(i).Min(end.Plus(-1))))
	}
	words := b.PtrVar(s.words(vec.Const(0), vec.Const(0)))
	b.Over("blocks").For(vec.Const(0), vec.Const(s.blocks), 1, func(block vec.Int) {
		scales, zeros, loaded := make([]vec.Vec, s.vectors), make([]vec.Vec, s.vectors), make([]vec.Vec, s.vectors)
		for v := range scales {
			scales[v], zeros[v] = s.grid(block, v)
			b.Prefetch(s.vector(s.line(scalesOperand, block.Plus(blocksAhead)), scalesOperand, v))
		}
		b.Over("words").Repeat(vec.Const(s.blockWords), func() {
			s.prefetch(words)
			for v := range loaded {
				loaded[v] = b.Load(s.vector(words, wordsOperand, v))
			}
			for i := range s.perWord() {
				sums.Add(b, multiply.Floats,
					func(row int) vec.Vec { return b.Broadcast(rows[row].At(i * floatSize)) },
					func(v int) vec.Vec { return s.shiftedWeight(loaded[v], i, scales[v], zeros[v]) })
			}
			for _, row := range rows {
				b.Advance(row, vec.Const(s.perWord()*floatSize))
			}
			b.Advance(words, vec.Const(lineSize))
		})
	})
	s.storeTile(sums, first, end)
}

// shiftedWeight is weight in more instructions, of which fewer compete with the products for the multipliers.
func (s strip) shiftedWeight(words vec.Vec, i int, scale, zero vec.Vec) vec.Vec {
	b := s.b
	return b.Mul(b.Sub(b.ToFloat(b.And(b.ShiftRight(words, s.bitOf(i)), b.SplatBits(1<<s.Bits-1))), zero), scale)
}
