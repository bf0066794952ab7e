package textrt

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Fuse joins all tokens into one.
type Fuse struct {
	Separator string
}

func (f *Fuse) decode(_ *decoding, tokens []string) []string {
	return append(tokens[:0], strings.Join(tokens, f.Separator))
}

// ByteLevelDecoder undoes ByteLevel, in the tokens that have only its characters.
type ByteLevelDecoder struct {
	Bytes Table // 16 bits for each character: its byte plus one
}

func (l *ByteLevelDecoder) decode(d *decoding, tokens []string) []string {
	text := make([]byte, 0, 6*len(tokens))
	for _, token := range tokens {
		start := len(text)
		for _, r := range token {
			if int(r) >= len(l.Bytes)/2 || l.Bytes.uint16(int(r)) == 0 {
				text = append(text[:start], token...)
				break
			}
			text = append(text, byte(l.Bytes.uint16(int(r))-1))
		}
	}
	return append(tokens[:0], d.mend(text, true))
}

// mend puts one U+FFFD for each start of a character that is not finished, and for each stray byte.
func (d *decoding) mend(text []byte, isLast bool) string {
	if utf8.Valid(text) {
		return string(text)
	}
	var out strings.Builder
	for len(text) > 0 {
		if !utf8.FullRune(text) && d.streaming && isLast {
			d.unfinished = true
			break
		}
		r, size := utf8.DecodeRune(text)
		for r == utf8.RuneError && size < len(text) && !utf8.FullRune(text[:size+1]) {
			size++
		}
		out.WriteRune(r)
		text = text[size:]
	}
	return out.String()
}

// ByteFallback turns each run of tokens such as <0x61> into its text. If that is invalid, every byte becomes
// U+FFFD; but a stream has already shown the valid characters.
type ByteFallback struct{}

func (*ByteFallback) decode(d *decoding, tokens []string) []string {
	var run []byte
	out := tokens[:0]
	flush := func(isLast bool) {
		if len(run) > 0 && (d.streaming || utf8.Valid(run)) {
			out = append(out, d.mend(run, isLast))
		} else {
			for range run {
				out = append(out, "\uFFFD")
			}
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if len(token) == len("<0x00>") && token[:3] == "<0x" && token[5] == '>' {
			if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
				run = append(run, byte(b))
				continue
			}
		}
		flush(false)
		out = append(out, token)
	}
	flush(true)
	return out
}

// ReplaceDecoder puts text in place of each match within a token.
type ReplaceDecoder struct {
	Pattern Pattern
	Content string
}

func (r *ReplaceDecoder) decode(_ *decoding, tokens []string) []string {
	var s search
	var out []byte
	for i, token := range tokens {
		s.start(append(s.text[:0], token...))
		out = out[:0]
		done, found := 0, false
		for from, to := s.next(r.Pattern); from >= 0; from, to = s.next(r.Pattern) {
			out, done, found = append(append(out, token[done:from]...), r.Content...), to, true
		}
		if found {
			tokens[i] = string(append(out, token[done:]...))
		}
	}
	return tokens
}

// SpaceMark turns a mark into a space, or in the first or the last token into nothing.
type SpaceMark struct {
	Mark                string
	DropFirst, DropLast bool
}

func (m *SpaceMark) decode(_ *decoding, tokens []string) []string {
	for i, token := range tokens {
		space := " "
		if m.DropFirst && i == 0 || m.DropLast && i == len(tokens)-1 {
			space = ""
		}
		tokens[i] = strings.ReplaceAll(token, m.Mark, space)
	}
	return tokens
}

// StripDecoder drops up to so many of a character from each end of each token.
type StripDecoder struct {
	Content     string
	Start, Stop int
}

func (s *StripDecoder) decode(_ *decoding, tokens []string) []string {
	for i, token := range tokens {
		for n := 0; n < s.Start && strings.HasPrefix(token, s.Content); n++ {
			token = token[len(s.Content):]
		}
		for n := 0; n < s.Stop && strings.HasSuffix(token, s.Content); n++ {
			token = token[:len(token)-len(s.Content)]
		}
		tokens[i] = token
	}
	return tokens
}

// WordPieceDecoder puts a space before each token that starts a word.
type WordPieceDecoder struct {
	Prefix  string
	Cleanup bool
}

func (w *WordPieceDecoder) decode(_ *decoding, tokens []string) []string {
	for i, token := range tokens {
		if rest, continues := strings.CutPrefix(token, w.Prefix); i > 0 && continues {
			token = rest
		} else if i > 0 {
			token = " " + token
		}
		if w.Cleanup {
			token = cleanUp(token)
		}
		tokens[i] = token
	}
	return tokens
}

// cleanUp joins punctuation and English contractions to the word before.
func cleanUp(token string) string {
	if !strings.ContainsAny(token, ".?!,'") && !strings.Contains(token, " do not") {
		return token
	}
	for _, pair := range [...][2]string{
		{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
		{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
	} {
		token = strings.ReplaceAll(token, pair[0], pair[1])
	}
	return token
}

// CTC drops repeated tokens, and then the blanks that part true repeats.
type CTC struct {
	Blank, WordDelimiter string
	Cleanup              bool
}

func (c *CTC) decode(_ *decoding, tokens []string) []string {
	tokens = slices.Compact(tokens)
	for i, token := range tokens {
		if token = strings.ReplaceAll(token, c.Blank, ""); c.Cleanup {
			token = strings.ReplaceAll(cleanUp(token), c.WordDelimiter, " ")
		}
		tokens[i] = token
	}
	return slices.DeleteFunc(tokens, func(token string) bool { return token == "" })
}
