// Package calibrate runs a model that is being quantised on data, through generated code: to
// find its activations' ranges, to measure each output's error, and to bound that error.
package calibrate

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/ir"
)

// Options says what to measure on, and what to demand.
type Options struct {
	Data     *Data
	MaxError float64 // if above 0, the bound on the relative L2 error of each part of each output, in each sample
	Threads  int
	// Progress, if set, is told of each stage, and how many of its runs are done. total is 0 if it has none.
	Progress func(stage string, done, total int)
}

// Result is a quantised model and what was measured of it.
type Result struct {
	Model  *onnx.Model
	Choice quantize.Choice
	Errors []OutputError
	// Sensitivity is, for each layer, the largest error of an output if only that layer is
	// quantised, with those that share its weights. It is nil unless the bound made it necessary.
	Sensitivity map[*quantize.Layer]float64
}

// session is the state of Run.
type session struct {
	Options
	quantizer *quantize.Quantizer
	outputs   []*onnx.ValueInfo
	dir       string // has a file for each sample, with the original's answers, and one for each picture
}

// Run calibrates, quantises and measures.
func Run(ctx context.Context, q *quantize.Quantizer, options Options) (_ *Result, err error) {
	s := &session{Options: options, quantizer: q, outputs: q.Float.Graph.Outputs}
	if s.Progress == nil {
		s.Progress = func(string, int, int) {}
	}
	s.dir, err = os.MkdirTemp("", "onnxc-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	if err := s.convertPictures(ctx); err != nil {
		return nil, err
	}
	if err := s.calibrate(ctx); err != nil {
		return nil, err
	}
	result, err := s.try(ctx, quantize.Choose(q.Layers...))
	if err != nil || s.MaxError == 0 || len(q.Layers) == 0 || s.excess(result.Errors) <= 1 {
		return result, err
	}
	return s.meetBound(ctx)
}

// program is a model that has been built.
type program struct {
	*harness.Package
	workspace *harness.Workspace
}

// build compiles a model for this machine. The caller closes the program's workspace.
func (s *session) build(ctx context.Context, m *onnx.Model, what string) (_ program, err error) {
	s.Progress("compiling "+what, 0, 0)
	first, err := s.Data.read(0)
	if err != nil {
		return program{}, err
	}
	w, err := harness.New(harness.Options{})
	if err != nil {
		return program{}, fmt.Errorf("--data: %w", err)
	}
	// Winograd's filters take longer to make than they save in a few runs.
	options := compile.Options{Level: 2, Disable: []string{"winograd"}, Targets: []string{"native"}, External: true}
	p, err := w.Add(m, harness.WithRanks(options, m.Graph, first))
	if err == nil {
		debug.FreeOSMemory() // the packed weights, before the go command and the program need room
		err = w.Build(ctx)
	}
	if err != nil {
		return program{}, errors.Join(fmt.Errorf("compiling %s to run it on the data: %w", what, err), w.Close())
	}
	p.Seed = new(uint64) // so that all runs draw the same random numbers
	return program{p, w}, nil
}

// run runs a program on sample i, and any other inputs.
func (s *session) run(ctx context.Context, p program, i int, more map[string]onnx.Value) (map[string]onnx.Value, error) {
	inputs, err := s.Data.read(i)
	if err != nil {
		return nil, err
	}
	maps.Copy(inputs, more)
	outputs, err := p.Run(ctx, inputs, s.Threads)
	if err != nil {
		return nil, fmt.Errorf("on %s: %w", s.Data.samples[i].path, err)
	}
	return outputs, nil
}

// calibrate runs the float model, for the statistics of its activations and for its answers.
func (s *session) calibrate(ctx context.Context) (err error) {
	probe := s.quantizer.Probe(s.Data.Len())
	p, err := s.build(ctx, probe.Model, "the original")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.workspace.Close()) }()
	for i, sample := range s.Data.samples {
		s.Progress("calibrating", i, s.Data.Len())
		outputs, err := s.run(ctx, p, i, nil)
		if err != nil {
			return err
		}
		answers := answersOf(outputs, s.outputs)
		err = probe.Observe(outputs)
		for j, a := range answers {
			if parts := probe.Parts(s.outputs[j].Name, outputs); parts != nil {
				answers[j].Parts = parts
			}
			if err == nil && a.hasNaN() {
				err = fmt.Errorf("the model's output %q has NaN, so it has no error to measure", s.outputs[j].Name)
			}
		}
		if err != nil {
			return fmt.Errorf("on %s: %w; remove the sample, or repair it", sample.path, err)
		}
		if err := s.saveAnswers(i, answers); err != nil {
			return err
		}
	}
	probe.Finish()
	return nil
}

func (s *session) saveAnswers(sample int, answers []answer) error {
	file, err := os.Create(filepath.Join(s.dir, strconv.Itoa(sample)))
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(answers), file.Close())
}

func (s *session) loadAnswers(sample int) (answers []answer, err error) {
	file, err := os.Open(filepath.Join(s.dir, strconv.Itoa(sample)))
	if err != nil {
		return nil, err
	}
	err = gob.NewDecoder(file).Decode(&answers)
	return answers, errors.Join(err, file.Close())
}

// measure returns a program's errors on some samples. It calls starting before each run.
func (s *session) measure(ctx context.Context, p program, samples []int, more map[string]onnx.Value, starting func(done int)) ([]OutputError, error) {
	errs := make([]OutputError, len(s.outputs))
	for done, i := range samples {
		starting(done)
		outputs, err := s.run(ctx, p, i, more)
		if err != nil {
			return nil, err
		}
		want, err := s.loadAnswers(i)
		if err != nil {
			return nil, err
		}
		for j, got := range answersOf(outputs, s.outputs) {
			errs[j].Name = s.outputs[j].Name
			errs[j].add(got, want[j])
			if s.quantizer.Options.To == quantize.Int8 {
				errs[j].fromActivations = 1
			}
		}
	}
	return errs, nil
}

// try quantises the chosen layers, and measures that very model, and what ONNX Runtime makes of it.
func (s *session) try(ctx context.Context, choice quantize.Choice) (_ *Result, err error) {
	s.Progress("rounding weights", 0, 0)
	result := &Result{Model: s.quantizer.Quantize(choice), Choice: choice}
	result.Errors, err = s.measureModel(ctx, result.Model, "the quantised model")
	if err != nil {
		return nil, err
	}
	if variant := s.quantizer.AsInONNXRuntime(choice); variant != nil {
		rounded, err := s.measureModel(ctx, variant, "the quantised model as ONNX Runtime runs it")
		if err != nil {
			return nil, err
		}
		for j, e := range result.Errors {
			result.Errors[j] = e.orRounded(rounded[j])
		}
	}
	return result, nil
}

// measureModel builds a model, and returns its errors on all the data.
func (s *session) measureModel(ctx context.Context, m *onnx.Model, what string) ([]OutputError, error) {
	p, err := s.build(ctx, m, what)
	if err != nil {
		return nil, err
	}
	errs, err := s.measure(ctx, p, ir.Iota(s.Data.Len()), nil, func(done int) { s.Progress("measuring", done, s.Data.Len()) })
	return errs, errors.Join(err, p.workspace.Close())
}

// excess returns the largest error that another runtime may see, as a multiple of the bound.
func (s *session) excess(errs []OutputError) (most float64) {
	for _, e := range errs {
		most = max(most, e.elsewhere()/s.MaxError)
	}
	return most
}
