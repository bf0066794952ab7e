package contract

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// The model machine. Packed weights serve every machine, so one of them must choose the
// width of their panels; the others have at least as many bytes of registers.
var model = vec.AVX2

const (
	fmaLatency   = 4
	fmasPerCycle = 2 // and as many loads
	typicalSize  = 48
	maxTaps      = 7
	maxHeight    = 12
	maxVectors   = 8
)

// tiling is the shape of the register tile.
type tiling struct {
	height, width int  // rows and elements along the lane axis
	sliding       bool // the last depth axis is a window along the rows, so that they share loads
	dot           bool // vectors run along the last depth axis instead, and are summed at the end
}

// typical guesses a size that may be known only at run time. The guess for a product is the
// product of the guesses, so that merging axes changes no estimate.
func typical(d dim.Dim) int {
	guess := 0.0
	for _, term := range d.Terms() {
		guess = max(guess, float64(max(term.Coef, 1))*math.Pow(typicalSize, float64(len(term.Atoms))))
	}
	if guess == 0 {
		return int(max(d.Offset(), 1))
	}
	return int(min(guess, 1<<30))
}

// TypicalCount guesses the elements of a shape, as Estimate does.
func TypicalCount(shape []dim.Dim) float64 {
	count := 1.0
	for _, d := range shape {
		count *= float64(typical(d))
	}
	return count
}

// times is a product that no host fuses with a sum, so that estimates are the same everywhere.
func times(a, b float64) float64 { return float64(a * b) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// candidate is a way to tile a problem.
type candidate struct {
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

// chooseTile picks the row axis and the register tile, and returns the estimated cycles.
func (p *problem) chooseTile() float64 {
	best, least := candidate{}, math.Inf(1)
	widest := min(maxVectors, ceilDiv(typical(p.lane.size), model.Lanes))
	if p.banded {
		widest = 1
	}
	for at := len(p.outer) - 1; at >= -1; at-- {
		c := candidate{row: p.unitAxis(), rowAt: at}
		if at >= 0 {
			if c.row = p.outer[at]; p.isLikelyShort(at) {
				continue
			}
		}
		for _, c.window = range p.windows(c.row) {
			for c.height = min(maxHeight, typical(c.row.size)); c.height > 0; c.height-- {
				for c.vectors = 1; c.vectors <= widest; c.vectors++ {
					if cycles := p.cycles(c); cycles < least {
						best, least = c, cycles
					}
				}
			}
		}
	}
	if cycles := p.dotCycles(); cycles < least {
		p.tiling, p.row = tiling{height: 1, width: vec.MaxLanes, dot: true}, p.unitAxis()
		p.line, p.outer = p.popAxis(p.outer)
		return cycles
	}
	p.tiling, p.row = tiling{height: best.height, width: best.vectors * model.Lanes}, best.row
	if best.rowAt >= 0 {
		p.outer = slices.Delete(p.outer, best.rowAt, best.rowAt+1)
	}
	p.line = p.unitAxis()
	// Lines are worth a loop of their own if they share a panel.
	if line, rest := p.popAxis(p.outer); !p.lane.moves(second) || !line.moves(second) {
		p.line, p.outer = line, rest
	}
	if at := best.window.at; at >= 0 {
		taps := p.depth[at]
		p.depth, p.sliding = append(slices.Delete(p.depth, at, at+1), taps), true
	}
	return least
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
	if !row.moves(first) || row.moves(second) || p.banded {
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

// loads counts the registers' worth of a factor that one step of a tile reads.
func (p *problem) loads(c candidate, factor int) int {
	count := c.window.taps
	if c.row.moves(factor) {
		count = c.window.positions(c.height)
	}
	if p.lane.moves(factor) {
		count *= c.vectors
	}
	return count
}

// loadCost is the price of reading one register of a factor, in plain loads.
func (p *problem) loadCost(factor int) float64 {
	size := p.types[factor].Size()
	switch stride := p.lane.strides[factor]; {
	case stride == dim.Zero || factor == second && p.packed:
		return 1
	case stride.Is(size):
		// Neighbouring taps cannot all be aligned, and loads across cache lines count twice.
		if slices.ContainsFunc(p.depth, func(a axis) bool { return a.strides[factor] == stride }) {
			return 1.5
		}
		return 1
	case stride.Is(2*size) || stride.Is(-size):
		return 4
	}
	return 12
}

// cycles estimates the whole problem, or is infinite if the tile does not fit the registers.
func (p *problem) cycles(c candidate) float64 {
	held := min(p.loads(c, first), p.loads(c, second))
	if held == c.height*c.vectors*c.window.taps {
		held = 1 // nothing is used twice
	}
	if p.paired {
		held++ // for a product on its way to its sum
	}
	if c.height*c.vectors+held+1 > model.Registers {
		return math.Inf(1)
	}
	rows, vectors := typical(c.row.size), ceilDiv(typical(p.lane.size), model.Lanes)
	rowTiles := ceilDiv(rows, c.height)
	if ceilDiv(rows, rowTiles) != c.height || !c.row.size.IsConst() && c.height > 8 {
		return math.Inf(1)
	}
	across := func(height int) float64 {
		whole, rest := c, c
		whole.height, rest.height, rest.vectors = height, height, vectors%c.vectors
		return times(float64(vectors/c.vectors), p.registerTileCycles(whole)) + p.registerTileCycles(rest)
	}
	short := rowTiles*c.height - rows
	cycles := times(float64(rowTiles-short), across(c.height)) + times(float64(short), across(c.height-1))
	if !p.lane.size.IsConst() {
		cycles *= 1 + times(0.02, float64(c.vectors)) // the remainder goes a vector at a time
	}
	for at, a := range p.outer {
		if at != c.rowAt {
			cycles *= float64(typical(a.size))
		} else if at < len(p.outer)-1 {
			cycles *= 1.02
		}
	}
	return cycles
}

func (p *problem) registerTileCycles(c candidate) float64 {
	sums := c.height * c.vectors
	if sums == 0 {
		return 0
	}
	var loads, traffic float64
	for factor := range result {
		count := float64(p.loads(c, factor))
		loads += times(count, p.loadCost(factor))
		if traffic += times(0.04, count); p.lane.moves(factor) {
			traffic += times(0.12, count)
		}
	}
	taps := float64(c.window.taps)
	latency := fmaLatency * taps / float64(chains(sums))
	if p.paired {
		latency, traffic = 0, traffic+float64(sums)*taps/8 // the additions compete with the products
	}
	step := max(float64(sums)*taps/fmasPerCycle, loads/fmasPerCycle, latency) + traffic
	if taps > 1 {
		step = times(step, 1.08) // neighbouring products go to the same sums, and wait for each other
	}
	return times(p.typicalDepth()/taps, step) + 8 + float64(sums)
}

func (p *problem) typicalDepth() float64 {
	depth := 1.0
	for _, a := range p.depth {
		depth *= float64(typical(a.size))
	}
	return depth
}

// chains is how many partial sums each of so few results needs to hide the latency of adding.
func chains(sums int) int { return max(1, min(4, fmaLatency*fmasPerCycle/sums)) }

// dotCycles estimates the problem as dot products, which need contiguous factors.
func (p *problem) dotCycles() float64 {
	if len(p.depth) == 0 || p.banded || p.paired {
		return math.Inf(1)
	}
	inner := p.depth[len(p.depth)-1]
	if !inner.strides[first].Is(4) || !p.packed && !inner.strides[second].Is(4) {
		return math.Inf(1)
	}
	run := typical(inner.size)
	steps := p.typicalDepth() / float64(run) * float64(ceilDiv(run, model.Lanes))
	perResult := times(0.8, steps) + 2
	if p.lane.moves(first) && p.lane.moves(second) {
		perResult += times(0.6, steps)
	}
	cycles := times(perResult, float64(typical(p.lane.size))) + 20
	for _, a := range p.outer {
		cycles *= float64(typical(a.size))
	}
	return cycles
}
