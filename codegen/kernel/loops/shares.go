package loops

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// shareCycles is the aim for a share; a map of up to singleCycles is not cut at all.
const shareCycles, singleCycles = 6000, 16000

// transposeRun bounds a share along the lanes of a transpose, so that the cache lines of which
// one step uses a part are still there for the next. The rows of a large one may share few of the
// cache's sets; but beyond the second cache, very short runs would hinder prefetching.
func (s *schedule) transposeRun() dim.Dim {
	const cachedElements = 1 << 18
	switch {
	case s.sideWidth < target.MaxLanes:
		return dim.Of(8 * laneGranule)
	case dim.AtMost(extent(s.kept), dim.Of(cachedElements)):
		return dim.Of(laneGranule)
	}
	return dim.Of(2 * laneGranule)
}

// level is a kept axis, cut into chunks.
type level struct {
	axis
	chunk, chunks dim.Dim
}

type sharing struct {
	levels        []level
	count, cycles dim.Dim
}

// sixteenths returns the cycles that 16 elements take. Two instructions run in a cycle, but
// memory is rarely faster than a vector in three.
func (s *schedule) sixteenths() int { return int(math.Ceil(max(8*s.cost, 6))) }

// granule returns how many positions of a kept axis must stay in one share.
func (s *schedule) granule(i int) int {
	switch {
	case i == len(s.kept)-1 && s.form == along:
		return s.group
	case i == len(s.kept)-1:
		return laneGranule
	case i == len(s.kept)-2:
		return max(s.sideWidth, 1)
	}
	return 1
}

// divide cuts each kept axis so that a chunk, with all that is inside it, takes about shareCycles.
func (s *schedule) divide() sharing {
	inside := extent(s.reduced).Times(s.sixteenths())
	total := extent(s.kept).Mul(inside)
	small := dim.AtMost(total, dim.Of(16*singleCycles))
	t := sharing{levels: make([]level, len(s.kept)), count: dim.One}
	for i, a := range slices.Backward(s.kept) {
		granule := s.granule(i)
		chunk := dim.Max(dim.Of(16*shareCycles/granule).Div(dim.Max(inside, dim.One)), dim.One).Times(granule)
		size := a.size
		if s.sideWidth > 0 && i == len(s.kept)-1 && s.sideWidth != s.kept[i-1].size.Nominal() {
			chunk, size = s.transposeRun(), dim.Min(size, s.transposeRun())
		}
		l := level{a, chunk, a.size.CeilDiv(chunk)}
		if a.size.IsConst() && (small || dim.AtMost(a.size, chunk)) {
			l.chunk, l.chunks = a.size, dim.One
		} else if l.chunks.IsConst() && a.size.IsConst() {
			l.chunk = a.size.CeilDiv(l.chunks.Times(granule)).Times(granule) // even shares
		}
		t.levels[i], t.count, inside = l, t.count.Mul(l.chunks), inside.Mul(size)
	}
	t.cycles = total.Div(dim.Max(t.count, dim.One).Times(16)).Plus(10)
	return t
}

// emitter describes a schedule's kernel.
type emitter struct {
	b    *vec.Builder
	args kernel.Args
	*schedule
}

// cursor is a position in every operand.
type cursor struct {
	at      []vec.Ptr
	held    []vec.Vec     // the inputs that do not change from here inwards
	pending []indirection // those not yet applied to at
}

func (e *emitter) move(c cursor, a axis, steps vec.Int) cursor {
	c.at = slices.Clone(c.at)
	for k, stride := range a.strides {
		if n, ok := stride.Const(); ok {
			c.at[k] = c.at[k].Index(steps, n*e.elems[k].Size())
		} else {
			c.at[k] = c.at[k].Index(steps.Mul(e.args.Dim(stride)), e.elems[k].Size())
		}
	}
	return c
}

// span is the part of an axis that a share covers.
type span struct{ from, to, size vec.Int }

func (e *emitter) whole(a axis) span {
	size := e.args.Dim(a.size)
	return span{vec.Const(0), size, size}
}

func (e *emitter) shares(levels []level) {
	c := cursor{make([]vec.Ptr, len(e.elems)), make([]vec.Vec, e.inputs), e.indirections}
	for k, offset := range e.offsets {
		c.at[k] = e.args.Operand(k).Index(e.args.Dim(offset), e.elems[k].Size())
	}
	outermost := slices.IndexFunc(levels, func(l level) bool { return l.chunks != dim.One })
	first, end := e.args.Shares()
	if outermost < 0 {
		first, end = vec.Const(0), vec.Const(1)
	}
	e.b.Over("shares").For(first, end, 1, func(share vec.Int) {
		spans := make([]span, len(levels))
		for i, l := range slices.Backward(levels) {
			spans[i] = e.whole(l.axis)
			if l.chunks == dim.One {
				continue
			}
			index, chunk := share, e.args.Dim(l.chunk)
			if i > outermost {
				index, share = share.Mod(e.args.Dim(l.chunks)), share.Div(e.args.Dim(l.chunks))
			}
			spans[i].from = index.Mul(chunk)
			spans[i].to = spans[i].from.Add(chunk).Min(spans[i].size)
			if chunk.Is(1) {
				spans[i].to = spans[i].from.Plus(1)
			}
		}
		e.outerLoops(c, levels, spans)
	})
}

// outerLoops loops over the kept axes that are left, until those that the form takes in steps.
func (e *emitter) outerLoops(c cursor, levels []level, spans []span) {
	c = e.hold(c, e.kept[len(e.kept)-len(levels):])
	a, s := levels[0].axis, spans[0]
	switch {
	case len(levels) == 1 && e.form == along:
		e.inGroups(s, e.group, func(i vec.Int, rows int) { e.alongRows(e.move(c, a, i), rows) })
	case len(levels) == 1:
		e.laneLoop(c, s, 1)
	case len(levels) == 2 && e.sideWidth > 0:
		e.inGroups(s, e.sideWidth, func(i vec.Int, width int) { e.laneLoop(e.move(c, a, i), spans[1], width) })
	case levels[0].chunk == dim.One:
		e.outerLoops(e.move(c, a, s.from), levels[1:], spans[1:])
	default:
		e.b.Over("outerAxis").For(s.from, s.to, 1, func(i vec.Int) { e.outerLoops(e.move(c, a, i), levels[1:], spans[1:]) })
	}
}

func (e *emitter) laneLoop(c cursor, s span, sideWidth int) {
	e.inVectors(s, e.unroll(e.b), func(i vec.Int, offsets []int, count vec.Int) {
		start := e.move(c, e.laneAxis(), i)
		vectors := make([]cursor, len(offsets))
		for u, offset := range offsets {
			vectors[u] = e.move(start, e.laneAxis(), vec.Const(offset))
		}
		if e.form == across {
			e.acrossRows(vectors, count)
			return
		}
		for _, v := range vectors {
			e.flatVector(v, sideWidth, count)
		}
	})
}

// inGroups covers a span in steps of one width, the last of which may overlap the one before.
func (e *emitter) inGroups(s span, width int, body func(i vec.Int, width int)) {
	size, static := s.size.Const()
	width = min(width, e.b.Lanes)
	if static {
		width = min(width, size)
	}
	steps := func(width int) func() {
		return func() {
			e.b.Over("rowGroups").For(s.from, s.to, width, func(i vec.Int) {
				if width > 1 && (!static || size%width != 0) {
					i = i.Min(s.size.Plus(-width))
				}
				body(i, width)
			})
		}
	}
	if width == 1 {
		steps(1)()
		return
	}
	e.b.IfElse(s.size.Ge(vec.Const(width)), steps(width), steps(1))
}

// inVectors covers a span with whole vectors, at some offsets from i, the last of which may
// overlap the one before. Only an axis that is shorter than a vector has a lower count.
func (e *emitter) inVectors(s span, unroll int, body func(i vec.Int, offsets []int, count vec.Int)) {
	b, zero := e.b, vec.Const(0)
	width := unroll * b.Lanes
	offsets := func(from, to int) (list []int) {
		for at := from; at < to; at += b.Lanes {
			list = append(list, min(at, to-b.Lanes))
		}
		return list
	}
	size, static := s.size.Const()
	if static && s.from.Is(0) && s.to.Is(size) && size >= b.Lanes && unroll > 1 {
		looped := size / width * width
		if size <= width+b.Lanes {
			looped = 0
		}
		b.Over("elements").For(zero, vec.Const(looped), width, func(i vec.Int) { body(i, offsets(0, width), b.All()) })
		if looped < size {
			body(zero, offsets(looped, size), b.All())
		}
		return
	}
	vectors := func() {
		next := s.from
		if unroll > 1 {
			next = s.from.Add(s.to.Sub(s.from).And(vec.Const(-width)))
			b.Over("elements").For(s.from, next, width, func(i vec.Int) { body(i, offsets(0, width), b.All()) })
			if static && size%width == 0 {
				return
			}
		}
		b.Over("elements").For(next, s.to, b.Lanes, func(i vec.Int) {
			if b.Lanes > 1 && (!static || size%b.Lanes != 0) {
				i = i.Min(s.size.Plus(-b.Lanes))
			}
			body(i, []int{0}, b.All())
		})
	}
	if b.Lanes == 1 {
		vectors()
		return
	}
	b.IfElse(s.size.Ge(b.All()), vectors, func() { body(zero, []int{0}, s.size) })
}
