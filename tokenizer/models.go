package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// model has the fields of every kind of model.
type model struct {
	Type         string
	Vocab        json.RawMessage
	Merges       json.RawMessage
	Dropout      float64
	UnknownToken *string `json:"unk_token"`
	UnknownID    *int    `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MostRunes    *int    `json:"max_input_chars_per_word"`
	FuseUnknown  bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
}

// kind returns the model's type. Older files leave that to be told from its fields.
func (m *model) kind() string {
	switch {
	case m.Type != "":
		return m.Type
	case m.Merges != nil:
		return "BPE"
	case m.MostRunes != nil:
		return "WordPiece"
	case bytes.HasPrefix(m.Vocab, []byte("[")):
		return "Unigram"
	}
	return "WordLevel"
}

func (m *model) check() error {
	if !slices.Contains([]string{"BPE", "WordPiece", "Unigram", "WordLevel"}, m.kind()) {
		return fmt.Errorf("the model %q is not supported", m.Type)
	}
	return nil
}

func (c *Compiled) model(m *model, v *vocabulary) (_ textrt.Stage, err error) {
	stage := new(textrt.Words)
	switch m.kind() {
	case "BPE":
		stage, err = c.bpe(m, v)
	case "Unigram":
		stage.Model, err = c.unigram(m, v)
	case "WordPiece":
		stage.Model, err = wordPiece(m, v)
	case "WordLevel":
		words := &textrt.WordLevel{Words: tables.Dictionary(v.names, v.textIDs())}
		words.Unknown, err = m.unknown(v)
		stage.Model = words
	}
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", m.kind(), err)
	}
	return stage, nil
}

// unknown returns the ID of unk_token, or -1 and an error.
func (m *model) unknown(v *vocabulary) (int, error) {
	if m.UnknownToken == nil {
		return -1, errors.New("it has no unk_token")
	}
	id, ok := v.ids[*m.UnknownToken]
	if !ok {
		return -1, fmt.Errorf("its unk_token %.50q is not in its vocab", *m.UnknownToken)
	}
	return id, nil
}

// noteNoUnknown warns of text that the library answers with an error.
func (c *Compiled) noteNoUnknown() {
	c.Notes = append(c.Notes, "the model has no token for unknown characters, so it leaves them out")
}

func wordPiece(m *model, v *vocabulary) (_ textrt.Model, err error) {
	stage := &textrt.WordPiece{MostRunes: 100}
	if m.MostRunes != nil {
		stage.MostRunes = min(*m.MostRunes, math.MaxInt32)
	}
	if stage.Unknown, err = m.unknown(v); err != nil {
		return nil, err
	}
	first, later := map[string]int{}, map[string]int{}
	for _, id := range v.textIDs() {
		first[v.names[id]] = id
		if rest, continues := strings.CutPrefix(v.names[id], m.Prefix); continues {
			later[rest] = id
		}
	}
	if stage.First, err = tables.Trie(first); err != nil {
		return nil, err
	}
	stage.Later, err = tables.Trie(later)
	return stage, err
}

// unknownPenalty is how far below the worst token SentencePiece scores an unknown character.
const unknownPenalty = 10

func (c *Compiled) unigram(m *model, v *vocabulary) (_ textrt.Model, err error) {
	stage := &textrt.Unigram{Scores: tables.Numbers(v.scores), Unknown: -1, UnknownScore: slices.Min(v.scores) - unknownPenalty}
	if m.UnknownID == nil {
		c.noteNoUnknown()
	} else if stage.Unknown = *m.UnknownID; stage.Unknown < 0 || stage.Unknown >= len(v.scores) {
		return nil, fmt.Errorf("its unk_id %d is not in its vocab", stage.Unknown)
	}
	if m.ByteFallback {
		stage.Bytes = v.byteTokens()
	}
	tokens := map[string]int{}
	for _, id := range v.textIDs() {
		tokens[v.names[id]] = id
	}
	stage.Tokens, err = tables.Trie(tokens)
	return stage, err
}
