package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is a tokenizer.json. Its truncation and padding are settings of a call, so they are not read.
type file struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *stage
	PreTokenizer  *stage `json:"pre_tokenizer"`
	Model         *model
	PostProcessor *stage `json:"post_processor"`
	Decoder       *stage
}

// stage is a normalizer, a pre-tokenizer, a post-processor or a decoder. Its type says which fields it has.
type stage struct {
	Type string
	json []byte
}

func (s *stage) UnmarshalJSON(data []byte) error {
	var head struct{ Type string }
	err := json.Unmarshal(data, &head)
	*s = stage{head.Type, bytes.Clone(data)}
	return err
}

// read fills a struct, which may hold defaults, with a stage's fields.
func read[T any](s *stage, fields *T) error { return explain(json.Unmarshal(s.json, fields)) }

// mostNesting bounds Sequences within Sequences.
const mostNesting = 16

// visit calls a function for a stage, if there is one, or for each stage of a Sequence.
func (s *stage) visit(kind string, depth int, f func(*stage) error) error {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		if err := f(s); errors.Is(err, errUnknownStage) {
			return fmt.Errorf("the %s %q is not supported", kind, s.Type)
		} else if err != nil {
			return fmt.Errorf("%s %s: %w", kind, s.Type, err)
		}
		return nil
	}
	if depth == mostNesting {
		return fmt.Errorf("the %s has Sequences more than %d deep", kind, mostNesting)
	}
	var lists struct{ Normalizers, Pretokenizers, Processors, Decoders []*stage }
	if err := read(s, &lists); err != nil {
		return fmt.Errorf("%s Sequence: %w", kind, err)
	}
	for _, list := range [][]*stage{lists.Normalizers, lists.Pretokenizers, lists.Processors, lists.Decoders} {
		for _, inner := range list {
			if err := inner.visit(kind, depth+1, f); err != nil {
				return err
			}
		}
	}
	return nil
}

var errUnknownStage = errors.New("unknown stage")

func parseFile(data []byte) (*file, error) {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("it is a Git LFS pointer; fetch the file with git lfs pull")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	const remedy = "give the tokenizer.json that transformers' save_pretrained writes"
	var f file
	if err := json.Unmarshal(data, &f); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d is not JSON (%w); %s", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err, remedy)
		}
		return nil, fmt.Errorf("%w; %s", explain(err), remedy)
	}
	if !utf8.Valid(data) {
		return nil, errors.New("it is not valid UTF-8")
	}
	if f.Model == nil {
		return nil, errors.New(`it has no "model"; ` + remedy)
	}
	return &f, f.Model.check()
}

// explain takes Go's types out of an error of package json.
func explain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.ToLower(wrong.Field), "it"), wrong.Value)
	}
	return err
}
