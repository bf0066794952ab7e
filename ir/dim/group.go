package dim

import "slices"

// maxTerms is the most terms of a dim. A longer polynomial becomes one atom, a group, so that
// an operation on dims takes a bounded time however many sizes have met in them.
const maxTerms = 32

// group returns d as a single term. A common factor stays outside, where divisions can see it.
func group(d Dim) Dim {
	terms := d.allTerms()
	if len(terms) <= 1 {
		return d
	}
	factor := max(d.content(), 1)
	for i := range terms {
		terms[i].Coef /= factor
	}
	inner := Dim{d.offset / factor, internTerms(terms[:len(d.Terms())])}
	return atom(KindGroup, 0, inner.interval(), inner).Mul(Of(factor))
}

// MayEqual reports whether two dims are equal, or may be one polynomial that is grouped in two ways.
// It is for assertions, which must not fail for want of a proof.
func MayEqual(a, b Dim) bool { return a == b || a.hasGroup() || b.hasGroup() }

func (d Dim) hasGroup() bool {
	return slices.ContainsFunc(d.Terms(), func(t Term) bool {
		return slices.ContainsFunc(t.Atoms, func(a *Atom) bool { return a.Kind == KindGroup })
	})
}
