package contract

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	smallShareCycles = 4096 // enough to drown the cost of finding a share's place
	lowestTileCost   = 3    // in rows: even a lower tile is bound by the speed at which its panel arrives
	tileSetUpCycles  = 16
	fewestRowTiles   = 4 // in a block, however large a row is
	prefetchEvery    = 2 // depth steps
)

// LargeShareCycles is the most work between two chances to preempt.
const LargeShareCycles = 256 << 10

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
	depth, unit := sizeOf(v.depth), v.roughTileCycles()
	rowTiles, panels := v.row.size.CeilDiv(dim.Of(v.height)), v.lane.size.CeilDiv(dim.Of(v.width))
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
	v.panelsInside = v.lane.moves(second) && v.Rows == 1 && (v.lane.moves(first) || known && weights <= smallWeightBytes || v.banded)
	if v.panelsInside {
		v.columns = cutInto(panels, within(LargeShareCycles, unit))
		if v.row.size == dim.One && v.line.size == dim.One {
			v.columns = cutInto(panels, within(smallShareCycles, unit))
		}
		v.cutRows(rowTiles, within(smallShareCycles, unit.Mul(v.columns.each)))
	} else {
		limit := within(4*smallShareCycles, unit)
		if v.lane.moves(second) || v.staged[first] {
			limit = dim.Min(within(LargeShareCycles, unit), dim.Max(within(rowBlockBytes, v.rowFootprint().Times(v.height)), dim.Of(fewestRowTiles)))
		}
		v.cutRows(rowTiles, limit)
		v.columns = cutInto(panels, within(smallShareCycles, dim.Product(unit, v.rows.each, v.lines.each)))
		if v.inPanels(second) {
			v.prefetchStep = v.bytesToPrefetch()
		}
	}
	v.shareCycles = dim.Product(unit, v.rows.each, v.lines.each, v.columns.each)
}

// roughTileCycles estimates one register tile, for a depth that only a run may know.
func (v *version) roughTileCycles() dim.Dim {
	m := v.machine
	cycles := sizeOf(v.depth).Times(kernel.CeilDiv(max(v.height, lowestTileCost)*v.width, m.Lanes*m.MultipliesPerCycle))
	return cycles.Times(v.passes * v.vectorRegisters()).Plus(tileSetUpCycles + 2*v.height*v.width/m.Lanes) // each sum is cleared and stored
}

// bytesToPrefetch spreads the next panel over the passes that a block's rows make down this one.
func (v *version) bytesToPrefetch() dim.Dim {
	passes := dim.Max(v.rows.each.Mul(v.lines.each), dim.One)
	bytes := dim.Of(prefetchEvery * v.width * v.types[second].Size()).CeilDiv(passes)
	if !passes.IsConst() {
		bytes = dim.Min(bytes, dim.Of(target.CacheLine))
	}
	// A single pass reads one stream, which the processor follows best unaided.
	return bytes.Mul(dim.Less(dim.One, passes))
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
