package contract

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	maxUnrolled     = 80 // products in the body of a depth loop
	minUnrolled     = 32
	minChainedDepth = 32 // shorter sums overlap the next tile's, and need no partial sums
)

// step is a position along the depth: its byte offset in each factor.
type step [result]dim.Dim

func (s step) along(a axis, count int) step {
	return step{s[first].Add(a.strides[first].Times(count)), s[second].Add(a.strides[second].Times(count))}
}

// unroll repeats steps count times along an axis.
func unroll(steps []step, a axis, count int) []step {
	var all []step
	for i := range count {
		for _, s := range steps {
			all = append(all, s.along(a, i))
		}
	}
	return all
}

// tile computes and stores one register tile.
func (w *writer) tile(at cursor, h heights, c columns) {
	w.switchHeight(h, func(height int) {
		if sums := w.tileSums(at, height, c); w.hasSums {
			w.keep(sums)
		} else {
			w.finish(at, sums, c)
		}
	})
	if w.hasSums {
		w.finishKept(at, h.actual, c)
	}
}

// tileSums returns the sums of a tile, by row and vector.
func (w *writer) tileSums(at cursor, height int, c columns) [][]vec.Vec {
	switch {
	case w.dot && w.b.Lanes > 1:
		return [][]vec.Vec{{w.dotProducts(at, c.last)}}
	case w.Rows > 1 && height < leastBlockRows:
		return w.byDotProducts().tileSums(at, height, c)
	case w.waitsForMemory(height):
		return w.panelByPanel(at, height, c)
	}
	w.prefetchResults(at, height, c)
	if w.Rows > 1 {
		return w.blockProducts(at, height, c)
	}
	return w.outerProducts(at, height, c)
}

// waitsForMemory reports whether a tile is likely to be the only one that reads its weights,
// and so low that it is bound by the speed at which they arrive.
func (w *writer) waitsForMemory(height int) bool {
	const lowTile = 2
	return height <= lowTile && !w.resident && w.inPanels(second) && w.b.Lanes > 1 && w.panel >= w.b.Lanes &&
		(!w.row.size.IsConst() || w.row.size.Is(height))
}

// panelByPanel is outerProducts reading the weights as one stream, which memory delivers faster than several.
func (w *writer) panelByPanel(at cursor, height int, c columns) [][]vec.Vec {
	sums, perPanel := make([][]vec.Vec, height), w.panel/w.b.Lanes
	for start := 0; start < c.vectors; start += perPanel {
		vectors := min(perPanel, c.vectors-start)
		part := w.outerProducts(w.move(at, w.lane, vec.Const(start*w.b.Lanes)), height, columns{vectors, w.lanesIn(c, start+vectors-1)})
		for row := range sums {
			sums[row] = append(sums[row], part[row]...)
		}
	}
	return sums
}

// accumulation is a register tile whose sums are under way.
type accumulation struct {
	*writer
	corner   cursor          // of the tile
	pointers [result]vec.Ptr // variables that move along the depth
	height   int
	columns  columns
	taps     []step          // consecutive steps that share their loads
	chains   []multiply.Tile // partial sums
}

// outerProducts is tileSums for a multiplier that takes a row at a time.
func (w *writer) outerProducts(at cursor, height int, c columns) [][]vec.Vec {
	b := w.b
	a := &accumulation{writer: w, corner: at, height: height, columns: c, taps: []step{{}}}
	a.pointers = [result]vec.Ptr{b.PtrVar(at[first]), b.PtrVar(at[second])}
	loops := w.depth
	if last := len(loops) - 1; w.sliding && b.Lanes > 1 {
		a.taps, loops = unroll(a.taps, loops[last], loops[last].size.Typical()), loops[:last]
	}
	// A low tile unrolls as the tallest does, so that rare cases stay small.
	products := w.height * kernel.CeilDiv(w.width, w.machine.Lanes) * len(a.taps)
	if w.waitsForMemory(height) {
		products = height * c.vectors * len(a.taps)
	}
	products *= w.passes * w.vectorRegisters()
	steps, by := []step{{}}, 1
	for last := len(loops) - 1; last >= 0 && b.Lanes > 1; last-- {
		size, fixed := loops[last].size.Const()
		_, constant := dim.Consts(loops[last].strides)
		if !fixed || !constant || w.skipping || size*len(steps)*products > maxUnrolled {
			switch {
			case w.flipsSigns && len(steps) == 1:
				by = b.Lanes // a vector of activations
			case len(steps)*products < minUnrolled && len(steps) < 4:
				by = unrollFactor(loops[last].size, len(steps)*products)
			}
			break
		}
		steps, loops = unroll(steps, loops[last], size), loops[:last]
	}

	a.chains = []multiply.Tile{multiply.TileOf(b, height, c.vectors, a.startOfSum)}
	if b.Lanes > 1 && !w.Unfused && w.typicalDepth() >= minChainedDepth {
		for len(a.chains) < min(chains(b.Machine, height*c.vectors*w.vectorRegisters()), len(steps)*by) {
			a.chains = append(a.chains, multiply.TileOf(b, height, c.vectors, func(int, int) vec.Vec { return w.zero() }))
		}
	}
	if w.skipping {
		w.innerLoop(a.pointers, loops[0], w.enterBand(at, a.pointers), steps, bandStep, a.run)
	} else {
		w.depthLoops(a.pointers, loops, steps, by, a.run)
	}
	sums, add := a.chains[0], b.Add
	if w.First != target.Float32 {
		add = b.AddI32
	}
	for _, chain := range a.chains[1:] {
		for r, row := range chain {
			for v, partial := range row {
				sums[r][v] = add(sums[r][v], partial)
			}
		}
	}
	return sums
}

func (w *writer) zero() vec.Vec {
	if w.isLong() {
		return w.b.SplatI64(0)
	}
	return w.b.Zero()
}

func (a *accumulation) startOfSum(row, vector int) vec.Vec {
	if !a.flipsSigns {
		return a.zero()
	}
	columnSums := sizeOf(a.depth).Times(4)
	if a.inPanels(second) {
		columnSums = columnSums.Times(a.panel)
	}
	return a.loadFactor(second, place{columnSums.Add(a.row.strides[second].Times(row)), vector})
}

// unrollFactor prefers one that leaves no remainder.
func unrollFactor(size dim.Dim, products int) int {
	if products*4 > maxUnrolled {
		return 2
	}
	for _, by := range []int{4, 3, 5, 2} {
		if n, fixed := size.Const(); fixed && n%by == 0 {
			return by
		}
	}
	return 4
}

// depthLoops runs steps at each position of some loops, the innermost of them unrolled by a
// factor. It leaves the factors' pointers at the end of the outermost loop.
func (w *writer) depthLoops(factors [result]vec.Ptr, loops []axis, steps []step, by int, run func([]step)) {
	if len(loops) == 0 {
		run(steps)
		return
	}
	a := loops[0]
	if len(loops) == 1 {
		w.innerLoop(factors, a, w.args.Dim(a.size), steps, by, run)
		return
	}
	w.b.Over("outerDepth").Repeat(w.args.Dim(a.size), func() {
		w.depthLoops(factors, loops[1:], steps, by, run)
		var s step
		for i := range s {
			s[i] = a.strides[i].Sub(loops[1].strides[i].Mul(loops[1].size))
		}
		w.advance(factors, s)
	})
}

func (w *writer) innerLoop(factors [result]vec.Ptr, a axis, size vec.Int, steps []step, by int, run func([]step)) {
	repeat := func(times vec.Int, count int) {
		w.b.Over("depth").Repeat(times, func() {
			run(unroll(steps, a, count))
			w.advance(factors, step{}.along(a, count))
		})
	}
	repeat(size.Div(vec.Const(by)), by)
	if by > 1 {
		repeat(size.Mod(vec.Const(by)), 1)
	}
}

func (w *writer) advance(factors [result]vec.Ptr, s step) {
	for i, p := range factors {
		if s[i] != dim.Zero {
			w.b.Advance(p, w.args.Dim(s[i]))
		}
	}
}
