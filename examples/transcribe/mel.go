package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
)

// Every Whisper hears frames of 25 ms, 10 ms apart.
const (
	sampleRate = 16000
	frameSize  = 400
	hopSize    = 160
)

// logMel returns Whisper's features, [bands, frames], of samples that are followed by silence.
func logMel(samples []float64, bands, frames int) []float32 {
	signal := make([]float64, frames*hopSize)
	copy(signal, samples)
	fft, filters := fourier.NewFFT(frameSize), melFilters(bands)
	frame, spectrum := make([]float64, frameSize), make([]complex128, frameSize/2+1)
	levels := make([]float64, bands*frames)
	for t := range frames {
		for i := range frame {
			hann := 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/frameSize)
			frame[i] = hann * signal[mirror(t*hopSize+i-frameSize/2, len(signal))]
		}
		fft.Coefficients(spectrum, frame)
		for band, filter := range filters {
			power := 0.0
			for bin, z := range spectrum {
				power += filter[bin] * (real(z)*real(z) + imag(z)*imag(z))
			}
			levels[band*frames+t] = math.Log10(max(power, 1e-10))
		}
	}
	floor := slices.Max(levels) - 8 // 80 dB below the peak
	features := make([]float32, len(levels))
	for i, level := range levels {
		features[i] = float32((max(level, floor) + 4) / 4)
	}
	return features
}

// mirror reflects an index that lies beyond either end of n samples.
func mirror(i, n int) int {
	if i >= n {
		i = 2*(n-1) - i
	}
	return max(i, -i)
}

// Slaney's mel scale is linear up to a knee, and logarithmic above it.
const (
	kneeHertz = 1000.0
	kneeMel   = 15.0
)

var logStep = math.Log(6.4) / 27

func melToHertz(mel float64) float64 {
	if mel < kneeMel {
		return mel * kneeHertz / kneeMel
	}
	return kneeHertz * math.Exp(logStep*(mel-kneeMel))
}

// melFilters returns a triangle of unit area over the spectrum's bins for each band.
func melFilters(bands int) [][]float64 {
	top := kneeMel + math.Log(sampleRate/2/kneeHertz)/logStep
	corner := func(i int) float64 { return melToHertz(top * float64(i) / float64(bands+1)) }
	filters := make([][]float64, bands)
	for band := range filters {
		low, peak, high := corner(band), corner(band+1), corner(band+2)
		for bin := range frameSize/2 + 1 {
			hertz := float64(bin) * sampleRate / frameSize
			height := max(min((hertz-low)/(peak-low), (high-hertz)/(high-peak)), 0)
			filters[band] = append(filters[band], height*2/(high-low))
		}
	}
	return filters
}
