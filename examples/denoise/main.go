// Command denoise removes the noise from speech in a WAV file.
package main

import (
	"context"
	"errors"
	"log"
	"math"
	"os"

	"gonum.org/v1/gonum/dsp/fourier"

	"example.com/denoise/gtcrn"
	"example.com/sound"
)

//go:generate go tool onnxc compile gtcrn.onnx -o gtcrn --state conv_cache=conv_cache_out --state tra_cache=tra_cache_out --state inter_cache=inter_cache_out

const (
	sampleRate = 16000
	frameSize  = 512
	hop        = frameSize / 2
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Print("usage: denoise NOISY.wav CLEAN.wav")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(from, to string) error {
	noisy, err := sound.Read(from, sampleRate)
	if err != nil {
		return err
	}
	model, err := gtcrn.New()
	if err != nil {
		return err
	}
	clean, err := denoise(context.Background(), model.NewStream(), noisy)
	if err := errors.Join(err, model.Close()); err != nil {
		return err
	}
	return sound.Write(to, clean, sampleRate)
}

// denoise passes the spectrum of each frame through the model, and adds up the frames again.
// Frames are centred on multiples of hop, so that every sample lies in two.
func denoise(ctx context.Context, stream *gtcrn.Stream, noisy []float64) ([]float64, error) {
	var window [frameSize]float64 // the root of a Hann window: it is applied twice
	for i := range window {
		window[i] = math.Sin(math.Pi * float64(i) / frameSize)
	}
	fft := fourier.NewFFT(frameSize)
	frame, spectrum := make([]float64, frameSize), make([]complex128, frameSize/2+1)
	clean := make([]float64, len(noisy))

	var in gtcrn.StepInputs
	var out gtcrn.StepOutputs
	in.Mix.Data = make([]float32, 2*len(spectrum))
	for start := -hop; start < len(noisy) && len(noisy) > 0; start += hop {
		for i, weight := range window {
			frame[i] = weight * noisy[mirror(start+i, len(noisy))]
		}
		for i, c := range fft.Coefficients(spectrum, frame) {
			in.Mix.Data[2*i], in.Mix.Data[2*i+1] = float32(real(c)), float32(imag(c))
		}
		if err := stream.Step(ctx, &in, &out); err != nil {
			return nil, err
		}
		for i := range spectrum {
			spectrum[i] = complex128(complex(out.Enh.Data[2*i], out.Enh.Data[2*i+1]))
		}
		for i, v := range fft.Sequence(frame, spectrum) {
			if at := start + i; at >= 0 && at < len(clean) {
				clean[at] += v * window[i] / frameSize
			}
		}
	}
	return clean, nil
}

// mirror reflects a position at the ends of a signal.
func mirror(at, length int) int {
	period := max(2*length-2, 1)
	at = max(at, -at) % period
	return min(at, period-at)
}
