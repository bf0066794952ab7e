package cells

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// matrix is some of the gates, whose products are made together.
type matrix struct {
	firstGate, gates int
	columns          int // padded
	sums             int // offset within a row's scratch
}

// paddedBytes is the room for one vector of hidden units.
func (s shape) paddedBytes() int { return 4 * roundUp(s.hidden, target.MaxLanes) }

// A row's scratch has h, then c, then what the weights multiply if that is not h, then the same as pairs, then sums.
const slotH, slotC, slotSource, slotPairs, slotSums = 0, 1, 2, 3, 4

// matrices returns the products of a step.
func (s shape) matrices() (list []matrix, rowBytes int) {
	list = []matrix{{gates: s.Cell.Gates()}}
	if s.resetsFirst() {
		list = []matrix{{gates: 2}, {firstGate: gruCandidate, gates: 1}}
	}
	rowBytes = slotSums * s.paddedBytes()
	for i := range list {
		m := &list[i]
		m.columns, m.sums = roundUp(m.gates*s.hidden, target.MaxLanes), rowBytes
		rowBytes += 4 * m.columns
	}
	return list, rowBytes
}

func (s shape) rowBytes() int {
	_, bytes := s.matrices()
	return bytes
}

// share is some rows of one direction of a layer, with their state in scratch memory.
type share struct {
	*emitter
	layerPlaces
	direction, firstRow, rows vec.Int
	reverse                   vec.Cond
	constants                 vec.Ptr
}

// inPanels runs one direction of some rows.
func (e *emitter) inPanels(layer int, direction, firstRow, rows vec.Int) {
	b := e.b
	first, end := e.directionsOf(layer)
	if end-first == 1 {
		direction = vec.Const(0)
	}
	reversed := 0
	for i, d := range e.directions[first:end] {
		if d.reverse {
			reversed |= 1 << i
		}
	}
	t := share{
		emitter: e, layerPlaces: e.layers[layer], direction: direction, firstRow: firstRow, rows: rows,
		reverse:   vec.Const(reversed).Shr(direction).And(vec.Const(1)).Ne(vec.Const(0)),
		constants: e.args.Operand(e.panels.operand),
	}
	e.resume(func(statesOf func(int) []place) {
		t.eachState(statesOf(layer), func(_ vec.Int, slot vec.Ptr, r run, j, count vec.Int) { b.Store(slot, e.load(r, j, count)) })
	})
	firstStep, endStep := e.stepRange()
	b.Over("steps").For(firstStep, endStep, 1, t.step)
	t.eachState(t.final, func(row vec.Int, slot vec.Ptr, r run, j, count vec.Int) {
		v := b.Load(slot)
		if e.hasLengths {
			v = b.And(v, b.GreaterI32(b.SplatInt(t.length(row)), b.Zero()))
		}
		e.store(r, j, v, count)
	})
}

func (t share) eachRow(body func(row vec.Int, scratch vec.Ptr)) {
	t.b.Over("rows").For(vec.Const(0), t.rows, 1, func(i vec.Int) { body(t.firstRow.Add(i), t.args.Scratch().Index(i, t.rowBytes())) })
}

func (t share) slot(scratch vec.Ptr, slot int, j vec.Int) vec.Ptr {
	return scratch.Index(j, 4).At(slot * t.paddedBytes())
}

func (t share) eachState(states []place, body func(row vec.Int, slot vec.Ptr, r run, j, count vec.Int)) {
	t.eachRow(func(row vec.Int, scratch vec.Ptr) {
		t.b.Over("units").ForLanes(vec.Const(t.hidden), func(j, count vec.Int) {
			for i, p := range states {
				body(row, t.slot(scratch, slotH+i, j), t.index(p, t.direction, row), j, count)
			}
		})
	})
}

func (t share) length(row vec.Int) vec.Int {
	if !t.hasLengths {
		return t.args.Dim(t.steps)
	}
	return t.b.LoadInt(vec.I32, t.index(t.lengths).element(row))
}

func (t share) step(step vec.Int) {
	b := t.b
	source := slotH
	if t.QuantizeHidden {
		source = slotSource
		t.quantize()
	}
	t.multiply(0, source, step)
	if t.resetsFirst() {
		t.eachUnit(step, func(u unit, scratch vec.Ptr, _ run, j, _ vec.Int) {
			b.Store(t.slot(scratch, slotSource, j), b.Mul(t.gate(0, u.sum(gruReset)), b.Load(t.slot(scratch, source, j))))
		})
		t.multiply(1, slotSource, step)
	}
	t.eachUnit(step, func(u unit, scratch vec.Ptr, y run, j, count vec.Int) {
		var h, c vec.Vec
		switch t.Cell {
		case ir.RNN:
			h = t.gate(0, u.sum(0))
		case ir.GRU:
			h = t.gruStep(u, t.gate(0, u.sum(gruReset)), b.Load(t.slot(scratch, slotH, j)))
		default:
			h, c = t.lstmStep(u, b.Load(t.slot(scratch, slotC, j)))
			b.Store(t.slot(scratch, slotC, j), c)
		}
		b.Store(t.slot(scratch, slotH, j), h)
		t.store(y, j, h, count)
	})
	if t.hasLengths {
		t.eachRow(func(row vec.Int, _ vec.Ptr) {
			b.If(step.Ge(t.length(row)), func() {
				y := t.index(t.y, step, row, t.direction)
				b.Over("units").ForLanes(vec.Const(t.hidden), func(j, count vec.Int) { t.store(y, j, b.Zero(), count) })
			})
		})
	}
}

// eachUnit visits the vectors of hidden units of the rows that have this step.
func (t share) eachUnit(step vec.Int, body func(u unit, scratch vec.Ptr, y run, j, count vec.Int)) {
	b := t.b
	matrices, _ := t.matrices()
	extras := t.constants.At(t.stored.extras).Index(t.direction, t.extras*t.paddedBytes())
	t.eachRow(func(row vec.Int, scratch vec.Ptr) {
		length := t.length(row)
		time := t.reverse.Select(length.Plus(-1).Sub(step), step)
		projected, y := t.index(t.projected, time, row, t.direction), t.index(t.y, time, row, t.direction)
		units := func() {
			b.Over("units").ForLanes(vec.Const(t.hidden), func(j, count vec.Int) {
				body(unit{
					projected: func(gate int) vec.Vec {
						return t.load(run{projected.element(vec.Const(gate * t.hidden)), projected.stride}, j, count)
					},
					extra: func(i int) vec.Vec { return b.Load(t.slot(extras, i, j)) },
					recurrent: func(gate int, addend vec.Vec) vec.Vec {
						m := matrices[min(gate/matrices[0].gates, len(matrices)-1)]
						sum := b.LoadN(scratch.Index(j, 4).At(m.sums+4*(gate-m.firstGate)*t.hidden), count)
						if addend.IsSet() {
							return b.Add(sum, addend)
						}
						return sum
					},
				}, scratch, y, j, count)
			})
		}
		if t.hasLengths {
			b.If(step.Lt(length), units)
		} else {
			units()
		}
	})
}

// quantize rounds every row's h to the uint8 grid that covers zero and all of them.
func (t share) quantize() {
	b := t.b
	each := func(body func(h vec.Vec, source vec.Ptr)) {
		t.eachRow(func(_ vec.Int, scratch vec.Ptr) {
			b.Over("units").ForLanes(vec.Const(t.hidden), func(j, count vec.Int) {
				body(b.LoadN(t.slot(scratch, slotH, j), count), t.slot(scratch, slotSource, j))
			})
		})
	}
	lows, highs := b.Var(b.Zero()), b.Var(b.Zero())
	each(func(h vec.Vec, _ vec.Ptr) {
		b.Set(lows, b.Min(lows, h))
		b.Set(highs, b.Max(highs, h))
	})
	least, most, top := b.ReduceMin(lows), b.ReduceMax(highs), b.Splat(255)
	scale := b.Select(b.Equal(least, most), b.Splat(1), b.Div(b.Sub(most, least), top))
	zero := b.Round(b.AtMost(b.Div(b.Neg(least), scale), top))
	each(func(h vec.Vec, source vec.Ptr) {
		level := b.Clamp(b.Add(b.Round(b.Div(h, scale)), zero), b.Zero(), top)
		value := b.Sub(level, zero)
		if !t.paired {
			value = b.Mul(value, scale)
		}
		b.Store(source, value)
	})
	if t.paired {
		t.eachRow(func(_ vec.Int, scratch vec.Ptr) { t.writePairs(scratch, slotSource, b.Splat(1), scale) })
	}
}
