package dim

import "slices"

// Symbols returns the symbols in d, in order of ID.
func (d Dim) Symbols() []Dim {
	var symbols []Dim
	NewRanking(func(symbol Dim) int {
		symbols = append(symbols, symbol)
		return 0
	}).Highest(d)
	slices.SortFunc(symbols, func(a, b Dim) int { return a.LastSymbol() - b.LastSymbol() })
	return symbols
}

// Ranking finds the highest rank among the symbols of dims. It visits each atom once, so asking
// about every size of a deep model takes linear time.
type Ranking struct {
	rank func(symbol Dim) int
	done map[*Atom]int
}

// NewRanking takes the rank of each symbol, which must not be negative.
func NewRanking(rank func(symbol Dim) int) Ranking { return Ranking{rank, map[*Atom]int{}} }

// Outside ranks the symbols of a set 0, and all others 1.
func Outside(contains func(symbol Dim) bool) Ranking {
	return NewRanking(func(symbol Dim) int {
		if contains(symbol) {
			return 0
		}
		return 1
	})
}

// Highest returns the highest rank of a symbol in ds, or 0.
func (r Ranking) Highest(ds ...Dim) (highest int) {
	for _, d := range ds {
		for _, t := range d.Terms() {
			for _, a := range t.Atoms {
				highest = max(highest, r.ofAtom(a))
			}
		}
	}
	return highest
}

func (r Ranking) ofAtom(a *Atom) int {
	rank, ok := r.done[a]
	if ok {
		return rank
	}
	if a.IsSymbol() {
		rank = r.rank(a.Dim())
	} else {
		rank = r.Highest(a.Args...)
	}
	r.done[a] = rank
	return rank
}

// Substitute returns d with each symbol replaced. It asks once for each.
func (d Dim) Substitute(replace func(symbol Dim) Dim) Dim {
	if d.poly == nil {
		return d
	}
	return NewSubstitution(replace).Of(d)
}

// Substitution replaces symbols in many dims, and visits each atom once.
type Substitution struct {
	replace func(symbol Dim) Dim
	done    map[*Atom]Dim
}

// NewSubstitution takes what is to stand for each symbol.
func NewSubstitution(replace func(symbol Dim) Dim) *Substitution {
	return &Substitution{replace, map[*Atom]Dim{}}
}

// Of returns d with each symbol replaced.
func (s *Substitution) Of(d Dim) Dim {
	changes := func(a *Atom) bool { return s.ofAtom(a) != a.Dim() }
	if !slices.ContainsFunc(d.Terms(), func(t Term) bool { return slices.ContainsFunc(t.Atoms, changes) }) {
		return d
	}
	products := []Dim{Of(d.offset)}
	for _, t := range d.Terms() {
		product := Of(t.Coef)
		for _, a := range t.Atoms {
			product = product.Mul(s.ofAtom(a))
		}
		products = append(products, product)
	}
	return Sum(products...)
}

func (s *Substitution) ofAtom(a *Atom) Dim {
	value, ok := s.done[a]
	if ok {
		return value
	}
	args := make([]Dim, len(a.Args))
	for i, arg := range a.Args {
		args[i] = s.Of(arg)
	}
	switch {
	case a.IsSymbol():
		value = s.replace(a.Dim())
	case slices.Equal(args, a.Args):
		value = a.Dim()
	default:
		value = Apply(a.Kind, args...)
	}
	s.done[a] = value
	return value
}

// Eval returns the value of d, given that of each symbol.
func (d Dim) Eval(symbol func(id int) int64) int64 { return d.eval(symbol, map[*Atom]int64{}) }

func (d Dim) eval(symbol func(id int) int64, done map[*Atom]int64) int64 {
	sum := d.offset
	for _, t := range d.Terms() {
		product := t.Coef
		for _, a := range t.Atoms {
			product *= a.eval(symbol, done)
		}
		sum += product
	}
	return sum
}

func (a *Atom) eval(symbol func(id int) int64, done map[*Atom]int64) int64 {
	if a.IsSymbol() {
		return symbol(a.ID)
	}
	value, ok := done[a]
	if !ok {
		args := make([]Dim, len(a.Args))
		for i, arg := range a.Args {
			args[i] = Of(arg.eval(symbol, done))
		}
		value = Apply(a.Kind, args...).offset
		done[a] = value
	}
	return value
}
