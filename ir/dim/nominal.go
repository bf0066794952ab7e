package dim

const (
	nominalSymbol = 64
	// leastNominalQuotient keeps the sizes in a network that downsamples a long signal from
	// looking like nothing.
	leastNominalQuotient = 4
)

// Nominal returns a typical value of d, for cost models only. It is positive for a size
// that grows with its symbols.
func (d Dim) Nominal() int {
	if d.poly == nil {
		return int(d.offset)
	}
	value := d.nominal()
	if leading := d.poly.terms[0]; value <= 0 && leading.Coef > 0 {
		value = max(leading.nominal(), 1)
	}
	return int(value)
}

func (d Dim) nominal() int64 {
	sum := d.offset
	for _, t := range d.Terms() {
		sum = saturatingAdd(sum, t.nominal())
	}
	return sum
}

func (t Term) nominal() int64 {
	product := t.Coef
	for _, a := range t.Atoms {
		if mulOverflows(product, a.typical) {
			return MaxSize
		}
		product *= a.typical
	}
	return product
}

func (a *Atom) nominal() int64 {
	if a.IsSymbol() {
		return min(nominalSymbol, a.bounds.hi)
	}
	args := make([]Dim, len(a.Args))
	for i, arg := range a.Args {
		args[i] = Of(arg.nominal())
	}
	value := Apply(a.Kind, args...).offset
	if a.Kind == KindDiv && a.Args[1].IsConst() && a.bounds.hi >= leastNominalQuotient {
		return max(value, leastNominalQuotient)
	}
	return value
}
