package main

import (
	"flag"
	"path/filepath"
	"slices"
	"testing"

	"example.com/sound"
)

var samples = flag.String("samples", "", "a folder with denoised.wav, which is mostly speech")

func TestFindsSpeechBetweenSilences(t *testing.T) {
	if *samples == "" {
		t.Skip("this test needs -samples")
	}
	speech, err := sound.Read(filepath.Join(*samples, "denoised.wav"), sampleRate)
	if err != nil {
		t.Fatal(err)
	}
	silence := make([]float64, 3*sampleRate)
	signal := slices.Concat(silence, speech, silence)
	probabilities, err := listen(t.Context(), signal)
	if err != nil {
		t.Fatal(err)
	}
	total := 0
	for _, s := range segments(probabilities, len(signal)) {
		total += s.end - s.start
		if s.start < len(silence)-chunkSize || s.end > len(silence)+len(speech)+minSpeech {
			t.Errorf("%v reaches into the silence", s)
		}
	}
	if total < len(speech)/2 {
		t.Errorf("found %d samples of speech among %d", total, len(speech))
	}
}

func TestSegmentsBridgePausesAndDropBlips(t *testing.T) {
	chunks := func(p float32, n int) []float32 { return slices.Repeat([]float32{p}, n) }
	probabilities := slices.Concat(chunks(0.4, 2), chunks(0.9, 4), chunks(0, 2), chunks(0.9, 4), chunks(0.4, 1), chunks(0, 9), chunks(0.9, 2))
	got, want := segments(probabilities, len(probabilities)*chunkSize), []segment{{2 * chunkSize, 13 * chunkSize}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
