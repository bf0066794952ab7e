package dim

import "math"

const (
	// unknownSize is the guess for a size that only a run knows. Most register tiles divide it, so it favours none.
	unknownSize = 48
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

// Typical guesses the length of an axis, or of several merged. Where Nominal follows the arithmetic, so that
// sizes can be compared, this takes every atom for an unknown size: a model that halves an axis often expects a long one.
func (d Dim) Typical() int {
	guess := 0.0
	for _, term := range d.Terms() {
		guess = max(guess, float64(max(term.Coef, 1))*math.Pow(unknownSize, float64(len(term.Atoms))))
	}
	if guess == 0 {
		return int(max(d.offset, 1))
	}
	return int(min(guess, 1<<30))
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
		return min(unknownSize, a.bounds.hi)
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
