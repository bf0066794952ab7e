// Command vad prints the start and end, in seconds, of each stretch of speech in a WAV file.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"example.com/sound"
	"example.com/vad/silero"
)

//go:generate go tool onnxc compile silero_vad.onnx -o silero --const sr=16000 --shape input=1,576 --shape state=2,1,128 --state state=stateN

const (
	sampleRate = 16000
	chunkSize  = 512 // new samples in a step
	overlap    = 64  // samples repeated from the step before

	speechAbove  = 0.5 // probabilities that start and end speech
	silenceBelow = 0.35
	minPause     = sampleRate / 10
	minSpeech    = sampleRate / 4
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Print("usage: vad SPEECH.wav")
		os.Exit(2)
	}
	samples, err := sound.Read(os.Args[1], sampleRate)
	if err != nil {
		log.Fatal(err)
	}
	probabilities, err := listen(context.Background(), samples)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range segments(probabilities, len(samples)) {
		fmt.Printf("%.2f\t%.2f\n", float64(s.start)/sampleRate, float64(s.end)/sampleRate)
	}
}

// listen returns the probability of speech in each chunk of samples.
func listen(ctx context.Context, samples []float64) (probabilities []float32, err error) {
	model, err := silero.New()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, model.Close()) }()
	stream := model.NewStream()
	window := make([]float32, overlap+chunkSize)
	var in silero.StepInputs
	var out silero.StepOutputs
	in.Input.Data = window
	for chunk := range slices.Chunk(samples, chunkSize) {
		copy(window, window[chunkSize:])
		clear(window[overlap:])
		for i, v := range chunk {
			window[overlap+i] = float32(v)
		}
		if err := stream.Step(ctx, &in, &out); err != nil {
			return nil, err
		}
		probabilities = append(probabilities, out.Output.Data[0])
	}
	return probabilities, nil
}

// segment is a range of samples.
type segment struct{ start, end int }

// segments joins chunks of speech across short pauses, and drops what is still short.
func segments(probabilities []float32, length int) []segment {
	var found []segment
	speaking := false
	for i, p := range probabilities {
		speaking = p >= speechAbove || speaking && p >= silenceBelow
		if !speaking {
			continue
		}
		if start := i * chunkSize; len(found) == 0 || start-found[len(found)-1].end >= minPause {
			found = append(found, segment{start: start})
		}
		found[len(found)-1].end = min((i+1)*chunkSize, length)
	}
	return slices.DeleteFunc(found, func(s segment) bool { return s.end-s.start < minSpeech })
}
