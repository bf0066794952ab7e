package contract

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	maxTaps    = 7
	maxVectors = 8
)

// version is one machine's way through a problem: its register tile and the loops around that.
// The outer axes of its problem lack the line and the row, and its depth may be in another order.
type version struct {
	problem
	method
	machine target.Machine

	line          axis // a share loops over a block of these
	row           axis // and of these, several at a time in registers
	height, width int  // of the register tile: rows, and elements along the lane axis
	sliding       bool // the last depth axis is a window along the rows, so that they share loads
	cycles        float64
	blocking
	fallback *version // if not nil, redoes the rows that cannot be rounded
}

// candidate is a way to tile a problem on a machine.
type candidate struct {
	*problem
	method
	machine target.Machine
	row     axis
	rowAt   int // in outer, or -1
	window  window
	height  int
	vectors int
}

// window is a depth axis along which the first factor moves as it does along the rows:
// a row is rowStep units and a tap is tapStep.
type window struct{ at, taps, rowStep, tapStep int }

var noWindow = window{at: -1, taps: 1, rowStep: 1}

// cheapestTile returns the best row axis and register tile for a machine, and the estimated cycles.
func (p *problem) cheapestTile(m target.Machine) (best candidate, least float64) {
	least = math.Inf(1)
	widths, method := p.tileVectors(m), p.factors.on(m)
	for at := len(p.outer) - 1; at >= -1; at-- {
		c := candidate{problem: p, method: method, machine: m, row: p.unitAxis(), rowAt: at}
		if at >= 0 {
			if p.isLikelyShort(at) || (p.factors == rounded || method.Rows > 1) && p.outer[at].moves(second) {
				continue
			}
			c.row = p.outer[at]
		}
		for _, c.window = range p.windows(c.row) {
			for c.height = min(tallestTile(c.row), c.row.size.Typical()); c.height > 0; c.height-- {
				for _, c.vectors = range widths {
					if cycles := c.cycles(); cycles < least {
						best, least = c, cycles
					}
				}
			}
		}
	}
	return best, least
}

// tallestTile bounds the rows of a register tile. A run-time number of rows needs code for
// lower tiles too, and rows that are a multiple of 1 KB apart compete for the ways of the cache.
func tallestTile(row axis) int {
	const cacheWays, aliasingStride, mostRows = 8, 1024, 12
	stride, fixed := row.strides[first].Const()
	if !row.size.IsConst() || !fixed || stride != 0 && stride%aliasingStride == 0 {
		return cacheWays
	}
	return mostRows
}

// tileVectors lists the widths that a register tile may have. Over panels, each tile must
// start a panel or lie within one.
func (p *problem) tileVectors(m target.Machine) []int {
	needed, perPanel := kernel.CeilDiv(p.lane.size.Typical(), m.Lanes), max(p.panel/m.Lanes, 1)
	widest := min(maxVectors, needed)
	if p.banded {
		widest = perPanel
	}
	var widths []int
	for vectors := 1; vectors <= widest; vectors++ {
		fitsPanels := vectors%perPanel == 0 || perPanel%vectors == 0 || vectors == needed && p.lane.size.IsConst()
		if fitsPanels || !p.inPanels(first) && !p.inPanels(second) {
			widths = append(widths, vectors)
		}
	}
	return widths
}

// version returns the best way for a machine. The problem's layout must be settled.
func (p *problem) version(m target.Machine) *version {
	method := p.factors.on(m)
	v := &version{problem: p.seenBy(method), method: method, machine: m, row: p.unitAxis(), line: p.unitAxis()}
	if p.dot {
		v.height, v.width, v.cycles = 1, target.MaxLanes, p.dotCycles(m)
		v.line, v.outer = p.popAxis(v.outer)
		v.chooseBlocks()
		return v
	}
	best, cycles := v.cheapestTile(m)
	v.row, v.height, v.width, v.cycles = best.row, best.height, best.vectors*m.Lanes, cycles
	if best.rowAt >= 0 {
		v.outer = slices.Delete(v.outer, best.rowAt, best.rowAt+1)
	}
	// Lines are worth a loop of their own if they share a panel.
	if line, rest := p.popAxis(v.outer); !p.lane.moves(second) || !line.moves(second) {
		v.line, v.outer = line, rest
	}
	if at := best.window.at; at >= 0 {
		taps := v.depth[at]
		v.depth, v.sliding = append(slices.Delete(v.depth, at, at+1), taps), true
	}
	v.chooseBlocks()
	if p.factors == rounded && v.readsCopy {
		v.fallback = v.inFloats(p)
	}
	return v
}

// isLikelyShort reports whether an outer axis looks like a batch, which is often 1 at run time.
func (p *problem) isLikelyShort(at int) bool {
	a := p.outer[at]
	return !a.size.IsConst() && slices.ContainsFunc(p.outer[at+1:], func(b axis) bool {
		return a.moves(first) == b.moves(first) && a.moves(second) == b.moves(second)
	})
}

func (p *problem) windows(row axis) []window {
	found := []window{noWindow}
	if !row.moves(first) || row.moves(second) || p.banded || p.staged[first] || p.factors == quads || p.factors == rounded {
		return found
	}
	for at, a := range p.depth {
		taps, ok := a.size.Const()
		if !ok || taps < 2 || taps > maxTaps {
			continue
		}
		for _, steps := range [][2]int{{1, 1}, {2, 1}, {3, 1}, {1, 2}, {1, 3}} {
			if row.strides[first].Times(steps[1]) == a.strides[first].Times(steps[0]) {
				found = append(found, window{at, taps, steps[0], steps[1]})
			}
		}
	}
	return found
}

// positions counts the distinct places that some rows' windows cover.
func (w window) positions(rows int) int {
	var seen uint64
	count := 0
	for r := range rows {
		for t := range w.taps {
			if bit := uint64(1) << (r*w.rowStep + t*w.tapStep); seen&bit == 0 {
				seen, count = seen|bit, count+1
			}
		}
	}
	return count
}

// TypicalCount guesses the elements of a shape, as Estimate does.
func TypicalCount(shape []dim.Dim) float64 {
	count := 1.0
	for _, d := range shape {
		count *= float64(d.Typical())
	}
	return count
}
