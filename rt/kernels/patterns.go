package kernels

import (
	"regexp"
	"slices"
	"sync"
	"unicode/utf8"
)

// compiledPatterns holds the model's regular expressions, by their text.
var compiledPatterns sync.Map

// longestMatcher compiles a valid pattern, once, to find the leftmost longest match.
func longestMatcher(pattern string) *regexp.Regexp {
	if known, ok := compiledPatterns.Load(pattern); ok {
		return known.(*regexp.Regexp)
	}
	matcher := regexp.MustCompile(pattern)
	matcher.Longest()
	compiledPatterns.Store(pattern, matcher)
	return matcher
}

// automata matches patterns by a table. A state is the position of its row in moves, which has the next
// state for each ASCII character, then for the runes from each of bounds on, and last a 1 if the
// state accepts. State 0 leads nowhere, and as a pattern's start says that package regexp must match it.
type automata struct {
	moves, bounds []int32
	s             *Schedule
}

// longest returns the length of the longest match at the start of text, or -1.
func (a *automata) longest(state int32, text string) int {
	accepts, length, at := int32(utf8.RuneSelf+len(a.bounds)), -1, 0
	for state != 0 {
		if a.moves[state+accepts] != 0 {
			length = at
		}
		if at == len(text) {
			break
		}
		column, size := int32(text[at]), 1
		if column >= utf8.RuneSelf {
			column, size = a.wideColumn(text[at:])
		}
		state, at = a.moves[state+column], at+size
	}
	a.s.Spend(8*at + 10)
	return length
}

func (a *automata) wideColumn(text string) (column int32, size int) {
	r, size := utf8.DecodeRuneInString(text)
	after, _ := slices.BinarySearch(a.bounds, r+1)
	return int32(utf8.RuneSelf + after - 1), size
}

// find returns the bounds of the leftmost longest match, which is empty only if there is none.
func (a *automata) find(start int32, text string) (first, end int) {
	for at := range text {
		if length := a.longest(start, text[at:]); length > 0 {
			return at, at + length
		}
	}
	return len(text), len(text)
}

// MatchWhole reports whether each string, from end to end, matches a valid pattern.
func MatchWhole(out Tensor[bool], x Tensor[string], moves, bounds, starts Tensor[int32], pattern string, s *Schedule) {
	a := automata{moves.Data, bounds.Data, s}
	for i := range s.Items(len(x.Data), textCycles(x.Data)) {
		text := x.Data[i]
		if start := starts.Data[0]; start != 0 {
			out.Data[i] = a.longest(start, text) == len(text)
			continue
		}
		span := longestMatcher(pattern).FindStringIndex(text)
		out.Data[i] = span != nil && span[1]-span[0] == len(text)
		s.Spend(regexpCycles * len(text))
	}
}

// regexpCycles is about what package regexp takes for a byte.
const regexpCycles = 200

// tokenizer finds tokens of at least minRunes. If separate, they lie between the matches of patterns.
// Otherwise they are the matches of the first pattern, and the second is the same after any one rune.
type tokenizer struct {
	automata
	patterns []string
	starts   []int32
	separate bool
	minRunes int
}

// tokenize stores the tokens of text that fit, and counts all.
func (t *tokenizer) tokenize(tokens []string, text string) int {
	if t.separate {
		return t.cut(tokens, 0, text, 0)
	}
	count := 0
	for at := 0; at < len(text); {
		first, end := t.nextMatch(text, at)
		if t.isShort(text[first:end]) { // a longer match may start inside it
			_, size := utf8.DecodeRuneInString(text[first:])
			at = first + size
		} else {
			count, at = putToken(tokens, count, text[first:end]), end
		}
	}
	return count
}

func (t *tokenizer) isShort(token string) bool {
	return len(token)/utf8.UTFMax < t.minRunes && utf8.RuneCountInString(token) < t.minRunes
}

// nextMatch returns the bounds of the first match from a position on, or twice the text's length.
func (t *tokenizer) nextMatch(text string, from int) (first, end int) {
	if start := t.starts[0]; start != 0 {
		first, end = t.find(start, text[from:])
		return from + first, from + end
	}
	// Package regexp cannot start within a text, so it gets the rune before too, which \b and ^ look at.
	_, before := utf8.DecodeLastRuneInString(text[:from])
	from -= before
	first, end = len(text), len(text)
	if span := longestMatcher(t.patterns[min(before, 1)]).FindStringIndex(text[from:]); span != nil {
		first, end = from+span[0], from+span[1]
		if before > 0 {
			_, size := utf8.DecodeRuneInString(text[first:])
			first += size
		}
	}
	t.s.Spend(regexpCycles * (end - from))
	return first, end
}

func putToken(tokens []string, count int, token string) int {
	if count < len(tokens) {
		tokens[count] = token
	}
	return count + 1
}

// cut applies the separators from this one on. count tokens have been found before, and it returns how many after.
func (t *tokenizer) cut(tokens []string, count int, text string, pattern int) int {
	switch {
	case pattern > 0 && t.isShort(text):
		return count
	case pattern == len(t.patterns):
		return putToken(tokens, count, text)
	case t.starts[pattern] == 0:
		t.s.Spend(regexpCycles * len(text))
		for _, piece := range longestMatcher(t.patterns[pattern]).Split(text, -1) {
			count = t.cut(tokens, count, piece, pattern+1)
		}
		return count
	}
	for {
		first, end := t.find(t.starts[pattern], text)
		count = t.cut(tokens, count, text[:first], pattern+1)
		if first == end {
			return count
		}
		text = text[end:]
	}
}

// CountTokens counts the tokens of each string.
func CountTokens(out Tensor[int64], x, patterns Tensor[string], moves, bounds, starts Tensor[int32], separate bool, minRunes int, s *Schedule) {
	t := tokenizer{automata{moves.Data, bounds.Data, s}, patterns.Data, starts.Data, separate, minRunes}
	for i := range s.Items(len(x.Data), 2*textCycles(x.Data)) {
		out.Data[i] = int64(t.tokenize(nil, x.Data[i]))
	}
}

// Tokenize puts each string's tokens along a new last axis, followed by padding. If mark, and
// that axis is not empty, control characters surround them.
func Tokenize(out, x, patterns Tensor[string], moves, bounds, starts Tensor[int32], separate bool, minRunes int, mark bool, padding string, s *Schedule) {
	t := tokenizer{automata{moves.Data, bounds.Data, s}, patterns.Data, starts.Data, separate, minRunes}
	width := out.Shape[len(out.Shape)-1]
	for i := range s.Items(len(x.Data), 2*textCycles(x.Data)+4*width) {
		row, used := out.Data[i*width:][:width], 0
		if mark && width > 0 {
			row[0] = "\x02"
			used = putToken(row, 1+t.tokenize(row[1:], x.Data[i]), "\x03")
		} else {
			used = t.tokenize(row, x.Data[i])
		}
		for j := used; j < width; j++ {
			row[j] = padding
		}
	}
}
