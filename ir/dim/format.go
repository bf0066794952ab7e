package dim

import (
	"strconv"
	"strings"
)

var functionNames = map[Kind]string{
	KindDiv: "div", KindMin: "min", KindMax: "max",
	KindPositive: "positive", KindIsZero: "iszero", KindBroadcast: "broadcast", KindGroup: "group",
}

// String writes size symbols as n0, n1, ... and signed ones as s0, s1, ...
func (d Dim) String() string { return d.Format(nil) }

// Format is String with names for some symbols, by ID.
func (d Dim) Format(names map[int]string) string { return d.FormatWith(symbolsNamed(names)) }

func symbolsNamed(names map[int]string) func(*Atom) string {
	return func(a *Atom) string {
		if a.IsSymbol() {
			return names[a.ID]
		}
		return ""
	}
}

// FormatWith is String with names for the atoms for which name returns one.
func (d Dim) FormatWith(name func(*Atom) string) string {
	if d.poly == nil {
		return strconv.FormatInt(d.offset, 10)
	}
	var text strings.Builder
	for i, t := range d.allTerms() {
		var factors []string
		for _, a := range t.Atoms {
			factors = append(factors, a.format(name))
		}
		if t.Coef >= 0 && i > 0 {
			text.WriteByte('+')
		}
		switch {
		case len(factors) == 0 || t.Coef != 1 && t.Coef != -1:
			factors = append([]string{strconv.FormatInt(t.Coef, 10)}, factors...)
		case t.Coef == -1:
			text.WriteByte('-')
		}
		text.WriteString(strings.Join(factors, "*"))
	}
	return text.String()
}

func (a *Atom) format(name func(*Atom) string) string {
	switch given := name(a); {
	case given != "":
		return given
	case a.IsParameter():
		return "$" + strconv.Itoa(a.ID-firstParameter)
	case a.Kind == KindSize:
		return "n" + strconv.Itoa(a.ID)
	case a.Kind == KindSigned:
		return "s" + strconv.Itoa(a.ID)
	}
	return functionNames[a.Kind] + "(" + join(a.Args, name) + ")"
}

// FormatShape writes a shape in brackets, with names for some symbols.
func FormatShape(shape []Dim, names map[int]string) string {
	return "[" + join(shape, symbolsNamed(names)) + "]"
}

func join(ds []Dim, name func(*Atom) string) string {
	parts := make([]string, len(ds))
	for i, d := range ds {
		parts[i] = d.FormatWith(name)
	}
	return strings.Join(parts, ", ")
}
