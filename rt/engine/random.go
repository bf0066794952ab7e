package engine

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/onnxc/onnxc/rt/kernels"
)

// RunCounter numbers the runs of a model that were given no source of random numbers.
type RunCounter struct{ runs atomic.Uint64 }

// FeedRandomness gives the run, as input i, what its random numbers are a function of. It
// takes one number from source, which may be nil.
func FeedRandomness(f *Frame, i int, source rand.Source, counter *RunCounter) {
	if source != nil {
		f.randomness = [2]uint64{source.Uint64(), 0}
	} else {
		f.randomness = [2]uint64{rand.Uint64(), counter.runs.Add(1)}
	}
	Feed(f, i, kernels.Tensor[uint64]{Data: f.randomness[:]})
}
