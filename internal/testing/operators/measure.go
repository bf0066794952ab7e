package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/peers"
	"github.com/onnxc/onnxc/ir"
)

// subject is an instance that has been compiled, and its test folder.
type subject struct {
	*instance
	compiled  *harness.Package
	dir       string
	quantized bool
}

func (s *subject) modelPath() string { return filepath.Join(s.dir, "model.onnx") }
func (s *subject) dataSet() string   { return filepath.Join(s.dir, "test_data_set_0") }

// measurement is what a subject took. theirs is 0 if ONNX Runtime lacks the operator.
type measurement struct {
	theirs, ours, cancellation time.Duration
	allocations                int
}

// settle outlasts the spinning of either side's threads, which would slow the other.
const settle = 50 * time.Millisecond

func (b *benchmark) measure(ctx context.Context, s *subject) (m measurement, err error) {
	inputs, err := s.writeInputs(s.dataSet())
	if err != nil {
		return m, err
	}
	if b.keep == "" {
		defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	}
	request := peers.Request{Model: s.modelPath(), DataSet: s.dataSet(), Threads: b.threads, Seconds: b.duration.Seconds(), Answer: true}
	for range b.rounds {
		theirs, err := b.ort.Median(request)
		if err != nil && !lacksOperator(err) {
			return m, err
		}
		if b.threads > 1 {
			time.Sleep(settle)
		}
		timing, err := s.compiled.Bench(ctx, inputs, b.threads, b.duration)
		if err != nil {
			return m, err
		}
		m.theirs, m.ours = min(cmp.Or(m.theirs, theirs), theirs), min(cmp.Or(m.ours, timing.Median), timing.Median)
		m.allocations = timing.Allocs
	}
	if err := s.check(ctx, inputs, b.threads); err != nil {
		return m, fmt.Errorf("at size %d: %w", s.size, err)
	}
	m.cancellation, err = s.compiled.Cancellation(ctx, inputs, b.threads)
	return m, err
}

// lacksOperator tells a fault in a case from an operator or opset that is newer than ONNX Runtime,
// one that it runs only in place, or one of which it has only a schema that infers no type.
func lacksOperator(err error) bool {
	signs := []string{
		"NOT_IMPLEMENTED", "is not a registered function/op", "No Op registered", "is under development", "past_key->DataRaw()",
		"(ReduceSumInteger) output arg",
	}
	for _, sign := range signs {
		if strings.Contains(err.Error(), sign) {
			return true
		}
	}
	return false
}

// check compares the outputs with those that ONNX Runtime has written.
func (s *subject) check(ctx context.Context, inputs map[string]onnx.Value, threads int) error {
	if s.compiled.Random {
		return nil
	}
	outputs, err := s.compiled.Run(ctx, inputs, threads)
	if err != nil {
		return err
	}
	for i, field := range s.compiled.Outputs {
		data, err := os.ReadFile(filepath.Join(s.dataSet(), fmt.Sprintf("output_%d.pb", i)))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		_, answer, err := onnx.ParseValue(data, onnx.KindTensor)
		if err != nil {
			return err
		}
		got, want, tolerance := outputs[field.Name].Tensor, answer.Tensor, testfolder.Tolerance{RelativeL2: 1e-3}
		if s.quantized {
			got, want, tolerance.RelativeL2 = asFloats(got), asFloats(want), 2e-2
		}
		if got.Equal(want) {
			continue
		}
		if err := tolerance.CompareTensors(got, want); err != nil {
			return fmt.Errorf("output %q: %w", field.Name, err)
		}
	}
	return nil
}

func asFloats(t *ir.Tensor) *ir.Tensor {
	floats := ir.NewTensor(ir.Float32, t.Shape...)
	for i := range t.Len() {
		floats.SetFloat(i, t.Float(i))
	}
	return floats
}
