package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	maxUnrolled = 80 // products in the body of a depth loop, on the model machine
	minUnrolled = 32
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
		var sums [][]vec.Vec
		if w.dot && w.b.Lanes > 1 {
			sums = [][]vec.Vec{{w.dotProducts(at, c.last)}}
		} else {
			w.prefetchResults(at, height, c)
			sums = w.outerProducts(at, height, c)
		}
		if w.hasSums {
			w.keep(sums)
		} else {
			w.finish(at, sums, c)
		}
	})
	if w.hasSums {
		w.finishKept(at, h.actual, c)
	}
}

// accumulation is a register tile whose sums are under way.
type accumulation struct {
	*writer
	factors [result]vec.Ptr // variables that move along the depth
	height  int
	columns columns
	taps    []step        // consecutive steps that share their loads
	chains  [][][]vec.Vec // partial sums, by chain, row and vector
}

// outerProducts returns the sums of a tile, by row and vector.
func (w *writer) outerProducts(at cursor, height int, c columns) [][]vec.Vec {
	b := w.b
	a := &accumulation{writer: w, height: height, columns: c, taps: []step{{}}}
	a.factors = [result]vec.Ptr{b.PtrVar(at[first]), b.PtrVar(at[second])}
	loops := w.depth
	if last := len(loops) - 1; w.sliding && b.Lanes > 1 {
		a.taps, loops = unroll(a.taps, loops[last], typical(loops[last].size)), loops[:last]
	}
	// A low tile unrolls as the tallest does, so that rare cases stay small.
	products := w.height * ceilDiv(w.width, model.Lanes) * len(a.taps)
	steps, by := []step{{}}, 1
	for last := len(loops) - 1; last >= 0 && b.Lanes > 1; last-- {
		size, fixed := loops[last].size.Const()
		_, constant := dim.Consts(loops[last].strides)
		if !fixed || !constant || w.skipping || size*len(steps)*products > maxUnrolled {
			if len(steps)*products < minUnrolled && len(steps) < 4 {
				by = unrollFactor(loops[last].size, len(steps)*products)
			}
			break
		}
		steps, loops = unroll(steps, loops[last], size), loops[:last]
	}

	count := 1
	if b.Lanes > 1 && !w.paired && w.typicalDepth() >= 32 {
		count = max(1, min(chains(height*c.vectors), len(steps)*by))
	}
	a.chains = make([][][]vec.Vec, count)
	for i := range a.chains {
		a.chains[i] = make([][]vec.Vec, height)
		for r := range height {
			for range c.vectors {
				a.chains[i][r] = append(a.chains[i][r], b.Var(b.Zero()))
			}
		}
	}
	if w.skipping {
		w.innerLoop(a.factors, loops[0], w.enterBand(at, a.factors), steps, bandStep, a.run)
	} else {
		w.depthLoops(a.factors, loops, steps, by, a.run)
	}
	sums := a.chains[0]
	for _, chain := range a.chains[1:] {
		for r, row := range chain {
			for v, partial := range row {
				sums[r][v] = b.Add(sums[r][v], partial)
			}
		}
	}
	return sums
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
	w.b.Repeat(w.args.Dim(a.size), func() {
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
		w.b.Repeat(times, func() {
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

func (a *accumulation) run(steps []step) {
	for i, s := range steps {
		if a.fetching && i%prefetchEvery == 0 {
			a.b.Prefetch(a.ahead)
			a.b.Advance(a.ahead, a.args.Dim(a.prefetchStep))
		}
		a.multiply(s, a.chains[i%len(a.chains)])
	}
}

// place names a register's worth of a factor.
type place struct {
	offset dim.Dim
	vector int
}

// multiply adds the products of one step, or of one window's steps. Each place is loaded
// once. The factor with fewer places waits in registers while the other streams past.
func (a *accumulation) multiply(s step, sums [][]vec.Vec) {
	type product struct {
		sum   vec.Vec
		ranks [result]int
	}
	var products []product
	var places [result][]place
	for r := range a.height {
		for _, tap := range a.taps {
			for v := range a.columns.vectors {
				next := product{sum: sums[r][v]}
				for factor := range result {
					p := place{offset: s[factor].Add(tap[factor]).Add(a.row.strides[factor].Times(r))}
					if a.lane.moves(factor) {
						p.vector = v
					}
					if next.ranks[factor] = slices.Index(places[factor], p); next.ranks[factor] < 0 {
						next.ranks[factor], places[factor] = len(places[factor]), append(places[factor], p)
					}
				}
				products = append(products, next)
			}
		}
	}
	streamed := first
	if len(places[second]) > len(places[first]) {
		streamed = second
	}
	slices.SortStableFunc(products, func(p, q product) int { return p.ranks[streamed] - q.ranks[streamed] })
	loaded := [result][]vec.Vec{make([]vec.Vec, len(places[first])), make([]vec.Vec, len(places[second]))}
	// Integer products are added two at a time, which keeps more of the processor's units busy.
	var waiting [][2]vec.Vec
	for i, p := range products {
		for _, factor := range []int{second - streamed, streamed} {
			if rank := p.ranks[factor]; !loaded[factor][rank].IsSet() {
				loaded[factor][rank] = a.loadFactor(factor, places[factor][rank])
			}
		}
		x, y := loaded[first][p.ranks[first]], loaded[second][p.ranks[second]]
		if !a.paired {
			a.b.Accumulate(p.sum, x, y)
			continue
		}
		waiting = append(waiting, [2]vec.Vec{p.sum, a.b.MulPairs(x, y)})
		// The last product of a streamed value takes over its register.
		sameRank := func(j int) bool { return j < len(products) && products[j].ranks[streamed] == p.ranks[streamed] }
		if sameRank(i+1) && !sameRank(i+2) {
			continue
		}
		for _, addition := range waiting {
			a.b.Set(addition[0], a.b.AddI32(addition[0], addition[1]))
		}
		waiting = nil
	}
}

func (a *accumulation) loadFactor(factor int, p place) vec.Vec {
	b, t := a.b, a.types[factor]
	count := a.lanesIn(a.columns, p.vector)
	if !a.inPanels(factor) {
		return a.load(factor, a.factors[factor], p, count)
	}
	if !a.staged[factor] && a.width%b.Lanes == 0 {
		count = b.All() // the last panel is padded
	}
	return storage{t, a.bias}.load(b, offset(a.args, a.factors[factor], p.offset).At(p.vector*b.Lanes*t.Size()), count)
}

// load reads an operand along the lane axis.
func (w *writer) load(operand int, base vec.Ptr, p place, count vec.Int) vec.Vec {
	stride := w.lane.strides[operand]
	if stride == dim.Zero {
		return w.b.BroadcastAs(w.types[operand], offset(w.args, base, p.offset))
	}
	at := offset(w.args, base, p.offset.Add(stride.Times(p.vector*w.b.Lanes)))
	return w.b.LoadStrided(w.types[operand], at, w.args.Dim(stride), count)
}
