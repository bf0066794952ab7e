// Package textrt is the source that tokenizer packages carry: each gets a copy of the declarations that
// its stages reach. Package tokenizer builds the values, and prints them as Go.
//
// It imports the standard library only, builds with Go 1.24, and has no init functions. Its tables are
// read where they lie in the program, so nothing is built at the start.
package textrt

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Tokenizer is a compiled tokenizer.json. Goroutines may share it.
type Tokenizer struct {
	Stages       []Stage // the last is Words
	NeedsOrigins bool    // a stage asks where in the text it stands
	Trims        []Trim
	Single, Pair Template

	Vocabulary Dictionary
	Silent     Table            // a bit for each ID that decodes to nothing
	Spellings  map[int64]string // of the tokens that decode as other than their names
	Decoders   []DecoderStage

	encoders sync.Pool
}

// Stage is one step from text to tokens. It passes what it makes of a piece to the next, or emits tokens.
type Stage interface {
	apply(e *encoder, next int, p piece)
}

// source is valid UTF-8: the text, or what a stage has made of part of it.
type source struct {
	text    []byte
	origins []int // for each byte, a byte of the original character; empty if each is its own
}

// piece is a range of a source.
type piece struct {
	source   *source
	from, to int
}

func (p piece) bytes() []byte { return p.source.text[p.from:p.to] }

func (p piece) part(from, to int) piece { return piece{p.source, p.from + from, p.from + to} }

func (p piece) origin(at int) int {
	if len(p.source.origins) == 0 {
		return p.from + at
	}
	return p.source.origins[p.from+at]
}

// span is where a token lies in the text, and how many spaces start and end it.
type span struct {
	from, to          int
	leading, trailing int32
}

// request says what a call wants of the stages.
type request struct {
	special bool // text may spell special tokens
	spans   bool
	enough  int // if positive, so many tokens: the call stops after the word that reaches it
}

// encoder is the working memory of one call.
type encoder struct {
	request
	tokenizer *Tokenizer
	text      string
	copied    source
	frames    []stageFrame // one for each stage

	ids   []int64
	found []span
	full  bool // there are enough

	memory   *[rememberedWords]remembered
	tokens   []token
	word     []byte
	changes  []change
	symbols  []symbol
	merged   []symbol
	links    []link
	keys     []uint64
	lastRank int
	paths    []path
}

// stageFrame is what a stage needs while the later ones run.
type stageFrame struct {
	rewriter rewriter
	search   search
}

// run leaves the tokens of a text in an encoder, which the caller releases.
func (t *Tokenizer) run(text string, r request) *encoder {
	e, reused := t.encoders.Get().(*encoder)
	if !reused {
		e = &encoder{tokenizer: t, frames: make([]stageFrame, len(t.Stages)+1), memory: new([rememberedWords]remembered)}
	}
	e.request, e.text = r, text
	e.ids, e.found, e.full = e.ids[:0], e.found[:0], false
	e.copied.text = append(e.copied.text[:0], text...)
	whole := piece{&e.copied, 0, len(text)}
	if !utf8.ValidString(text) {
		w := e.rewrite(0, whole)
		for at, r := range text {
			if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\uFFFD") {
				w.replace(at, at+1, "\uFFFD", at)
			}
		}
		whole = w.result()
	}
	e.pass(0, whole)
	return e
}

func (e *encoder) release() {
	e.text = ""
	e.tokenizer.encoders.Put(e)
}

// pass gives a piece to a stage, unless it is empty.
func (e *encoder) pass(stage int, p piece) {
	if p.from < p.to && !e.full {
		e.tokenizer.Stages[stage].apply(e, stage+1, p)
	}
}

// emit adds a token of a piece.
func (e *encoder) emit(p piece, t token) {
	e.ids = append(e.ids, int64(t.id))
	if e.spans {
		e.locate(p, t)
	}
}

func (e *encoder) locate(p piece, t token) {
	s := span{from: p.origin(t.from), to: p.origin(t.to-1) + 1}
	if e.text[s.from]|e.text[s.to-1] >= utf8.RuneSelf {
		s.from, _ = characterAt(e.text, s.from)
		_, s.to = characterAt(e.text, s.to-1)
	}
	if trims := len(e.tokenizer.Trims) > 0; trims && t.isText {
		s.countSpaces(string(p.bytes()[t.from:t.to]))
	} else if trims {
		s.countSpaces(e.tokenizer.Vocabulary.Keys.at(t.id))
	}
	e.found = append(e.found, s)
}

func (s *span) countSpaces(token string) {
	isSpace := func(r rune) bool { return r == 'Ġ' || unicode.IsSpace(r) } // the first is ByteLevel's
	s.leading = int32(utf8.RuneCountInString(token[:len(token)-len(strings.TrimLeftFunc(token, isSpace))]))
	s.trailing = int32(utf8.RuneCountInString(token[len(strings.TrimRightFunc(token, isSpace)):]))
}

// characterAt returns the range of the character that a byte is part of. An invalid byte is one by itself.
func characterAt(text string, at int) (from, to int) {
	from = at
	for from > max(at-utf8.UTFMax, 0) && !utf8.RuneStart(text[from]) {
		from--
	}
	if _, size := utf8.DecodeRuneInString(text[from:]); from+size > at {
		return from, from + size
	}
	return at, at + 1
}

// runeAt is quicker than utf8.DecodeRune, because a source is valid.
func runeAt(text []byte, at int) (r rune, size int) {
	switch r = rune(text[at]); {
	case r < 0x80:
		return r, 1
	case r < 0xE0:
		return r&0x1F<<6 | rune(text[at+1]&0x3F), 2
	case r < 0xF0:
		return r&0x0F<<12 | rune(text[at+1]&0x3F)<<6 | rune(text[at+2]&0x3F), 3
	}
	return r&0x07<<18 | rune(text[at+1]&0x3F)<<12 | rune(text[at+2]&0x3F)<<6 | rune(text[at+3]&0x3F), 4
}

// runeSize returns the length of the character that starts with a byte.
func runeSize(first byte) int {
	return int("\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x02\x02\x03\x04"[first>>4])
}

// Append appends the tokens of a text. If special, the text may spell special tokens.
func (t *Tokenizer) Append(ids []int64, text string, special bool) []int64 {
	e := t.run(text, request{special: special})
	defer e.release()
	return append(ids, e.ids...)
}

// ID returns the ID of a token.
func (t *Tokenizer) ID(token string) (int64, bool) {
	id := t.Vocabulary.find([]byte(token))
	return int64(max(id, 0)), id >= 0
}

// Token returns the name of a token.
func (t *Tokenizer) Token(id int64) (string, bool) {
	if id < 0 || id >= int64(t.Vocabulary.Keys.count()) {
		return "", false
	}
	name := t.Vocabulary.Keys.at(int(id))
	return name, name != "" || t.Vocabulary.find(nil) == int(id)
}

// Normalizer returns a function that gives what some stages, which only rewrite, make of a text.
// It is for one goroutine.
func Normalizer(stages []Stage) func(text string) string {
	last := new(collector)
	t := &Tokenizer{Stages: append(slices.Clip(stages), last)}
	return func(text string) string {
		last.text = ""
		t.run(text, request{}).release()
		return last.text
	}
}

type collector struct{ text string }

func (c *collector) apply(_ *encoder, _ int, p piece) { c.text = string(p.bytes()) }
