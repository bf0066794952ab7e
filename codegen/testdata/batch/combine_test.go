package batch

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"harness/talker"
	"harness/wanderer"
)

// converse takes steps until the Model is closed, and compares each with that of a stream that is alone.
func converse(t *testing.T, seed int, stream, twin *talker.Stream, stepped func()) {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	var got, want talker.StepOutputs
	for {
		in := talking(random.IntN(99), []int{1, 1, 1, 2, 5, 40}[random.IntN(6)])
		ctx, cancel := context.WithCancel(t.Context())
		var allowed error
		switch random.IntN(8) {
		case 0:
			in.Pick.Data[0], allowed = 9999, talker.ErrInput
		case 1:
			time.AfterFunc(time.Duration(random.IntN(500))*time.Microsecond, cancel)
			allowed = context.Canceled
		case 2:
			keep := stream.Len() / 3
			if err := errors.Join(stream.Truncate(keep), twin.Truncate(keep)); err != nil {
				t.Error(err)
			}
		}
		err := stream.Step(ctx, &in, &got)
		cancel()
		switch {
		case errors.Is(err, talker.ErrClosed):
			return
		case err == nil:
			if err := twin.Step(t.Context(), &in, &want); err != nil {
				t.Error(err)
			}
			alike(t, got.Y, want.Y)
		case !errors.Is(err, allowed):
			t.Errorf("caller %d: %v", seed, err)
		}
		if stream.Len() != twin.Len() {
			t.Errorf("caller %d has %d positions, want %d", seed, stream.Len(), twin.Len())
		}
		stepped()
	}
}

func TestEachCallerGetsItsOwnAnswer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	lone := open(talker.New(talker.WithMaxBatch(1)))(t)
	for _, c := range []struct{ processors, threads, maxBatch int }{{1, 0, 0}, {2, 0, 0}, {4, 1, 0}, {4, 0, 3}} {
		runtime.GOMAXPROCS(c.processors)
		m := open(talker.New(talker.WithThreads(c.threads), talker.WithMaxBatch(c.maxBatch)))(t)
		var steps atomic.Int32
		var callers sync.WaitGroup
		for seed := range 24 {
			callers.Go(func() {
				converse(t, seed, m.NewStream(), lone.NewStream(), func() {
					if steps.Add(1) == 400 {
						if err := m.Close(); err != nil {
							t.Error(err)
						}
					}
				})
			})
		}
		callers.Wait()
	}
}

func TestAnEndlessRunKeepsNoOtherWaiting(t *testing.T) {
	m := open(wanderer.New(wanderer.WithThreads(1)))(t)
	ctx, cancel := context.WithCancel(t.Context())
	var endless, others sync.WaitGroup
	for i := range 2 {
		endless.Go(func() {
			in := wandering(i, 1)
			in.Turns.Data[0] = math.MaxInt64
			if err := m.Run(ctx, &in, new(wanderer.Outputs)); !errors.Is(err, context.Canceled) {
				t.Errorf("an endless run: %v", err)
			}
		})
	}
	lone := open(wanderer.New())(t)
	for i := range 8 {
		others.Go(func() {
			in := wandering(i, 2)
			var got, want wanderer.Outputs
			for range 10 {
				if err := errors.Join(m.Run(t.Context(), &in, &got), lone.Run(t.Context(), &in, &want)); err != nil {
					t.Error(err)
				}
				alike(t, got.Y, want.Y)
			}
		})
	}
	others.Wait()
	cancel()
	endless.Wait()
}
