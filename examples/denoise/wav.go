package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/gopxl/beep/v2"
	"github.com/gopxl/beep/v2/wav"
)

// readWAV returns the samples of a file, with its channels mixed.
func readWAV(path string) ([]float64, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	source, format, err := wav.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if format.SampleRate != sampleRate {
		return nil, fmt.Errorf("%s has %d samples a second; resample it to %d", path, format.SampleRate, sampleRate)
	}
	var samples []float64
	var block [4096][2]float64
	for {
		n, _ := source.Stream(block[:])
		if n == 0 {
			return samples, source.Err()
		}
		for _, pair := range block[:n] {
			samples = append(samples, (pair[0]+pair[1])/2)
		}
	}
}

// writeWAV saves one channel of 16-bit samples.
func writeWAV(path string, samples []float64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	source := beep.StreamerFunc(func(block [][2]float64) (int, bool) {
		n := min(len(block), len(samples))
		for i, v := range samples[:n] {
			block[i] = [2]float64{v, v}
		}
		samples = samples[n:]
		return n, n > 0
	})
	return errors.Join(wav.Encode(file, source, beep.Format{SampleRate: sampleRate, NumChannels: 1, Precision: 2}), file.Close())
}
