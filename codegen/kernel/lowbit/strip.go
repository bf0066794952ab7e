package lowbit

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// prepareRows writes each row as the machine's product reads it, padded with zeros to whole blocks.
func (p *problem) prepareRows(strides []dim.Dim) func(*vec.Builder, kernel.Args) {
	return func(b *vec.Builder, args kernel.Args) {
		first, end := args.Shares()
		step := args.Dim(strides[1]).Times(floatSize)
		b.Over("rows").For(first, end, 1, func(row vec.Int) {
			dst := args.Operand(0).Add(row.Times(p.rowBytes()))
			src := args.Operand(1).Add(row.Mul(args.Dim(strides[0])).Times(floatSize))
			load := func(at, count vec.Int) vec.Vec {
				if p.depth < p.paddedDepth() {
					count = count.Min(vec.Const(p.depth).Sub(at))
				}
				return b.LoadStrided(vec.F32, src.Add(at.Mul(step)), step, count)
			}
			if p.RoundsRows {
				p.roundRow(b, dst, load)
			} else {
				b.Over("depth").ForLanes(vec.Const(p.paddedDepth()), func(at, count vec.Int) { b.StoreN(dst.Index(at, floatSize), load(at, count), count) })
			}
			if !p.inBytes(b) {
				b.If(p.goesSingly(args, row), func() { p.prepareSingleRow(b, dst) })
			}
		})
	}
}

// strip is as many columns as a register tile holds: part of a panel, or two panels.
type strip struct {
	*problem
	b       *vec.Builder
	args    kernel.Args
	vectors int
	column  vec.Int // the first
}

// rowsOf returns the range of rows that the nth shares down have.
func (p *problem) rowsOf(args kernel.Args, n vec.Int) (from, to vec.Int) {
	rows := args.Dim(p.rows)
	if count, ok := rows.Const(); ok && count <= p.shareRows {
		return vec.Const(0), rows
	}
	from = n.Times(p.shareRows)
	return from, from.Plus(p.shareRows).Min(rows)
}

func (p *problem) multiply(b *vec.Builder, args kernel.Args) {
	first, end := args.Shares()
	across := vec.Const(p.sharesAcross())
	vectors := min(shareColumns/b.Lanes, max(b.Registers/8, 2))
	mostSingle, singleVectors, single, several := p.mostSingleRows(), vectors, strip.singleRow, strip.floatRows
	if p.inBytes(b) { // one panel at a time is one stream, which memory delivers faster than several
		mostSingle, singleVectors, single, several = mostSingleByteRows, min(vectors, target.PanelColumns/b.Lanes), strip.singleByteRow, strip.byteRows
	}
	b.Over("shares").For(first, end, 1, func(share vec.Int) {
		from, to := p.rowsOf(args, share.Div(across))
		start := share.Mod(across).Times(shareColumns)
		eachStrip := func(vectors int, body func(strip)) {
			b.Over("strips").For(start, start.Plus(shareColumns).Min(vec.Const(p.columns)), vectors*b.Lanes, func(column vec.Int) {
				body(strip{p, b, args, vectors, column})
			})
		}
		singly := func() {
			eachStrip(singleVectors, func(s strip) { b.Over("rows").For(from, to, 1, func(row vec.Int) { single(s, row) }) })
		}
		if dim.AtMost(p.rows, dim.Of(mostSingle)) {
			singly()
			return
		}
		b.IfElse(to.Sub(from).Le(vec.Const(mostSingle)), singly, func() { eachStrip(vectors, func(s strip) { several(s, from, to) }) })
	})
}

// line points to the strip's part of a line of its first panel.
func (s strip) line(operand int, line vec.Int) vec.Ptr {
	f, width := s.formats[operand], vec.Const(target.PanelColumns)
	return s.args.Operand(operand).Index(s.column.Div(width), f.PanelBytes()).Index(s.column.Mod(width), f.Elem.Size()).Index(line, f.LineBytes())
}

// vector points to one of the strip's vectors, given where the first lies in an operand.
func (s strip) vector(first vec.Ptr, operand, vector int) vec.Ptr {
	return first.At(s.formats[operand].Offset(vector*s.b.Lanes, 0))
}

func (s strip) words(block, word vec.Int) vec.Ptr {
	return s.line(wordsOperand, block.Times(s.blockWords).Add(word))
}

// prefetch asks for the words that come some way after a line, in each panel of the strip.
func (s strip) prefetch(words vec.Ptr) {
	const lookAhead = 32 * lineSize
	for v := 0; v < s.vectors; v += max(target.PanelColumns/s.b.Lanes, 1) {
		s.b.Prefetch(s.vector(words, wordsOperand, v).At(lookAhead))
	}
}

// grid returns the scales and zero points of a block, for one vector of columns.
func (s strip) grid(block vec.Int, vector int) (scale, zero vec.Vec) {
	load := func(operand int) vec.Vec {
		return s.formats[operand].Load(s.b, s.vector(s.line(operand, block), operand, vector), s.b.All())
	}
	if s.hasOneZero {
		return load(scalesOperand), s.b.Splat(s.zero)
	}
	return load(scalesOperand), load(zerosOperand)
}

func (s strip) row(row vec.Int) vec.Ptr {
	return s.args.Operand(rowsOperand).Add(row.Times(s.rowBytes()))
}

// held is a register tile in memory, through which sums go so that the epilogue is described once.
type held struct {
	first                 vec.Ptr
	rowBytes, vectorBytes int
}

func (s strip) newHeld(rows int) held {
	vectorBytes := s.b.Lanes * floatSize
	return held{s.b.Local(rows * s.vectors * vectorBytes), s.vectors * vectorBytes, vectorBytes}
}

func (h held) at(row, vector int) vec.Ptr { return h.first.At(row*h.rowBytes + vector*h.vectorBytes) }

func (s strip) storeHeld(h held, first, rows vec.Int) {
	b := s.b
	b.Over("epilogueRows").For(vec.Const(0), rows, 1, func(i vec.Int) {
		b.Over("columns").For(vec.Const(0), vec.Const(s.vectors*b.Lanes), b.Lanes, func(lane vec.Int) {
			s.store(first.Add(i), lane, b.Load(h.first.Add(i.Times(h.rowBytes)).Index(lane, floatSize)))
		})
	})
}

// store applies the epilogue to a vector of results, from a column of the strip on, and stores it.
func (s strip) store(row, lane vec.Int, sum vec.Vec) {
	b, column, count := s.b, s.column.Add(lane), s.b.All()
	if s.columns%(s.vectors*b.Lanes) != 0 {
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
