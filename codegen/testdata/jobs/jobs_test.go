package jobs

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"harness/qwen"
	"harness/qwenlast"
	"harness/session"
	"harness/whisper"
)

func qwenInputs(past int, tokens []int64) *qwen.StepInputs {
	var positions []int64
	for i := range tokens {
		positions = append(positions, int64(past+i))
	}
	mask := slices.Repeat([]int64{1}, past+len(tokens))
	return &qwen.StepInputs{InputIDs: session.Row(tokens...), AttentionMask: session.Row(mask...), PositionIDs: session.Row(positions...)}
}

func TestQwen(t *testing.T) {
	d := session.New(func() *qwen.Stream {
		m, err := qwen.New()
		session.Must(t, err)
		return m.NewStream()
	}, qwenInputs)
	d.CheckDisturbances(t)
	d.CheckNoCopy(t)

	// All the rows of logits would not fit this limit.
	const tokens, words = 512, 8000
	m, err := qwenlast.New(qwenlast.WithMemoryLimit(tokens * words * 4))
	session.Must(t, err)
	prompt := slices.Repeat([]int64{5, 900, 17, 4000}, tokens/4)
	in := qwenInputs(0, prompt)
	type ints = session.Tensor[int64]
	var out qwenlast.StepOutputs
	session.Must(t, m.NewStream().Step(t.Context(),
		&qwenlast.StepInputs{InputIDs: ints(in.InputIDs), AttentionMask: ints(in.AttentionMask), PositionIDs: ints(in.PositionIDs)}, &out))
	want := d.Step(t, d.NewStream(), prompt...)[(tokens-1)*words:]
	isNear := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }
	if !slices.Equal(out.Logits.Shape, []int{1, 1, words}) || !slices.EqualFunc(out.Logits.Data, want, isNear) {
		t.Errorf("the last logits, of shape %v, are not the last row of all", out.Logits.Shape)
	}
}

func TestWhisper(t *testing.T) {
	var reference struct {
		States []float32
		Tokens []int64
	}
	text, err := os.ReadFile("whisper.json")
	session.Must(t, err)
	session.Must(t, json.Unmarshal(text, &reference))
	d := session.New(func() *whisper.Stream {
		m, err := whisper.New()
		session.Must(t, err)
		return m.NewStream()
	}, func(past int, tokens []int64) *whisper.StepInputs {
		in := &whisper.StepInputs{InputIDs: session.Row(tokens...)}
		in.EncoderHiddenStates.Data, in.UseCacheBranch.Data = reference.States, []bool{past > 0}
		return in
	})
	s, tokens := d.NewStream(), []int64{1}
	for i := range 20 {
		logits := d.Step(t, s, tokens[i])
		tokens = append(tokens, int64(slices.Index(logits, slices.Max(logits))))
	}
	if !slices.Equal(tokens, reference.Tokens) {
		t.Errorf("got %v, but ONNX Runtime gives %v", tokens, reference.Tokens)
	}
	d.CheckDisturbances(t)
}
