package frontend

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// presumptions is the ir.Presumer of one round of lowering.
//
// Sizes that may each be 1 or 0 make expressions that no pass can see through. So a model in
// which that matters is lowered twice: in general, and for the usual run, where axes of one name
// are equal and nothing is unexpectedly empty.
type presumptions struct {
	ties    *ties
	usual   bool      // this round is for the usual run
	asked   bool      // a round for the usual run would differ from a general one
	granted []dim.Dim // conditions on the inputs' symbols
	zeros   []dim.Dim // differences of such symbols that are likely to be zero
}

// LikelyEqual agrees if the dims are equal once equal names mean equal sizes, or if one is an input's
// axis and the other a sum of such, as a decoder's mask covers the past and the new tokens.
func (p *presumptions) LikelyEqual(x, y dim.Dim) bool {
	if p.isSumBeside(x, y) || p.isSumBeside(y, x) {
		return true
	}
	names := p.ties.names
	byName := func(symbol dim.Dim) dim.Dim {
		if first, ok := p.ties.first[names[symbol]]; ok {
			return first
		}
		return symbol
	}
	if x.Substitute(byName) != y.Substitute(byName) {
		return false
	}
	// Where a name has one symbol on each side, those two are the same size.
	only := func(d, other dim.Dim, name string) []dim.Dim {
		shared := other.Symbols()
		return slices.DeleteFunc(d.Symbols(), func(s dim.Dim) bool { return names[s] != name || slices.Contains(shared, s) })
	}
	for _, symbol := range x.Symbols() {
		if xs, ys := only(x, y, names[symbol]), only(y, x, names[symbol]); len(xs) == 1 && len(ys) == 1 {
			p.zeros, p.asked = append(p.zeros, xs[0].Sub(ys[0])), true
		}
	}
	return true
}

// isSumBeside reports whether axis is an input's, and sum adds up several others.
func (p *presumptions) isSumBeside(sum, axis dim.Dim) bool {
	total, symbols := dim.Zero, sum.Symbols()
	for _, symbol := range symbols {
		if !p.ties.has(symbol) || symbol == axis {
			return false
		}
		total = total.Add(symbol)
	}
	return len(symbols) > 1 && total == sum && p.ties.has(axis)
}

// Grant agrees, for the usual run, to what can be checked before the run starts.
func (p *presumptions) Grant(cond dim.Dim) bool {
	if slices.ContainsFunc(cond.Symbols(), func(symbol dim.Dim) bool { return !p.ties.has(symbol) }) {
		return false
	}
	p.asked = true
	if p.usual && !slices.Contains(p.granted, cond) {
		p.granted = append(p.granted, cond)
		if a := cond.Atom(); a != nil && a.Kind == dim.KindIsZero {
			p.zeros = append(p.zeros, a.Args[0])
		}
	}
	return p.usual
}

// withGeneral returns the usual program with the general one behind it or, if they cannot
// share a boundary, the general one alone.
func withGeneral(usual, general *ir.Program, granted []dim.Dim) *ir.Program {
	samePort := func(a, b ir.Port) bool {
		return a.Kind == b.Kind && a.Optional == b.Optional && a.VariesInRank == b.VariesInRank && a.Elem == b.Elem
	}
	sameRank := func(a, b *ir.Value) bool { return a.Rank() == b.Rank() }
	sameResults := slices.EqualFunc(usual.Outputs, general.Outputs, samePort) && slices.EqualFunc(usual.Body.Results, general.Body.Results, sameRank)
	if !sameResults || (usual.Randomness == nil) != (general.Randomness == nil) {
		return general
	}
	conditions := slices.Clone(granted)
	for i, param := range general.Body.Params {
		for axis, size := range param.Shape {
			if same := dim.Equal(size, usual.Body.Params[i].Shape[axis]); !slices.Contains(conditions, same) {
				conditions = append(conditions, same)
			}
		}
	}
	unmet := dim.Zero
	for _, cond := range conditions {
		unmet = unmet.Add(dim.Not(cond))
	}
	usual.General = &ir.General{Program: general, Unless: dim.Equal(unmet, dim.Zero)}
	maps.Copy(usual.SymbolNames, general.SymbolNames)
	return usual
}

// withGuards has the usual program refuse other runs, because no general one could be built.
func withGuards(usual *ir.Program, granted []dim.Dim, reason error) *ir.Program {
	b := &ir.Builder{Program: usual, Region: &ir.Region{}}
	for _, cond := range granted {
		b.Require(cond, "with these shapes, "+reason.Error())
	}
	usual.Body.Nodes = slices.Concat(b.Region.Nodes, usual.Body.Nodes)
	return usual
}
