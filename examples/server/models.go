package main

import (
	"context"
	_ "embed"
	"errors"
	"sync/atomic"

	"github.com/onnxc/onnxc/examples/server/digitnet"
)

//go:generate go run github.com/onnxc/onnxc/cmd/onnxc compile ../digits/digits.onnx -o digitnet --weights swappable --batch

//go:embed digitnet/weights.bin
var builtInWeights []byte

// liveModel is the Model that new requests go to.
type liveModel struct {
	weightsFile string // "" for the built-in weights
	current     atomic.Pointer[digitnet.Model]
}

// load has a Model with the file's present weights take over, and waits for the runs of the one
// before. If the file is refused, that one goes on.
func (l *liveModel) load() error {
	weights := digitnet.WithWeights(builtInWeights)
	if l.weightsFile != "" {
		weights = digitnet.WithWeightsFile(l.weightsFile)
	}
	next, err := digitnet.New(weights)
	if err != nil {
		return err
	}
	if old := l.current.Swap(next); old != nil {
		return old.Close()
	}
	return nil
}

// run returns each digit's probability, and which weights gave them.
func (l *liveModel) run(ctx context.Context, pixels []float32) (probabilities []float32, weights string, err error) {
	var in digitnet.Inputs
	var out digitnet.Outputs
	in.Image.Data = pixels
	for {
		model := l.current.Load()
		err := model.Run(ctx, &in, &out)
		// A Model can be replaced and closed between those two lines. It has then done nothing.
		if !errors.Is(err, digitnet.ErrClosed) || model == l.current.Load() {
			return out.Probabilities.Data, model.WeightsHash(), err
		}
	}
}

func (l *liveModel) close() error { return l.current.Load().Close() }
