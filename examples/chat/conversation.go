package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"example.com/chat/decoder"
	"example.com/chat/words"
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
	choice               *sampler
	maxTokens            int
	startToken, endToken int64
	turns                []turn
}

type turn struct {
	question string
	start    int // the stream's length before it
}

func newConversation(ctx context.Context, model *decoder.Model, choice *sampler, system string, maxTokens int) (*conversation, error) {
	start, hasStart := words.ID(messageStart)
	end, hasEnd := words.ID(messageEnd)
	if !hasStart || !hasEnd {
		return nil, errors.New("the tokenizer lacks " + messageStart + " or " + messageEnd + ", so the model does not speak ChatML")
	}
	c := &conversation{stream: model.NewStream(), choice: choice, maxTokens: maxTokens, startToken: start, endToken: end}
	return c, c.read(ctx, piece{start, "system\n" + system}, piece{end, "\n"})
}

// fork returns a conversation that goes on from the same point by itself, without reading the messages again.
func (c *conversation) fork() *conversation {
	choice := &sampler{temperature: c.choice.temperature, topP: c.choice.topP, random: rand.New(rand.NewPCG(c.choice.random.Uint64(), 0))}
	return &conversation{stream: c.stream.Clone(), choice: choice, maxTokens: c.maxTokens, startToken: c.startToken, endToken: c.endToken}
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
	text := words.NewDecoder()
	for range c.maxTokens {
		logits := c.out.Logits.Data
		token := int64(c.choice.sample(logits[:min(len(logits), words.Size)])) // a model may have spare rows
		if token == c.endToken {
			break
		}
		if _, err := io.WriteString(reply, text.Next(token)); err != nil {
			return err
		}
		if err := c.step(ctx, token); err != nil {
			return err
		}
	}
	_, err := io.WriteString(reply, text.Flush())
	return err
}

// piece is a mark and the text after it. Marks go in as tokens: text that spells one stays text, so a user cannot forge a turn.
type piece struct {
	mark int64
	text string
}

func (c *conversation) read(ctx context.Context, pieces ...piece) error {
	var tokens []int64
	for _, p := range pieces {
		tokens = words.Append(append(tokens, p.mark), p.text)
	}
	return c.step(ctx, tokens...)
}

// step feeds tokens to the stream, which leaves the logits of the next in c.out.
func (c *conversation) step(ctx context.Context, tokens ...int64) error {
	past := c.stream.Len()
	setRow(&c.in.InputIDs, len(tokens), func(i int) int64 { return tokens[i] })
	setRow(&c.in.PositionIDs, len(tokens), func(i int) int64 { return int64(past + i) })
	setRow(&c.in.AttentionMask, past+len(tokens), func(int) int64 { return 1 })
	return c.stream.Step(ctx, &c.in, &c.out)
}

func setRow(t *decoder.Tensor[int64], length int, element func(i int) int64) {
	t.Shape, t.Data = append(t.Shape[:0], 1, length), t.Data[:0]
	for i := range length {
		t.Data = append(t.Data, element(i))
	}
}
