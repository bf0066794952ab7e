package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir/dim"
)

// run adds the products of some steps.
func (a *accumulation) run(steps []step) {
	flipped := map[dim.Dim]vec.Vec{}
	for i, s := range steps {
		if a.fetching && i%prefetchEvery == 0 {
			for line := range kernel.CeilDiv(max(int(a.prefetchStep.Offset()), 1), target.CacheLine) {
				a.b.Prefetch(a.ahead.At(line * target.CacheLine))
			}
			a.b.Advance(a.ahead, a.args.Dim(a.prefetchStep))
		}
		sums := a.chains[i%len(a.chains)]
		switch {
		case a.passes > 1:
			a.multiply(s, sums, a.halfLoader(false))
			a.multiply(s, sums, a.halfLoader(true))
		case a.flipsSigns:
			a.multiply(s, sums, a.flippingLoader(steps, i, flipped))
		default:
			a.multiply(s, sums, a.loadFactor)
		}
	}
}

// place names a register's worth of a factor.
type place struct {
	offset dim.Dim
	vector int
}

type loader func(factor int, p place) vec.Vec

// multiply adds the products of one step, or of one window's steps.
func (a *accumulation) multiply(s step, sums multiply.Tile, load loader) {
	var products []multiply.Product
	var places [result][]place
	for r := range a.height {
		for _, tap := range a.taps {
			for v := range a.columns.vectors {
				next := multiply.Product{Sum: sums[r][v]}
				for factor := range result {
					p := place{offset: s[factor].Add(tap[factor]).Add(a.row.strides[factor].Times(r))}
					if a.lane.moves(factor) {
						p.vector = v
					}
					if !slices.Contains(places[factor], p) {
						places[factor] = append(places[factor], p)
					}
					next.Factors[factor] = slices.Index(places[factor], p)
				}
				products = append(products, next)
			}
		}
	}
	a.arithmetic().Step(a.b, products, func(factor, number int) vec.Vec { return load(factor, places[factor][number]) })
}

func (a *accumulation) loadFactor(factor int, p place) vec.Vec {
	b, t := a.b, a.types[factor]
	count := a.lanesIn(a.columns, p.vector)
	if !a.inPanels(factor) {
		return a.load(factor, a.pointers[factor], p, count)
	}
	if !a.staged[factor] && a.panel%b.Lanes == 0 {
		count = b.All() // the last panel is padded
	}
	column := p.vector * b.Lanes
	inside := column % a.panel
	at := a.args.Offset(a.pointers[factor], p.offset.Add(a.lane.strides[factor].Times(column-inside)))
	return weights.Form{Elem: t, Bias: a.form.Bias}.Load(b, at.At(inside*t.Size()), count)
}

// halfLoader reads the even or the odd elements of both factors' words, at twice their width.
func (a *accumulation) halfLoader(odd bool) loader {
	return func(factor int, p place) vec.Vec {
		switch {
		case factor == second && a.widensToFloats():
			return a.floatWeights(a.loadFactor(second, p), p.vector, odd)
		case factor == second:
			return a.widenWeights(a.loadFactor(second, p), odd)
		case odd && a.widensToFloats():
			p.offset = p.offset.Add(a.rounding.secondHalf)
		case odd:
			p.offset = p.offset.Plus(4)
		}
		return a.loadFactor(first, p)
	}
}

// widenWeights is vec.Builder.SignedBytes. On x86 the even bytes take two shifts, or one
// multiplication by a constant, for which only a low tile has a register to spare.
func (a *accumulation) widenWeights(bytes vec.Vec, odd bool) vec.Vec {
	const tallestWithSpare, evenOnes = 4, 0x00010001
	if !odd && a.b.Family == target.X86 && a.height <= tallestWithSpare {
		return a.b.MulBytePairs(a.b.SplatBits(evenOnes), bytes)
	}
	return a.b.SignedBytes(bytes, odd)
}

// flippingLoader makes the activations of step i signed. Where the steps' activations fill a
// vector, it loads and flips them all at once, and keeps them in rows.
func (a *accumulation) flippingLoader(steps []step, i int, rows map[dim.Dim]vec.Vec) loader {
	b := a.b
	together := len(steps) == b.Lanes && !a.lane.moves(first)
	for j, s := range steps {
		together = together && s[first].Is(4*j)
	}
	return func(factor int, p place) vec.Vec {
		switch {
		case factor == second:
			return a.loadFactor(second, p)
		case !together:
			return b.Xor(a.loadFactor(first, p), b.SplatBits(signBits))
		}
		row := p.offset.Plus(-4 * i)
		if i == 0 {
			rows[row] = b.Xor(b.Load(a.args.Offset(a.pointers[first], row)), b.SplatBits(signBits))
		}
		return b.BroadcastLane(rows[row], i)
	}
}

// load reads an operand along the lane axis.
func (w *writer) load(operand int, base vec.Ptr, p place, count vec.Int) vec.Vec {
	stride := w.lane.strides[operand]
	if stride == dim.Zero {
		return w.b.BroadcastAs(w.types[operand], w.args.Offset(base, p.offset))
	}
	at := w.args.Offset(base, p.offset.Add(stride.Times(p.vector*w.b.Lanes)))
	return w.b.LoadStrided(w.types[operand], at, w.args.Dim(stride), count)
}
