package main

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gopxl/beep/v2"
	"github.com/gopxl/beep/v2/generators"
	"github.com/gopxl/beep/v2/wav"
)

var expected = flag.String("expected", "", "a folder with the model's JSON files, speech.wav, and expected.json from testdata/expect.py")

func TestAgreesWithTransformersAndONNXRuntime(t *testing.T) {
	if *expected == "" {
		t.Skip("this test needs -expected")
	}
	var want struct {
		Features []float32 // of the first stretch
		Lines    []string
	}
	data, err := os.ReadFile(filepath.Join(*expected, "expected.json"))
	if err == nil {
		err = json.Unmarshal(data, &want)
	}
	if err != nil {
		t.Fatal(err)
	}
	speech := filepath.Join(*expected, "speech.wav")
	c, err := readConfig(*expected)
	if err != nil {
		t.Fatal(err)
	}
	samples, err := readWAV(speech)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range logMel(samples, c.Bands, c.Frames) {
		if !(math.Abs(float64(got-want.Features[i])) <= 1e-4) {
			t.Fatalf("feature %d is %v, want %v", i, got, want.Features[i])
		}
	}
	var text strings.Builder
	if err := transcribe(t.Context(), *expected, "en", speech, &text); err != nil {
		t.Fatal(err)
	}
	if lines := strings.Join(want.Lines, "\n") + "\n"; text.String() != lines {
		t.Errorf("got\n%swant\n%s", &text, lines)
	}
	t.Log(&text)
	if err := transcribe(t.Context(), *expected, "klingon", speech, &text); err == nil || !strings.Contains(err.Error(), "<|klingon|>") {
		t.Errorf("an unknown language gave %v", err)
	}
}

func TestResamples(t *testing.T) {
	const rate, hertz = 44100, 440
	tone, err := generators.SineTone(rate, hertz)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "tone.wav"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if err := wav.Encode(file, beep.Take(rate, tone), beep.Format{SampleRate: rate, NumChannels: 2, Precision: 2}); err != nil {
		t.Fatal(err)
	}
	samples, err := readWAV(file.Name())
	if err != nil || len(samples) != sampleRate {
		t.Fatalf("got %d samples, %v", len(samples), err)
	}
	for i := 100; i < len(samples)-100; i++ {
		if want := math.Sin(2 * math.Pi * hertz * float64(i) / sampleRate); math.Abs(samples[i]-want) > 1e-3 {
			t.Fatalf("sample %d is %v, want %v", i, samples[i], want)
		}
	}
}
