package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/onnxc/onnxc/examples/digits/digitnet"
)

const (
	pixels  = 8 * 8
	darkest = 16 // in the file; the model takes 1
	digits  = 10
)

func init() {
	register.DoFn4x1[context.Context, string, func(string), func(string), error](&scorer{})
	register.Emitter1[string]()
}

// sharedModel serves all the scorers of a worker process, and lives as long as it does.
// The runner keeps the cores busy with bundles, so each run takes one thread.
var sharedModel = sync.OnceValues(func() (*digitnet.Model, error) {
	return digitnet.New(digitnet.WithThreads(1))
})

// scorer is a DoFn that gathers lines into batches and runs the model on each.
// It emits "id,digit,probability", or to its second output a bad line with the reason.
type scorer struct {
	BatchSize int // both are exported, so that Beam sends them to the workers
	Separator rune

	ids []string // of the rows that wait
	in  digitnet.Inputs
	out digitnet.Outputs
}

// StartBundle drops what a failed bundle left behind, as the runner will send it again.
func (s *scorer) StartBundle(_ context.Context, _, _ func(string)) { s.clear() }

func (s *scorer) ProcessElement(ctx context.Context, line string, score, reject func(string)) error {
	id, image, err := parseRow(line, s.Separator)
	switch {
	case errors.Is(err, errBlank):
		return nil
	case errors.Is(err, errOrder): // the other rows would be misread
		return err
	case err != nil:
		reject(fmt.Sprintf("%v\t%s", err, line))
		return nil
	}
	s.ids, s.in.Image.Data = append(s.ids, id), append(s.in.Image.Data, image[:]...)
	if len(s.ids) < s.BatchSize {
		return nil
	}
	return s.flush(ctx, score)
}

// FinishBundle scores the last, short batch.
func (s *scorer) FinishBundle(ctx context.Context, score, _ func(string)) error {
	return s.flush(ctx, score)
}

func (s *scorer) flush(ctx context.Context, score func(string)) error {
	if len(s.ids) == 0 {
		return nil
	}
	model, err := sharedModel()
	if err != nil {
		return err
	}
	if err := model.Run(ctx, &s.in, &s.out); err != nil {
		return err
	}
	for i, id := range s.ids {
		probabilities := s.out.Probabilities.Data[i*digits:][:digits]
		best := slices.Max(probabilities)
		score(formatRow(id, strconv.Itoa(slices.Index(probabilities, best)), fmt.Sprintf("%.4f", best)))
	}
	s.clear()
	return nil
}

func (s *scorer) clear() { s.ids, s.in.Image.Data = s.ids[:0], s.in.Image.Data[:0] }
