package dim

import (
	"math"
	"slices"
)

// Less returns 1 where a < b and 0 elsewhere.
func Less(a, b Dim) Dim {
	switch {
	case AtMost(b, a):
		return Zero
	case a.poly == b.poly || a.interval().hi < b.interval().lo || subtractable(a, b) && AtMost(a.Plus(1), b):
		return One
	}
	gap := b.Sub(a)
	if a != Zero && !gap.fits() {
		return Not(Equal(Min(a, b), b))
	}
	return atom(KindPositive, 0, interval{0, 1}, gap)
}

// LessEqual returns 1 where a <= b and 0 elsewhere.
func LessEqual(a, b Dim) Dim { return Not(Less(b, a)) }

// Equal returns 1 where a == b and 0 elsewhere.
func Equal(a, b Dim) Dim {
	if a == b {
		return One
	}
	x, y := a.interval(), b.interval()
	diff := a.Sub(b)
	bounds := diff.interval()
	if x.hi < y.lo || y.hi < x.lo || diff.poly == nil || subtractable(a, b) && (bounds.lo > 0 || bounds.hi < 0) {
		return Zero
	}
	g := diff.Variable().content()
	if diff.offset%g != 0 {
		return Zero
	}
	if g > 1 {
		diff = diff.divConst(g)
	}
	// The leading term is made positive, so that a == b and b == a are one atom.
	if diff.Terms()[0].Coef < 0 && !slices.ContainsFunc(diff.allTerms(), func(t Term) bool { return t.Coef == math.MinInt64 }) {
		diff = diff.Times(-1)
	}
	if at := diff.Variable().Atom(); at != nil && at.isIndicator() {
		return Select(at.Dim(), Equal(Of(diff.offset+1), Zero), Equal(Of(diff.offset), Zero))
	}
	return atom(KindIsZero, 0, interval{0, 1}, diff)
}

// Not negates a condition: a dim that is 0 or 1. Conditions multiply for "and".
func Not(cond Dim) Dim { return One.Sub(cond) }

// Or returns the disjunction of two conditions.
func Or(a, b Dim) Dim { return a.Add(b).Sub(a.Mul(b)) }

// Select returns a where the condition is 1 and b where it is 0.
func Select(cond, a, b Dim) Dim { return cond.Mul(a).Add(Not(cond).Mul(b)) }
