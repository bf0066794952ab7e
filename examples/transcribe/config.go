package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"example.com/transcribe/words"
)

// config is what the files beside a Whisper model say.
type config struct {
	// From preprocessor_config.json.
	Bands  int `json:"feature_size"`
	Frames int `json:"nb_max_frames"`

	// From generation_config.json.
	Multilingual    bool  `json:"is_multilingual"`
	MaxLength       int   `json:"max_length"` // in tokens, with the prompt
	Suppressed      []int `json:"suppress_tokens"`
	SuppressedFirst []int `json:"begin_suppress_tokens"`
}

func readConfig(dir string) (*config, error) {
	c := new(config)
	for _, name := range []string{"preprocessor_config.json", "generation_config.json"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, c); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if min(c.Bands, c.Frames, c.MaxLength) <= 0 {
		return nil, fmt.Errorf("the files in %s lack feature_size, nb_max_frames or max_length", dir)
	}
	return c, nil
}

// specialTokens returns the numbers of tokens such as <|en|>.
func specialTokens(names ...string) ([]int64, error) {
	var tokens []int64
	for _, name := range names {
		id, ok := words.ID("<|" + name + "|>")
		if !ok {
			return nil, fmt.Errorf("the tokenizer has no token <|%s|>", name)
		}
		tokens = append(tokens, id)
	}
	return tokens, nil
}
