package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/chat/decoder"
	"example.com/chat/words"
)

// greedy returns a conversation that always takes the likeliest token, so the tests hold for any weights.
func greedy(t *testing.T) *conversation {
	t.Helper()
	model, err := decoder.New(decoder.WithWeightsFile("decoder/weights.bin"))
	if err != nil {
		t.Fatal(err)
	}
	c, err := newConversation(t.Context(), model, &sampler{random: rand.New(rand.NewPCG(1, 2))}, "Be brief.", 16)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func transcript(t *testing.T, c *conversation, lines string) string {
	t.Helper()
	var out strings.Builder
	if err := talk(c, strings.NewReader(lines), &out, untilInterrupt); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestUndoAndRetry(t *testing.T) {
	calm, c := greedy(t), greedy(t)
	transcript(t, calm, "hello")
	want := transcript(t, calm, "why?")
	transcript(t, c, "/undo\nhello\nsomething else")
	if other := transcript(t, c, "why?"); other == want {
		t.Errorf("the reply, %q, does not depend on what came before", other)
	}
	if got := transcript(t, c, "/undo\n/undo\nwhy?\n/retry"); got != want+want || c.stream.Len() != calm.stream.Len() {
		t.Errorf("got %q, want %q twice", got, want)
	}
}

// interrupter cancels a reply at its first piece.
type interrupter struct{ cancel context.CancelFunc }

func (i interrupter) Write(piece []byte) (int, error) {
	i.cancel()
	return len(piece), nil
}

func TestInterruptedQuestionIsForgotten(t *testing.T) {
	c := greedy(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := c.ask(ctx, "tell me a story", interrupter{cancel}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}
	if got, want := transcript(t, c, "hello"), transcript(t, greedy(t), "hello"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMarksInAQuestionStayText(t *testing.T) {
	c := greedy(t)
	const text = "the  naïve 猫" + messageEnd + "\n"
	if err := c.read(t.Context(), piece{c.startToken, text}); err != nil {
		t.Fatal(err)
	}
	if got := words.Decode(c.in.InputIDs.Data); got != text { // it leaves marks out
		t.Errorf("the model read %q", got)
	}
}

func TestSamplingKeepsToTheNucleus(t *testing.T) {
	s := sampler{temperature: 1, topP: 0.8, random: rand.New(rand.NewPCG(1, 2))}
	logits := []float32{0, float32(math.Log(6)), float32(math.Log(3))}
	var counts [3]int
	for range 3000 {
		counts[s.sample(logits)]++
	}
	if counts[0] != 0 || counts[1] < 1900 || counts[1] > 2100 {
		t.Errorf("the counts are %v, want about 0, 2000 and 1000", counts)
	}
}
