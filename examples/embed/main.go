// Command embed ranks the lines of its standard input by how close they are in meaning to a query.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
)

//go:generate go tool onnxc compile minilm.onnx -o minilm --batch
//go:generate go tool onnxc tokenizer tokenizer.json -o words

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 1 {
		log.Print("usage: embed QUERY < SENTENCES")
		os.Exit(2)
	}
	matches, err := rank(context.Background(), flag.Arg(0), os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range matches {
		fmt.Printf("%.3f\t%s\n", m.similarity, m.sentence)
	}
}

type match struct {
	sentence   string
	similarity float64 // a cosine
}

// rank returns the sentences, one from each line that is not blank, the closest to the query first.
func rank(ctx context.Context, query string, input io.Reader) (matches []match, err error) {
	sentences, err := readSentences(input)
	if err != nil {
		return nil, err
	}
	e, err := newEmbedder()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.model.Close()) }()
	target, err := e.embed(ctx, []string{query})
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(sentences, batchSize) {
		vectors, err := e.embed(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, vector := range vectors {
			matches = append(matches, match{batch[i], dot(target[0], vector)})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.similarity, a.similarity) })
	return matches, nil
}
