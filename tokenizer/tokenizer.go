// Package tokenizer compiles a tokenizer.json of Hugging Face's to tables, and writes those as a Go package.
//
// Every normalizer, pre-tokenizer and model becomes stages of one list, which package textrt runs. Where the
// library's behaviour is odd, it is followed, since models were trained on its tokens.
package tokenizer

import (
	"slices"

	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// Compiled is a tokenizer that is ready to run, or to be written.
type Compiled struct {
	textrt.Tokenizer
	Size  int      // one more than the greatest ID
	Notes []string // what the user should know
}

// Compile reads the contents of a tokenizer.json.
func Compile(data []byte) (*Compiled, error) {
	f, err := parseFile(data)
	if err != nil {
		return nil, err
	}
	normalizers, err := collect(f.Normalizer, "normalizer", normalizer)
	if err != nil {
		return nil, err
	}
	preTokenizers, err := collect(f.PreTokenizer, "pre-tokenizer", preTokenizer)
	if err != nil {
		return nil, err
	}
	c := new(Compiled)
	if c.Decoders, err = collect(f.Decoder, "decoder", decoder); err != nil {
		return nil, err
	}
	if f.Decoder == nil {
		c.Decoders = append(c.Decoders, &textrt.Fuse{Separator: " "})
	}
	if err := c.setPostProcessor(f.PostProcessor); err != nil {
		return nil, err
	}
	v, err := readVocabulary(f.Model)
	if err != nil {
		return nil, err
	}
	if err := v.add(f.AddedTokens, normalizers); err != nil {
		return nil, err
	}
	model, err := c.model(f.Model, v)
	if err != nil {
		return nil, err
	}
	before, err := v.addedStage(false)
	if err != nil {
		return nil, err
	}
	after, err := v.addedStage(true)
	if err != nil {
		return nil, err
	}
	c.Stages = slices.Concat(before, normalizers, after, preTokenizers, []textrt.Stage{model})
	c.NeedsOrigins = slices.ContainsFunc(c.Stages, func(s textrt.Stage) bool {
		prepend, ok := s.(*textrt.Prepend)
		return ok && prepend.First
	})
	c.setVocabulary(v)
	return c, nil
}

// collect returns what each stage of a Sequence, or a single one, compiles to.
func collect[T any](s *stage, kind string, compile func(*stage) ([]T, error)) (all []T, err error) {
	err = s.visit(kind, 0, func(s *stage) error {
		some, err := compile(s)
		all = append(all, some...)
		return err
	})
	return all, err
}

func stages(list ...textrt.Stage) []textrt.Stage { return list }
