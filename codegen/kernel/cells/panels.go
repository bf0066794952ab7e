package cells

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

const (
	// panelColumns of the weights lie together: eight accumulators of AVX2 for a lone row.
	panelColumns = 64
	// groupRows rows share each load of the weights, and up to maxGroups groups each panel.
	groupRows, maxGroups = 3, 4
)

// matrix is some of the gates, whose products are made together.
type matrix struct {
	firstGate, gates int
	columns          int // padded
	weights, sums    int // offsets in bytes: within a direction's weights, and within a row's scratch
}

// paddedBytes is the room for one vector of hidden units.
func (s shape) paddedBytes() int { return 4 * roundUp(s.hidden, target.MaxLanes) }

// A row's scratch has h, then c, then what the weights multiply if that is not h, then sums.
const slotH, slotC, slotSource, slotSums = 0, 1, 2, 3

// matrices returns the products of a step. A direction's weights start with its extra inputs.
func (s shape) matrices() (list []matrix, weightBytes, rowBytes int) {
	list = []matrix{{gates: s.Cell.Gates()}}
	if s.resetsFirst() {
		list = []matrix{{gates: 2}, {firstGate: gruCandidate, gates: 1}}
	}
	weightBytes, rowBytes = s.extras*s.paddedBytes(), slotSums*s.paddedBytes()
	for i := range list {
		m := &list[i]
		m.columns, m.weights, m.sums = roundUp(m.gates*s.hidden, target.MaxLanes), weightBytes, rowBytes
		weightBytes, rowBytes = weightBytes+4*m.columns*s.hidden, rowBytes+4*m.columns
	}
	return list, weightBytes, rowBytes
}

func (s shape) rowBytes() int {
	_, _, bytes := s.matrices()
	return bytes
}

// packPanels lays each matrix out as panels of [hidden, panelColumns]; the last may be narrower.
func (s shape) packPanels(weights []cellWeights) *ir.Tensor {
	matrices, bytes, _ := s.matrices()
	packed := make([]float32, len(weights)*bytes/4)
	for d, w := range weights {
		own := packed[d*bytes/4:]
		for i := range s.extras {
			copy(own[i*s.paddedBytes()/4:][:s.hidden], w.extra[i*s.hidden:])
		}
		for _, m := range matrices {
			for column := range m.gates * s.hidden {
				start := column / panelColumns * panelColumns
				panel, width := own[m.weights/4+start*s.hidden:], min(m.columns-start, panelColumns)
				for k := range s.hidden {
					panel[k*width+column-start] = w.recurrent[(m.firstGate*s.hidden+column)*s.hidden+k]
				}
			}
		}
	}
	return ir.VectorOf(packed...)
}

// share is some rows of one direction of a layer, with their state in scratch memory.
type share struct {
	*emitter
	layerPlaces
	direction, firstRow, rows vec.Int
	reverse                   vec.Cond
	weights                   vec.Ptr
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
	_, weightBytes, _ := e.matrices()
	t := share{
		emitter: e, layerPlaces: e.layers[layer], direction: direction, firstRow: firstRow, rows: rows,
		reverse: vec.Const(reversed).Shr(direction).And(vec.Const(1)).Ne(vec.Const(0)),
		weights: e.args.Operand(e.panels.operand).Index(direction.Plus(first), weightBytes),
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
	matrices, _, _ := t.matrices()
	source := slotH
	if t.QuantizeHidden {
		source = slotSource
		t.quantize()
	}
	t.multiply(matrices[0], source, step)
	if t.resetsFirst() {
		t.eachUnit(step, func(u unit, scratch vec.Ptr, _ run, j, _ vec.Int) {
			b.Store(t.slot(scratch, slotSource, j), b.Mul(t.gate(0, u.sum(gruReset)), b.Load(t.slot(scratch, source, j))))
		})
		t.multiply(matrices[1], slotSource, step)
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
	matrices, _, _ := t.matrices()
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
					extra: func(i int) vec.Vec { return b.Load(t.slot(t.weights, i, j)) },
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

// multiply stores each row's products with a matrix. Every other step takes the panels
// backwards, starting with those that are still in the cache.
func (t share) multiply(m matrix, source int, step vec.Int) {
	whole := m.columns / panelColumns
	backwards := step.And(vec.Const(1)).Ne(vec.Const(0))
	t.b.Over("panels").For(vec.Const(0), vec.Const(whole), 1, func(i vec.Int) {
		t.multiplyPanel(m, source, backwards.Select(vec.Const(whole-1).Sub(i), i).Times(panelColumns), panelColumns)
	})
	if rest := m.columns % panelColumns; rest > 0 {
		t.multiplyPanel(m, source, vec.Const(m.columns-rest), rest)
	}
}

func (t share) multiplyPanel(m matrix, source int, start vec.Int, width int) {
	b := t.b
	panel := t.weights.At(m.weights).Index(start, 4*t.hidden)
	rows := func(from, to vec.Int, count, vectors int) {
		for vectors = min(vectors, width/b.Lanes); width/b.Lanes%vectors != 0; {
			vectors--
		}
		b.Over("rows").For(from, to, count, func(row vec.Int) {
			scratch := t.args.Scratch().Index(row, t.rowBytes())
			b.Over("columns").For(vec.Const(0), vec.Const(width), vectors*b.Lanes, func(column vec.Int) {
				sums := scratch.At(m.sums).Index(start.Add(column), 4)
				t.multiplyBlock(sums, t.slot(scratch, source, vec.Const(0)), panel.Index(column, 4), width, count, vectors)
			})
		})
	}
	grouped := vec.Const(0)
	if b.Lanes > 1 {
		doubled := vec.Const(0)
		if b.Registers > 16 {
			doubled = t.rows.Div(vec.Const(2 * groupRows)).Times(2 * groupRows)
			rows(vec.Const(0), doubled, 2*groupRows, 4)
		}
		grouped = t.rows.Div(vec.Const(groupRows)).Times(groupRows)
		rows(doubled, grouped, groupRows, 4)
		paired := grouped.Add(t.rows.Sub(grouped).And(vec.Const(2)))
		rows(grouped, paired, 2, 4)
		grouped = paired
	}
	rows(grouped, t.rows, 1, 8)
}

// multiplyBlock computes some vectors of sums for some rows.
func (t share) multiplyBlock(sums, state, weights vec.Ptr, width, rows, vectors int) {
	b := t.b
	// Too few sums would wait for each other, so then the even and the odd units have their own.
	chains := []multiply.Tile{multiply.NewTile(b, rows, vectors)}
	if 2*rows*vectors <= b.SumsInFlight() && t.hidden%2 == 0 && b.Lanes > 1 {
		chains = append(chains, multiply.NewTile(b, rows, vectors))
	}
	state, weights = b.PtrVar(state), b.PtrVar(weights)
	b.Over("depth").Repeat(vec.Const(t.hidden/len(chains)), func() {
		for k, chain := range chains {
			chain.Add(b, multiply.Floats,
				func(row int) vec.Vec { return b.Broadcast(state.At(row*t.rowBytes() + 4*k)) },
				func(vector int) vec.Vec { return b.Load(weights.At(4 * (k*width + vector*b.Lanes))) })
		}
		b.Advance(state, vec.Const(4*len(chains)))
		b.Advance(weights, vec.Const(4*width*len(chains)))
	})
	for row := range rows {
		for vector, sum := range chains[0][row] {
			for _, chain := range chains[1:] {
				sum = b.Add(sum, chain[row][vector])
			}
			b.Store(sums.At(row*t.rowBytes()+4*vector*b.Lanes), sum)
		}
	}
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
		b.Store(source, b.Mul(b.Sub(level, zero), scale))
	})
}
