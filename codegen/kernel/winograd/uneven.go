package winograd

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// Winograd's rounding errors follow the largest values of a whole patch, where those of a plain sum
// follow its own window. Every input of a patch reaches one of its outputs, so the two can differ
// much only if some output pixel is far smaller than the others: beside a fill value, or inside
// a hole of zeros. Such a patch is uneven, and is done again as plain sums.

// widestSpread is how many times smaller than its patch's mean an output pixel may be.
const widestSpread = 32

// magnitudes has, for each output pixel of a patch, the sum over the filters of its absolute
// values before the epilogue. Each is a vector of partial sums, on the stack.
type magnitudes struct {
	b            *vec.Builder
	at           vec.Ptr
	down, across int
}

func newMagnitudes(b *vec.Builder, down, across int) magnitudes {
	m := magnitudes{b, b.Local(down * across * 4 * b.Lanes), down, across}
	for pixel := range down * across {
		b.Store(m.at.At(pixel*4*b.Lanes), b.Zero())
	}
	return m
}

func (m magnitudes) row(i vec.Int) vec.Ptr { return m.at.Add(i.Times(m.across * 4 * m.b.Lanes)) }

// add counts a vector of filters for each pixel of a row.
func (m magnitudes) add(row vec.Int, outputs []vec.Vec) {
	b, start := m.b, m.row(row)
	for column, y := range outputs {
		at := start.At(column * 4 * b.Lanes)
		b.Store(at, b.Add(b.Abs(y), b.Load(at)))
	}
}

// areUneven holds if one of the pixels in the first rows and columns is too small beside the others, or not finite.
func (m magnitudes) areUneven(rows, columns vec.Int) vec.Cond {
	b := m.b
	// A pixel beyond the image's edge is replaced by the nearest within.
	load := func(pixel int) vec.Vec {
		i, j := vec.Const(pixel/m.across).Min(rows.Plus(-1)), vec.Const(pixel%m.across).Min(columns.Plus(-1))
		return b.Load(m.row(i).Add(j.Times(4 * b.Lanes)))
	}
	pixels := ir.Iota(m.down * m.across)
	var total, least vec.Vec
	for group := range slices.Chunk(pixels, b.Lanes) {
		var partials []vec.Vec
		for _, pixel := range group {
			partials = append(partials, load(pixel))
		}
		sums, count := b.SumEach(partials), vec.Const(len(group))
		own, lowest := b.KeepN(sums, count, b.Zero()), b.KeepN(sums, count, b.Splat(math.MaxFloat32))
		if total.IsSet() {
			own, lowest = b.Add(total, own), b.MinFast(least, lowest)
		}
		total, least = own, lowest
	}
	// The difference is NaN or infinite unless the total is finite.
	shortfall := b.Sub(b.Mul(b.ReduceSum(total), b.Splat(1/float32(widestSpread*len(pixels)))), least)
	return b.Any(b.Not(b.LessEqual(shortfall, b.Zero())))
}

// sumPlainly computes the first rows and columns of a patch without the transforms, from the stored
// filters, and hands each vector of filters at each pixel to store.
func (p *patching) sumPlainly(b *vec.Builder, args kernel.Args, input, filters vec.Ptr, rows, columns vec.Int,
	store func(filter, row, column vec.Int, sum vec.Vec, count vec.Int)) {
	const mostSums = 8
	across, step := len(p.across.back), min(b.Lanes, p.panel())
	tall := len(p.down.back)
	for tall > 1 && (tall*across > min(mostSums, 2*b.Lanes) || len(p.down.back)%tall != 0) {
		tall--
	}
	kept := b.Local(tall * across * 4 * b.Lanes)
	b.Over("filters").For(vec.Const(0), vec.Const(p.filterCount), step, func(filter vec.Int) {
		count := vec.Const(step)
		if p.filterCount%step != 0 {
			count = count.Min(vec.Const(p.filterCount).Sub(filter))
		}
		b.Over("rowTiles").For(vec.Const(0), rows, tall, func(top vec.Int) {
			for i, sum := range p.plainSums(b, args, p.input.at(args, input, vec.Const(0), top), filters, filter, tall) {
				b.Store(kept.At(i*4*b.Lanes), sum)
			}
			b.Over("outputs").For(vec.Const(0), rows.Sub(top).Min(vec.Const(tall)).Mul(columns), 1, func(output vec.Int) {
				i, j := output.Div(columns), output.Mod(columns)
				store(filter, top.Add(i), j, b.Load(kept.Add(i.Times(across).Add(j).Times(4*b.Lanes))), count)
			})
		})
	})
}

// plainSums multiplies the windows of some whole rows of a patch by a vector of filters.
func (p *patching) plainSums(b *vec.Builder, args kernel.Args, input, filters vec.Ptr, filter vec.Int, rows int) []vec.Vec {
	across, tapsAcross := len(p.across.back), vec.Const(len(p.across.filter[0]))
	panel, size := vec.Const(p.panel()), p.form.Elem.Size()
	inside := filter.Mod(panel)
	weights := b.PtrVar(filters.Index(filter.Sub(inside).Times(p.taps()*p.channels).Add(inside), size))
	sums := multiply.NewTile(b, rows*across, 1)
	b.Over("taps").For(vec.Const(0), vec.Const(p.taps()), 1, func(tap vec.Int) {
		x := b.PtrVar(p.input.at(args, input, vec.Const(0), tap.Div(tapsAcross), tap.Mod(tapsAcross)))
		b.Over("channels").Repeat(vec.Const(p.channels), func() {
			sums.Add(b, multiply.Floats, func(pixel int) vec.Vec {
				return b.Broadcast(args.Offset(x, p.input.strides[1].Times(pixel/across).Add(p.input.strides[2].Times(pixel%across))))
			}, func(int) vec.Vec { return p.form.Load(b, weights, panel) })
			b.Advance(x, vec.Const(4))
			b.Advance(weights, panel.Times(size))
		})
	})
	return slices.Concat(sums...)
}
