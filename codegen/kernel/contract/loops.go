package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// The register tile of a machine without vectors.
const scalarHeight, scalarWidth = 2, 4

// writer describes a version's code.
type writer struct {
	*version
	b        *vec.Builder
	args     kernel.Args
	sums     vec.Ptr // holds a register tile for an epilogue that runs as a loop
	hasSums  bool
	ahead    vec.Ptr // a variable: what to prefetch next
	fetching bool
	finite   vec.Int // all ones if the rows at hand may skip zeros, else 0
	skipping bool
}

// cursor points to one position in each operand.
type cursor []vec.Ptr

func (w *writer) move(at cursor, a axis, index vec.Int) cursor { return at.moved(w.args, a, index) }

// moved returns the cursor so many positions further along an axis.
func (at cursor) moved(args kernel.Args, a axis, index vec.Int) cursor {
	at = slices.Clone(at)
	for i, stride := range a.strides {
		if stride != dim.Zero {
			at[i] = at[i].Add(index.Mul(args.Dim(stride)))
		}
	}
	return at
}

// span is the range from up to but not including to.
type span struct{ from, to vec.Int }

// columns is the extent of a register tile along the lane axis.
type columns struct {
	vectors int
	last    vec.Int // lanes in use in the last vector
}

func (w *writer) columnsOf(count int) columns {
	vectors := kernel.CeilDiv(count, w.b.Lanes)
	return columns{vectors, vec.Const(count - (vectors-1)*w.b.Lanes)}
}

func (w *writer) lanesIn(c columns, vector int) vec.Int {
	if vector == c.vectors-1 {
		return c.last
	}
	return w.b.All()
}

// write describes some of the version's shares, given where its operands start.
func (v *version) write(b *vec.Builder, args kernel.Args, origin cursor, shares span) {
	w := &writer{version: v, b: b, args: args}
	if v.readsCopy {
		origin = withCopyFirst(origin)
	}
	w.hasSums = w.needsEpilogueLoop()
	if w.hasSums {
		w.sums = b.Local(v.height * kernel.CeilDiv(v.width, b.Lanes) * b.Lanes * v.sumType().Size())
	}
	b.Over("shares").For(shares.from, shares.to, 1, func(share vec.Int) {
		next := func(count dim.Dim) (index vec.Int) {
			if count != dim.One && count != dim.Zero {
				index, share = share.Mod(args.Dim(count)), share.Div(args.Dim(count))
			}
			return index
		}
		block := func(c cut) span {
			if c.count == dim.One {
				return span{vec.Const(0), args.Dim(c.units)}
			}
			from := next(c.count).Mul(args.Dim(c.each))
			return span{from, from.Add(args.Dim(c.each)).Min(args.Dim(c.units))}
		}
		panels, rows, lines := block(v.columns), block(v.rows), block(v.lines)
		at := origin
		for _, a := range slices.Backward(v.outer) {
			at = w.move(at, a, next(a.size))
		}
		w.block(at, lines, rows, panels)
		if v.fallback != nil {
			w.redoUnroundedRows(at, lines, rows, panels)
		}
	})
}

// block computes one share.
func (w *writer) block(at cursor, lines, rows, panels span) {
	eachRowTile := func(at cursor, body func(cursor, heights)) {
		w.b.Over("lines").For(lines.from, lines.to, 1, func(line vec.Int) { w.eachRowTile(w.move(at, w.line, line), rows, body) })
	}
	if w.panelsInside {
		eachRowTile(at, func(at cursor, h heights) {
			w.checkFinite(at, h.actual)
			w.withHeight(h, func(height int) {
				w.eachPanel(at, panels, func(at cursor, c columns) { w.tile(at, heights{vec.Const(height), []int{height}}, c) })
			}, func() {
				w.eachPanel(at, panels, func(at cursor, c columns) { w.tile(at, h, c) })
			})
		})
		return
	}
	w.eachPanel(at, panels, func(at cursor, c columns) {
		if w.Rows > 1 {
			w.zipColumns(at, c)
		}
		w.fetching = w.prefetchStep != dim.Zero && w.b.Lanes > 1 && w.Rows == 1
		if w.fetching {
			w.ahead = w.b.PtrVar(w.args.Offset(at[second], w.lane.strides[second].Times(w.width)))
		}
		eachRowTile(at, func(at cursor, h heights) { w.tile(at, h, c) })
	})
}

// withHeight runs each for the actual height, so that the choice is made once for a whole
// loop, unless all heights share an epilogue; then it runs shared.
func (w *writer) withHeight(h heights, each func(height int), shared func()) {
	if w.hasSums {
		shared()
		return
	}
	w.switchHeight(h, each)
}

// eachPanel covers some panels with register tiles.
func (w *writer) eachPanel(at cursor, panels span, body func(cursor, columns)) {
	b, size, step := w.b, w.args.Dim(w.lane.size), w.width
	switch {
	case b.Lanes == 1:
		step = scalarWidth
	case w.dot:
		step = b.Lanes
	}
	moved := func(column vec.Int) cursor {
		moved := w.move(at, w.lane, column)
		for factor := range result {
			if w.inPanels(factor) && (step%w.panel != 0 || !w.lane.size.IsConst()) {
				inside := column.Mod(vec.Const(w.panel))
				moved[factor] = w.move(at, w.lane, column.Sub(inside))[factor].Index(inside, w.types[factor].Size())
			}
		}
		return moved
	}
	rest := size.Mod(vec.Const(step))
	whole, end := size.Sub(rest), panels.to.Times(w.width)
	if !whole.Is(0) {
		b.Over("panels").For(panels.from.Times(w.width), end.Min(whole), step, func(column vec.Int) { body(moved(column), w.columnsOf(step)) })
	}
	if rest.Is(0) {
		return
	}
	b.If(end.Ge(size), func() {
		if count, fixed := rest.Const(); fixed {
			body(moved(whole), w.columnsOf(count))
			return
		}
		b.Over("lastColumns").For(whole, size, b.Lanes, func(column vec.Int) {
			count := b.All()
			if b.Lanes > 1 {
				count = size.Sub(column).Min(count)
			}
			body(moved(column), columns{1, count})
		})
	})
}

// heights is the number of rows of a register tile, and all that it can be.
type heights struct {
	actual   vec.Int
	possible []int
}

func (w *writer) switchHeight(h heights, body func(height int)) {
	if len(h.possible) == 1 {
		body(h.possible[0])
		return
	}
	w.b.IfElse(h.actual.Eq(vec.Const(h.possible[0])),
		func() { body(h.possible[0]) },
		func() { w.switchHeight(heights{h.actual, h.possible[1:]}, body) })
}

// tallTiles returns how many register tiles cover a constant number of rows, and how many of them,
// which come first, have the full height. The others are one lower.
func (w *writer) tallTiles() (count, tall int, fixed bool) {
	size, fixed := w.row.size.Const()
	count = kernel.CeilDiv(size, w.height)
	return count, count - (count*w.height - size), fixed
}

// firstRow returns where a register tile starts, or the end of the rows for that after the last.
func (w *writer) firstRow(tile vec.Int) vec.Int {
	if _, tall, fixed := w.tallTiles(); fixed {
		return tile.Times(w.height).Sub(tile.Plus(-tall).Max(vec.Const(0)))
	}
	return tile.Times(w.height).Min(w.args.Dim(w.row.size))
}

// eachRowTile covers a block of rows with register tiles of nearly equal height, because a
// low one has too few sums in flight.
func (w *writer) eachRowTile(at cursor, tiles span, body func(cursor, heights)) {
	b, tall := w.b, w.height
	count, tallCount, fixed := w.tallTiles()
	if b.Lanes == 1 {
		tall = min(tall, scalarHeight)
	}
	if tall == 1 && w.height == 1 || fixed && tallCount == count && tall == w.height {
		b.Over("rowTiles").For(tiles.from.Times(tall), tiles.to.Times(tall), tall, func(row vec.Int) {
			body(w.move(at, w.row, row), heights{vec.Const(tall), []int{tall}})
		})
		return
	}
	row, end := b.IntVar(w.firstRow(tiles.from)), w.firstRow(tiles.to)
	b.Over("rowTiles").DoWhile(func() vec.Cond {
		here := row.Value()
		h := w.heightFor(end.Sub(here), tall)
		if fixed && tall == w.height {
			h = heights{here.Lt(vec.Const(tallCount*tall)).Select(vec.Const(tall), vec.Const(tall-1)), []int{tall, tall - 1}}
		}
		body(w.move(at, w.row, here), h)
		b.SetInt(row, here.Add(h.actual))
		return row.Lt(end)
	})
}

// heightFor chooses the next tile's height when some rows are left. Short sums overlap one
// another in the processor, so for them a few heights do, and keep the code small.
func (w *writer) heightFor(left vec.Int, tall int) heights {
	const mostHeights, longSum = 6, 96
	h := heights{vec.Const(1), []int{1}}
	if tall <= mostHeights && w.typicalDepth() >= longSum {
		h.actual = left.Min(vec.Const(tall))
		if tall > 3 { // a tall tile and then a very low one are slower than two halves
			leavesFew, half := left.Plus(-tall-1).Within(vec.Const(tall-3)), left.Plus(1).Shr(vec.Const(1))
			h.actual = leavesFew.Select(half, h.actual)
		}
		for height := 2; height <= tall; height++ {
			h.possible = slices.Insert(h.possible, 0, height)
		}
		return h
	}
	for _, height := range []int{2, 4, 8, tall} {
		if height <= tall && height > h.possible[0] {
			h = heights{left.Ge(vec.Const(height)).Select(vec.Const(height), h.actual), slices.Insert(h.possible, 0, height)}
		}
	}
	return h
}
