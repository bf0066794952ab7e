package choose

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// highestCeiling is the greatest size that is tried against a guard.
const highestCeiling = 2048

// ceilings has, for each node, the likely greatest values of the symbols that guards confine,
// even guards that come after it. They are for cost models: nothing is proved.
type ceilings map[*ir.Node]map[dim.Dim]int

func symbolCeilings(p *ir.Program) ceilings {
	c := ceilings{}
	c.visit(p.Body, map[dim.Dim]int{})
	return c
}

func (c ceilings) visit(r *ir.Region, outer map[dim.Dim]int) {
	known := maps.Clone(outer)
	for _, n := range r.Nodes {
		guard, ok := n.Op.(*ir.Guard)
		if !ok || len(guard.Cond.Symbols()) != 1 {
			continue
		}
		holds := func(size int) bool { return guard.Cond.Eval(func(int) int64 { return int64(size) }) != 0 }
		// These sizes are multiples of whatever a guard may ask a size to be a multiple of.
		if slices.ContainsFunc([]int{2 * highestCeiling, 2 * highestCeiling * 3 * 3 * 5 * 7}, holds) {
			continue
		}
		size, symbol := highestCeiling, guard.Cond.Symbols()[0]
		for size > 0 && !holds(size) {
			size--
		}
		if previous, ok := known[symbol]; size > 0 && (!ok || size < previous) {
			known[symbol] = size
		}
	}
	for _, n := range r.Nodes {
		c[n] = known
		for _, inner := range n.Regions {
			c.visit(inner, known)
		}
	}
}

// of returns a size at a node with every symbol at its ceiling, and whether all have one.
func (c ceilings) of(n *ir.Node, size dim.Dim) (int, bool) {
	return size.Substitute(func(symbol dim.Dim) dim.Dim {
		if ceiling, ok := c[n][symbol]; ok {
			return dim.Of(ceiling)
		}
		return symbol
	}).Const()
}
