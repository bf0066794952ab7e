package contract

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	smallShareCycles = 4096      // enough to drown the cost of finding a share's place
	largeShareCycles = 256 << 10 // the most between two chances to preempt
	prefetchEvery    = 2         // depth steps
)

// cut divides some units into count blocks of each units; the last may be shorter.
type cut struct{ units, each, count dim.Dim }

// cutInto makes even blocks of at most limit units, but at least one.
func cutInto(units, limit dim.Dim) cut {
	count := units.CeilDiv(dim.Max(limit, dim.One))
	if count == dim.One {
		return cut{units, units, count}
	}
	return cut{units, units.CeilDiv(dim.Max(count, dim.One)), count}
}

// blocking is the division of a problem into shares, which threads take.
type blocking struct {
	lines, rows, columns cut  // rows and columns count register tiles
	panelsInside         bool // the loop over panels is innermost, not outermost
	resident             bool // the weights may well stay in the second cache from run to run
	// prefetchStep, if not 0, is the bytes of the next panel to ask for at a time, so that
	// all of it has arrived when this one is done.
	prefetchStep dim.Dim
	shareCycles  dim.Dim
}

func (v *version) shares() dim.Dim {
	return dim.Product(sizeOf(v.outer), v.lines.count, v.rows.count, v.columns.count)
}

func (v *version) chooseBlocks() {
	depth := sizeOf(v.depth)
	rowTiles, panels := v.row.size.CeilDiv(dim.Of(v.height)), v.lane.size.CeilDiv(dim.Of(v.width))
	// Even the smallest tile is bound by the speed at which its panel arrives.
	unit := depth.Times(ceilDiv(max(v.height, 3)*v.width, v.machine.Lanes*v.machine.MultipliesPerCycle))
	if v.widens(v.machine) {
		unit = unit.Times(2)
	}
	unit = unit.Plus(16 + 2*v.height*v.width/v.machine.Lanes)
	// These stay in the second cache: rows while panels pass by, or weights while rows do.
	rowBlockBytes, smallWeightBytes := v.machine.SecondCacheBytes*3/8, v.machine.SecondCacheBytes*3/16
	within := func(cycles int, each dim.Dim) dim.Dim { return dim.Of(cycles).Div(dim.Max(each, dim.One)) }

	panelBytes := depth.Times(v.width * v.types[second].Size())
	allBytes := panelBytes.Mul(panels)
	for _, a := range v.outer {
		if a.moves(second) && v.packed {
			allBytes = allBytes.Mul(a.size)
		}
	}
	weights, known := allBytes.Const()
	v.resident = known && weights <= v.machine.SecondCacheBytes/2
	v.panelsInside = v.lane.moves(second) && (v.lane.moves(first) || known && weights <= smallWeightBytes || v.banded)
	if v.panelsInside {
		v.columns = cutInto(panels, within(largeShareCycles, unit))
		if v.row.size == dim.One && v.line.size == dim.One {
			v.columns = cutInto(panels, within(smallShareCycles, unit))
		}
		v.cutRows(rowTiles, within(smallShareCycles, unit.Mul(v.columns.each)))
	} else {
		limit := within(4*smallShareCycles, unit)
		if v.lane.moves(second) || v.staged[first] {
			limit = dim.Min(within(largeShareCycles, unit), dim.Max(within(rowBlockBytes, v.rowFootprint().Times(v.height)), dim.Of(4)))
		}
		v.cutRows(rowTiles, limit)
		v.columns = cutInto(panels, within(smallShareCycles, dim.Product(unit, v.rows.each, v.lines.each)))
		if v.inPanels(second) {
			passes := dim.Max(v.rows.each.Mul(v.lines.each), dim.One)
			v.prefetchStep = dim.Of(prefetchEvery * v.width * v.types[second].Size()).CeilDiv(passes)
			if !passes.IsConst() {
				v.prefetchStep = dim.Min(v.prefetchStep, dim.Of(target.CacheLine))
			}
			// A single pass reads one stream, which the processor follows best unaided.
			v.prefetchStep = v.prefetchStep.Mul(dim.Less(dim.One, passes))
		}
	}
	v.shareCycles = dim.Product(unit, v.rows.each, v.lines.each, v.columns.each)
}

// cutRows makes blocks of about limit register tiles: part of a line, or several lines.
func (v *version) cutRows(rowTiles, limit dim.Dim) {
	v.rows = cutInto(rowTiles, limit)
	v.lines = cutInto(v.line.size, limit.Div(dim.Max(rowTiles, dim.One)))
}

// rowFootprint is about the bytes of the first factor that each further row brings in.
// The windows of a convolution overlap, so it can be far less than a row reads.
func (v *version) rowFootprint() dim.Dim {
	read := sizeOf(v.depth).Times(v.types[first].Size())
	if stride, ok := v.row.strides[first].Const(); ok && len(v.depth) > 1 && stride > target.CacheLine {
		return dim.Min(read, dim.Of(2*stride))
	}
	return read
}
