package main

import (
	"context"
	"math"
	"reflect"
	"slices"

	"example.com/embed/minilm"
	"example.com/embed/words"
)

const (
	maxTokens = 256 // the longest text that the model was trained on
	batchSize = 64  // the most texts that embed takes
)

type embedder struct {
	model *minilm.Model
	out   [batchSize]minilm.Outputs // reused from run to run
}

func newEmbedder() (*embedder, error) {
	model, err := minilm.New()
	return &embedder{model: model}, err
}

// embed returns a vector of length 1 for each text. The texts share the reading of the weights.
func (e *embedder) embed(ctx context.Context, texts []string) ([][]float64, error) {
	in, out := make([]minilm.Inputs, len(texts)), e.out[:len(texts)]
	for i, text := range texts {
		in[i] = inputsFor(text)
	}
	if err := e.model.RunAll(ctx, in, out); err != nil {
		return nil, err
	}
	vectors := make([][]float64, len(texts))
	for i := range vectors {
		vectors[i] = meanDirection(out[i].LastHiddenState)
	}
	return vectors, nil
}

func inputsFor(text string) minilm.Inputs {
	tokens := words.Encode(text, maxTokens) // each item has its own length, so nothing needs padding
	shape := []int{1, len(tokens.IDs)}
	var in minilm.Inputs
	in.InputIDs = minilm.Tensor[int64]{Shape: shape, Data: tokens.IDs}
	in.AttentionMask = minilm.Tensor[int64]{Shape: shape, Data: slices.Repeat([]int64{1}, len(tokens.IDs))}
	// Only some exports of this model have token types. With one file in hand, name the field directly.
	if types := reflect.ValueOf(&in).Elem().FieldByName("TokenTypeIDs"); types.IsValid() {
		types.Set(reflect.ValueOf(minilm.Tensor[int64]{Shape: shape, Data: tokens.TypeIDs}))
	}
	return in
}

// meanDirection returns the mean of the vectors of a text's tokens, scaled to length 1.
func meanDirection(states minilm.Tensor[float32]) []float64 {
	vector := make([]float64, states.Shape[2])
	for i, v := range states.Data {
		vector[i%len(vector)] += float64(v)
	}
	length := math.Sqrt(dot(vector, vector))
	for i := range vector {
		vector[i] /= length
	}
	return vector
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
