package contract

import "github.com/onnxc/onnxc/ir/dim"

const (
	smallTileCycles = 4096      // enough to drown the cost of finding a tile's place
	largeTileCycles = 256 << 10 // the most between two chances to preempt
	rowBlockBytes   = 192 << 10 // rows that stay in the second-level cache while panels pass by
	residentBytes   = 96 << 10  // weights that stay there while rows pass by
	cacheLine       = 64
	prefetchEvery   = 2 // depth steps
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

// blocking is the division of a problem into the tiles of a launch.
type blocking struct {
	lines, rows, panels cut  // rows counts register tiles
	panelsInside        bool // the loop over panels is innermost, not outermost
	// prefetchStep, if not 0, is the bytes of the next panel to ask for at a time, so that
	// all of it has arrived when this one is done.
	prefetchStep dim.Dim
	tileCycles   dim.Dim
}

func (p *problem) tiles() dim.Dim {
	return dim.Product(sizeOf(p.outer), p.lines.count, p.rows.count, p.panels.count)
}

func (p *problem) chooseBlocks() {
	depth := sizeOf(p.depth)
	rowTiles, panels := p.row.size.CeilDiv(dim.Of(p.height)), p.lane.size.CeilDiv(dim.Of(p.width))
	// Even the smallest tile is bound by the speed at which its panel arrives.
	unit := depth.Times(ceilDiv(max(p.height, 3)*p.width, model.Lanes*fmasPerCycle)).Plus(16 + p.height*p.width/4)
	within := func(cycles int, each dim.Dim) dim.Dim { return dim.Of(cycles).Div(dim.Max(each, dim.One)) }

	panelBytes := depth.Times(p.width * p.types[second].Size())
	allBytes := panelBytes.Mul(panels)
	for _, a := range p.outer {
		if a.moves(second) && p.packed {
			allBytes = allBytes.Mul(a.size)
		}
	}
	weights, known := allBytes.Const()
	resident := known && weights <= residentBytes
	p.panelsInside = p.lane.moves(second) && (p.lane.moves(first) || resident || p.banded)
	if p.panelsInside {
		p.panels = cutInto(panels, within(largeTileCycles, unit))
		if p.row.size == dim.One && p.line.size == dim.One {
			p.panels = cutInto(panels, within(smallTileCycles, unit))
		}
		p.cutRows(rowTiles, within(smallTileCycles, unit.Mul(p.panels.each)))
	} else {
		limit := within(4*smallTileCycles, unit)
		if p.lane.moves(second) || p.staged[first] {
			limit = dim.Min(within(largeTileCycles, unit), dim.Max(within(rowBlockBytes, p.rowFootprint().Times(p.height)), dim.Of(4)))
		}
		p.cutRows(rowTiles, limit)
		p.panels = cutInto(panels, within(smallTileCycles, dim.Product(unit, p.rows.each, p.lines.each)))
		if p.inPanels(second) {
			passes := dim.Max(p.rows.each.Mul(p.lines.each), dim.One)
			p.prefetchStep = dim.Min(dim.Of(prefetchEvery*p.width*p.types[second].Size()).CeilDiv(passes), dim.Of(cacheLine))
			// A single pass reads one stream, which the processor follows best unaided.
			p.prefetchStep = p.prefetchStep.Mul(dim.Less(dim.One, passes))
		}
	}
	p.tileCycles = dim.Product(unit, p.rows.each, p.lines.each, p.panels.each)
}

// cutRows makes blocks of about limit register tiles: part of a line, or several lines.
func (p *problem) cutRows(rowTiles, limit dim.Dim) {
	p.rows = cutInto(rowTiles, limit)
	p.lines = cutInto(p.line.size, limit.Div(dim.Max(rowTiles, dim.One)))
}

// rowFootprint is about the bytes of the first factor that each further row brings in.
// The windows of a convolution overlap, so it can be far less than a row reads.
func (p *problem) rowFootprint() dim.Dim {
	read := sizeOf(p.depth).Times(p.types[first].Size())
	if stride, ok := p.row.strides[first].Const(); ok && len(p.depth) > 1 && stride > cacheLine {
		return dim.Min(read, dim.Of(2*stride))
	}
	return read
}
