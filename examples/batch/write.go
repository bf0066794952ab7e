package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
)

func init() {
	register.DoFn3x1[context.Context, []byte, func(*string) bool, error](&fileWriter{})
	register.Iter1[string]()
	register.Function5x1(requireScores)
	register.Emitter1[[]byte]()
}

// requireScores passes its impulse on if any row was scored. If none was, the input is not what the job takes.
func requireScores(ctx context.Context, impulse []byte, nextScore, nextReject func(*string) bool, pass func([]byte)) error {
	var line string
	rejected, reasons := 0, map[string]int{}
	const mostReasons = 100
	for ; nextReject(&line); rejected++ {
		if reason, _, _ := strings.Cut(line, "\t"); len(reasons) < mostReasons || reasons[reason] > 0 {
			reasons[reason]++
		}
	}
	commonest := "the input is empty"
	if rejected > 0 {
		commonest = slices.MaxFunc(slices.Sorted(maps.Keys(reasons)), func(a, b string) int { return reasons[a] - reasons[b] })
	}
	if !nextScore(&line) {
		return fmt.Errorf("no row can be read: %s", commonest)
	}
	if rejected > 0 {
		log.Warnf(ctx, "lines rejected: %d, most often because %s", rejected, commonest)
	}
	pass(impulse)
	return nil
}

// writeWhole replaces a file with some lines, all at once, when an impulse comes. Beam's textio.Write would
// leave half a file after a failure, and an earlier job's file when there are no lines.
func writeWhole(scope beam.Scope, name string, impulse, lines beam.PCollection) {
	beam.ParDo0(scope, &fileWriter{Name: name}, impulse, beam.SideInput{Input: lines})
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
