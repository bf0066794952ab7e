package tokenizer

import (
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/onnxc/onnxc/tokenizer/chars"
	"github.com/onnxc/onnxc/tokenizer/pattern"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

var behaviors = map[string]textrt.Behavior{
	"Isolated": textrt.Isolated, "Removed": textrt.Removed, "Contiguous": textrt.Contiguous,
	"MergedWithPrevious": textrt.MergedWithPrevious, "MergedWithNext": textrt.MergedWithNext,
}

// gpt2Words is the pattern that ByteLevel splits by.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func preTokenizer(s *stage) ([]textrt.Stage, error) {
	fields := struct {
		Pattern        patternField
		Behavior       string
		Invert         bool
		Delimiter      string
		Length         int
		Individual     bool `json:"individual_digits"`
		AddPrefixSpace bool `json:"add_prefix_space"`
		UseRegex       bool `json:"use_regex"`
	}{Behavior: "Isolated", Length: 5, UseRegex: true}
	if err := read(s, &fields); err != nil {
		return nil, err
	}
	behavior, known := behaviors[fields.Behavior]
	if !known {
		return nil, fmt.Errorf("the behavior %q is not supported", fields.Behavior)
	}
	run := func(set chars.Set) *pattern.Expr { return pattern.Plus(pattern.One(set)) }
	switch s.Type {
	case "Split":
		delimiter, err := fields.Pattern.compile()
		return stages(&textrt.Split{Pattern: delimiter, Behavior: behavior, Invert: fields.Invert}), err
	case "ByteLevel":
		return byteLevelWords(fields.AddPrefixSpace, fields.UseRegex)
	case "Metaspace":
		return metaspaceWords(s)
	case "WhitespaceSplit":
		return keepMatches(run(chars.Space().Not()))
	case "Whitespace":
		word := chars.Named("Whitespace_Word")
		return keepMatches(run(word), run(chars.Union(word, chars.Space()).Not()))
	case "BertPreTokenizer":
		punctuation := chars.Named("Bert_Punctuation")
		return keepMatches(pattern.One(punctuation), run(chars.Union(punctuation, chars.Space()).Not()))
	case "UnicodeScripts":
		return keepMatches(scriptRuns()...)
	case "Punctuation":
		return splitAt(chars.Named("Bert_Punctuation"), behavior)
	case "Digits":
		if fields.Individual {
			return splitAt(chars.Named("Digits_Digit"), textrt.Isolated)
		}
		return splitAt(chars.Named("Digits_Digit"), textrt.Contiguous)
	case "CharDelimiterSplit":
		return stages(&textrt.Split{Pattern: literal(fields.Delimiter), Behavior: textrt.Removed}), checkCharacter("delimiter", fields.Delimiter)
	case "FixedLength":
		if fields.Length < 1 {
			return nil, fmt.Errorf("its length is %d", fields.Length)
		}
		return stages(&textrt.FixedLength{Length: min(fields.Length, 1<<30)}), nil
	}
	return nil, errUnknownStage
}

func checkCharacter(field, text string) error {
	if utf8.RuneCountInString(text) != 1 {
		return fmt.Errorf("its %s is %.20q, not one character", field, text)
	}
	return nil
}

// keepMatches makes a piece of each match, and drops what lies between.
func keepMatches(choices ...*pattern.Expr) ([]textrt.Stage, error) {
	words, err := pattern.Compile(pattern.Either(choices...))
	return stages(&textrt.Split{Pattern: words, Behavior: textrt.Removed, Invert: true}), err
}

func splitAt(delimiters chars.Set, behavior textrt.Behavior) ([]textrt.Stage, error) {
	delimiter, err := pattern.Compile(pattern.One(delimiters))
	return stages(&textrt.Split{Pattern: delimiter, Behavior: behavior}), err
}

func byteLevelWords(addPrefixSpace, useRegex bool) (list []textrt.Stage, err error) {
	if addPrefixSpace {
		list = append(list, &textrt.Prepend{Text: " ", Once: true})
	}
	if useRegex {
		words, err := compileRegex(gpt2Words)
		if err != nil {
			return nil, err
		}
		list = append(list, &textrt.Split{Pattern: words})
	}
	return append(list, byteLevel()), nil
}

// metaspace is the fields of the pre-tokenizer and of the decoder.
type metaspace struct {
	Replacement    string
	Scheme         string `json:"prepend_scheme"`
	AddPrefixSpace bool   `json:"add_prefix_space"` // in older files
	Split          bool
}

func readMetaspace(s *stage) (metaspace, error) {
	m := metaspace{Scheme: "always", AddPrefixSpace: true, Split: true}
	if err := read(s, &m); err != nil {
		return m, err
	}
	if !slices.Contains([]string{"always", "first", "never"}, m.Scheme) {
		return m, fmt.Errorf("the prepend_scheme %q is not supported", m.Scheme)
	}
	if !m.AddPrefixSpace {
		m.Scheme = "never"
	}
	return m, checkCharacter("replacement", m.Replacement)
}

func metaspaceWords(s *stage) (list []textrt.Stage, err error) {
	m, err := readMetaspace(s)
	list = append(list, &textrt.Replace{Pattern: literal(" "), Content: m.Replacement})
	if m.Scheme != "never" {
		list = append(list, &textrt.Prepend{Text: m.Replacement, Once: true, First: m.Scheme == "first"})
	}
	if m.Split {
		list = append(list, &textrt.Split{Pattern: literal(m.Replacement), Behavior: textrt.MergedWithNext})
	}
	return list, err
}

// scriptRuns matches a run of each script. Kana count as Han, and a space or an unknown character as any script.
func scriptRuns() (runs []*pattern.Expr) {
	known, special := unicode9(), chars.Of(" ー")
	scripts := map[string]chars.Set{"Han": chars.Of("ー")}
	var all chars.Set
	for name, table := range unicode.Scripts {
		if name == "Hiragana" || name == "Katakana" {
			name = "Han"
		}
		scripts[name] = chars.Union(scripts[name], chars.OfTable(table).And(known).And(special.Not()))
		all = chars.Union(all, scripts[name])
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		if script := scripts[name]; script != nil {
			runs = append(runs, pattern.Sequence(pattern.One(script), pattern.Star(pattern.One(chars.Union(script, all.Not())))))
		}
	}
	return runs
}
