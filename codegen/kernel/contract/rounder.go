package contract

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// The operands of a rounder, in order.
const (
	floatRows = iota
	scalesOfRows
	roundedRows
)

// rounder copies the rows of a rounded problem's first factor as pairs of int16.
type rounder struct {
	outer      []axis // with strides for the rounder's operands
	row        axis   // the innermost of those, along which the scales are contiguous
	depth      []axis // the problem's
	secondHalf dim.Dim
	words      int // in a row
	shareRows  int
}

func (p *problem) rounder() *rounder {
	r := &rounder{depth: p.depth, secondHalf: p.rounding.secondHalf, words: int(p.typicalDepth())}
	r.shareRows = kernel.CeilDiv(2*smallShareCycles, target.MaxLanes*multiply.RoundingCycles(2*r.words)) * target.MaxLanes
	var rows problem
	rows.types = make([]vec.Type, roundedRows+1)
	for _, a := range p.outer {
		if a.moves(first) {
			rows.outer = rows.appendAxis(rows.outer, axis{size: a.size, strides: ir.Pick(a.strides, []int{first, p.rounding.rowScales, len(p.types) - 1})})
		}
	}
	r.row, r.outer = rows.popAxis(rows.outer)
	return r
}

func (r *rounder) blocks() dim.Dim { return r.row.size.CeilDiv(dim.Of(r.shareRows)) }
func (r *rounder) shares() dim.Dim { return sizeOf(r.outer).Mul(r.blocks()) }

func (r *rounder) shareCycles() dim.Dim {
	return dim.Min(r.row.size, dim.Of(r.shareRows)).Times(multiply.RoundingCycles(2 * r.words))
}

func (r *rounder) launch(operands []kernel.Operand) *kernel.Launch {
	return &kernel.Launch{
		Name: "roundRows", Doc: fmt.Sprintf("rounds rows of %d numbers to int16, with a scale for each.", 2*r.words),
		Operands: operands, Shares: r.shares(), ShareCycles: r.shareCycles(), Traits: vec.Traits{Needs: target.Pairs},
		Body: func(b *vec.Builder, args kernel.Args) {
			from, to := args.Shares()
			r.write(b, args, args.Operands(roundedRows+1), span{from, to})
		},
	}
}

// write describes some of the shares.
func (r *rounder) write(b *vec.Builder, args kernel.Args, origin cursor, shares span) {
	// A group of rows is read twice, so it stays in the first cache.
	const groupWords = 2048
	group := max(min(groupWords/r.words, b.Lanes, r.row.size.Typical()), 1)
	size := 4 * b.Lanes
	squares, inverses := b.Local(group*size), b.Local(size)
	for i := range group {
		b.Store(squares.At(i*size), b.Splat(1)) // a short group leaves some unwritten
	}
	b.Over("shares").For(shares.from, shares.to, 1, func(share vec.Int) {
		at, blocks := origin, args.Dim(r.blocks())
		start, index := share.Mod(blocks).Times(r.shareRows), share.Div(blocks)
		for _, a := range slices.Backward(r.outer) {
			at, index = at.moved(args, a, index.Mod(args.Dim(a.size))), index.Div(args.Dim(a.size))
		}
		end := start.Plus(r.shareRows).Min(args.Dim(r.row.size))
		b.Over("groups").For(start, end, group, func(top vec.Int) {
			at, count := at.moved(args, r.row, top), end.Sub(top).Min(vec.Const(group))
			b.Over("rows").For(vec.Const(0), count, 1, func(i vec.Int) {
				b.Store(squares.Index(i, size), r.sumSquares(b, args, at.moved(args, r.row, i)))
			})
			sums := make([]vec.Vec, group)
			for i := range sums {
				sums[i] = b.Load(squares.At(i * size))
			}
			scales, factors := multiply.Scales(b, b.SumEach(sums))
			b.StoreN(at[scalesOfRows], scales, count)
			b.Store(inverses, factors)
			b.Over("rows").For(vec.Const(0), count, 1, func(i vec.Int) {
				inverse := b.Broadcast(inverses.Index(i, 4))
				r.eachVector(b, args, at.moved(args, r.row, i), func(_ int, even, odd vec.Vec, to vec.Ptr, count vec.Int) {
					b.StoreN(to, multiply.RoundPair(b, even, odd, inverse), count)
				})
			})
		})
	})
}

// vectorsAtOnce is how many vectors of words a loop over a row takes in each trip.
const vectorsAtOnce = 4

func (r *rounder) sumSquares(b *vec.Builder, args kernel.Args, row cursor) vec.Vec {
	var sums [vectorsAtOnce][2]vec.Vec
	used := min(vectorsAtOnce, max(r.words/(2*b.Lanes), 1))
	for i := range used {
		sums[i] = [2]vec.Vec{b.Var(b.Splat(multiply.LeastSquares)), b.Var(b.Splat(multiply.LeastSquares))}
	}
	r.eachVector(b, args, row, func(i int, even, odd vec.Vec, _ vec.Ptr, _ vec.Int) {
		b.Accumulate(sums[i%used][0], even, even)
		b.Accumulate(sums[i%used][1], odd, odd)
	})
	total := b.Add(sums[0][0], sums[0][1])
	for _, pair := range sums[1:used] {
		total = b.Add(total, b.Add(pair[0], pair[1]))
	}
	return total
}

// visitor takes the elements of count words, and where those go. i is below vectorsAtOnce.
type visitor func(i int, even, odd vec.Vec, to vec.Ptr, count vec.Int)

// eachVector covers a row with vectors of words.
func (r *rounder) eachVector(b *vec.Builder, args kernel.Args, row cursor, visit visitor) {
	var cover func(from, to vec.Ptr, depth []axis)
	cover = func(from, to vec.Ptr, depth []axis) {
		a, stride := depth[0], depth[0].strides[first]
		if len(depth) > 1 {
			b.Over("taps").For(vec.Const(0), args.Dim(a.size), 1, func(i vec.Int) {
				cover(from.Add(i.Mul(args.Dim(stride))), to.Index(i, 4*sizeOf(depth[1:]).Typical()), depth[1:])
			})
			return
		}
		take := func(from, to vec.Ptr, words int) {
			for i := range kernel.CeilDiv(words, b.Lanes) {
				skipped, count := stride.Times(i*b.Lanes), vec.Const(min(b.Lanes, words-i*b.Lanes))
				load := func(bytes dim.Dim) vec.Vec {
					return b.LoadStrided(vec.F32, args.Offset(from, bytes), args.Dim(stride), count)
				}
				visit(i, load(skipped), load(skipped.Add(r.secondHalf)), to.At(4*i*b.Lanes), count)
			}
		}
		words, step := a.size.Typical(), vectorsAtOnce*b.Lanes
		whole := words / step * step
		b.Over("depth").For(vec.Const(0), vec.Const(whole), step, func(k vec.Int) { take(from.Add(k.Mul(args.Dim(stride))), to.Index(k, 4), step) })
		take(args.Offset(from, stride.Times(whole)), to.At(4*whole), words-whole)
	}
	cover(row[floatRows], row[roundedRows], r.depth)
}
