package main

import (
	"flag"
	"math"
	"path/filepath"
	"testing"

	"example.com/sound"
)

var (
	samples = flag.String("samples", "", "a folder with noisy.wav, and denoised.wav as the model's authors made it")
	minSNR  = flag.Float64("snr", 55, "the least signal-to-noise ratio against denoised.wav, in dB")
)

func TestMatchesTheAuthorsOutput(t *testing.T) {
	if *samples == "" {
		t.Skip("this test needs -samples")
	}
	output := filepath.Join(t.TempDir(), "clean.wav")
	if err := run(filepath.Join(*samples, "noisy.wav"), output); err != nil {
		t.Fatal(err)
	}
	got, err := sound.Read(output, sampleRate)
	if err != nil {
		t.Fatal(err)
	}
	want, err := sound.Read(filepath.Join(*samples, "denoised.wav"), sampleRate)
	if err != nil {
		t.Fatal(err)
	}
	if len(got) < len(want) || len(got) >= len(want)+hop { // they drop an incomplete hop at the end
		t.Fatalf("got %d samples, want about %d", len(got), len(want))
	}
	var signal, noise float64
	for i, v := range want {
		signal, noise = signal+v*v, noise+(got[i]-v)*(got[i]-v)
	}
	snr := 10 * math.Log10(signal/noise)
	t.Logf("SNR %.1f dB", snr)
	if math.IsNaN(snr) || snr < *minSNR {
		t.Errorf("want at least %v dB", *minSNR)
	}
}

func TestKeepsTheLengthOfShortFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "short.wav")
	for _, length := range []int{0, 1, hop + 1} {
		if err := sound.Write(path, make([]float64, length), sampleRate); err != nil {
			t.Fatal(err)
		}
		if err := run(path, path); err != nil {
			t.Fatal(err)
		}
		if got, err := sound.Read(path, sampleRate); err != nil || len(got) != length {
			t.Errorf("%d samples became %d, %v", length, len(got), err)
		}
	}
}
