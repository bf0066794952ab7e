package kernels

import (
	"strings"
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

// textCycles estimates the work of reading one of texts, from a few of them.
func textCycles(texts []string) int {
	if len(texts) == 0 {
		return 0
	}
	return 50 + 2*min(len(texts[0])+len(texts[len(texts)/2])+len(texts[len(texts)-1]), pollCycles)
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
		} else if at := indexOfSpace(text); count != limit && at >= 0 {
			piece, rest, more = text[:at], strings.TrimSpace(text[at:]), true
		}
		if count < len(pieces) {
			pieces[count] = piece
		}
		if !more {
			return count + 1
		}
		text = rest
	}
}

func indexOfSpace(text string) int {
	for at, r := range text {
		if (r <= ' ' || r >= utf8.RuneSelf) && unicode.IsSpace(r) {
			return at
		}
	}
	return -1
}

// CountPieces counts the pieces that SplitStrings makes of each string.
func CountPieces(out Tensor[int64], x Tensor[string], delimiter string, limit int, s *Schedule) {
	for i := range s.Items(len(x.Data), textCycles(x.Data)) {
		out.Data[i] = int64(splitText(nil, x.Data[i], delimiter, limit))
		s.Spend(4 * len(x.Data[i]))
	}
}

// SplitStrings puts each string's pieces along a new last axis, followed by empty strings.
func SplitStrings(out, x Tensor[string], delimiter string, limit int, s *Schedule) {
	width := out.Shape[len(out.Shape)-1]
	for i := range s.Items(len(x.Data), 60*width) {
		row := out.Data[i*width:][:width]
		clear(row[min(splitText(row, x.Data[i], delimiter, limit), width):])
	}
}

// CountNGrams counts the n-grams of each row of tokens, with up to maxSkip tokens skipped
// evenly. They form a trie whose edges are state<<32 | token, from state 0 on. firstEdges has the
// edge from state 0 for each token, or -1; slots is the table of all edges. ends holds each edge's
// next state, or -1 if no edge leaves that, and the output column to count it in, or -1.
func CountNGrams(out Tensor[float32], tokens, edges, ends, firstEdges Tensor[int64], slots Tensor[int32], longest, maxSkip int, s *Schedule) {
	width, length := out.Shape[len(out.Shape)-1], tokens.Shape[len(tokens.Shape)-1]
	for row := range s.Items(len(out.Data)/width, width/4+30*min(length, pollCycles)) {
		counts, line := out.Data[row*width:][:width], tokens.Data[row*length:][:length]
		clear(counts)
		for start, token := range line {
			first := firstEdges.Data[token]
			if first < 0 {
				continue
			}
			if column := ends.Data[2*first+1]; column >= 0 {
				counts[column]++
			}
			for step := 1; step <= min(maxSkip+1, length-start-1) && ends.Data[2*first] >= 0; step++ {
				state := ends.Data[2*first]
				for k, at := 1, start+step; k < longest && at < length && state >= 0; k, at = k+1, at+step {
					s.Spend(30)
					edge := slots.Data[slotOf(slots.Data, edges.Data, state<<32|line[at])]
					if edge < 0 {
						break
					}
					state = ends.Data[2*edge]
					if column := ends.Data[2*edge+1]; column >= 0 {
						counts[column]++
					}
				}
			}
		}
	}
}
