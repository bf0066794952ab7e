// Command transcribe prints what is said in a WAV file.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"example.com/sound"
	"example.com/transcribe/words"
)

//go:generate go tool onnxc compile encode=encoder_model.onnx first=decoder_model.onnx next=decoder_with_past_model.onnx -o whisper --state next:past_key_values.*.decoder.*=present.*.decoder.* --last first:logits
//go:generate go tool onnxc tokenizer tokenizer.json -o words

func main() {
	log.SetFlags(0)
	dir := flag.String("config", ".", "the `folder` with the model's JSON files")
	language := flag.String("language", "en", "the `code` of the language that is spoken")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Print("usage: transcribe [-config FOLDER] [-language CODE] SPEECH.wav")
		os.Exit(2)
	}
	if err := transcribe(context.Background(), *dir, *language, flag.Arg(0), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// transcribe writes a line for each stretch of the file that the model hears at once.
func transcribe(ctx context.Context, dir, language, path string, w io.Writer) (err error) {
	c, err := readConfig(dir)
	if err != nil {
		return err
	}
	samples, err := sound.Read(path, sampleRate)
	if err != nil {
		return err
	}
	if len(samples) == 0 {
		return fmt.Errorf("%s holds no sound", path)
	}
	r, err := newRecogniser(c, language)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.model.Close()) }()
	for stretch := range slices.Chunk(samples, c.Frames*hopSize) {
		tokens, err := r.listen(ctx, logMel(stretch, c.Bands, c.Frames))
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(w, strings.TrimSpace(words.Decode(tokens))); err != nil {
			return err
		}
	}
	return nil
}
