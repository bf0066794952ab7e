package textrt

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// The values of a CharacterMap's table.
const (
	Unchanged = iota
	Spaced    // a space goes on either side
	Replaced  // plus the index of a replacement
)

// CharacterMap rewrites each character by itself.
type CharacterMap struct {
	Actions      RuneTable
	Replacements Strings
}

func (m *CharacterMap) apply(e *encoder, next int, p piece) {
	w, text := e.rewrite(next, p), p.bytes()
	for at := 0; at < len(text); {
		if b := text[at]; b < utf8.RuneSelf && m.Actions.Values.uint16(int(b)) == Unchanged {
			at++
			continue
		}
		r, size := runeAt(text, at)
		if action := m.Actions.at(r); action >= Replaced {
			w.replace(at, at+size, m.Replacements.at(action-Replaced), at)
		} else if action == Spaced {
			w.replace(at, at, " ", at)
			w.replace(at+size, at+size, " ", at)
		}
		at += size
	}
	e.pass(next, w.result())
}

// ByteLevel spells each byte as a visible character.
type ByteLevel struct {
	Characters Table // 16 bits for each byte
}

func (l *ByteLevel) apply(e *encoder, next int, p piece) {
	w, word, characters := e.rewrite(next, p), p.bytes(), l.Characters[:2*256]
	text, origins := w.out.text, w.out.origins
	for at, b := range word {
		r := characters.uint16(int(b))
		if r < utf8.RuneSelf {
			text = append(text, b)
		} else {
			text = append(text, 0xC0|byte(r>>6), 0x80|byte(r&0x3F))
		}
		for w.tracks && len(origins) < len(text) {
			origins = append(origins, p.origin(at))
		}
	}
	w.out.text, w.out.origins = text, origins
	e.pass(next, piece{&w.out, 0, len(text)})
}

// Prepend puts text before a piece.
type Prepend struct {
	Text  string
	Once  bool // not if it is there already
	First bool // only before the text's first character
}

func (s *Prepend) apply(e *encoder, next int, p piece) {
	text := p.bytes()
	present := s.Once && string(text[:min(len(s.Text), len(text))]) == s.Text
	if !present && (!s.First || p.origin(0) < firstCharacterSize(e.text)) {
		w := e.rewrite(next, p)
		w.replace(0, 0, s.Text, 0)
		p = w.result()
	}
	e.pass(next, p)
}

func firstCharacterSize(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return size
}

// Strip drops the white space at a piece's ends.
type Strip struct {
	Left, Right bool
}

func (s *Strip) apply(e *encoder, next int, p piece) {
	if s.Left {
		p.from += leadingSpace(p.bytes())
	}
	if s.Right {
		p.to -= trailingSpace(p.bytes())
	}
	e.pass(next, p)
}

func leadingSpace(text []byte) int {
	return len(text) - len(bytes.TrimLeftFunc(text, unicode.IsSpace))
}

func trailingSpace(text []byte) int {
	return len(text) - len(bytes.TrimRightFunc(text, unicode.IsSpace))
}

// Replace puts text in place of each match, where it stands for the match's last character.
type Replace struct {
	Pattern Pattern
	Content string
}

func (r *Replace) apply(e *encoder, next int, p piece) {
	w, s := e.rewrite(next, p), &e.frames[next].search
	s.start(p.bytes())
	for from, to := s.next(r.Pattern); from >= 0; from, to = s.next(r.Pattern) {
		w.replace(from, to, r.Content, max(to-1, 0))
	}
	e.pass(next, w.result())
}
