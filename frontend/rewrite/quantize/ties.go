package quantize

import (
	"maps"
	"math"
	"slices"
)

// Runtimes differ in a sum's last bits. Where the sum is then rounded and lies half way between
// two steps, they differ by a step; the next layers make many such differences of one, and the
// outputs end up as far from each other as from the float model's. So scales are chosen to
// stand in ratios with odd denominators. A sum of integers times p/q, with q odd, is always
// 1/(2q) of a step or more from half way, and every runtime rounds it alike.

// untie returns the least fraction from ratio up that has a small odd denominator.
func untie(ratio float64) float64 {
	const waste = 1.0 / 128 // at most this much of a range is given up, twice over
	numerator := math.Ceil(ratio / waste)
	denominator := math.Floor(numerator / ratio)
	if math.Mod(denominator, 2) == 0 {
		denominator--
	}
	return numerator / denominator
}

// untiedScales returns what adjusts the weight scales of a static layer whose result is on the
// grid, or nil for another layer.
func (q *Quantizer) untiedScales(l *Layer) func(scale float32) float32 {
	in, hasInput := q.grids[l.node.Input(0)]
	if !hasInput || !l.takesBytes() || q.Options.For == QNN {
		return nil
	}
	out, hasOutput := q.grids[q.flow.activated(l.node)]
	if !hasOutput {
		return nil
	}
	unit := float64(in.scale) / float64(out.scale)
	return func(scale float32) float32 { return float32(untie(float64(scale)*unit) / unit) }
}

// untieSums widens the grids that meet in an Add or a Concat a little, to odd multiples of one unit.
func (f *flow) untieSums(grids map[string]grid, onGrid map[string]bool) {
	const leastMultiple = 64
	leader := map[string]string{} // a forest, with a tree for each set of grids that meet
	root := func(name string) string {
		for leader[name] != name {
			name = leader[name]
		}
		return name
	}
	for _, n := range f.nodes {
		if !is(n, "Add", "Concat") || !onGrid[f.activated(n)] {
			continue
		}
		result := f.activated(n)
		for _, name := range append([]string{result}, n.Inputs...) {
			name = f.gridSource(name, onGrid)
			if leader[name] == "" {
				leader[name] = name
			}
			leader[root(name)] = root(result)
		}
	}
	members := slices.DeleteFunc(slices.Collect(maps.Keys(leader)), func(name string) bool { return grids[name].scale == 0 })
	units := map[string]float64{}
	for _, name := range members {
		if unit := float64(grids[name].scale) / leastMultiple; units[root(name)] == 0 || unit < units[root(name)] {
			units[root(name)] = unit
		}
	}
	for _, name := range members {
		g, unit := grids[name], units[root(name)]
		g.scale = float32((2*math.Ceil((float64(g.scale)/unit-1)/2) + 1) * unit)
		grids[name] = g
	}
}
