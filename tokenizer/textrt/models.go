package textrt

import (
	"math"
	"slices"
	"unicode/utf8"
)

// WordLevel has a token for each word.
type WordLevel struct {
	Words   Dictionary
	Unknown int
}

func (m *WordLevel) apply(e *encoder, _ int, p piece) {
	id := m.Words.find(p.bytes())
	if id < 0 {
		id = m.Unknown
	}
	e.emit(id, p, 0, p.to-p.from)
}

// WordPiece takes the longest token again and again. A word that it cannot finish is one unknown token.
type WordPiece struct {
	First, Later Trie // the keys of the second lack their prefix
	Unknown      int
	MostRunes    int
}

func (m *WordPiece) apply(e *encoder, _ int, p piece) {
	word, before := p.bytes(), len(e.ids)
	tokens, at := &m.First, 0
	if len(word) <= m.MostRunes || utf8.RuneCount(word) <= m.MostRunes {
		for at < len(word) {
			id, size := tokens.longest(word[at:])
			if id < 0 {
				break
			}
			e.emit(id, p, at, at+size)
			tokens, at = &m.Later, at+size
		}
	}
	if at < len(word) {
		e.ids, e.found = e.ids[:before], e.found[:min(before, len(e.found))]
		e.emit(m.Unknown, p, 0, len(word))
	}
}

// Unigram takes the tokens whose scores have the greatest sum, by Viterbi's algorithm.
type Unigram struct {
	Tokens       Trie
	Scores       Table // a float64 for each token
	Unknown      int   // -1 drops unknown characters
	UnknownScore float64
	Bytes        Table // as in a BPE
}

// path is the best way to a byte of a word, by its last token. An unknown character has the ID -1.
type path struct {
	score    float64
	id, size int32
}

func (m *Unigram) apply(e *encoder, _ int, p piece) {
	word := p.bytes()
	e.paths = slices.Grow(e.paths[:0], len(word)+1)[:len(word)+1]
	paths := e.paths
	clear(paths)
	for from, size := 0, 0; from < len(word); from += size {
		size = runeSize(word[from])
		node, base, known := m.Tokens.root(), paths[from].score, false
		for to := from + 1; to <= len(word); to++ {
			if node = m.Tokens.child(node, word[to-1]); node == 0 {
				break
			}
			if id := node.value(); id >= 0 {
				if score := base + math.Float64frombits(m.Scores.uint64(id)); paths[to].size == 0 || score > paths[to].score {
					paths[to] = path{score, int32(id), int32(to - from)}
				}
				known = known || to-from == size
			}
		}
		if best, score := &paths[from+size], base+m.UnknownScore; !known && (best.size == 0 || score > best.score) {
			*best = path{score, -1, int32(size)}
		}
	}

	tokens := e.symbols[:0] // last first
	for to := len(word); to > 0; to -= int(paths[to].size) {
		if last := len(tokens) - 1; paths[to].id < 0 && last >= 0 && tokens[last].id < 0 {
			tokens[last].size += paths[to].size
		} else {
			tokens = append(tokens, symbol{paths[to].id, paths[to].size})
		}
	}
	e.symbols = tokens
	from := 0
	for _, token := range slices.Backward(tokens) {
		to := from + int(token.size)
		switch {
		case token.id >= 0:
			e.emit(int(token.id), p, from, to)
		case hasBytes(m.Bytes, word[from:to]):
			for _, b := range word[from:to] {
				e.emit(int(m.Bytes.uint32(int(b)))-1, p, from, to)
			}
		case m.Unknown >= 0:
			e.emitText(m.Unknown, p, from, to)
		}
		from = to
	}
}
