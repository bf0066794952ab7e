package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testfolder"
)

// Refusal is the compiler's reason for not taking a model.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// Test is a test folder whose model is in a workspace.
type Test struct {
	*Package
	Sets      []testfolder.DataSet
	Tolerance testfolder.Tolerance
}

// AddFolder compiles a test folder's model. An input that declares no rank takes that of
// the first data set. If the compiler does not take the model, the error is a Refusal.
func (w *Workspace) AddFolder(folder testfolder.Folder, options compile.Options) (t *Test, err error) {
	defer compile.Recover(&err)
	model, err := onnx.Load(folder.Model)
	if err != nil {
		return nil, Refusal{err}
	}
	t = &Test{}
	sets, dataErr := folder.DataSets(model.Graph)
	if dataErr == nil {
		options = WithRanks(options, model.Graph, sets[0].Inputs)
	}
	t.Package, err = w.Add(model, options)
	if err != nil {
		// A package with an error was compiled, but could not be written.
		if internal := new(compile.InternalError); t.Package == nil && !errors.As(err, &internal) {
			err = Refusal{err}
		}
		return nil, err
	}
	if dataErr != nil {
		return nil, dataErr
	}
	for _, set := range sets {
		t.Sets = append(t.Sets, set.ChannelsLast(options.ChannelsLast).LastPositions(options.Last))
	}
	t.Tolerance, err = folder.Tolerance()
	return t, err
}

// WithRanks returns options that give each input without a declared rank that of its value.
func WithRanks(options compile.Options, graph *onnx.Graph, values map[string]onnx.Value) compile.Options {
	shapes := map[string][]string{}
	maps.Copy(shapes, options.Shapes)
	for _, input := range graph.RunInputs() {
		_, shaped := shapes[input.Name]
		_, constant := options.Consts[input.Name]
		v := values[input.Name]
		if shaped || constant || input.Type == nil || input.Type.Kind != onnx.KindTensor || input.Type.HasShape || v.Tensor == nil {
			continue
		}
		shapes[input.Name] = slices.Repeat([]string{"?"}, len(v.Tensor.Shape))
	}
	options.Shapes = shapes
	return options
}

// Check runs every data set, and compares the outputs with the expected ones.
func (t *Test) Check(ctx context.Context, threads int) error {
	return t.eachOutput(ctx, threads, func(set testfolder.DataSet, name string, got onnx.Value) error {
		return set.Check(name, got, t.Tolerance)
	})
}

// Deviation is the relative L2 error of an output in a data set.
type Deviation struct {
	Set, Output string
	Size        float64
}

// Measure runs every data set, and returns the greatest error of a float output. All else must match:
// shapes, integers, strings, and where the floats are not finite.
func (t *Test) Measure(ctx context.Context, threads int) (greatest Deviation, err error) {
	err = t.eachOutput(ctx, threads, func(set testfolder.DataSet, name string, got onnx.Value) error {
		if err := set.Check(name, got, testfolder.Tolerance{RelativeL2: math.Inf(1)}); err != nil {
			return err
		}
		if size := testfolder.RelativeError(got, set.Outputs[name]); size > greatest.Size {
			greatest = Deviation{set.Name, name, size}
		}
		return nil
	})
	return greatest, err
}

func (t *Test) eachOutput(ctx context.Context, threads int, visit func(set testfolder.DataSet, name string, got onnx.Value) error) error {
	for _, set := range t.Sets {
		outputs, err := t.Run(ctx, set.Inputs, threads)
		if err != nil {
			return fmt.Errorf("%s: %w", set.Name, err)
		}
		for _, output := range t.Outputs {
			if err := visit(set, output.Name, outputs[output.Name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Verifier checks test folders through generated code.
type Verifier struct {
	Options
	Compile  compile.Options
	Threads  int
	Timeout  time.Duration      // for the data sets of one folder; 0 means none
	Progress func(stage string) // may be nil
	// Judge, if set, takes the place of Test.Check.
	Judge func(ctx context.Context, t *Test) error
}

// Verify reports each folder in order, with nil if it passes. Its own error is one that stops it.
func (v Verifier) Verify(ctx context.Context, folders []testfolder.Folder, report func(testfolder.Folder, error)) (err error) {
	w, err := New(v.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	done := 0
	for batch := range slices.Chunk(folders, binaryPackages) {
		announce := func(stage string) {
			if v.Progress != nil {
				v.Progress(fmt.Sprintf("%s %d to %d of %d", stage, done+1, done+len(batch), len(folders)))
			}
		}
		announce("compiling")
		tests, results := v.addAll(ctx, w, batch)
		announce("building")
		if err := w.Build(ctx); err != nil {
			return err
		}
		for i, folder := range batch {
			if results[i] == nil {
				results[i] = v.check(ctx, tests[i])
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			report(folder, results[i])
		}
		for _, b := range w.binaries {
			b.stop()
		}
		done += len(batch)
	}
	return nil
}

func (v Verifier) check(ctx context.Context, t *Test) error {
	if v.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, v.Timeout, fmt.Errorf("it took more than %v", v.Timeout))
		defer cancel()
	}
	if v.Judge != nil {
		return v.Judge(ctx, t)
	}
	return t.Check(ctx, v.Threads)
}

func (v Verifier) addAll(ctx context.Context, w *Workspace, folders []testfolder.Folder) ([]*Test, []error) {
	tests, results := make([]*Test, len(folders)), make([]error, len(folders))
	atOnce := min(runtime.GOMAXPROCS(0), 4) // each holds a model in memory
	if len(v.Compile.DumpIR) > 0 {
		atOnce = 1 // or the dumps would mix
	}
	turns := make(chan struct{}, atOnce)
	var group sync.WaitGroup
	for i, folder := range folders {
		turns <- struct{}{}
		group.Go(func() {
			results[i] = ctx.Err()
			if results[i] == nil {
				tests[i], results[i] = w.AddFolder(folder, v.Compile)
			}
			<-turns
		})
	}
	group.Wait()
	return tests, results
}
