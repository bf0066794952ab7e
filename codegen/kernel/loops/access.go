package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// hold loads the inputs that change neither along these kept axes nor within a row. The
// builder then moves what is computed from them out of the loops.
func (e *emitter) hold(c cursor, inner []axis) cursor {
	c = e.follow(c, inner)
	c.held = slices.Clone(c.held)
	for k := range c.held {
		if !c.held[k].IsSet() && !c.awaits(k) && !moves(k, inner) && !moves(k, e.reduced) {
			c.held[k] = lanes.Broadcast(e.b, e.elems[k], c.at[k])
		}
	}
	return c
}

// load reads count elements of an input along an axis.
func (e *emitter) load(c cursor, input int, a axis, count vec.Int) vec.Vec {
	b, elem, p, stride := e.b, e.elems[input], c.at[input], e.args.Dim(a.strides[input])
	switch {
	case c.held[input].IsSet():
		return c.held[input]
	case c.awaits(input):
		return e.gather(c, input, count)
	case b.Lanes > 1 && isZeroOrOne(a.strides[input]):
		v := b.Var(lanes.Constant(b, elem, 0))
		b.IfElse(stride.Eq(vec.Const(0)),
			func() { b.Set(v, lanes.Broadcast(b, elem, p)) },
			func() { b.Set(v, lanes.Load(b, elem, p, count)) })
		return b.Value(v)
	}
	if count.Is(b.Lanes) && a.strides[input] == dim.One && e.streams(input) {
		e.fetchAhead(p, elem)
	}
	return lanes.LoadStrided(b, elem, p, stride, count)
}

// fetchAhead asks for what a stream reaches later, since processors stop following one at the end
// of each page. Vectors of less than half a cache line would ask for each line too often.
func (e *emitter) fetchAhead(p vec.Ptr, elem ir.DType) {
	const distance = 2048 // bytes; from 1,024 to 4,096 do alike on Zen 5
	for at, bytes := 0, e.b.Lanes*elem.Size(); at+target.CacheLine/2 <= bytes; at += target.CacheLine {
		e.b.Prefetch(p.At(distance + at))
	}
}

// store writes count elements of an output along an axis.
func (e *emitter) store(c cursor, output int, a axis, v vec.Vec, count vec.Int) {
	k := e.inputs + output
	lanes.StoreStrided(e.b, e.elems[k], c.at[k], e.args.Dim(a.strides[k]), v, count)
}

// panel is up to Lanes rows of adjacent elements. In registers, each vector is a column.
type panel struct {
	b           *vec.Builder
	elem        vec.Type
	at          vec.Ptr
	stride      vec.Int // between rows, in elements
	count       vec.Int // of rows, at least 1
	rows, width int     // rows is count, or Lanes if that is not constant
}

func (e *emitter) panelAt(c cursor, operand int, count vec.Int, width int) panel {
	rows, fixed := count.Const()
	if !fixed {
		rows = e.b.Lanes
	}
	return panel{e.b, lanes.Type(e.elems[operand]), c.at[operand], e.args.Dim(e.laneAxis().strides[operand]), count, rows, width}
}

func (p panel) isPacked() bool { return p.count.Is(p.b.Lanes) && p.stride.Is(p.width) }

func (p panel) vector(i int) vec.Ptr { return p.at.At(i * p.b.Lanes * p.elem.Size()) }

// row points to a row, or to the last one if there are fewer.
func (p panel) row(i int) vec.Ptr {
	return p.at.Index(p.stride.Mul(vec.Const(i).Min(p.count.Plus(-1))), p.elem.Size())
}

// split cuts the panel after Lanes columns.
func (p panel) split() (left, right panel) {
	left, right = p, p
	left.width, right.width, right.at = p.b.Lanes, p.width-p.b.Lanes, p.vector(1)
	return left, right
}

func (p panel) load() []vec.Vec {
	b := p.b
	packed := func(i int) vec.Vec { return b.LoadAs(p.elem, p.vector(i), b.All()) }
	switch {
	case p.width > b.Lanes:
		left, right := p.split()
		return append(left.load(), right.load()...)
	case p.isPacked() && p.width == 2:
		even, odd := b.Deinterleave(packed(0), packed(1))
		return []vec.Vec{even, odd}
	case p.isPacked() && p.width == 3:
		// A column's elements all lie in different lanes, so blends collect them.
		vectors, columns := []vec.Vec{packed(0), packed(1), packed(2)}, make([]vec.Vec, 3)
		for j := range columns {
			mixed := blendOfThree(b, vectors, func(lane int) int { return (3*tripleRow(b, j, lane) + j) / b.Lanes })
			columns[j] = shuffle(b, mixed, mixed, func(row int) int { return (3*row + j) % b.Lanes })
		}
		return columns
	}
	rows := make([]vec.Vec, b.Lanes)
	for i := range rows {
		rows[i] = rows[0]
		if i < p.rows {
			rows[i] = b.LoadAs(p.elem, p.row(i), vec.Const(p.width))
		}
	}
	if b.Lanes != 8 || p.width > 4 {
		return b.Transpose(rows)[:p.width]
	}
	for i := 0; i < 4 && i+4 < p.rows; i++ {
		rows[i] = shuffle(b, rows[i], rows[i+4], func(lane int) int { return lane + lane&4 })
	}
	return transposeFours(b, rows)[:p.width]
}

func (p panel) store(columns []vec.Vec) {
	b := p.b
	switch {
	case p.width > b.Lanes:
		left, right := p.split()
		left.store(columns[:b.Lanes])
		right.store(columns[b.Lanes:])
		return
	case p.isPacked() && p.width == 2:
		low, high := b.Interleave(columns[0], columns[1])
		b.StoreAs(p.elem, p.vector(0), low, b.All())
		b.StoreAs(p.elem, p.vector(1), high, b.All())
		return
	case p.isPacked() && p.width == 3:
		placed := make([]vec.Vec, 3)
		for j, column := range columns {
			placed[j] = shuffle(b, column, column, func(lane int) int { return tripleRow(b, j, lane) })
		}
		for i := range placed {
			b.StoreAs(p.elem, p.vector(i), blendOfThree(b, placed, func(lane int) int { return (i*b.Lanes + lane) % 3 }), b.All())
		}
		return
	}
	rows := slices.Concat(columns, slices.Repeat(columns[:1], b.Lanes-p.width))
	if b.Lanes != 8 || p.width > 4 {
		rows = b.Transpose(rows)
	} else {
		rows = transposeFours(b, rows)
		for _, pair := range rows {
			rows = append(rows, shuffle(b, pair, pair, func(lane int) int { return lane ^ 4 }))
		}
	}
	order := ir.Iota(p.rows)
	if !p.count.Is(p.rows) {
		slices.Reverse(order) // the last row that there is overwrites those that there are not
	}
	for _, i := range order {
		b.StoreAs(p.elem, p.row(i), rows[i], vec.Const(p.width))
	}
}

// tripleRow returns the row of a packed panel of three columns that has this column in this lane.
func tripleRow(b *vec.Builder, column, lane int) int {
	row := 0
	for (3*row+column)%b.Lanes != lane {
		row++
	}
	return row
}

// blendOfThree takes each lane from the same lane of one of three vectors.
func blendOfThree(b *vec.Builder, vectors []vec.Vec, source func(lane int) int) vec.Vec {
	two := shuffle(b, vectors[0], vectors[1], func(lane int) int { return lane + source(lane)%2*b.Lanes })
	return shuffle(b, two, vectors[2], func(lane int) int { return lane + source(lane)/2*b.Lanes })
}

// transposeFours transposes each square of four lanes of the first four rows.
func transposeFours(b *vec.Builder, rows []vec.Vec) []vec.Vec {
	zip := func(x, y vec.Vec, order [4]int) vec.Vec {
		return shuffle(b, x, y, func(lane int) int { return lane&^3 + order[lane%4]%4 + order[lane%4]/4*b.Lanes })
	}
	var columns []vec.Vec
	for _, singles := range [][4]int{{0, 4, 1, 5}, {2, 6, 3, 7}} {
		upper, lower := zip(rows[0], rows[1], singles), zip(rows[2], rows[3], singles)
		columns = append(columns, zip(upper, lower, [4]int{0, 1, 4, 5}), zip(upper, lower, [4]int{2, 3, 6, 7}))
	}
	return columns
}

func shuffle(b *vec.Builder, x, y vec.Vec, source func(lane int) int) vec.Vec {
	from := make([]int, b.Lanes)
	for lane := range from {
		from[lane] = source(lane)
	}
	return b.Shuffle(x, y, from)
}
