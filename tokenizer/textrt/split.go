package textrt

import "unicode/utf8"

// Behavior says what a Split does with its delimiters.
type Behavior uint8

// The behaviors, by the names that tokenizer.json has for them.
const (
	Isolated Behavior = iota
	Removed
	MergedWithPrevious
	MergedWithNext
	Contiguous
)

// Split cuts a piece at its delimiters: the matches of a pattern or, if Invert, what lies between them.
type Split struct {
	Pattern  Pattern
	Behavior Behavior
	Invert   bool
}

func (c *Split) apply(e *encoder, next int, p piece) {
	s, length := &e.frames[next].search, p.to-p.from
	s.start(p.bytes())
	open, afterDelimiter := 0, false // the bytes from open on have not been passed on
	stretch := func(from, to int, delimiter bool) {
		joins := false
		switch c.Behavior {
		case MergedWithPrevious:
			joins = delimiter && !afterDelimiter
		case MergedWithNext:
			joins = afterDelimiter && !delimiter
		case Contiguous:
			joins = delimiter == afterDelimiter
		}
		if !joins {
			e.pass(next, p.part(open, from))
			open = from
		}
		if delimiter && c.Behavior == Removed {
			open = to
		}
		afterDelimiter = delimiter
	}
	for at := 0; at < length && !e.full; {
		from, to := s.next(c.Pattern)
		if from < 0 {
			stretch(at, length, c.Invert)
			break
		}
		if from > at {
			stretch(at, from, c.Invert)
		}
		stretch(from, to, !c.Invert)
		at = to
	}
	e.pass(next, p.part(open, length))
}

// FixedLength cuts a piece after every so many characters.
type FixedLength struct {
	Length int
}

func (f *FixedLength) apply(e *encoder, next int, p piece) {
	for text, from := p.bytes(), 0; from < len(text); {
		to := from
		for n := 0; n < f.Length && to < len(text); n++ {
			to += runeSize(text[to])
		}
		e.pass(next, p.part(from, to))
		from = to
	}
}

// The flags of an added token, which lie above its ID in a trie's value.
const (
	Special = 1 << (IDBits + iota)
	SingleWord
	StripsLeft
	StripsRight
)

// AddedTokens emits the tokens that a piece spells, leftmost and longest first, and passes on what lies between.
type AddedTokens struct {
	Tokens      Trie
	Starts      Table      // 1 for each byte that starts a token
	OnlySpecial bool       // so most calls need not search
	WordRunes   *RuneTable // if a token is SingleWord
}

func (a *AddedTokens) apply(e *encoder, next int, p piece) {
	if a.OnlySpecial && !e.special {
		e.pass(next, p)
		return
	}
	text, starts, done := p.bytes(), a.Starts[:256], 0
	for at := 0; at < len(text); {
		if starts[text[at]] == 0 {
			at++
			continue
		}
		value, length := a.Tokens.longest(text[at:])
		from, to := at, at+length
		at += max(length, 1)
		if value < 0 || value&Special != 0 && !e.special || value&SingleWord != 0 && a.touchesWord(text, from, to) {
			continue
		}
		if value&StripsLeft != 0 {
			from = max(from, done)
			from -= trailingSpace(text[done:from])
		}
		if value&StripsRight != 0 {
			to = max(to, done) // the last token may have taken this one as white space
			to += leadingSpace(text[to:])
		}
		e.pass(next, p.part(done, from))
		if from < to && !e.full {
			e.emit(p, token{value & idMask, from, to, true})
		}
		done = to
	}
	e.pass(next, p.part(done, len(text)))
}

func (a *AddedTokens) touchesWord(text []byte, from, to int) bool {
	before, _ := utf8.DecodeLastRune(text[:from])
	after, _ := utf8.DecodeRune(text[to:])
	return a.WordRunes.at(before) != 0 || a.WordRunes.at(after) != 0
}
