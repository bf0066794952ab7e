package mistakes

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"harness/positions"
	"harness/pyramid"
	"harness/swap"
)

func zeros(shape ...int) (t struct {
	Shape []int
	Data  []float32
}) {
	count := 1
	for _, size := range shape {
		count *= size
	}
	t.Shape, t.Data = shape, make([]float32, count)
	return t
}

func isMistake(err error) bool {
	var mistake interface{ InvalidInput() bool }
	return errors.As(err, &mistake) && mistake.InvalidInput()
}

func says(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !isMistake(err) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a mistake with %q", err, part)
		}
	}
}

func TestMessages(t *testing.T) {
	text, _ := positions.New()
	err := text.Run(t.Context(), &positions.Inputs{X: zeros(1, 600), Mask: zeros(1, 3)}, &positions.Outputs{})
	says(t, err, "sequence is 600, at most 512", `input shapes: "x" [1, 600], "mask" [1, 3]`)
	says(t, text.Run(t.Context(), &positions.Inputs{X: zeros(1, 5)}, &positions.Outputs{}), `input "mask" is not set`)

	picture, _ := pyramid.New()
	err = picture.Run(t.Context(), &pyramid.Inputs{X: zeros(1, 1, 100, 64)}, &pyramid.Outputs{})
	says(t, err, "height must be a multiple of 32, not 100")
	if strings.Contains(err.Error(), "width") {
		t.Errorf("%v blames a size that is right", err)
	}
	says(t, picture.Run(t.Context(), &pyramid.Inputs{}, &pyramid.Outputs{}), `input "x": it is not set`)

	pair, _ := swap.New()
	says(t, pair.Run(t.Context(), &swap.Inputs{A: zeros(2, 3)}, &swap.Outputs{}), `"b"`, "is not set")
}

// held is a context that keeps its run under way, at the first look, until it is let go.
type held struct {
	context.Context
	once             sync.Once
	entered, release chan struct{}
}

func (h *held) Err() error {
	h.once.Do(func() {
		close(h.entered)
		<-h.release
	})
	return nil
}

func TestMaxRuns(t *testing.T) {
	_, err := swap.New(swap.WithMaxRuns(-1))
	says(t, err, "WithMaxRuns")

	m, _ := swap.New(swap.WithMaxRuns(2))
	results := make(chan error)
	run := func(ctx context.Context) error {
		return m.Run(ctx, &swap.Inputs{A: zeros(2, 3), B: zeros(2, 3)}, &swap.Outputs{})
	}
	release := make(chan struct{})
	for range 2 {
		ctx := &held{Context: t.Context(), entered: make(chan struct{}), release: release}
		go func() { results <- run(ctx) }()
		<-ctx.entered
	}
	go func() { results <- run(t.Context()) }()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := run(ended); !errors.Is(err, context.Canceled) || isMistake(err) || !strings.Contains(err.Error(), "waited") {
		t.Errorf("a run beyond the limit gave %v", err)
	}
	close(release)
	for range 3 {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	for range 3 {
		says(t, m.Run(t.Context(), &swap.Inputs{A: zeros(6)}, &swap.Outputs{}), "shape is [6]") // a failure gives up its turn
	}
	m.Close()
	for range 3 {
		if err := run(t.Context()); !errors.Is(err, swap.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}
