// Package dim is integer arithmetic on sizes that are known only at run time.
//
// A Dim is a polynomial over atoms, kept in a normal form and interned, so == proves
// that two dims are equal. != proves nothing.
//
// Reasoning takes it that the value asked for fits in an int64. A normal form may have partial
// sums that do not, so evaluate it in wrapping arithmetic.
package dim

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
	"sync"
)

// MaxSize is the greatest value of a size symbol. Generated code enforces it.
const MaxSize = math.MaxInt32

// Dim is an integer expression. The zero value is the constant 0.
type Dim struct {
	offset int64
	poly   *poly // nil for a constant
}

// Zero and One are the constants that they name.
var Zero, One = Dim{}, Dim{offset: 1}

// Term is a coefficient times a product of atoms.
type Term struct {
	Coef  int64
	Atoms []*Atom // sorted; an atom repeats for a power
}

// Kind tells what an Atom computes.
type Kind uint8

// The kinds of atom.
const (
	KindSize      Kind = iota // symbol ID, in [0, MaxSize]
	KindSigned                // symbol ID, any int64
	KindDiv                   // floor(Args[0] / Args[1]), or 0 if Args[1] is 0
	KindMin                   // the lesser of two Args
	KindMax                   // the greater of two Args
	KindPositive              // 1 if Args[0] > 0, else 0
	KindIsZero                // 1 if Args[0] == 0, else 0
	KindBroadcast             // the first of Args that is not 1, or 1
	KindGroup                 // Args[0], which has too many terms to multiply out
)

// Atom is an interned expression that polynomial arithmetic cannot see into.
type Atom struct {
	Kind Kind
	ID   int
	Args []Dim
	summary
	typical int64 // its part in Nominal
	alone   *poly // that consists of the atom
}

type poly struct {
	terms []Term // in graded lexicographic order, leading term first
	summary
}

// summary is what is known of an expression without walking it.
type summary struct {
	hash       [16]byte // of the structure, so that order is the same in every process
	bounds     interval
	lastSymbol int
	signed     bool
	wide       bool // data or a huge constant may bring it near the int64 limits
}

func (s *summary) include(t summary) {
	s.lastSymbol = max(s.lastSymbol, t.lastSymbol)
	s.signed = s.signed || t.signed
	s.wide = s.wide || t.wide
}

var interned = struct {
	sync.Mutex
	atoms map[[16]byte]*Atom
	polys map[[16]byte]*poly
}{atoms: map[[16]byte]*Atom{}, polys: map[[16]byte]*poly{}}

func digest(key []byte) (sum [16]byte) {
	h := fnv.New128a()
	h.Write(key)
	h.Sum(sum[:0])
	return sum
}

// intern returns the entry with this hash, which it creates if there is none.
func intern[T any](table map[[16]byte]*T, hash [16]byte, create func() *T) *T {
	interned.Lock()
	defer interned.Unlock()
	if table[hash] == nil {
		table[hash] = create()
	}
	return table[hash]
}

// Of returns the constant n.
func Of[T int | int64](n T) Dim { return Dim{offset: int64(n)} }

// List returns the constants ns.
func List[T int | int64](ns ...T) []Dim {
	ds := make([]Dim, len(ns))
	for i, n := range ns {
		ds[i] = Of(n)
	}
	return ds
}

// Size returns the size symbol with this ID. IDs are unique across both kinds of symbol.
func Size(id int) Dim { return atom(KindSize, id, interval{0, MaxSize}) }

// Signed returns the signed symbol with this ID.
func Signed(id int) Dim { return atom(KindSigned, id, everything) }

func atom(kind Kind, id int, bounds interval, args ...Dim) Dim {
	if bounds.lo == bounds.hi && bounds.lo != math.MinInt64 && bounds.lo != math.MaxInt64 {
		return Of(bounds.lo)
	}
	a := &Atom{Kind: kind, ID: id, Args: args, summary: summary{bounds: bounds, lastSymbol: -1, signed: kind == KindSigned}}
	if kind <= KindSigned {
		a.lastSymbol = id
	}
	key := binary.AppendVarint([]byte{byte(kind)}, int64(id))
	if a.IsParameter() {
		key = binary.AppendVarint(binary.AppendVarint(key, bounds.lo), bounds.hi)
	}
	for _, arg := range args {
		key = binary.AppendVarint(key, arg.offset)
		var hash [16]byte
		if arg.poly != nil {
			hash = arg.poly.hash
			a.include(arg.poly.summary)
		}
		key = append(key, hash[:]...)
		a.wide = a.wide || isHuge(arg.offset)
	}
	a.wide = (a.wide || kind == KindSigned) && (isHuge(bounds.lo) || isHuge(bounds.hi))
	a.hash, a.typical = digest(key), a.nominal()
	return intern(interned.atoms, a.hash, func() *Atom {
		terms := []Term{{1, []*Atom{a}}}
		a.alone = newPoly(terms, hashTerms(terms))
		return a
	}).Dim()
}

// Dim returns the atom as an expression.
func (a *Atom) Dim() Dim { return Dim{poly: a.alone} }

// IsSymbol reports whether the atom is a symbol of either kind.
func (a *Atom) IsSymbol() bool { return a.Kind <= KindSigned }

func (a *Atom) isIndicator() bool { return a.Kind == KindPositive || a.Kind == KindIsZero }

func (a *Atom) isOpaque() bool { return a.Kind == KindMax && a.Args[0] == Of(math.MinInt64) }

func compareAtoms(a, b *Atom) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID), slices.Compare(a.hash[:], b.hash[:]))
}

func compareTerms(a, b Term) int {
	return cmp.Or(cmp.Compare(len(b.Atoms), len(a.Atoms)), slices.CompareFunc(a.Atoms, b.Atoms, compareAtoms))
}

// Compare orders dims by structure, not by value.
func Compare(a, b Dim) int {
	byTerms := slices.CompareFunc(a.Terms(), b.Terms(), func(s, t Term) int {
		return cmp.Or(compareTerms(s, t), cmp.Compare(s.Coef, t.Coef))
	})
	return cmp.Or(byTerms, cmp.Compare(a.offset, b.offset))
}

// fromTerms normalises a sum of terms, which it may reorder.
func fromTerms(terms []Term) Dim { return sumTerms(terms, false) }

// sumTerms is fromTerms for terms in which a coefficient may have wrapped around.
func sumTerms(terms []Term, wrapped bool) Dim {
	slices.SortFunc(terms, compareTerms)
	var d Dim
	merged := make([]Term, 0, len(terms))
	add := func(sum *int64, x int64) {
		wrapped = wrapped || addOverflows(*sum, x)
		*sum += x
	}
	for _, t := range terms {
		switch last := len(merged) - 1; {
		case len(t.Atoms) == 0:
			add(&d.offset, t.Coef)
		case last >= 0 && slices.Equal(merged[last].Atoms, t.Atoms):
			add(&merged[last].Coef, t.Coef)
		default:
			merged = append(merged, t)
		}
	}
	merged = slices.DeleteFunc(merged, func(t Term) bool { return t.Coef == 0 })
	if len(merged) == 0 {
		return d
	}
	d.poly = internTerms(merged)
	switch {
	case wrapped:
		return opaque(d)
	case len(merged) > maxTerms:
		return group(d.Variable()).Add(Of(d.offset))
	}
	return d
}

// internTerms returns the polynomial of some terms that are in normal form.
func internTerms(terms []Term) *poly {
	if len(terms) == 1 && terms[0].Coef == 1 && len(terms[0].Atoms) == 1 {
		return terms[0].Atoms[0].alone
	}
	hash := hashTerms(terms)
	return intern(interned.polys, hash, func() *poly { return newPoly(terms, hash) })
}

func hashTerms(terms []Term) [16]byte {
	key := make([]byte, 0, 128)
	for _, t := range terms {
		key = binary.AppendVarint(binary.AppendVarint(key, t.Coef), int64(len(t.Atoms)))
		for _, a := range t.Atoms {
			key = append(key, a.hash[:]...)
		}
	}
	return digest(key)
}

func newPoly(terms []Term, hash [16]byte) *poly {
	p := &poly{terms, summary{hash: hash, bounds: boundsOf(terms), lastSymbol: -1}}
	for _, t := range terms {
		p.wide = p.wide || isHuge(t.Coef)
		for _, a := range t.Atoms {
			p.include(a.summary)
		}
	}
	return p
}

// opaque hides a polynomial that is right only in wrapping arithmetic, as max(least int64, d).
func opaque(d Dim) Dim {
	if d.poly == nil {
		return d
	}
	return atom(KindMax, 0, everything, Of(math.MinInt64), d)
}

// Const returns the value of a constant.
func (d Dim) Const() (int, bool) { return int(d.offset), d.poly == nil }

// IsConst reports whether d is a constant.
func (d Dim) IsConst() bool { return d.poly == nil }

// Is reports whether d is the constant n.
func (d Dim) Is(n int) bool { return d == Of(n) }

// Offset returns the constant term of d.
func (d Dim) Offset() int64 { return d.offset }

// Variable returns d without its constant term.
func (d Dim) Variable() Dim { return Dim{poly: d.poly} }

// Terms returns the terms of d but for the constant one. They must not be changed.
func (d Dim) Terms() []Term {
	if d.poly == nil {
		return nil
	}
	return d.poly.terms
}

// allTerms returns a fresh list of every nonzero term.
func (d Dim) allTerms() []Term {
	terms := slices.Clone(d.Terms())
	if d.offset != 0 {
		terms = append(terms, Term{Coef: d.offset})
	}
	return terms
}

// Atom returns the atom that d consists of, or nil.
func (d Dim) Atom() *Atom {
	if t := d.Terms(); d.offset == 0 && len(t) == 1 && t[0].Coef == 1 && len(t[0].Atoms) == 1 {
		return t[0].Atoms[0]
	}
	return nil
}

// Symbol returns the ID of the symbol that d consists of.
func (d Dim) Symbol() (int, bool) {
	if a := d.Atom(); a != nil && a.IsSymbol() {
		return a.ID, true
	}
	return 0, false
}

// LastSymbol returns the greatest symbol ID in d, or -1.
func (d Dim) LastSymbol() int {
	if d.poly == nil {
		return -1
	}
	return d.poly.lastSymbol
}

// HasSigned reports whether d depends on a signed symbol, that is, on tensor data.
func (d Dim) HasSigned() bool { return d.poly != nil && d.poly.signed }

// Consts returns the values of ds, if all are constants.
func Consts(ds []Dim) ([]int, bool) {
	ns := make([]int, len(ds))
	for i, d := range ds {
		if d.poly != nil {
			return nil, false
		}
		ns[i] = int(d.offset)
	}
	return ns, true
}
