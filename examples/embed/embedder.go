package main

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/sugarme/tokenizer"
	"github.com/sugarme/tokenizer/pretrained"

	"example.com/embed/minilm"
)

// maxTokens is the longest text that the model was trained on.
const maxTokens = 256

type embedder struct {
	tokenizer *tokenizer.Tokenizer
	model     *minilm.Model
	out       minilm.Outputs // reused from run to run
}

func newEmbedder(tokenizerPath string) (*embedder, error) {
	words, err := pretrained.FromFile(tokenizerPath)
	if err != nil {
		return nil, fmt.Errorf("reading the tokenizer: %w", err)
	}
	// The compiled model takes any length, so nothing needs padding.
	words.WithPadding(nil)
	words.WithTruncation(nil)
	model, err := minilm.New()
	return &embedder{tokenizer: words, model: model}, err
}

// embed returns the mean of the vectors of a text's tokens, scaled to length 1.
func (e *embedder) embed(ctx context.Context, text string) ([]float64, error) {
	encoding, err := e.tokenizer.EncodeSingle(text, true)
	if err != nil {
		return nil, err
	}
	ids := encoding.Ids
	if len(ids) > maxTokens {
		ids = slices.Delete(ids, maxTokens-1, len(ids)-1) // the last token closes the text
	}
	shape := []int{1, len(ids)}
	var in minilm.Inputs
	in.InputIDs.Shape = shape
	for _, id := range ids {
		in.InputIDs.Data = append(in.InputIDs.Data, int64(id))
	}
	in.AttentionMask = minilm.Tensor[int64]{Shape: shape, Data: slices.Repeat([]int64{1}, len(ids))}
	// Only some exports of this model have token types. With one file in hand, name the field directly.
	if types := reflect.ValueOf(&in).Elem().FieldByName("TokenTypeIDs"); types.IsValid() {
		types.Set(reflect.ValueOf(minilm.Tensor[int64]{Shape: shape, Data: make([]int64, len(ids))}))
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
