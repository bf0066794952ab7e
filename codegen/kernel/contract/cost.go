package contract

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir/dim"
)

// The cost model counts the cycles of multiplies and loads, and adds these. They were fitted
// to timings of register tiles on Zen 3 and Zen 5, and serve only to rank tiles and layouts.
const (
	loadTraffic     = 0.04 // cycles that any load takes from the multiplies
	farTraffic      = 0.5  // and a vector's besides, if it comes from beyond the second cache
	windowStall     = 1.08 // neighbouring products of a window go to the same sums, and wait for each other
	outerRowPenalty = 1.02 // rows that are not the innermost outer axis lie further apart
	remainderCost   = 0.02 // for each vector of a tile: a run-time remainder goes a vector at a time
	tileStartCycles = 8
)

// times is a product that no host fuses with a sum, so that estimates are the same everywhere.
func times(a, b float64) float64 { return float64(a * b) }

// loads counts the registers' worth of a factor that one step of a tile reads.
func (c candidate) loads(factor int) int {
	count := c.window.taps
	if c.row.moves(factor) {
		count = c.window.positions(c.height)
	}
	if c.lane.moves(factor) {
		count *= c.vectors
	}
	return count
}

// loadCost is the price of reading one register of a factor, in plain loads.
func (c candidate) loadCost(factor int) float64 {
	size := c.types[factor].Size()
	switch stride := c.lane.strides[factor]; {
	case stride == dim.Zero || factor == second && c.packed || c.staged[factor]:
		return 1
	case stride.Is(size):
		// Neighbouring taps cannot all be aligned, and loads across cache lines count twice.
		if slices.ContainsFunc(c.depth, func(a axis) bool { return a.strides[factor] == stride }) {
			return 1 + float64(size*c.machine.Lanes)/target.CacheLine
		}
		return 1
	case stride.Is(2*size) || stride.Is(-size):
		return 4
	}
	return 1.5 * float64(c.machine.Lanes)
}

// registers counts those that the tile needs.
func (c candidate) registers() int {
	c.vectors *= c.vectorRegisters()
	if c.Rows > 1 {
		pairs := kernel.CeilDiv(c.height, c.Rows)
		return pairs*c.Rows*c.vectors + pairs + 2
	}
	held := min(c.loads(first), c.loads(second))
	if held == c.height*c.vectors*c.window.taps {
		held = 1 // nothing is used twice
	}
	switch {
	case c.Unfused:
		held++ // for a product on its way to its sum
	case c.flipsSigns:
		held = c.loads(first) + c.loads(second) // and the spare one has the signs
	}
	if c.widensToFloats() {
		held++ // for the weights' scales
	}
	return c.height*c.vectors + held + 1
}

// cycles estimates the whole problem, or is infinite if the tile does not fit the registers.
func (c candidate) cycles() float64 {
	rows, vectors := c.row.size.Typical(), kernel.CeilDiv(c.lane.size.Typical(), c.machine.Lanes)
	rowTiles := kernel.CeilDiv(rows, c.height)
	if c.registers() > c.machine.Registers || kernel.CeilDiv(rows, rowTiles) != c.height {
		return math.Inf(1)
	}
	across := func(height int) float64 {
		whole, rest := c, c
		whole.height, rest.height, rest.vectors = height, height, vectors%c.vectors
		return times(float64(vectors/c.vectors), whole.tileCycles()) + rest.tileCycles()
	}
	short := rowTiles*c.height - rows
	cycles := times(float64(rowTiles-short), across(c.height)) + times(float64(short), across(c.height-1))
	if !c.lane.size.IsConst() {
		cycles *= 1 + times(remainderCost, float64(c.vectors))
	}
	for at, a := range c.outer {
		if at != c.rowAt {
			cycles *= float64(a.size.Typical())
		} else if at < len(c.outer)-1 {
			cycles *= outerRowPenalty
		}
	}
	return cycles
}

// tileCycles estimates one register tile, over the whole depth.
func (c candidate) tileCycles() float64 {
	c.vectors *= c.vectorRegisters()
	m, sums := c.machine, c.height*c.vectors
	if sums == 0 {
		return 0
	}
	if c.Rows > 1 { // each pair of rows takes a shuffle, on a multiplier's port
		pairs := kernel.CeilDiv(c.height, c.Rows)
		operations := float64(pairs*(c.Rows*c.vectors+1)) / float64(m.MultipliesPerCycle)
		loads := float64(c.Rows*(pairs+c.vectors)) / float64(m.LoadsPerCycle)
		return times(c.typicalDepth()/2, max(operations, loads)) + tileStartCycles + float64(sums)
	}
	var loads, traffic float64
	for factor := range result {
		count := float64(c.loads(factor))
		loads += times(count, c.loadCost(factor))
		traffic += times(loadTraffic, count)
		if c.lane.moves(factor) {
			traffic += times(c.vectorTraffic(), count)
		}
	}
	taps := float64(c.window.taps)
	multiplies := float64(sums) * taps / float64(m.MultipliesPerCycle)
	latency := float64(m.MultiplyLatency) * taps / float64(chains(m, sums))
	if c.Unfused {
		latency = 0
	}
	traffic += times(multiplies, c.Cost-1)
	step := max(multiplies, loads/float64(m.LoadsPerCycle), latency) + traffic
	if taps > 1 {
		step = times(step, windowStall)
	}
	return times(c.typicalDepth()/taps, step*float64(c.passes)) + tileStartCycles + float64(sums)
}

// vectorTraffic is the cycles that the load of a whole vector takes from the multiplies, beyond
// loadTraffic. A tile's columns should stay in the second cache, beside rows and the next columns.
func (c candidate) vectorTraffic() float64 {
	m := c.machine
	reread, depth := c.row.size.Typical() > c.height, c.typicalDepth()
	if c.isDeep() {
		depth = partDepth
	}
	if reread && depth*float64(4*m.Lanes*c.vectors) > float64(m.SecondCacheBytes*3/5) {
		return farTraffic
	}
	return m.VectorTraffic
}

func (p *problem) typicalDepth() float64 {
	depth := 1.0
	for _, a := range p.depth {
		depth *= float64(a.size.Typical())
	}
	return depth
}

// chains is how many partial sums each of so few results needs to hide the latency of adding.
func chains(m target.Machine, sums int) int { return max(1, min(4, m.SumsInFlight()/sums)) }

// dotCycles estimates the problem as dot products, which need contiguous factors.
func (p *problem) dotCycles(m target.Machine) float64 {
	const (
		stepCycles       = 0.8 // of a load and a multiply
		secondLoadCycles = 0.6 // where neither factor is shared among results
		resultCycles     = 2
		startCycles      = 20
	)
	if len(p.depth) == 0 || p.banded || p.factors != floats {
		return math.Inf(1)
	}
	inner := p.depth[len(p.depth)-1]
	if !inner.strides[first].Is(4) || !p.packed && !inner.strides[second].Is(4) {
		return math.Inf(1)
	}
	run := inner.size.Typical()
	steps := p.typicalDepth() / float64(run) * float64(kernel.CeilDiv(run, m.Lanes))
	perResult := times(stepCycles, steps) + resultCycles
	if p.lane.moves(first) && p.lane.moves(second) {
		perResult += times(secondLoadCycles, steps)
	}
	// A first factor that the second cache cannot hold arrives from afar for each column of the second.
	if p.packed && p.lane.moves(first) && 4*p.typicalDepth()*float64(p.lane.size.Typical()) > float64(m.SecondCacheBytes) && sizeOf(p.outer).Typical() > 2 {
		perResult += times(farTraffic, steps)
	}
	cycles := times(perResult, float64(p.lane.size.Typical())) + startCycles
	for _, a := range p.outer {
		cycles *= float64(a.size.Typical())
	}
	return cycles
}
