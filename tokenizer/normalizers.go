package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/onnxc/onnxc/tokenizer/chars"
	"github.com/onnxc/onnxc/tokenizer/pattern"
	"github.com/onnxc/onnxc/tokenizer/tables"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func normalizer(s *stage) ([]textrt.Stage, error) {
	switch s.Type {
	case "NFC", "NFD", "NFKC", "NFKD":
		return stages(normalForm(normalForms[s.Type])), nil
	case "BertNormalizer":
		return bertNormalizer(s)
	case "Lowercase":
		return stages(characterMap(chars.Lowercase(), nil, nil)), nil
	case "StripAccents":
		return stages(characterMap(nil, chars.Named("StripAccents_Mark"), nil)), nil
	case "Nmt":
		controls := chars.Union(chars.Set{{First: 1, Last: 8}, {First: 0xE, Last: 0x1F}}, chars.Of("\v\x7F\u008F\u009F"))
		return stages(characterMap(toSpaces(chars.Of("\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD")), controls, nil)), nil
	case "ByteLevel":
		return stages(byteLevel()), nil
	case "Precompiled":
		return precompiled(s)
	case "Strip":
		var fields struct {
			Left  bool `json:"strip_left"`
			Right bool `json:"strip_right"`
		}
		err := read(s, &fields)
		return stages(&textrt.Strip{Left: fields.Left, Right: fields.Right}), err
	case "Prepend":
		var fields struct{ Prepend string }
		err := read(s, &fields)
		return stages(&textrt.Prepend{Text: fields.Prepend}), err
	case "Replace":
		found, content, err := readReplace(s)
		return stages(&textrt.Replace{Pattern: found, Content: content}), err
	}
	return nil, errUnknownStage
}

func bertNormalizer(s *stage) ([]textrt.Stage, error) {
	fields := struct {
		Clean        bool  `json:"clean_text"`
		Chinese      bool  `json:"handle_chinese_chars"`
		StripAccents *bool `json:"strip_accents"`
		Lowercase    bool
	}{Clean: true, Chinese: true, Lowercase: true}
	if err := read(s, &fields); err != nil {
		return nil, err
	}
	var list []textrt.Stage
	var spaces, lower map[rune]string
	var controls, ideographs, accents chars.Set
	if fields.Clean {
		spaces, controls = toSpaces(chars.Space()), chars.Named("Bert_Control")
	}
	if fields.Chinese {
		ideographs = chars.Set{ // as the library has them, with a gap from 2B820
			{First: 0x3400, Last: 0x4DBF}, {First: 0x4E00, Last: 0x9FFF}, {First: 0xF900, Last: 0xFAFF}, {First: 0x20000, Last: 0x2A6DF},
			{First: 0x2A700, Last: 0x2B81F}, {First: 0x2B920, Last: 0x2CEAF}, {First: 0x2F800, Last: 0x2FA1F},
		}
	}
	if fields.Clean || fields.Chinese {
		list = append(list, characterMap(spaces, controls, ideographs))
	}
	if fields.StripAccents == nil && fields.Lowercase || fields.StripAccents != nil && *fields.StripAccents {
		list, accents = append(list, normalForm(norm.NFD)), chars.Named("Bert_Accent")
	}
	if fields.Lowercase {
		lower = chars.Lowercase()
	}
	if lower != nil || accents != nil {
		list = append(list, characterMap(lower, accents, nil))
	}
	return list, nil
}

func toSpaces(set chars.Set) map[rune]string {
	replacements := map[rune]string{}
	for r := range set.All() {
		if r != ' ' {
			replacements[r] = " "
		}
	}
	return replacements
}

// characterMap returns a stage that replaces some characters, drops some, and puts spaces around some.
func characterMap(replacements map[rune]string, dropped, spaced chars.Set) textrt.Stage {
	actions, texts := new(tables.Runes), []string{""}
	for _, r := range slices.Sorted(maps.Keys(replacements)) {
		actions[r], texts = uint16(textrt.Replaced+len(texts)), append(texts, replacements[r])
	}
	for r := range dropped.All() {
		actions[r] = textrt.Replaced
	}
	for r := range spaced.All() {
		actions[r] = textrt.Spaced
	}
	return &textrt.CharacterMap{Actions: actions.Table(), Replacements: tables.Strings(texts)}
}

// byteCharacters returns GPT-2's character for each byte: its own in Latin-1 if that is visible, or else the next from U+0100.
func byteCharacters() []uint16 {
	characters, next := make([]uint16, 256), uint16(0x100)
	for b := range characters {
		if characters[b] = uint16(b); b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			characters[b], next = next, next+1
		}
	}
	return characters
}

func byteLevel() textrt.Stage { return &textrt.ByteLevel{Characters: tables.Numbers(byteCharacters())} }

// patternField is the pattern of a Replace or a Split.
type patternField struct{ String, Regex *string }

func (p patternField) compile() (textrt.Pattern, error) {
	switch {
	case p.Regex != nil:
		return compileRegex(*p.Regex)
	case p.String == nil:
		return nil, errors.New("its pattern is neither a String nor a Regex")
	case *p.String == "":
		return compileRegex("")
	}
	return literal(*p.String), nil
}

func literal(text string) textrt.Pattern { return &textrt.Literal{Text: []byte(text)} }

func compileRegex(text string) (automaton *textrt.Automaton, err error) {
	x, err := pattern.Parse(text)
	if err == nil {
		automaton, err = pattern.Compile(x)
	}
	if err != nil {
		return nil, fmt.Errorf("the pattern %#.200q: %w", text, err)
	}
	return automaton, nil
}

func readReplace(s *stage) (found textrt.Pattern, content string, err error) {
	var fields struct {
		Pattern patternField
		Content string
	}
	if err := read(s, &fields); err != nil {
		return nil, "", err
	}
	found, err = fields.Pattern.compile()
	return found, fields.Content, err
}
