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

func (m *WordLevel) encode(_ *encoder, tokens []token, word []byte) []token {
	id := m.Words.find(word)
	if id < 0 {
		id = m.Unknown
	}
	return append(tokens, token{id: id, to: len(word)})
}

// WordPiece takes the longest token again and again. A word that it cannot finish is one unknown token.
type WordPiece struct {
	First, Later Trie // the keys of the second lack their prefix
	Unknown      int
	MostRunes    int
}

func (m *WordPiece) encode(_ *encoder, tokens []token, word []byte) []token {
	unknown := token{id: m.Unknown, to: len(word)}
	if len(word) > m.MostRunes && utf8.RuneCount(word) > m.MostRunes {
		return append(tokens, unknown)
	}
	before := len(tokens)
	for at, pieces := 0, &m.First; at < len(word); pieces = &m.Later {
		id, size := pieces.longest(word[at:])
		if id < 0 {
			return append(tokens[:before], unknown)
		}
		tokens, at = append(tokens, token{id: id, from: at, to: at + size}), at+size
	}
	return tokens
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

func (m *Unigram) encode(e *encoder, tokens []token, word []byte) []token {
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

	steps := e.symbols[:0] // last first, with each run of unknown characters as one
	for to := len(word); to > 0; to -= int(paths[to].size) {
		if last := len(steps) - 1; paths[to].id < 0 && last >= 0 && steps[last].id < 0 {
			steps[last].size += paths[to].size
		} else {
			steps = append(steps, symbol{paths[to].id, paths[to].size})
		}
	}
	e.symbols = steps
	from := 0
	for _, step := range slices.Backward(steps) {
		to := from + int(step.size)
		switch {
		case step.id >= 0:
			tokens = append(tokens, token{id: int(step.id), from: from, to: to})
		case hasBytes(m.Bytes, word[from:to]):
			for _, b := range word[from:to] {
				tokens = append(tokens, token{id: int(m.Bytes.uint32(int(b))) - 1, from: from, to: to})
			}
		case m.Unknown >= 0:
			tokens = append(tokens, token{m.Unknown, from, to, true})
		}
		from = to
	}
	return tokens
}
