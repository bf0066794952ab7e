package dim

import (
	"cmp"
	"math"
	"slices"
)

// Add returns d + e.
func (d Dim) Add(e Dim) Dim {
	switch {
	case e.poly == nil && !addOverflows(d.offset, e.offset):
		return Dim{d.offset + e.offset, d.poly}
	case d.poly == nil && e.poly != nil:
		return e.Add(d)
	}
	return fromTerms(append(d.allTerms(), e.allTerms()...))
}

// Sum adds ds; it is 0 for none.
func Sum(ds ...Dim) Dim {
	var terms []Term
	for _, d := range ds {
		terms = append(append(terms, d.Terms()...), Term{Coef: d.offset})
	}
	return fromTerms(terms)
}

// Sub returns d - e.
func (d Dim) Sub(e Dim) Dim {
	if e.poly == nil && e.offset != math.MinInt64 {
		return d.Add(Of(-e.offset))
	}
	terms, wrapped := d.allTerms(), false
	for _, t := range e.allTerms() {
		terms = append(terms, Term{-t.Coef, t.Atoms})
		wrapped = wrapped || t.Coef == math.MinInt64
	}
	return sumTerms(terms, wrapped)
}

// Plus returns d + n.
func (d Dim) Plus(n int) Dim { return d.Add(Of(n)) }

// Times returns d * n.
func (d Dim) Times(n int) Dim { return d.Mul(Of(n)) }

// Mul returns d * e.
func (d Dim) Mul(e Dim) Dim {
	switch {
	case d.poly == nil && e.poly == nil:
		return Of(d.offset * e.offset)
	case d == One:
		return e
	case e == One:
		return d
	}
	left, right := d.allTerms(), e.allTerms()
	if min(len(left), len(right)) > 1 && len(left)*len(right) > maxTerms {
		if cmp.Or(cmp.Compare(len(left), len(right)), Compare(d, e)) < 0 {
			return d.Mul(group(e))
		}
		return group(d).Mul(e)
	}
	var terms []Term
	wrapped := false
	for _, s := range left {
		for _, t := range right {
			atoms := slices.Concat(s.Atoms, t.Atoms)
			slices.SortFunc(atoms, compareAtoms)
			// A condition is its own square.
			atoms = slices.CompactFunc(atoms, func(a, b *Atom) bool { return a == b && a.isIndicator() })
			terms = append(terms, Term{s.Coef * t.Coef, atoms})
			wrapped = wrapped || mulOverflows(s.Coef, t.Coef)
		}
	}
	return sumTerms(terms, wrapped)
}

// Product multiplies ds; it is 1 for none.
func Product(ds ...Dim) Dim {
	product := One
	for _, d := range ds {
		product = product.Mul(d)
	}
	return product
}

// maxQuotientTerms is where DivExact gives up its long division.
const maxQuotientTerms = 64

// DivExact returns q such that q * e == d as polynomials, if there is one.
func (d Dim) DivExact(e Dim) (Dim, bool) {
	if e == Zero {
		return Zero, false
	}
	lead := e.allTerms()[0]
	quotient := Zero
	for steps := 0; d != Zero; steps++ {
		t := d.allTerms()[0]
		if t.Coef%lead.Coef != 0 || t.Coef == math.MinInt64 && lead.Coef == -1 || steps > maxQuotientTerms {
			return Zero, false
		}
		atoms := slices.Clone(t.Atoms)
		for _, a := range lead.Atoms {
			i := slices.Index(atoms, a)
			if i < 0 {
				return Zero, false
			}
			atoms = slices.Delete(atoms, i, i+1)
		}
		part := fromTerms([]Term{{t.Coef / lead.Coef, atoms}})
		quotient, d = quotient.Add(part), d.Sub(part.Mul(e))
	}
	return quotient, true
}

// Div returns d / e rounded down. Where e is 0 the value is unspecified.
func (d Dim) Div(e Dim) Dim {
	if e == Zero {
		return Zero
	}
	if e.poly == nil && d.poly == nil {
		return Of(floorDiv(d.offset, e.offset))
	}
	if q, ok := d.DivExact(e); ok {
		return q
	}
	if e.poly == nil && e.offset > 0 {
		return d.divConst(e.offset)
	}
	if g := gcd(d.content(), e.content()); g > 1 {
		return d.divConst(g).Div(e.divConst(g))
	}
	bounds := everything
	if d.interval().lo >= 0 && e.interval().lo >= 0 {
		bounds = interval{0, d.interval().hi}
	}
	return atom(KindDiv, 0, bounds, d, e)
}

// divConst is Div for a positive constant. The terms that k divides move out of the quotient.
func (d Dim) divConst(k int64) Dim {
	whole := []Term{{Coef: floorDiv(d.offset, k)}}
	var rest []Term
	common := k
	for _, t := range d.Terms() {
		if t.Coef%k == 0 {
			whole = append(whole, Term{t.Coef / k, t.Atoms})
		} else {
			rest = append(rest, t)
			common = gcd(common, t.Coef)
		}
	}
	if len(rest) == 0 {
		return fromTerms(whole)
	}
	for i := range rest {
		rest[i].Coef /= common
	}
	remainder := (d.offset - floorDiv(d.offset, k)*k) / common
	k /= common
	numerator := fromTerms(rest).Add(Of(remainder))
	if !numerator.fits() {
		return quotientAtom(d, k*common)
	}
	if a := numerator.Variable().Atom(); a != nil && a.Kind == KindDiv {
		// floor((floor(x/j) + r) / k) is floor((x + r*j) / (j*k)).
		if j := a.Args[1]; j.poly == nil && j.offset > 0 && max(j.offset, k) < MaxSize {
			if shifted := a.Args[0].Add(j.Mul(Of(remainder))); shifted.fits() {
				return fromTerms(whole).Add(shifted.divConst(j.offset * k))
			}
		}
	}
	return fromTerms(whole).Add(quotientAtom(numerator, k))
}

func quotientAtom(d Dim, k int64) Dim {
	bounds := d.interval()
	return atom(KindDiv, 0, interval{floorDiv(bounds.lo, k), floorDiv(bounds.hi, k)}, d, Of(k))
}

// CeilDiv returns d / e rounded up, for a positive e.
func (d Dim) CeilDiv(e Dim) Dim {
	if q, ok := d.DivExact(e); ok {
		return q
	}
	return d.Add(e).Plus(-1).Div(e)
}

// Mod returns the remainder of Div, which has the sign of e.
func (d Dim) Mod(e Dim) Dim {
	remainder := d.Sub(d.Div(e).Mul(e))
	if d.isWide() || e.isWide() {
		return opaque(remainder) // the multiple of e may wrap around
	}
	return remainder
}

// content returns the greatest common divisor of d's coefficients.
func (d Dim) content() int64 {
	g := gcd(d.offset, 0)
	for _, t := range d.Terms() {
		g = gcd(g, t.Coef)
	}
	return g
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

func floorDiv(a, b int64) int64 {
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1
	}
	return a / b
}

// Min returns the lesser of a and b.
func Min(a, b Dim) Dim {
	switch {
	case AtMost(a, b):
		return a
	case AtMost(b, a):
		return b
	}
	x, y := a.interval(), b.interval()
	return atom(KindMin, 0, interval{min(x.lo, y.lo), min(x.hi, y.hi)}, sorted(a, b)...)
}

// Max returns the greater of a and b.
func Max(a, b Dim) Dim {
	switch {
	case AtMost(a, b):
		return b
	case AtMost(b, a):
		return a
	}
	x, y := a.interval(), b.interval()
	return atom(KindMax, 0, interval{max(x.lo, y.lo), max(x.hi, y.hi)}, sorted(a, b)...)
}

func sorted(ds ...Dim) []Dim {
	slices.SortFunc(ds, Compare)
	return ds
}

// maxBroadcast bounds a size that comes of a broadcast. It is beyond any tensor's, but not huge.
const maxBroadcast = 1<<47 - 1

// maxBroadcastArgs is the most arguments for which broadcasts are merged. Beyond it they nest.
const maxBroadcastArgs = 8

// Broadcast returns the size that ds broadcast to, provided that they do.
func Broadcast(ds ...Dim) Dim {
	var args []Dim
	for _, d := range ds {
		switch a := d.Atom(); {
		case d == One:
		case d.poly == nil:
			return d
		case a != nil && a.Kind == KindBroadcast:
			args = append(args, a.Args...)
		default:
			args = append(args, d)
		}
	}
	args = slices.Compact(sorted(args...))
	if len(args) > maxBroadcastArgs {
		args = slices.Compact(sorted(slices.DeleteFunc(slices.Clone(ds), func(d Dim) bool { return d == One })...))
	}
	switch len(args) {
	case 0:
		return One
	case 1:
		return args[0]
	}
	return atom(KindBroadcast, 0, interval{0, maxBroadcast}, args...)
}

// Apply builds an atom of a kind that has arguments.
func Apply(kind Kind, args ...Dim) Dim {
	switch kind {
	case KindDiv:
		return args[0].Div(args[1])
	case KindMin:
		return Min(args[0], args[1])
	case KindMax:
		if args[0] == Of(math.MinInt64) {
			return opaque(args[1])
		}
		return Max(args[0], args[1])
	case KindPositive:
		return Less(Zero, args[0])
	case KindIsZero:
		return Equal(args[0], Zero)
	case KindGroup:
		return group(args[0])
	default:
		return Broadcast(args...)
	}
}
