package textrt

import (
	"math"
	"slices"
)

// The places of a character in a word, where a BPE has affixes.
const (
	Continues = 1
	Ends      = 2
)

// BPE is byte-pair encoding: it starts from characters, and always merges the leftmost pair of the lowest rank.
type BPE struct {
	Characters     Pairs // from a place and a character to its token
	Prefix, Suffix string
	Bytes          Table // if unknown characters go as bytes: the token of each, plus one
	Unknown        int   // -1 drops them
	FuseUnknown    bool

	Ranks   Pairs // of pairs of tokens
	Results Table // the token that each rank makes

	Whole       Dictionary // the words that are one token
	WholeSuffix string     // what its keys have after the word
}

// symbol is a token within a word. Its size is in bytes, or after merging in the symbols that it was made of.
type symbol struct{ id, size int32 }

// link joins the symbols that are left while a window is merged.
type link struct{ id, previous, next int32 }

func (m *BPE) encode(e *encoder, tokens []token, word []byte) []token {
	key := word
	if m.WholeSuffix != "" {
		e.word = append(append(e.word[:0], word...), m.WholeSuffix...)
		key = e.word
	}
	if id := m.Whole.find(key); id >= 0 {
		return append(tokens, token{id: id, to: len(word)})
	}
	m.spell(e, word)
	m.merge(e)
	at, symbols := 0, e.symbols
	for _, merged := range e.merged {
		from := min(at, len(word)-1) // the bytes that stand in for a character with an affix outnumber its own
		for _, s := range symbols[:merged.size] {
			at += int(s.size)
		}
		symbols, tokens = symbols[merged.size:], append(tokens, token{id: int(merged.id), from: from, to: min(at, len(word))})
	}
	return tokens
}

// spell sets e.symbols to those that a word starts as.
func (m *BPE) spell(e *encoder, word []byte) {
	symbols, unknown := e.symbols[:0], symbol{id: int32(m.Unknown)}
	flush := func() {
		if unknown.size > 0 && m.Unknown >= 0 {
			symbols = append(symbols, unknown)
		}
		unknown.size = 0
	}
	for at := 0; at < len(word); {
		r, size := runeAt(word, at)
		place, prefix, suffix := 0, "", ""
		if at > 0 && m.Prefix != "" {
			place, prefix = Continues, m.Prefix
		}
		if at+size == len(word) && m.Suffix != "" {
			place, suffix = place|Ends, m.Suffix
		}
		if id := m.Characters.find(place, int(r)); id >= 0 {
			flush()
			symbols = append(symbols, symbol{int32(id), int32(size)})
		} else if e.word = append(append(append(e.word[:0], prefix...), word[at:at+size]...), suffix...); hasBytes(m.Bytes, e.word) {
			for _, b := range e.word {
				symbols = append(symbols, symbol{int32(m.Bytes.uint32(int(b))) - 1, 1})
			}
		} else {
			if !m.FuseUnknown {
				flush()
			}
			unknown.size += int32(size)
		}
		at += size
	}
	flush()
	e.symbols = symbols
}

// hasBytes reports whether a table has a token for each byte of a text.
func hasBytes(tokens Table, text []byte) bool {
	return tokens != "" && !slices.ContainsFunc(text, func(b byte) bool { return tokens.uint32(int(b)) == 0 })
}

// window is how many more symbols are merged at a time.
const window = 224

// merge sets e.merged to the tokens of e.symbols, in linear time.
//
// A row of tokens is a word's encoding if each two neighbours are the encoding of their own text. So a window
// may start at a token that the last one gave: if that comes out again, those before it stand.
func (m *BPE) merge(e *encoder) {
	e.merged = e.merged[:0]
	for end := 0; end < len(e.symbols); {
		from, kept := end, len(e.merged)
		end = min(end+window, len(e.symbols))
		for back := 2; ; back *= 4 {
			var first symbol
			for n := 0; n < back && kept > 0; n++ {
				kept--
				first = e.merged[kept]
				from -= int(first.size)
			}
			e.merged = m.mergeWindow(e, e.merged[:kept], e.symbols[from:end])
			if kept == 0 || e.merged[kept] == first {
				break
			}
		}
	}
}

// noMerge is the key of a symbol that does not merge with the next.
const noMerge = math.MaxUint64

// key orders a pair by its rank, and then by its place.
func (m *BPE) key(left, right, at int32) uint64 {
	rank := m.Ranks.find(int(left), int(right))
	return uint64(rank)<<32 | uint64(at) | uint64(rank>>IDBits) // all ones for -1
}

// mergeWindow appends the tokens of some symbols. A tournament tree holds the key of each symbol and its next.
func (m *BPE) mergeWindow(e *encoder, tokens, symbols []symbol) []symbol {
	n := int32(len(symbols))
	e.links, e.keys = slices.Grow(e.links[:0], int(n))[:n], slices.Grow(e.keys[:0], int(2*n))[:2*n]
	links, keys := e.links, e.keys
	for i := range n {
		links[i], keys[n+i] = link{symbols[i].id, i - 1, i + 1}, noMerge
		if i+1 < n {
			keys[n+i] = m.key(symbols[i].id, symbols[i+1].id, i)
		}
	}
	for i := n - 1; i > 0; i-- {
		keys[i] = min(keys[2*i], keys[2*i+1])
	}
	set := func(at int32, key uint64) {
		for at += n; at > 1; at >>= 1 {
			keys[at] = key
			key = min(key, keys[at^1])
		}
		keys[1] = key
	}
	for keys[1] != noMerge {
		at := int32(uint32(keys[1]))
		left := &links[at]
		gone := left.next
		e.lastRank = int(keys[1] >> 32)
		left.id, left.next = int32(m.Results.uint32(e.lastRank)), links[gone].next
		after := uint64(noMerge)
		if left.next < n {
			links[left.next].previous = at
			after = m.key(left.id, links[left.next].id, at)
		}
		if left.previous >= 0 {
			set(left.previous, m.key(links[left.previous].id, left.id, left.previous))
		}
		set(gone, noMerge)
		set(at, after)
	}
	for at := int32(0); at < n; at = links[at].next {
		tokens = append(tokens, symbol{links[at].id, links[at].next - at})
	}
	return tokens
}

// Deriver returns a function that merges a word. If that gives one token, it returns that, and the rank of the
// last merge or -1. Otherwise it returns -1 and -1. It is for one goroutine.
func (m *BPE) Deriver() func(word string) (id, rank int) {
	e := new(encoder)
	return func(word string) (id, rank int) {
		e.lastRank = -1
		if m.spell(e, []byte(word)); len(e.symbols) == 0 {
			return -1, -1
		}
		if e.merged = m.mergeWindow(e, e.merged[:0], e.symbols); len(e.merged) > 1 {
			return -1, -1
		}
		return int(e.merged[0].id), e.lastRank
	}
}
