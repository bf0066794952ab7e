package vec

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Shuffle takes lane i of its result from lane from[i] of x followed by y, so
// from has Lanes entries below 2*Lanes. An entry of -1 leaves that lane arbitrary.
func (b *Builder) Shuffle(x, y Vec, from []int) Vec {
	b.require(len(from) == b.Lanes, "a shuffle needs an index for each lane")
	return b.shuffleBy(x, y, func(i int) int { return from[i] })
}

func (b *Builder) shuffleBy(x, y Vec, from func(lane int) int) Vec {
	if x.IsLong() || y.IsLong() {
		return b.shuffleLong(b.Extend(x), b.Extend(y), from)
	}
	table := make([]byte, b.Lanes)
	var usesX, usesY bool
	inPlace := true
	for i := range table {
		source := from(i)
		b.require(source >= -1 && source < 2*b.Lanes, "a shuffle's index is out of range")
		table[i] = byte(source)
		if source >= 0 {
			usesX, usesY = usesX || source < b.Lanes, usesY || source >= b.Lanes
			inPlace = inPlace && source%b.Lanes == i
		}
	}
	if x == y || !usesX || !usesY {
		if !usesX {
			x = y
		}
		if inPlace {
			return b.Value(x)
		}
		y = x
		for i, source := range table {
			if source != program.AnyIndex {
				table[i] %= byte(b.Lanes)
			}
		}
	}
	in := instr(program.Shuffle, x, y)
	in.Table = string(table)
	return Vec{reg: b.pure(program.Vec, in)}
}

// swapLanes exchanges each lane i with lane i^bits.
func (b *Builder) swapLanes(x Vec, bits int) Vec {
	return b.shuffleBy(x, x, func(i int) int { return i ^ bits })
}

// rotate moves lane i+by to lane i.
func (b *Builder) rotate(x Vec, by int) Vec {
	return b.shuffleBy(x, x, func(i int) int { return (i + by) & (b.Lanes - 1) })
}

// BroadcastLane copies one lane to all. As a factor of FMA or Mul it is free on NEON.
func (b *Builder) BroadcastLane(x Vec, lane int) Vec {
	return b.shuffleBy(x, x, func(int) int { return lane })
}

// Interleave gives x0 y0 x1 y1 ..., as two vectors.
func (b *Builder) Interleave(x, y Vec) (low, high Vec) {
	if b.Lanes == 8 && !x.IsLong() {
		low, high = b.zip(x, y, 1)
		return b.exchange(low, high, 4)
	}
	at := func(i int) int { return i/2 + i%2*b.Lanes }
	return b.shuffleBy(x, y, at), b.shuffleBy(x, y, func(i int) int { return at(i + b.Lanes) })
}

// Deinterleave undoes Interleave.
func (b *Builder) Deinterleave(low, high Vec) (even, odd Vec) {
	return b.shuffleBy(low, high, func(i int) int { return 2 * i }),
		b.shuffleBy(low, high, func(i int) int { return 2*i + 1 })
}

// zip interleaves runs of 1 or 2 lanes within each group of four.
func (b *Builder) zip(x, y Vec, run int) (low, high Vec) {
	at := func(i int) int { return i&^3 + i%4/(2*run)*run + i%run + i/run%2*b.Lanes }
	return b.shuffleBy(x, y, at), b.shuffleBy(x, y, func(i int) int { return at(i) + 2 })
}

// exchange swaps the odd runs of x with the even runs of y.
func (b *Builder) exchange(x, y Vec, run int) (low, high Vec) {
	at := func(i int) int { return i&^run + i/run%2*b.Lanes }
	return b.shuffleBy(x, y, at), b.shuffleBy(x, y, func(i int) int { return at(i) + run })
}

// zipped returns the lanes within which zip is cheaper than exchange.
func zipped(x Vec) int {
	if x.IsLong() {
		return 1
	}
	return 4
}

// Transpose returns the columns of a square of Lanes rows.
func (b *Builder) Transpose(rows []Vec) []Vec {
	b.require(len(rows) == b.Lanes, "a transpose needs as many rows as lanes")
	if b.Lanes == 1 {
		return []Vec{b.Value(rows[0])}
	}
	out, done := slices.Clone(rows), zipped(rows[0])
	for i := 0; i < b.Lanes && done > 1; i += 4 {
		low01, high01 := b.zip(rows[i], rows[i+1], 1)
		low23, high23 := b.zip(rows[i+2], rows[i+3], 1)
		out[i], out[i+1] = b.zip(low01, low23, 2)
		out[i+2], out[i+3] = b.zip(high01, high23, 2)
	}
	for run := done; run < b.Lanes; run *= 2 {
		for i := range out {
			if i&run == 0 {
				out[i], out[i+run] = b.exchange(out[i], out[i+run], run)
			}
		}
	}
	return out
}

// Reduce combines all lanes with a commutative operation, such as b.Max or
// b.AddI32, and leaves the result in every lane.
func (b *Builder) Reduce(x Vec, combine func(x, y Vec) Vec) Vec {
	x = b.Value(x)
	for run := b.Lanes / 2; run > 0; run /= 2 {
		x = combine(x, b.swapLanes(x, run))
	}
	return x
}

// ReduceSum is the sum of the lanes, in every lane.
func (b *Builder) ReduceSum(x Vec) Vec { return b.Reduce(x, b.Add) }

// ReduceMax is the greatest lane, or NaN if one is, in every lane.
func (b *Builder) ReduceMax(x Vec) Vec { return b.Reduce(x, b.Max) }

// ReduceMin is the least lane, or NaN if one is, in every lane.
func (b *Builder) ReduceMin(x Vec) Vec { return b.Reduce(x, b.Min) }

// ReduceEach reduces up to Lanes vectors at once, far more cheaply than one by
// one: lane i of the result belongs to xs[i], and further lanes are arbitrary.
func (b *Builder) ReduceEach(xs []Vec, combine func(x, y Vec) Vec) Vec {
	b.require(len(xs) > 0 && len(xs) <= b.Lanes, "ReduceEach needs between one and Lanes vectors")
	for run := 1; run < b.Lanes; run *= 2 {
		var merged []Vec
		for i := 0; i < len(xs); i += 2 {
			x, y := xs[i], xs[min(i+1, len(xs)-1)]
			if run < zipped(x) {
				merged = append(merged, combine(b.zip(x, y, run)))
			} else {
				merged = append(merged, combine(b.exchange(x, y, run)))
			}
		}
		xs = merged
	}
	return b.Value(xs[0])
}

// SumEach is ReduceEach with Add.
func (b *Builder) SumEach(xs []Vec) Vec { return b.ReduceEach(xs, b.Add) }

// FirstN is the mask of the first n lanes. n must fit an int32.
func (b *Builder) FirstN(n Int) Vec {
	count, fixed := n.Const()
	if !fixed {
		return b.GreaterI32(b.SplatInt(n), b.Iota())
	}
	return b.constant(func(i int) uint32 {
		if i < count {
			return 1<<32 - 1
		}
		return 0
	})
}

// KeepN is the first n lanes of x and the other lanes of rest.
func (b *Builder) KeepN(x Vec, n Int, rest Vec) Vec {
	count, fixed := n.Const()
	if !fixed {
		return b.Select(b.FirstN(n), x, rest)
	}
	return b.shuffleBy(x, rest, func(i int) int {
		if i < count {
			return i
		}
		return b.Lanes + i
	})
}

// Any holds if any lane of the mask is set.
func (b *Builder) Any(mask Vec) Cond {
	return Int{b: b, reg: b.pure(program.Int, instr(program.AnyLane, mask))}.Ne(Const(0))
}
