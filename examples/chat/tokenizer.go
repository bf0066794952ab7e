package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"
)

// lookahead is the part of Qwen's pattern, as JSON spells it, that Go's regular expressions lack.
// Without it, a run of spaces stays whole instead of giving its last to the next word.
const lookahead = `\\s+(?!\\S)|`

func readTokenizer(path string) (*tokenizer.Tokenizer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	words, err := pretrained.FromReader(bytes.NewReader(bytes.ReplaceAll(text, []byte(lookahead), nil)))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	words.WithPadding(nil)
	words.WithTruncation(nil)
	return words, nil
}
