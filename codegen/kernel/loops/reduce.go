package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// piece is one vector of a sweep.
type piece struct {
	at            cursor
	strand, chain int // which accumulator it goes to
	count         vec.Int
	fresh         vec.Vec // if set, the mask of the lanes that count
}

// sweep is how the passes go over rows. A strand is what has its own reductions: a vector
// of rows, or one row. Several chains of accumulators for each hide latency.
type sweep struct {
	strands, chains int
	each            func(visit func(piece))
	rowValue        func(term, strand int) vec.Vec
	finish          func(reduction int, totals []vec.Vec) // one for each strand
}

func (e *emitter) combiner(reduction int) func(x, y vec.Vec) vec.Vec {
	if e.mayLoseNaN(reduction) {
		return e.b.MaxFast
	}
	t := e.expr.Terms[reduction]
	return func(x, y vec.Vec) vec.Vec { return lanes.Combine(e.b, t.Fn, t.Elem, x, y) }
}

func (e *emitter) runPasses(s sweep) {
	stashed := false
	for _, ps := range e.passes {
		e.runPass(s, ps, stashed)
		stashed = stashed || slices.Contains(ps.terms, e.costly)
	}
}

func (e *emitter) runPass(s sweep, ps pass, stashed bool) {
	b, terms := e.b, e.expr.Terms
	rowValues := map[[2]int]vec.Vec{}
	for _, term := range ps.rowTerms {
		for strand := range s.strands {
			rowValues[[2]int{term, strand}] = s.rowValue(term, strand)
		}
	}
	accumulators := make([][]vec.Vec, len(ps.reductions))
	for i, term := range ps.reductions {
		for range s.strands * s.chains {
			accumulators[i] = append(accumulators[i], b.Var(lanes.Identity(b, terms[term].Fn, terms[term].Elem)))
		}
	}
	var stash vec.Ptr
	usesStash := e.stashes() && slices.Contains(ps.terms, e.costly)
	if usesStash {
		stash = b.PtrVar(e.args.Scratch())
	}
	s.each(func(p piece) {
		values := lanes.NewValues(b, terms, func(term int) (vec.Vec, bool) {
			switch {
			case term == e.costly && usesStash && stashed:
				return b.LoadAs(e.stashType(), stash, b.All()), true
			case e.varies[term] && terms[term].Kind == ir.InputTerm:
				return e.load(p.at, terms[term].Input, e.laneAxis(), p.count), true
			}
			v, ok := rowValues[[2]int{term, p.strand}]
			return v, ok
		})
		if usesStash && !stashed {
			b.StoreAs(e.stashType(), stash, values.Of(e.costly), b.All())
		}
		for i, term := range ps.reductions {
			e.accumulate(accumulators[i][p.strand*s.chains+p.chain], term, values, p.fresh)
		}
		for _, output := range ps.outputs {
			e.store(p.at, output, e.laneAxis(), values.Of(e.expr.Results[output]), p.count)
		}
		if usesStash {
			b.Advance(stash, vec.Const(e.stashType().Size()*b.Lanes))
		}
	})
	for i, term := range ps.reductions {
		var totals []vec.Vec
		for chains := range slices.Chunk(accumulators[i], s.chains) {
			for len(chains) > 1 {
				chains = append(chains[2:], e.combiner(term)(chains[0], chains[1]))
			}
			totals = append(totals, b.Value(chains[0]))
		}
		s.finish(term, totals)
	}
}

func (e *emitter) accumulate(accumulator vec.Vec, reduction int, values *lanes.Values, fresh vec.Vec) {
	b, t := e.b, e.expr.Terms[reduction]
	arg := e.expr.Terms[t.Args[0]]
	if t.Fn == ir.Add && t.Elem.IsFloat() && arg.Kind == ir.ApplyTerm && arg.Fn == ir.Mul && !fresh.IsSet() &&
		e.varies[t.Args[0]] && t.Args[0] != e.costly {
		b.Accumulate(accumulator, values.Of(arg.Args[0]), values.Of(arg.Args[1]))
		return
	}
	x := values.Of(t.Args[0])
	switch {
	case !fresh.IsSet():
	case t.Fn == ir.Add:
		x = b.And(x, fresh)
	default:
		x = b.Select(fresh, x, lanes.Identity(b, t.Fn, t.Elem))
	}
	b.Set(accumulator, e.combiner(reduction)(accumulator, x))
}

// rowValues starts the evaluation of the terms that do not vary, with a row in each lane.
func (e *emitter) rowValues(c cursor, count vec.Int, totals map[int]vec.Vec) *lanes.Values {
	return lanes.NewValues(e.b, e.expr.Terms, func(term int) (vec.Vec, bool) {
		t := e.expr.Terms[term]
		switch {
		case t.Kind != ir.InputTerm:
			return totals[term], t.Kind == ir.ReduceTerm
		case count.Is(1) && !c.held[t.Input].IsSet():
			return lanes.Broadcast(e.b, t.Elem, c.at[t.Input]), true
		}
		return e.load(c, t.Input, e.kept[len(e.kept)-1], count), true
	})
}

func (e *emitter) storeRows(c cursor, values *lanes.Values, count vec.Int) {
	for output, term := range e.expr.Results {
		if e.perRow[output] {
			e.store(c, output, e.kept[len(e.kept)-1], values.Of(term), count)
		}
	}
}

// loopOver visits every position along axes, with all the cursors together.
func (e *emitter) loopOver(cursors []cursor, axes []axis, body func([]cursor)) {
	if len(axes) == 0 {
		body(cursors)
		return
	}
	e.b.Over("reducedAxis").For(vec.Const(0), e.args.Dim(axes[0].size), 1, func(i vec.Int) {
		moved := make([]cursor, len(cursors))
		for k, c := range cursors {
			moved[k] = e.move(c, axes[0], i)
		}
		e.loopOver(moved, axes[1:], body)
	})
}

// acrossRows computes some vectors of rows.
func (e *emitter) acrossRows(vectors []cursor, count vec.Int) {
	totals, rows := make([]map[int]vec.Vec, len(vectors)), make([]*lanes.Values, len(vectors))
	for i, c := range vectors {
		totals[i] = map[int]vec.Vec{}
		rows[i] = e.rowValues(c, count, totals[i])
	}
	e.runPasses(sweep{
		strands: len(vectors), chains: 1,
		each: func(visit func(piece)) {
			e.loopOver(vectors, e.reduced, func(cursors []cursor) {
				for i, c := range cursors {
					visit(piece{at: c, strand: i, count: count})
				}
			})
		},
		rowValue: func(term, strand int) vec.Vec { return rows[strand].Of(term) },
		finish: func(reduction int, values []vec.Vec) {
			for i, v := range values {
				totals[i][reduction] = v
			}
		},
	})
	for i, c := range vectors {
		e.storeRows(c, rows[i], count)
	}
}

// alongRows computes some neighbouring rows, a vector of each at a time.
func (e *emitter) alongRows(c cursor, count int) {
	b, totals := e.b, map[int]vec.Vec{}
	rows := e.rowValues(c, vec.Const(count), totals)
	starts := e.spread([]cursor{c}, e.kept[len(e.kept)-1], count)
	chains := max(e.unroll(b)/count, 1)
	if length, static := e.laneAxis().size.Const(); static {
		chains = min(chains, max(length/b.Lanes, 1))
	}
	e.runPasses(sweep{
		strands: count, chains: chains,
		each: func(visit func(piece)) {
			e.loopOver(starts, e.reduced[:len(e.reduced)-1], func(cursors []cursor) { e.sweepLanes(cursors, chains, visit) })
		},
		rowValue: func(term, strand int) vec.Vec {
			if count == 1 {
				return rows.Of(term)
			}
			return b.BroadcastLane(rows.Of(term), strand)
		},
		finish: func(reduction int, values []vec.Vec) {
			if count == 1 {
				totals[reduction] = b.Reduce(values[0], e.combiner(reduction))
			} else {
				totals[reduction] = b.ReduceEach(values, e.combiner(reduction))
			}
		},
	})
	e.storeRows(c, rows, vec.Const(count))
}

// sweepLanes goes along the lane axis from each cursor.
func (e *emitter) sweepLanes(cursors []cursor, chains int, visit func(piece)) {
	b, a := e.b, e.laneAxis()
	step := func(i vec.Int, chains int, count vec.Int, fresh vec.Vec) {
		for strand, c := range cursors {
			c = e.move(c, a, i)
			for chain := range chains {
				visit(piece{e.move(c, a, vec.Const(chain*b.Lanes)), strand, chain, count, fresh})
			}
		}
	}
	size, width := e.args.Dim(a.size), chains*b.Lanes
	wide, whole := size.Div(vec.Const(width)).Times(width), size.And(vec.Const(-b.Lanes))
	b.Over("rowVectors").For(vec.Const(0), wide, width, func(i vec.Int) { step(i, chains, b.All(), vec.Vec{}) })
	if chains > 1 {
		b.Over("lastVectors").For(wide, whole, b.Lanes, func(i vec.Int) { step(i, 1, b.All(), vec.Vec{}) })
	}
	rest := size.And(vec.Const(b.Lanes - 1))
	b.If(rest.Ne(vec.Const(0)), func() {
		if n, static := size.Const(); static && n > b.Lanes {
			step(size.Plus(-b.Lanes), 1, b.All(), b.Not(b.FirstN(b.All().Sub(rest))))
		} else {
			step(whole, 1, rest, b.FirstN(rest))
		}
	})
}
