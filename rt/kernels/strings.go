package kernels

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// JoinStrings computes x + y.
func JoinStrings(out, x, y Tensor[string]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] + y.Data[i]
	}
}

// ChangeCase maps every letter to upper or lower case.
func ChangeCase(out, x Tensor[string], upper bool) {
	for i, text := range x.Data {
		if upper {
			out.Data[i] = strings.ToUpper(text)
		} else {
			out.Data[i] = strings.ToLower(text)
		}
	}
}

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

// MatchWhole reports whether each string, from end to end, matches a valid pattern.
func MatchWhole(out Tensor[bool], x Tensor[string], pattern string) {
	matcher := longestMatcher(pattern)
	for i, text := range x.Data {
		span := matcher.FindStringIndex(text)
		out.Data[i] = span != nil && span[1]-span[0] == len(text)
	}
}

// splitText cuts text at delimiter, or at runs of white space if that is empty, up to
// limit times unless that is negative. It stores the pieces that fit and counts all.
func splitText(pieces []string, text, delimiter string, limit int) int {
	if delimiter == "" {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		return 0
	}
	for count := 0; ; count++ {
		piece, rest, more := text, "", false
		if count != limit && delimiter != "" {
			piece, rest, more = strings.Cut(text, delimiter)
		} else if at := strings.IndexFunc(text, unicode.IsSpace); count != limit && at >= 0 {
			piece, rest, more = text[:at], strings.TrimSpace(text[at:]), true
		}
		if count < len(pieces) {
			pieces[count] = piece
		}
		if text = rest; !more {
			return count + 1
		}
	}
}

// CountPieces counts the pieces that SplitStrings makes of each string.
func CountPieces(out Tensor[int64], x Tensor[string], delimiter string, limit int) {
	for i, text := range x.Data {
		out.Data[i] = int64(splitText(nil, text, delimiter, limit))
	}
}

// SplitStrings puts each string's pieces along a new last axis, followed by empty strings.
func SplitStrings(out, x Tensor[string], delimiter string, limit int) {
	clear(out.Data)
	width := out.Shape[len(out.Shape)-1]
	for i, text := range x.Data {
		splitText(out.Data[i*width:][:width], text, delimiter, limit)
	}
}

// tokensOf returns what lies between the matches of patterns if separate, and else the
// matches, leaving out any of fewer than minRunes. If mark, control characters surround them.
func tokensOf(text string, patterns []string, separate bool, minRunes int, mark bool) []string {
	tokens := []string{text}
	for _, pattern := range patterns {
		var finer []string
		for _, token := range tokens {
			if separate {
				finer = append(finer, longestMatcher(pattern).Split(token, -1)...)
			} else {
				finer = append(finer, longestMatcher(pattern).FindAllString(token, -1)...)
			}
		}
		tokens = slices.DeleteFunc(finer, func(token string) bool { return utf8.RuneCountInString(token) < minRunes })
	}
	if mark {
		return slices.Concat([]string{"\x02"}, tokens, []string{"\x03"})
	}
	return tokens
}

// CountTokens counts the tokens that Tokenize makes of each string.
func CountTokens(out Tensor[int64], x, patterns Tensor[string], separate bool, minRunes int, mark bool) {
	for i, text := range x.Data {
		out.Data[i] = int64(len(tokensOf(text, patterns.Data, separate, minRunes, mark)))
	}
}

// Tokenize puts each string's tokens along a new last axis, followed by padding.
func Tokenize(out, x, patterns Tensor[string], separate bool, minRunes int, mark bool, padding string) {
	width := out.Shape[len(out.Shape)-1]
	for i, text := range x.Data {
		row := out.Data[i*width:][:width]
		for j := copy(row, tokensOf(text, patterns.Data, separate, minRunes, mark)); j < width; j++ {
			row[j] = padding
		}
	}
}

// CountNGrams counts the n-grams of each row of tokens, with up to maxSkip tokens skipped
// evenly. They form a trie whose sorted edges are state<<32 | token, from state 0 on;
// ends holds each edge's next state and the output column to count it in, or -1.
func CountNGrams(out Tensor[float32], tokens, edges, ends Tensor[int64], longest, maxSkip int) {
	clear(out.Data)
	width, length := out.Shape[len(out.Shape)-1], tokens.Shape[len(tokens.Shape)-1]
	for start := range tokens.Data {
		counts, rest := out.Data[start/length*width:], tokens.Data[start:][:length-start%length]
		for step := 1; step <= min(maxSkip+1, len(rest)); step++ {
			state := int64(0)
			for k := 0; k < longest && k*step < len(rest); k++ {
				edge, found := slices.BinarySearch(edges.Data, state<<32|rest[k*step])
				if !found {
					break
				}
				state = ends.Data[2*edge]
				if column := ends.Data[2*edge+1]; column >= 0 && (k > 0 || step == 1) {
					counts[column]++
				}
			}
		}
	}
}
