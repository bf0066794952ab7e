package textrt

import "unicode/utf8"

// Model turns a word, which is not empty, into tokens.
type Model interface {
	encode(e *encoder, tokens []token, word []byte) []token
}

// token is one of a word's, with its range of bytes.
type token struct {
	id, from, to int
	isText       bool // it is spelled as the word has it, whatever its name
}

// Words is the last stage. It gives each piece to the model, unless it remembers the tokens.
type Words struct {
	Model Model
	// Joins, if not empty, has JoinBit set for all neighbours that can end up in one token. Some models
	// take a whole text as one word; parted between other neighbours, it is mostly known words again.
	Joins Table
}

// JoinBits is the size of Joins.
const JoinBits = 1 << 20

// JoinBit returns the bit of two neighbouring characters. Others share it.
func JoinBit(left, right rune) int { return int((uint32(left)*0x9E3779B1 + uint32(right)<<12) >> 12) }

func (w *Words) apply(e *encoder, _ int, p piece) {
	text, from := p.bytes(), 0
	if w.Joins != "" {
		left, at := runeAt(text, 0)
		for at < len(text) {
			right, size := rune(text[at]), 1
			if right >= utf8.RuneSelf {
				right, size = runeAt(text, at)
			}
			if !w.Joins.bit(JoinBit(left, right)) {
				w.emit(e, p.part(from, at))
				from = at
			}
			left, at = right, at+size
		}
	}
	w.emit(e, p.part(from, len(text)))
	e.full = e.enough > 0 && len(e.ids) >= e.enough
}

// rememberedWords take 512 KiB.
const rememberedWords = 1 << 13

// remembered is a short word and its tokens. It fills one cache line, where the model's tables would take several.
type remembered struct {
	word        [30]byte
	size, count uint8
	tokens      [8]uint32 // from the top: isText, 5 bits each for from and to, and the ID
}

func (w *Words) emit(e *encoder, p piece) {
	word := p.bytes()
	var r *remembered
	if len(word) <= len(r.word) {
		r = &e.memory[Hash(word)%rememberedWords]
		if string(r.word[:r.size]) == string(word) {
			for _, t := range r.tokens[:r.count] {
				e.emit(p, token{int(t & idMask), int(t >> (IDBits + 5) & 31), int(t >> IDBits & 31), t>>31 != 0})
			}
			return
		}
	}
	e.tokens = w.Model.encode(e, e.tokens[:0], word)
	for _, t := range e.tokens {
		e.emit(p, t)
	}
	if r != nil && len(e.tokens) <= len(r.tokens) {
		r.size, r.count = uint8(copy(r.word[:], word)), uint8(len(e.tokens))
		for i, t := range e.tokens {
			if r.tokens[i] = uint32(t.from<<5|t.to)<<IDBits | uint32(t.id); t.isText {
				r.tokens[i] |= 1 << 31
			}
		}
	}
}
