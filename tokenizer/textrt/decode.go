package textrt

import (
	"strings"
	"unicode/utf8"
)

// DecoderStage is one step from tokens to text. It may change the list that it is given.
type DecoderStage interface {
	decode(d *decoding, tokens []string) []string
}

// decoding is the state of one pass through the decoders.
type decoding struct {
	streaming  bool // more tokens may follow, so the start of a character is held back
	unfinished bool // it has been
}

// Decode returns the text of some tokens, without the special and the unknown ones.
func (t *Tokenizer) Decode(ids []int64) string { return t.decode(new(decoding), ids) }

func (t *Tokenizer) isSilent(id int64) bool {
	return id < 0 || id >= int64(t.Vocabulary.Keys.count()) || t.Silent.bit(int(id))
}

func (t *Tokenizer) decode(d *decoding, ids []int64) string {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if spelling, other := t.Spellings[id]; other {
			tokens = append(tokens, spelling)
		} else if !t.isSilent(id) {
			tokens = append(tokens, t.Vocabulary.Keys.at(int(id)))
		}
	}
	for _, stage := range t.Decoders {
		tokens = stage.decode(d, tokens)
	}
	return strings.Join(tokens, "")
}

// recentTokens is how far back a token's text can depend on others: a character has at most four bytes.
const recentTokens = utf8.UTFMax

// Stream decodes tokens one by one. A token's text is what it adds to that of the few before it.
type Stream struct {
	recent     []int64
	unfinished bool
}

// Next returns the text that a token completes.
func (s *Stream) Next(t *Tokenizer, id int64) string {
	if _, spelled := t.Spellings[id]; !spelled && t.isSilent(id) {
		return ""
	}
	if len(s.recent) > recentTokens {
		s.recent = append(s.recent[:0], s.recent[1:]...)
	}
	before := t.decode(&decoding{streaming: true}, s.recent)
	s.recent = append(s.recent, id)
	d := decoding{streaming: true}
	text := t.decode(&d, s.recent)
	s.unfinished = d.unfinished
	same := 0
	for same < len(before) && same < len(text) && before[same] == text[same] {
		same++
	}
	for same < len(text) && !utf8.RuneStart(text[same]) {
		same--
	}
	return text[same:]
}

// Flush ends the text. It returns U+FFFD if that stops within a character.
func (s *Stream) Flush() string {
	unfinished := s.unfinished
	s.recent, s.unfinished = s.recent[:0], false
	if unfinished {
		return "\uFFFD"
	}
	return ""
}
