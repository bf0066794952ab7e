package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer/chars"
	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// mostIDs is what the tables can hold.
const mostIDs = 1<<textrt.IDBits - 1

type addedToken struct {
	ID                                  int
	Content                             string
	Special, Normalized, Lstrip, Rstrip bool
	SingleWord                          bool `json:"single_word"`

	spelling string // what stands for it in text, and what it decodes as
}

// vocabulary is the model's tokens, and those added to them.
type vocabulary struct {
	ids     map[string]int // of the model's
	names   []string       // by ID
	exists  []bool
	scores  []float64 // of a Unigram's
	added   []addedToken
	special map[string]bool
}

func readVocabulary(m *model) (*vocabulary, error) {
	v := &vocabulary{ids: map[string]int{}, special: map[string]bool{}}
	if m.kind() == "Unigram" {
		var pieces []scoredPiece
		if err := json.Unmarshal(m.Vocab, &pieces); err != nil {
			return nil, fmt.Errorf("the model's vocab is no list of tokens and scores: %w", explain(err))
		}
		for id, piece := range pieces {
			v.ids[piece.name], v.scores = id, append(v.scores, piece.score)
			if err := v.name(id, piece.name); err != nil {
				return nil, err
			}
		}
	} else {
		if err := json.Unmarshal(m.Vocab, &v.ids); err != nil {
			return nil, fmt.Errorf("the model's vocab is no map from tokens to IDs: %w", explain(err))
		}
		for _, name := range slices.Sorted(maps.Keys(v.ids)) {
			if id := v.ids[name]; id >= 0 && id < len(v.names) && v.exists[id] {
				return nil, fmt.Errorf("the tokens %.50q and %.50q both have the ID %d", v.names[id], name, id)
			}
			if err := v.name(v.ids[name], name); err != nil {
				return nil, err
			}
		}
	}
	if len(v.ids) == 0 {
		return nil, errors.New("the model's vocab is empty")
	}
	return v, nil
}

func (v *vocabulary) name(id int, name string) error {
	if id < 0 || id >= mostIDs {
		return fmt.Errorf("the token %.50q has the ID %d; want 0 to %d", name, id, mostIDs-1)
	}
	for len(v.names) <= id {
		v.names, v.exists = append(v.names, ""), append(v.exists, false)
	}
	v.names[id], v.exists[id] = name, true
	return nil
}

// scoredPiece is a token of a Unigram, as a list of its name and its score.
type scoredPiece struct {
	name  string
	score float64
}

func (p *scoredPiece) UnmarshalJSON(data []byte) error {
	var score json.Number
	err := json.Unmarshal(data, &[2]any{&p.name, &score})
	if err == nil {
		p.score, err = parseScore(string(score))
	}
	return err
}

// parseScore rounds twice, as the library's JSON reader does: the digits, and then their quotient by a power of
// ten. That moves a quarter of T5's scores by a bit, which decides between splits that would otherwise tie.
func parseScore(number string) (float64, error) {
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, err := strconv.ParseInt(whole+fraction, 10, 64)
	exponent, _ := strconv.Atoi(power) // 0 if there is none
	if exponent -= len(fraction); err != nil || exponent > 0 || exponent < -308 {
		return strconv.ParseFloat(number, 64)
	}
	scale, err := strconv.ParseFloat("1e"+strconv.Itoa(-exponent), 64)
	return float64(digits) / scale, err
}

// add takes the added tokens. Like the library, it ignores the IDs that the file gives them: a token has the
// model's, or the next after all so far.
func (v *vocabulary) add(tokens []addedToken, normalizers []textrt.Stage) error {
	next, places := max(len(v.ids), len(v.scores)), map[string]int{}
	normalize := textrt.Normalizer(normalizers)
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		if token.spelling = token.Content; token.Normalized {
			token.spelling = normalize(token.Content)
		}
		v.special[token.Content] = v.special[token.Content] || token.Special
		if i, again := places[token.Content]; again {
			token.ID = v.added[i].ID
			v.added[i] = token
			continue
		}
		id, known := v.ids[token.Content]
		if !known {
			id, next = next, next+1
			if id < len(v.names) && v.exists[id] {
				return fmt.Errorf("the added token %.50q gets the ID %d, which %.50q has", token.Content, id, v.names[id])
			}
		}
		token.ID, places[token.Content] = id, len(v.added)
		v.added = append(v.added, token)
		if err := v.name(id, token.Content); err != nil {
			return err
		}
	}
	return nil
}

// isText reports whether the model may give a token for text that spells it. A special token of one
// character is let through, since nothing else could stand for that character.
func (v *vocabulary) isText(name string) bool {
	return !v.special[name] || utf8.RuneCountInString(name) == 1
}

// textIDs returns, in order, the IDs of the model's tokens that are text.
func (v *vocabulary) textIDs() (ids []int) {
	for id, name := range v.names {
		if own, ok := v.ids[name]; ok && own == id && v.isText(name) {
			ids = append(ids, id)
		}
	}
	return ids
}

// byteTokens returns the table of the tokens such as <0x61>, which stand in for unknown characters.
func (v *vocabulary) byteTokens() textrt.Table {
	tokens := make([]uint32, 256)
	for b := range tokens {
		if id, ok := v.ids[byteName(b)]; ok {
			tokens[b] = uint32(id + 1)
		}
	}
	return tables.Numbers(tokens)
}

func byteName(b int) string { return fmt.Sprintf("<0x%02X>", b) }

// addedStage returns the stage, if one is needed, for the tokens that are found before or after normalising.
func (v *vocabulary) addedStage(normalized bool) ([]textrt.Stage, error) {
	stage := &textrt.AddedTokens{OnlySpecial: true}
	values, starts := map[string]int{}, make([]byte, 256)
	for _, token := range v.added {
		if _, again := values[token.spelling]; again || token.Normalized != normalized || token.spelling == "" {
			continue
		}
		value := token.ID
		for flag, set := range map[int]bool{
			textrt.Special: v.special[token.Content], textrt.SingleWord: token.SingleWord, textrt.StripsLeft: token.Lstrip, textrt.StripsRight: token.Rstrip,
		} {
			if set {
				value |= flag
			}
		}
		values[token.spelling], starts[token.spelling[0]] = value, 1
		stage.OnlySpecial = stage.OnlySpecial && v.special[token.Content]
		if token.SingleWord && stage.WordRunes == nil {
			word := new(tables.Runes)
			for r := range chars.Named("Whitespace_Word").All() {
				word[r] = 1
			}
			stage.WordRunes = new(word.Table())
		}
	}
	if len(values) == 0 {
		return nil, nil
	}
	var err error
	stage.Starts = textrt.Table(starts)
	stage.Tokens, err = tables.Trie(values)
	return stages(stage), err
}

func (c *Compiled) setVocabulary(v *vocabulary) {
	silent := make([]bool, len(v.names))
	var members []int
	for id, name := range v.names {
		silent[id] = !v.exists[id] || v.special[name]
		if own, inModel := v.ids[name]; v.exists[id] && (!inModel || own == id) {
			members = append(members, id)
		}
	}
	for _, token := range v.added {
		if token.spelling != token.Content && !v.special[token.spelling] {
			if c.Spellings == nil {
				c.Spellings = map[int64]string{}
			}
			c.Spellings[int64(token.ID)] = token.spelling
		}
	}
	c.Size, c.Vocabulary, c.Silent = len(v.names), tables.Dictionary(v.names, members), tables.Bits(silent)
}
