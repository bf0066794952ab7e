package main

import (
	"context"
	"math"
	"reflect"
	"slices"

	"example.com/embed/minilm"
	"example.com/embed/words"
)

// maxTokens is the longest text that the model was trained on.
const maxTokens = 256

type embedder struct {
	model *minilm.Model
	out   minilm.Outputs // reused from run to run
}

func newEmbedder() (*embedder, error) {
	model, err := minilm.New()
	return &embedder{model: model}, err
}

// embed returns the mean of the vectors of a text's tokens, scaled to length 1.
func (e *embedder) embed(ctx context.Context, text string) ([]float64, error) {
	tokens := words.Encode(text, maxTokens) // the compiled model takes any length, so nothing needs padding
	shape := []int{1, len(tokens.IDs)}
	var in minilm.Inputs
	in.InputIDs = minilm.Tensor[int64]{Shape: shape, Data: tokens.IDs}
	in.AttentionMask = minilm.Tensor[int64]{Shape: shape, Data: slices.Repeat([]int64{1}, len(tokens.IDs))}
	// Only some exports of this model have token types. With one file in hand, name the field directly.
	if types := reflect.ValueOf(&in).Elem().FieldByName("TokenTypeIDs"); types.IsValid() {
		types.Set(reflect.ValueOf(minilm.Tensor[int64]{Shape: shape, Data: tokens.TypeIDs}))
	}
	if err := e.model.Run(ctx, &in, &e.out); err != nil {
		return nil, err
	}
	states := e.out.LastHiddenState
	vector := make([]float64, states.Shape[2])
	for i, v := range states.Data {
		vector[i%len(vector)] += float64(v)
	}
	length := math.Sqrt(dot(vector, vector))
	for i := range vector {
		vector[i] /= length
	}
	return vector, nil
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
