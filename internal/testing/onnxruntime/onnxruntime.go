// Package onnxruntime times ONNX Runtime, for the commands that compare onnxc with it.
//
// It is part of the compiler's insides, not an API.
package onnxruntime

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

//go:embed timer.py
var script string

// Timer is a Python process that times ONNX Runtime.
type Timer struct {
	Version string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	answers *json.Decoder
}

// Request names what to time, and for how long.
type Request struct {
	Model, DataSet string
	Threads        int
	Seconds        float64
	Answer         bool // the outputs that are tensors are to be written to the data set
}

// DefaultPython returns the zoo's Python, if there is a zoo.
func DefaultPython() string {
	if zoo := os.Getenv("ONNXC_ZOO"); zoo != "" {
		return filepath.Join(zoo, "env", "reference", "bin", "python")
	}
	return "python3"
}

// Start starts a Timer, which the caller must stop. A launcher is a command to run Python under.
func Start(ctx context.Context, python string, launcher ...string) (*Timer, error) {
	args := slices.Concat(launcher, []string{python, "-c", script})
	o := &Timer{cmd: exec.CommandContext(ctx, args[0], args[1:]...)}
	o.cmd.Stderr = os.Stderr
	stdout, err := o.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	o.stdin, err = o.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := o.cmd.Start(); err != nil {
		return nil, err
	}
	o.answers = json.NewDecoder(stdout)
	if o.answers.Decode(&o.Version) != nil {
		return nil, errors.Join(fmt.Errorf("%s needs onnx and onnxruntime; choose a Python with -python", python), o.Stop())
	}
	return o, nil
}

// Median returns the median time of a run.
func (o *Timer) Median(request Request) (time.Duration, error) {
	var answer struct {
		Median time.Duration
		Error  string
	}
	err := json.NewEncoder(o.stdin).Encode(request)
	if err == nil {
		err = o.answers.Decode(&answer)
	}
	if answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err != nil {
		return 0, fmt.Errorf("ONNX Runtime: %w", err)
	}
	return answer.Median, nil
}

// Stop ends the process.
func (o *Timer) Stop() error { return errors.Join(o.stdin.Close(), o.cmd.Wait()) }
