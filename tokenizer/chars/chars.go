// Package chars knows what Hugging Face's tokenizers library believes of each character.
package chars

import (
	"cmp"
	_ "embed"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// Range is the characters from First to Last.
type Range struct{ First, Last rune }

// Set is ranges in order, with gaps between them.
type Set []Range

// Any has every character.
var Any = Set{{0, unicode.MaxRune}}

// Of returns the set of a string's characters.
func Of(characters string) Set {
	var s Set
	for _, r := range characters {
		s = append(s, Range{r, r})
	}
	return Union(s)
}

// OfTable returns the set of one of Go's tables.
func OfTable(table *unicode.RangeTable) Set {
	var s Set
	add := func(first, last, stride rune) {
		if stride == 1 {
			s = append(s, Range{first, last})
			return
		}
		for r := first; r <= last; r += stride {
			s = append(s, Range{r, r})
		}
	}
	for _, r := range table.R16 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return Union(s)
}

// Union returns the characters that any of some sets has. Their ranges may be in any order, and overlap.
func Union(sets ...Set) Set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	var union Set
	for _, r := range all {
		if last := len(union) - 1; last >= 0 && r.First <= union[last].Last+1 {
			union[last].Last = max(union[last].Last, r.Last)
		} else {
			union = append(union, r)
		}
	}
	return union
}

// Not returns the other characters.
func (s Set) Not() Set {
	var others Set
	next := rune(0)
	for _, r := range s {
		if r.First > next {
			others = append(others, Range{next, r.First - 1})
		}
		next = r.Last + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, Range{next, unicode.MaxRune})
	}
	return others
}

// And returns the characters that both sets have.
func (s Set) And(other Set) Set { return Union(s.Not(), other.Not()).Not() }

// Has reports whether the set has a character.
func (s Set) Has(r rune) bool {
	i, _ := slices.BinarySearchFunc(s, r, func(span Range, r rune) int { return cmp.Compare(span.Last, r) })
	return i < len(s) && s[i].First <= r
}

// All yields the characters in order.
func (s Set) All() iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for _, span := range s {
			for r := span.First; r <= span.Last; r++ {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Folded returns the set with the other cases of its characters.
func (s Set) Folded() Set {
	var others Set
	for r := range s.And(Union(Named("Upper"), Named("Lower"), Named("Lt"), Named("Mn"))).All() {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			others = append(others, Range{other, other})
		}
	}
	return Union(s, others)
}

//go:embed characters.txt
var probed string

var lines = sync.OnceValue(func() map[string][]string {
	lines := map[string][]string{}
	for line := range strings.Lines(probed) {
		if fields := strings.Fields(line); fields[0] != "#" {
			lines[fields[0]] = fields[1:]
		}
	}
	return lines
})

func parseRunes(field, separator string) (runes []rune) {
	for digits := range strings.SplitSeq(field, separator) {
		code, err := strconv.ParseInt(digits, 16, 32)
		if err != nil {
			panic(err) // the file was compiled into this program
		}
		runes = append(runes, rune(code))
	}
	return runes
}

// Named returns a set of characters.txt.
func Named(name string) Set {
	fields, ok := lines()[name]
	if !ok {
		panic("characters.txt has no set " + name)
	}
	var s Set
	for _, field := range fields {
		ends := parseRunes(field, "-")
		s = append(s, Range{ends[0], ends[len(ends)-1]})
	}
	return s
}

// Lowercase returns the lower case of each character that has another.
func Lowercase() map[rune]string {
	lower := map[rune]string{}
	for _, field := range lines()["lowercase"] {
		runes := parseRunes(field, ">")
		lower[runes[0]] = string(runes[1:])
	}
	return lower
}
