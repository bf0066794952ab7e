package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/gopxl/beep/v2"
	"github.com/gopxl/beep/v2/wav"
)

// readWAV returns the samples of a file at the model's rate, with its channels mixed.
func readWAV(path string) ([]float64, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, format, err := wav.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if format.SampleRate <= 0 {
		return nil, fmt.Errorf("%s has %d samples a second", path, format.SampleRate)
	}
	var sound beep.Streamer = file
	if format.SampleRate != sampleRate {
		const quality = 6
		sound = beep.Resample(quality, format.SampleRate, sampleRate, file)
	}
	var samples []float64
	block := make([][2]float64, sampleRate)
	for n, _ := sound.Stream(block); n > 0; n, _ = sound.Stream(block) {
		for _, channels := range block[:n] {
			samples = append(samples, (channels[0]+channels[1])/2)
		}
	}
	return samples, sound.Err()
}
