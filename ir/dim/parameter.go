package dim

// firstParameter is above the ID of any symbol of a program.
const firstParameter = 1 << 30

// Parameter returns a symbol that belongs to no program, and stands for any value from lo to hi.
// It is written $0, $1 and so on, by its index.
func Parameter(index int, lo, hi int64) Dim {
	if lo < 0 {
		return atom(KindSigned, firstParameter+index, interval{lo, hi})
	}
	return atom(KindSize, firstParameter+index, interval{lo, hi})
}

// IsParameter reports whether the atom comes from Parameter.
func (a *Atom) IsParameter() bool { return a.IsSymbol() && a.ID >= firstParameter }
