// Command chat talks with a language model, a line at a time.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"

	"example.com/chat/decoder"
)

//go:generate go tool onnxc compile decoder.onnx -o decoder --state past_key_values.*=present.* --last logits --weights external
//go:generate go tool onnxc tokenizer tokenizer.json -o words

func main() {
	log.SetFlags(0)
	weightsPath := flag.String("weights", "decoder/weights.bin", "the `file` of weights that go generate wrote")
	system := flag.String("system", "You are a helpful assistant.", "the system `prompt`")
	temperature := flag.Float64("temperature", 0.7, "how freely to choose; 0 always takes the likeliest token")
	topP := flag.Float64("top-p", 0.9, "choose among the likeliest tokens that together have this `probability`")
	maxTokens := flag.Int("max-tokens", 512, "the longest reply")
	seed := flag.Uint64("seed", rand.Uint64(), "the same seed gives the same replies")
	flag.Parse()

	model, err := decoder.New(decoder.WithWeightsFile(*weightsPath))
	if err != nil {
		log.Fatal(err)
	}
	choice := &sampler{temperature: *temperature, topP: *topP, random: rand.New(rand.NewPCG(*seed, 0))}
	c, err := newConversation(context.Background(), model, choice, *system, *maxTokens)
	if err == nil {
		err = talk(c, os.Stdin, os.Stdout)
	}
	if err := errors.Join(err, model.Close()); err != nil {
		log.Fatal(err)
	}
}

// talk answers each line of in, or obeys it if it is /undo or /retry.
func talk(c *conversation, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		if line == "/undo" || line == "/retry" {
			question, err := c.undo()
			if errors.Is(err, errNothingToUndo) {
				log.Print(err)
				continue
			} else if err != nil {
				return err
			}
			if line == "/undo" {
				continue
			}
			line = question
		}
		if line == "" {
			continue
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err := c.ask(ctx, line, out)
		stop()
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
		if _, err := fmt.Fprintln(out); err != nil {
			return err
		}
	}
	return lines.Err()
}
