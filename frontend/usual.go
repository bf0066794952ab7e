package frontend

import (
	"cmp"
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

	byName *dim.Substitution // puts the first symbol of each name for the others
	inner  dim.Ranking       // is 1 for a symbol that is not an input's
}

// remember sets up what spares the rounds walking through the same sizes again.
func (p *presumptions) remember() {
	if p.byName == nil {
		p.byName = dim.NewSubstitution(func(symbol dim.Dim) dim.Dim { return cmp.Or(p.ties.first[p.ties.names[symbol]], symbol) })
		p.inner = dim.Outside(p.ties.has)
	}
}

// LikelyEqual agrees if the dims are equal once equal names mean equal sizes, or if one is an input's
// axis and the other a sum of such, as a decoder's mask covers the past and the new tokens.
func (p *presumptions) LikelyEqual(x, y dim.Dim) bool {
	if p.asked && !p.usual {
		return false // a general round grants nothing, and has no more to find out
	}
	if p.isSumBeside(x, y) || p.isSumBeside(y, x) {
		return true
	}
	p.remember()
	if p.byName.Of(x) != p.byName.Of(y) {
		return false
	}
	// Where a name has one symbol on each side, those two are the same size.
	xs, ys := x.Symbols(), y.Symbols()
	onlyX, onlyY := p.unshared(xs, ys), p.unshared(ys, xs)
	for _, symbol := range xs {
		if name := p.ties.names[symbol]; len(onlyX[name]) == 1 && len(onlyY[name]) == 1 {
			p.zeros, p.asked = append(p.zeros, onlyX[name][0].Sub(onlyY[name][0])), true
		}
	}
	return true
}

// unshared returns, by name, the symbols that are not among the others.
func (p *presumptions) unshared(symbols, others []dim.Dim) map[string][]dim.Dim {
	named := map[string][]dim.Dim{}
	for _, symbol := range symbols {
		if !slices.Contains(others, symbol) {
			named[p.ties.names[symbol]] = append(named[p.ties.names[symbol]], symbol)
		}
	}
	return named
}

// isSumBeside reports whether axis is an input's, and sum adds up several others.
func (p *presumptions) isSumBeside(sum, axis dim.Dim) bool {
	isOther := func(t dim.Term) bool {
		symbol := t.Atoms[0].Dim()
		return t.Coef == 1 && len(t.Atoms) == 1 && p.ties.has(symbol) && symbol != axis
	}
	terms := sum.Terms()
	return p.ties.has(axis) && len(terms) > 1 && sum.Offset() == 0 && !slices.ContainsFunc(terms, func(t dim.Term) bool { return !isOther(t) })
}

// Grant agrees, for the usual run, to what can be checked before the run starts.
func (p *presumptions) Grant(cond dim.Dim) bool {
	p.remember()
	if p.inner.Highest(cond) > 0 {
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
