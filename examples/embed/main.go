// Command embed ranks the lines of its standard input by how close they are in meaning to a query.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
)

//go:generate go tool onnxc compile minilm.onnx -o minilm

func main() {
	log.SetFlags(0)
	tokenizerPath := flag.String("tokenizer", "tokenizer.json", "the model's tokenizer `file`")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Print("usage: embed [-tokenizer FILE] QUERY < SENTENCES")
		os.Exit(2)
	}
	matches, err := rank(context.Background(), *tokenizerPath, flag.Arg(0), os.Stdin)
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
func rank(ctx context.Context, tokenizerPath, query string, sentences io.Reader) (matches []match, err error) {
	e, err := newEmbedder(tokenizerPath)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.model.Close()) }()
	target, err := e.embed(ctx, query)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(sentences)
	for lines.Scan() {
		m := match{sentence: strings.TrimSpace(lines.Text())}
		if m.sentence == "" {
			continue
		}
		vector, err := e.embed(ctx, m.sentence)
		if err != nil {
			return nil, err
		}
		m.similarity = dot(target, vector)
		matches = append(matches, m)
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.similarity, a.similarity) })
	return matches, lines.Err()
}
