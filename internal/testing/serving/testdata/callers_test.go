package serving

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"serving/lstm"
	"serving/plainlstm"
	"serving/plainminilm"
)

func BenchmarkGoroutines(b *testing.B) {
	const count, steps = 64, 50
	m := open(b, lstm.New)
	streams, in, out := generate(count, func(int) *lstm.Stream { return m.NewStream() }), generate(count, lstmFrame), make([]lstm.StepOutputs, count)
	compare(b, "StepAll", func() {
		for range steps {
			must(b, m.StepAll(b.Context(), streams, in, out))
		}
	}, "goroutines", func() {
		var group sync.WaitGroup
		for i, s := range streams {
			group.Go(func() {
				for range steps {
					if err := s.Step(b.Context(), &in[i], &out[i]); err != nil {
						b.Error(err)
					}
				}
			})
		}
		group.Wait()
	})
}

func repeatSteps[I, O any](b *testing.B, s stream[I, O], in *I, out *O) func() {
	return func() {
		for range 100 {
			must(b, s.Step(b.Context(), in, out))
		}
	}
}

func BenchmarkLoneCaller(b *testing.B) {
	with, without := open(b, lstm.New, lstm.WithThreads(1)), open(b, plainlstm.New, plainlstm.WithThreads(1))
	compare(b, "batch", repeatSteps(b, with.NewStream(), &lstm.StepInputs{Frame: noise(0, 1, 1, 257)}, new(lstm.StepOutputs)),
		"plain", repeatSteps(b, without.NewStream(), &plainlstm.StepInputs{Frame: noise(0, 1, 1, 257)}, new(plainlstm.StepOutputs)))
}

// BenchmarkRequest times a loopback request beside 16 busy callers. It compares their work with that of a Model
// and a caller for each processor, which never yield.
func BenchmarkRequest(b *testing.B) {
	const callers, runs = 16, 64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	newModel := func(int) *plainminilm.Model { return open(b, plainminilm.New, plainminilm.WithThreads(1)) }
	own, shared := generate(runtime.GOMAXPROCS(0), newModel), open(b, plainminilm.New)
	in, out := plainminilm.Inputs{InputIDs: tokens(0, 128), AttentionMask: row(128, 1, 0)}, make([]plainminilm.Outputs, max(callers, len(own)))
	var left atomic.Int64
	start := func(models []*plainminilm.Model) *sync.WaitGroup {
		var group sync.WaitGroup
		left.Store(int64(runs * len(own)))
		for i, m := range models {
			group.Go(func() {
				for left.Add(-1) >= 0 {
					if err := m.Run(b.Context(), &in, &out[i]); err != nil {
						b.Error(err)
					}
				}
			})
		}
		return &group
	}
	var requests []time.Duration
	compare(b, "selfish", func() { start(own).Wait() }, "yielding", func() {
		defer start(generate(callers, func(int) *plainminilm.Model { return shared })).Wait()
		for left.Load() > 0 {
			time.Sleep(20 * time.Millisecond)
			requests = append(requests, timed(func() {
				response, err := server.Client().Get(server.URL)
				must(b, err)
				_, err = io.Copy(io.Discard, response.Body)
				must(b, errors.Join(err, response.Body.Close()))
			}))
		}
	})
	reportTime(b, "request", median(requests))
}
