package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// namedID is a token as a list of its name and its ID.
type namedID struct {
	id    int64
	given bool
}

func (n *namedID) UnmarshalJSON(data []byte) error {
	var name string
	n.given = true
	return json.Unmarshal(data, &[2]any{&name, &n.id})
}

type templatePiece struct {
	ID     string
	TypeID int64 `json:"type_id"`
}

type templateField []struct{ SpecialToken, Sequence *templatePiece }

type specialTokens map[string]struct{ IDs []int64 }

func (c *Compiled) setPostProcessor(root *stage) error {
	first, second := textrt.Part{Text: 1}, textrt.Part{Text: 2, TypeID: 1}
	c.Single, c.Pair = textrt.Template{first}, textrt.Template{first, second}
	templated := false
	return root.visit("post-processor", 0, func(s *stage) (err error) {
		fields := struct {
			Cls, Sep       namedID
			Single, Pair   templateField
			Special        specialTokens `json:"special_tokens"`
			TrimOffsets    bool          `json:"trim_offsets"`
			AddPrefixSpace bool          `json:"add_prefix_space"`
		}{}
		if err := read(s, &fields); err != nil {
			return err
		}
		if fields.TrimOffsets {
			c.Trims = append(c.Trims, textrt.Trim{KeepsPrefix: fields.AddPrefixSpace})
		}
		cls, sep := textrt.Part{ID: fields.Cls.id}, textrt.Part{ID: fields.Sep.id}
		switch s.Type {
		case "ByteLevel":
			return nil
		case "BertProcessing":
			c.Single, c.Pair = textrt.Template{cls, first, sep}, textrt.Template{cls, first, sep, second, {ID: sep.ID, TypeID: 1}}
		case "RobertaProcessing":
			c.Single, c.Pair = textrt.Template{cls, first, sep}, textrt.Template{cls, first, sep, sep, {Text: 2}, sep}
		case "TemplateProcessing":
			if c.Single, err = fields.Single.compile(fields.Special, 1); err == nil {
				c.Pair, err = fields.Pair.compile(fields.Special, 2)
			}
		default:
			return errUnknownStage
		}
		if s.Type != "TemplateProcessing" && (!fields.Cls.given || !fields.Sep.given) {
			return errors.New("it lacks cls or sep")
		}
		if templated {
			return errors.New("a second template is not supported")
		}
		templated = true
		return err
	})
}

// compile returns the template for so many texts.
func (field templateField) compile(special specialTokens, texts int) (template textrt.Template, err error) {
	for _, piece := range field {
		if text := piece.Sequence; text != nil {
			number := map[string]int{"A": 1, "B": 2}[text.ID]
			if number == 0 || number > texts {
				return nil, fmt.Errorf("the template for %d texts has the sequence %q", texts, text.ID)
			}
			template = append(template, textrt.Part{Text: number, TypeID: text.TypeID})
			continue
		}
		if piece.SpecialToken == nil {
			return nil, errors.New("a piece is neither a Sequence nor a SpecialToken")
		}
		token, ok := special[piece.SpecialToken.ID]
		if !ok {
			return nil, fmt.Errorf("special_tokens lacks %q", piece.SpecialToken.ID)
		}
		for _, id := range token.IDs {
			template = append(template, textrt.Part{ID: id, TypeID: piece.SpecialToken.TypeID})
		}
	}
	if len(template) == 0 {
		return nil, fmt.Errorf("it has no template for %d texts", texts)
	}
	return template, nil
}
