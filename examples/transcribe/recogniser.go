package main

import (
	"context"
	"math"
	"reflect"
	"slices"
	"strings"

	"example.com/transcribe/whisper"
)

type recogniser struct {
	*config
	model  *whisper.Model
	prompt []int64
	end    int64

	// The outputs are reused from stretch to stretch.
	heard whisper.EncodeOutputs
	first whisper.FirstOutputs
	next  whisper.NextStepOutputs
}

func newRecogniser(c *config, language string) (*recogniser, error) {
	names := []string{"endoftext", "startoftranscript", "notimestamps"}
	if c.Multilingual {
		names = slices.Insert(names, 2, language, "transcribe")
	}
	tokens, err := specialTokens(names...)
	if err != nil {
		return nil, err
	}
	model, err := whisper.New()
	return &recogniser{config: c, model: model, end: tokens[0], prompt: tokens[1:]}, err
}

// listen returns the likeliest token at each step, for the features of one stretch.
func (r *recogniser) listen(ctx context.Context, features []float32) ([]int64, error) {
	sound := whisper.EncodeInputs{InputFeatures: whisper.Tensor[float32]{Shape: []int{1, r.Bands, r.Frames}, Data: features}}
	if err := r.model.Encode(ctx, &sound, &r.heard); err != nil {
		return nil, err
	}
	start := whisper.FirstInputs{
		InputIDs:            whisper.Tensor[int64]{Shape: []int{1, len(r.prompt)}, Data: r.prompt},
		EncoderHiddenStates: r.heard.LastHiddenState,
	}
	if err := r.model.First(ctx, &start, &r.first); err != nil {
		return nil, err
	}

	// The stream carries the caches that grow. Those of the sound are the same inputs in every step.
	var state whisper.NextState
	step := whisper.NextStepInputs{InputIDs: whisper.Tensor[int64]{Shape: []int{1, 1}, Data: make([]int64, 1)}}
	passCaches(&r.first, &state)
	passCaches(&r.first, &step)
	stream := r.model.NewNextStream()
	if err := stream.SetState(&state); err != nil {
		return nil, err
	}

	var tokens []int64
	token := likeliest(r.first.Logits.Data, slices.Concat(r.Suppressed, r.SuppressedFirst))
	for token != r.end {
		tokens = append(tokens, token)
		if len(r.prompt)+len(tokens) >= r.MaxLength {
			break
		}
		step.InputIDs.Data[0] = token
		if err := stream.Step(ctx, &step, &r.next); err != nil {
			return nil, err
		}
		token = likeliest(r.next.Logits.Data, r.Suppressed)
	}
	return tokens, nil
}

// passCaches sets each field PastKeyValuesX of a struct to the output PresentX. It goes by name so
// that it serves a Whisper with any number of layers; with one model in hand, assign the fields.
func passCaches[T any](from *whisper.FirstOutputs, to *T) {
	for field, value := range reflect.ValueOf(to).Elem().Fields() {
		if cache, ok := strings.CutPrefix(field.Name, "PastKeyValues"); ok {
			value.Set(reflect.ValueOf(from).Elem().FieldByName("Present" + cache))
		}
	}
}

// likeliest returns the token with the greatest logit, after it has ruled some out.
func likeliest(logits []float32, suppressed []int) int64 {
	for _, token := range suppressed {
		if 0 <= token && token < len(logits) {
			logits[token] = float32(math.Inf(-1))
		}
	}
	return int64(max(slices.Index(logits, slices.Max(logits)), 0))
}
