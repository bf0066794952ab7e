package loops

import (
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// flatVector computes one vector along the lane axis, at sideWidth positions of the side axis
// or at every position of the reduced axes.
func (e *emitter) flatVector(c cursor, sideWidth int, count vec.Int) {
	side, _ := e.sideAxis()
	cells := []cursor{c}
	if sideWidth > 1 {
		cells = e.spread(cells, side, sideWidth)
	}
	for _, a := range e.reduced {
		cells = e.spread(cells, a, a.size.Nominal())
	}
	inPanels := func(operand int) bool { return e.b.Lanes > 1 && len(cells) > 1 && e.inPanels(operand) }
	panels := make([][]vec.Vec, e.inputs)
	values := e.cellValues(len(cells), func(cell, input int) vec.Vec {
		if !inPanels(input) {
			return e.load(cells[cell], input, e.laneAxis(), count)
		}
		if panels[input] == nil {
			panels[input] = e.panelAt(c, input, count, len(cells)).load()
		}
		return panels[input][cell]
	})
	for output, term := range e.expr.Results {
		var columns []vec.Vec
		for cell, at := range cells {
			switch {
			case cell > 0 && len(e.reduced) > 0 && e.perRow[output]:
			case inPanels(e.inputs + output):
				columns = append(columns, values[cell].Of(term))
			default:
				e.store(at, output, e.laneAxis(), values[cell].Of(term), count)
			}
		}
		if columns != nil {
			e.panelAt(c, e.inputs+output, count, len(cells)).store(columns)
		}
	}
}

// spread replaces each cursor by its first positions along an axis.
func (e *emitter) spread(cursors []cursor, a axis, positions int) []cursor {
	var spread []cursor
	for _, c := range cursors {
		for i := range positions {
			spread = append(spread, e.move(c, a, vec.Const(i)))
		}
	}
	return spread
}

// cellValues starts an evaluation for each cell. If there are reduced axes, the cells are a row.
func (e *emitter) cellValues(cells int, input func(cell, input int) vec.Vec) []*lanes.Values {
	values := make([]*lanes.Values, cells)
	for cell := range values {
		values[cell] = lanes.NewValues(e.b, e.expr.Terms, func(term int) (vec.Vec, bool) {
			switch t := e.expr.Terms[term]; {
			case len(e.reduced) > 0 && cell > 0 && !e.varies[term]:
				return values[0].Of(term), true
			case t.Kind == ir.InputTerm:
				return input(cell, t.Input), true
			case t.Kind == ir.ReduceTerm:
				total := values[cell].Of(t.Args[0])
				for other := 1; other < cells && len(e.reduced) > 0; other++ {
					total = e.combiner(term)(total, values[other].Of(t.Args[0]))
				}
				return total, true
			}
			return vec.Vec{}, false
		})
	}
	return values
}
