package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
)

func init() {
	register.DoFn3x1[context.Context, []byte, func(*string) bool, error](&fileWriter{})
	register.Iter1[string]()
}

// writeWhole replaces a file with some lines, all at once. Beam's textio.Write would leave
// half a file after a failure, and an earlier job's file when there are no lines.
func writeWhole(scope beam.Scope, name string, lines beam.PCollection) {
	beam.ParDo0(scope, &fileWriter{Name: name}, beam.Impulse(scope), beam.SideInput{Input: lines})
}

type fileWriter struct {
	Name string
}

func (w *fileWriter) ProcessElement(ctx context.Context, _ []byte, next func(*string) bool) (err error) {
	files, err := filesystem.New(ctx, w.Name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.Close()) }()
	partial := w.Name + ".partial-" + rand.Text() // a runner may make two attempts at once
	file, err := files.OpenWrite(ctx, partial)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	var line string
	for next(&line) {
		_, _ = buffer.WriteString(line + "\n") // Flush reports any error
	}
	if err := errors.Join(buffer.Flush(), file.Close()); err != nil {
		return err
	}
	return filesystem.Rename(ctx, files, partial, w.Name)
}
