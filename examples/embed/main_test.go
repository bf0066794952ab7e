package main

import (
	"math"
	"strings"
	"testing"
)

// The vocabulary is a toy, so this holds for any weights: shared tokens bring texts closer.
func TestRanksBySharedWords(t *testing.T) {
	long := strings.TrimSpace(strings.Repeat("rain falls in spain ", 200))
	sentences := "stock prices rose today\n\nthe dog sat on the mat\n" + long + "\nThe CAT sat on the mat\n"
	matches, err := rank(t.Context(), "testdata/tokenizer.json", "the cat sat on the mat", strings.NewReader(sentences))
	if err != nil || len(matches) != 4 {
		t.Fatalf("got %v, %v; want four matches", matches, err)
	}
	if best := matches[0]; best.sentence != "The CAT sat on the mat" || math.Abs(best.similarity-1) > 1e-6 {
		t.Errorf("the best match is %v", best)
	}
	if next := matches[1]; next.sentence != "the dog sat on the mat" || next.similarity > 0.9999 {
		t.Errorf("the second match is %v", next)
	}
}
