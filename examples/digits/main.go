// Command digits prints the handwritten digit in each PNG or JPEG file that it is given.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/onnxc/onnxc/examples/digits/digitnet"
	"github.com/onnxc/onnxc/examples/digits/recognize"
)

// In a module of your own, this is "go tool onnxc compile ...".
//go:generate go run github.com/onnxc/onnxc/cmd/onnxc compile digits.onnx -o digitnet

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Print("usage: digits IMAGE...")
		os.Exit(2)
	}
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(paths []string) (err error) {
	model, err := digitnet.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, model.Close()) }()
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		guess, err := recognize.File(context.Background(), model, data)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		fmt.Printf("%s: %d (%.0f%%)\n", path, guess.Digit, 100*guess.Probability)
	}
	return nil
}
