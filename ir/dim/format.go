package dim

import (
	"strconv"
	"strings"
)

var functionNames = map[Kind]string{
	KindDiv: "div", KindMin: "min", KindMax: "max",
	KindPositive: "positive", KindIsZero: "iszero", KindBroadcast: "broadcast",
}

// String writes size symbols as n0, n1, ... and signed ones as s0, s1, ...
func (d Dim) String() string { return d.Format(nil) }

// Format is String with names for some symbols, by ID.
func (d Dim) Format(names map[int]string) string {
	if d.poly == nil {
		return strconv.FormatInt(d.offset, 10)
	}
	var text strings.Builder
	for i, t := range d.allTerms() {
		var factors []string
		for _, a := range t.Atoms {
			factors = append(factors, a.format(names))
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

func (a *Atom) format(names map[int]string) string {
	switch {
	case a.IsSymbol() && names[a.ID] != "":
		return names[a.ID]
	case a.Kind == KindSize:
		return "n" + strconv.Itoa(a.ID)
	case a.Kind == KindSigned:
		return "s" + strconv.Itoa(a.ID)
	}
	return functionNames[a.Kind] + "(" + join(a.Args, names) + ")"
}

// FormatShape writes a shape in brackets, with names for some symbols.
func FormatShape(shape []Dim, names map[int]string) string { return "[" + join(shape, names) + "]" }

func join(ds []Dim, names map[int]string) string {
	parts := make([]string, len(ds))
	for i, d := range ds {
		parts[i] = d.Format(names)
	}
	return strings.Join(parts, ", ")
}
