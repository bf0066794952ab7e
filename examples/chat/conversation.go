package main

import (
	"context"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/sugarme/tokenizer"

	"example.com/chat/decoder"
)

// The marks around a message in ChatML, the format of Qwen and SmolLM.
const (
	messageStart = "<|im_start|>"
	messageEnd   = "<|im_end|>"
)

var errNothingToUndo = errors.New("there is nothing to undo")

// conversation is the messages so far, as a stream that has read them.
type conversation struct {
	stream               *decoder.Stream
	in                   decoder.StepInputs // both are reused from step to step
	out                  decoder.StepOutputs
	words                *tokenizer.Tokenizer
	choice               *sampler
	maxTokens            int
	startToken, endToken int
	turns                []turn
}

type turn struct {
	question string
	start    int // the stream's length before it
}

func newConversation(ctx context.Context, model *decoder.Model, words *tokenizer.Tokenizer, choice *sampler, system string, maxTokens int) (*conversation, error) {
	start, hasStart := words.TokenToId(messageStart)
	end, hasEnd := words.TokenToId(messageEnd)
	if !hasStart || !hasEnd {
		return nil, errors.New("the tokenizer lacks " + messageStart + " or " + messageEnd + ", so the model does not speak ChatML")
	}
	c := &conversation{stream: model.NewStream(), words: words, choice: choice, maxTokens: maxTokens, startToken: start, endToken: end}
	return c, c.read(ctx, piece{start, "system\n" + system}, piece{end, "\n"})
}

// ask writes the reply to a question as it comes. After an error, the question has not been asked.
func (c *conversation) ask(ctx context.Context, question string, reply io.Writer) error {
	start := c.stream.Len()
	err := c.read(ctx, piece{c.startToken, "user\n" + question}, piece{c.endToken, "\n"}, piece{c.startToken, "assistant\n"})
	if err == nil {
		err = c.generate(ctx, reply)
	}
	if err == nil {
		err = c.read(ctx, piece{c.endToken, "\n"})
	}
	if err != nil {
		return errors.Join(err, c.stream.Truncate(start))
	}
	c.turns = append(c.turns, turn{question, start})
	return nil
}

// undo forgets the last question and its reply, and returns that question. Nothing is computed again.
func (c *conversation) undo() (question string, err error) {
	if len(c.turns) == 0 {
		return "", errNothingToUndo
	}
	last := c.turns[len(c.turns)-1]
	c.turns = c.turns[:len(c.turns)-1]
	return last.question, c.stream.Truncate(last.start)
}

func (c *conversation) generate(ctx context.Context, reply io.Writer) error {
	vocabulary := c.words.GetVocabSize(true) // a model may have spare rows
	var pending []int                        // tokens that end within a character
	for range c.maxTokens {
		logits := c.out.Logits.Data
		token := c.choice.sample(logits[:min(len(logits), vocabulary)])
		if token == c.endToken {
			break
		}
		pending = append(pending, token)
		if text := c.words.Decode(pending, true); utf8.ValidString(text) || len(pending) >= utf8.UTFMax {
			if _, err := io.WriteString(reply, text); err != nil {
				return err
			}
			pending = pending[:0]
		}
		if err := c.step(ctx, token); err != nil {
			return err
		}
	}
	return nil
}

// piece is a mark and the text after it. Marks go in as tokens, because the tokenizer drops them from text.
type piece struct {
	mark int
	text string
}

func (c *conversation) read(ctx context.Context, pieces ...piece) error {
	var tokens []int
	for _, p := range pieces {
		encoding, err := c.words.EncodeSingle(p.text, false)
		if err != nil {
			return err
		}
		tokens = append(append(tokens, p.mark), encoding.Ids...)
	}
	return c.step(ctx, tokens...)
}

// step feeds tokens to the stream, which leaves the logits of the next in c.out.
func (c *conversation) step(ctx context.Context, tokens ...int) error {
	past := c.stream.Len()
	setRow(&c.in.InputIDs, len(tokens), func(i int) int { return tokens[i] })
	setRow(&c.in.PositionIDs, len(tokens), func(i int) int { return past + i })
	setRow(&c.in.AttentionMask, past+len(tokens), func(int) int { return 1 })
	return c.stream.Step(ctx, &c.in, &c.out)
}

func setRow(t *decoder.Tensor[int64], length int, element func(i int) int) {
	t.Shape, t.Data = append(t.Shape[:0], 1, length), t.Data[:0]
	for i := range length {
		t.Data = append(t.Data, int64(element(i)))
	}
}
