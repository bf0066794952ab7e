package lowbit

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// With rounded rows, the product of a block is one of bytes. A row is then prepared as its int8
// elements, the scale of each block, and what each block's zero point takes away. That is an int32 to
// start the sum with if all blocks have one integer zero point, and otherwise the float32 sum of the elements.

func (p *problem) rowScalesAt() int   { return p.paddedDepth() }
func (p *problem) correctionsAt() int { return p.rowScalesAt() + p.blocks*floatSize }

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

func (p *problem) hasOneIntegerZero() bool {
	return p.hasOneZero && p.zero >= 0 && p.zero < 256 && p.zero == float32(int(p.zero))
}

// roundRow prepares a row whose blocks are rounded to integers from -127 to 127. Each block has a lane for its scale.
func (p *problem) roundRow(b *vec.Builder, row vec.Ptr, load func(at, count vec.Int) vec.Vec) {
	zero, size := vec.Const(0), b.Lanes*floatSize
	group := min(p.blocks, b.Lanes)
	partial, scalesAt, inversesAt := b.Local(group*size), b.Local(size), b.Local(size)
	for i := range group {
		b.Store(partial.At(i*size), b.Splat(1)) // a short group leaves some unwritten
	}
	reduce := func(combine func(x, y vec.Vec) vec.Vec) vec.Vec {
		vectors := make([]vec.Vec, group)
		for i := range vectors {
			vectors[i] = b.Load(partial.At(i * size))
		}
		return b.ReduceEach(vectors, combine)
	}
	b.Over("groups").For(zero, vec.Const(p.blocks), group, func(top vec.Int) {
		count := vec.Const(p.blocks).Sub(top).Min(vec.Const(group))
		eachVector := func(i vec.Int, visit func(at vec.Int)) {
			const mostUnrolled = 4
			start, step := top.Add(i).Times(p.blockSize()), b.Lanes
			if p.blockSize() <= mostUnrolled*b.Lanes {
				step = p.blockSize()
			}
			b.Over("elements").For(zero, vec.Const(p.blockSize()), step, func(at vec.Int) {
				for lane := 0; lane < step; lane += b.Lanes {
					visit(start.Add(at).Plus(lane))
				}
			})
		}
		b.Over("findLargest").For(zero, count, 1, func(i vec.Int) {
			// Sizes are compared by their bits, which is sooner done and puts NaN above all.
			largest := b.Var(b.Splat(ir.LeastRoundedRange))
			eachVector(i, func(at vec.Int) { b.Set(largest, b.MaxI32(largest, b.Abs(load(at, b.All())))) })
			b.Store(partial.Index(i, size), largest)
		})
		limits := reduce(b.MaxI32)
		limits = b.Add(limits, b.Sub(limits, limits)) // an infinity cannot be rounded, and gives NaN
		scales := b.Div(limits, b.Splat(127))
		b.Store(scalesAt, scales)
		b.Store(inversesAt, b.Div(b.Splat(127), limits))
		b.Over("round").For(zero, count, 1, func(i vec.Int) {
			inverse, total := b.Broadcast(inversesAt.Index(i, floatSize)), b.Var(b.Zero())
			eachVector(i, func(at vec.Int) {
				scaled := b.Mul(load(at, b.All()), inverse)
				if !p.inBytes(b) {
					b.Store(row.Index(at, floatSize), b.Mul(b.Round(scaled), b.Broadcast(scalesAt.Index(i, floatSize))))
					return
				}
				whole := b.RoundToInt(scaled)
				b.Set(total, b.AddI32(total, whole))
				b.StoreAs(vec.I8, row.Add(at), whole, b.All())
			})
			if p.inBytes(b) {
				b.Store(partial.Index(i, size), total)
			}
		})
		if p.inBytes(b) {
			b.StoreN(row.Index(top, floatSize).At(p.rowScalesAt()), scales, count)
			b.StoreN(row.Index(top, floatSize).At(p.correctionsAt()), p.corrections(b, reduce(b.AddI32)), count)
		}
	})
}

// corrections turns the sums of some blocks into what is stored for them.
func (p *problem) corrections(b *vec.Builder, sums vec.Vec) vec.Vec {
	if p.hasOneIntegerZero() {
		return b.MulI32(sums, b.SplatI32(int32(p.signOffset(b))-int32(p.zero)))
	}
	return b.ToFloat(sums)
}
