package main

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// This holds for any weights: shared tokens bring texts closer.
func TestRanksBySharedWords(t *testing.T) {
	long := strings.TrimSpace(strings.Repeat("rain falls in spain ", 200))
	sentences := "stock prices rose today\n\nthe dog sat on the mat\n" + long + "\nThe CAT sat on the mat\n"
	matches, err := rank(t.Context(), "the cat sat on the mat", strings.NewReader(sentences))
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

func TestAccentedWordsAreKnown(t *testing.T) {
	matches, err := rank(t.Context(), "resume", strings.NewReader("naïve\nrésumé\n"))
	if err != nil || matches[0].sentence != "résumé" || matches[0].similarity < 1-1e-6 || matches[1].similarity > 0.9999 {
		t.Errorf("got %v, %v", matches, err)
	}
}

func TestReadsFilesAsTheyAreSaved(t *testing.T) {
	for _, file := range []string{"é\nb", "\uFEFFé\r\n\r\nb\r\n", "é\rb\r", "\xFF\xFE\xE9\x00\n\x00b\x00"} {
		if got, err := readSentences(strings.NewReader(file)); err != nil || !slices.Equal(got, []string{"é", "b"}) {
			t.Errorf("%q gave %q, %v", file, got, err)
		}
	}
	for _, file := range []string{"a\n\xE9", "a\nb\x00"} {
		if _, err := readSentences(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), "line 2 is not UTF-8") {
			t.Errorf("%q gave %v", file, err)
		}
	}
}

func TestSentencesOfManyBatchesKeepTheirOwnScores(t *testing.T) {
	pair := []string{"the cat sat", "stock prices rose today and fell again"}
	matches, err := rank(t.Context(), pair[0], strings.NewReader(strings.Repeat(pair[0]+"\n"+pair[1]+"\n", batchSize+1)))
	if err != nil || len(matches) != 2*(batchSize+1) {
		t.Fatalf("got %d matches, %v", len(matches), err)
	}
	for i, m := range matches {
		if isQuery := math.Abs(m.similarity-1) < 1e-6; m.sentence != pair[i/(batchSize+1)] || isQuery != (m.sentence == pair[0]) {
			t.Fatalf("match %d is %v", i, m)
		}
	}
}
