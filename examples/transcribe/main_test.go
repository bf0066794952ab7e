package main

import (
	"encoding/json"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/sound"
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
	samples, err := sound.Read(speech, sampleRate)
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

func TestAFileWithoutSoundIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "empty.wav")
	if err := sound.Write(path, nil, sampleRate); err != nil {
		t.Fatal(err)
	}
	if err := transcribe(t.Context(), ".", "en", path, io.Discard); err == nil || !strings.Contains(err.Error(), "holds no sound") {
		t.Errorf("got %v", err)
	}
}
