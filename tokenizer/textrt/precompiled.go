package textrt

import "unicode/utf8"

// LongestCluster is the most bytes that Precompiled looks up at once.
const LongestCluster = 5

// Precompiled is a SentencePiece character map, as Hugging Face's library applies it: to each short grapheme
// cluster, which the shortest key that starts it replaces whole, and otherwise to each character.
type Precompiled struct {
	Keys         Trie
	Replacements Strings
	Clusters     *Automaton
}

func (m *Precompiled) apply(e *encoder, next int, p piece) {
	w, s, text := e.rewrite(next, p), &e.frames[next].search, p.bytes()
	s.start(text)
	// Text that is dropped at the very start shifts all later alignments, so then the piece is rewritten whole.
	changes, from, shifted := e.changes[:0], 0, false
	last, clusterEnd := 0, 0
	for at, root := 0, m.Keys.root(); at < len(text); {
		if len(changes) == 0 && !shifted && at == clusterEnd { // most text is ASCII that stays
			for at+1 < len(text) && text[at]|text[at+1] < utf8.RuneSelf && text[at] != '\r' && m.Keys.child(root, text[at]).value() < 0 {
				last, at, clusterEnd = at, at+1, at+1
			}
		}
		size, key := runeSize(text[at]), -1
		if at == clusterEnd {
			clusterEnd = at + size
			if size > 1 || text[at] == '\r' || clusterEnd < len(text) && text[clusterEnd] >= utf8.RuneSelf {
				clusterEnd = m.Clusters.run(s, m.Clusters.Start, at, false)
			}
			if cluster := clusterEnd - at; cluster > size && cluster <= LongestCluster {
				if key = m.shortest(text[at:clusterEnd]); key >= 0 {
					size = cluster
				}
			}
		}
		if key < 0 {
			key = m.shortest(text[at : at+size])
		}
		switch {
		case key >= 0:
			if len(changes) == 0 && !shifted && at > 0 { // the character before takes over what is dropped
				r, _ := runeAt(text, last)
				changes, from = append(changes, change{r: r, uses: 1}), last
			}
			changes = appendReplacement(changes, utf8.RuneCount(text[at:at+size]), m.Replacements.at(key))
			shifted = shifted || len(changes) == 0
		case shifted:
			r, _ := runeAt(text, at)
			changes = append(changes, change{r: r, uses: 1})
		case len(changes) > 0:
			w.transform(from, at, changes)
			changes = changes[:0]
		}
		last, at = at, at+size
	}
	if e.changes = changes; shifted || len(changes) > 0 {
		w.transform(from, len(text), changes)
	}
	e.pass(next, w.result())
}

// shortest returns the value of the shortest key that starts a text, or -1.
func (m *Precompiled) shortest(text []byte) int {
	node := m.Keys.root()
	for _, b := range text {
		if node = m.Keys.child(node, b); node == 0 || node.value() >= 0 {
			break
		}
	}
	return node.value()
}

// appendReplacement adds the changes that make text of some old characters.
func appendReplacement(changes []change, old int, text string) []change {
	for _, r := range text {
		uses := min(old, 1)
		changes, old = append(changes, change{r: r, uses: int32(uses)}), old-uses
	}
	if len(changes) > 0 {
		changes[len(changes)-1].uses += int32(old)
	}
	return changes
}
