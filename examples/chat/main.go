// Command chat talks with a language model, a line at a time, on a terminal or with many users over TCP.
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
	"net"
	"os"
	"os/signal"
	"strings"

	"example.com/chat/decoder"
)

//go:generate go tool onnxc compile decoder.onnx -o decoder --state past_key_values.*=present.* --last logits --weights external --batch
//go:generate go tool onnxc tokenizer tokenizer.json -o words

func main() {
	log.SetFlags(0)
	weightsPath := flag.String("weights", "decoder/weights.bin", "the `file` of weights that go generate wrote")
	system := flag.String("system", "You are a helpful assistant.", "the system `prompt`")
	temperature := flag.Float64("temperature", 0.7, "how freely to choose; 0 always takes the likeliest token")
	topP := flag.Float64("top-p", 0.9, "choose among the likeliest tokens that together have this `probability`")
	maxTokens := flag.Int("max-tokens", 512, "the longest reply")
	seed := flag.Uint64("seed", rand.Uint64(), "the same seed gives the same replies")
	address := flag.String("listen", "", "talk with whoever connects to this `address`, such as localhost:7000")
	flag.Parse()

	model, err := decoder.New(decoder.WithWeightsFile(*weightsPath))
	if err != nil {
		log.Fatal(err)
	}
	choice := &sampler{temperature: *temperature, topP: *topP, random: rand.New(rand.NewPCG(*seed, 0))}
	c, err := newConversation(context.Background(), model, choice, *system, *maxTokens)
	if err == nil {
		err = meetUsers(c, *address)
	}
	if err := errors.Join(err, model.Close()); err != nil {
		log.Fatal(err)
	}
}

// meetUsers talks on the terminal, where an interrupt ends a reply; or else at an address, where it ends the program.
func meetUsers(c *conversation, address string) error {
	if address == "" {
		return talk(c, os.Stdin, os.Stdout, untilInterrupt)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())
	ctx, stop := untilInterrupt()
	defer stop()
	return serve(ctx, listener, c)
}

func untilInterrupt() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt)
}

// talk answers each line of in, or obeys it if it is /undo or /retry. newContext gives each reply its context.
func talk(c *conversation, in io.Reader, out io.Writer, newContext func() (context.Context, context.CancelFunc)) error {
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
		ctx, stop := newContext()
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
