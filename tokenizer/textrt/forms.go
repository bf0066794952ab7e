package textrt

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// Unstable marks a character that a NormalForm may change, move, or join to an earlier one.
const Unstable = 1 << 8

// NormalForm is one of Unicode's four normalisation forms.
type NormalForm struct {
	Properties     RuneTable // the combining class, and Unstable
	Decompositions RuneTable // the index of one, plus one
	Decomposed     Strings
	Compositions   *Pairs // nil for a form that only decomposes
}

func (f *NormalForm) apply(e *encoder, next int, p piece) {
	w, text := e.rewrite(next, p), p.bytes()
	for at, last := 0, 0; at < len(text); {
		if text[at] < utf8.RuneSelf {
			last, at = at, at+1
			continue
		}
		end, unstable := at, 0
		for end < len(text) {
			r, size := runeAt(text, end)
			if f.Properties.at(r)&Unstable == 0 {
				break
			}
			end, unstable = end+size, unstable+1
		}
		if unstable == 0 {
			last, at = at, at+runeSize(text[at])
			continue
		}
		e.changes = f.compose(f.decompose(e.changes[:0], text[last:end]))
		w.transform(last, end, e.changes)
		at = end
	}
	e.pass(next, w.result())
}

// Hangul syllables are made of jamo by arithmetic.
const (
	firstSyllable, firstLead, firstVowel, noTail = 0xAC00, 0x1100, 0x1161, 0x11A7
	leads, vowels, tails                         = 19, 21, 28
)

func isSyllable(r rune) bool { return uint32(r-firstSyllable) < leads*vowels*tails }

func (f *NormalForm) decompose(changes []change, text []byte) []change {
	for at := 0; at < len(text); {
		r, size := runeAt(text, at)
		first := len(changes)
		if i := f.Decompositions.at(r); i > 0 {
			for _, part := range f.Decomposed.at(i - 1) {
				changes = append(changes, change{r: part, class: uint8(f.Properties.at(part))})
			}
		} else if n := r - firstSyllable; isSyllable(r) {
			changes = append(changes, change{r: firstLead + n/tails/vowels}, change{r: firstVowel + n/tails%vowels})
			if n%tails > 0 {
				changes = append(changes, change{r: noTail + n%tails})
			}
		} else {
			changes = append(changes, change{r: r, class: uint8(f.Properties.at(r))})
		}
		changes[first].uses, at = 1, at+size
	}
	for from := 0; from < len(changes); from++ {
		to := from
		for to < len(changes) && changes[to].class != 0 {
			to++
		}
		if to > from+1 {
			slices.SortStableFunc(changes[from:to], func(a, b change) int { return cmp.Compare(a.class, b.class) })
		}
		from = to
	}
	return changes
}

func (f *NormalForm) compose(changes []change) []change {
	if f.Compositions == nil {
		return changes
	}
	kept, starter := changes[:0], -1
	for _, c := range changes {
		if last := len(kept) - 1; starter >= 0 && (last == starter || kept[last].class < c.class) {
			if r := f.composite(kept[starter].r, c.r); r >= 0 {
				kept[starter].r, kept[starter].uses = r, kept[starter].uses+c.uses
				continue
			}
		}
		if c.class == 0 {
			starter = len(kept)
		}
		kept = append(kept, c)
	}
	return kept
}

// composite returns the character that two make, or -1.
func (f *NormalForm) composite(first, second rune) rune {
	switch lead, vowel, tail := first-firstLead, second-firstVowel, second-noTail; {
	case uint32(lead) < leads && uint32(vowel) < vowels:
		return firstSyllable + (lead*vowels+vowel)*tails
	case isSyllable(first) && (first-firstSyllable)%tails == 0 && tail > 0 && tail < tails:
		return first + tail
	}
	return rune(f.Compositions.find(int(first), int(second)))
}
