package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

//go:embed ort.py
var script string

// onnxRuntime is a Python process that times ONNX Runtime.
type onnxRuntime struct {
	version string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	answers *json.Decoder
}

type ortRequest struct {
	Model, DataSet string
	Threads        int
	Seconds        float64
}

func startONNXRuntime(ctx context.Context, python string) (*onnxRuntime, error) {
	o := &onnxRuntime{cmd: exec.CommandContext(ctx, python, "-c", script)}
	o.cmd.Stderr = os.Stderr
	stdout, err := o.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if o.stdin, err = o.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := o.cmd.Start(); err != nil {
		return nil, err
	}
	if o.answers = json.NewDecoder(stdout); o.answers.Decode(&o.version) != nil {
		return nil, errors.Join(fmt.Errorf("%s needs onnx and onnxruntime; choose a Python with -python", python), o.stop())
	}
	return o, nil
}

func (o *onnxRuntime) median(request ortRequest) (time.Duration, error) {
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

func (o *onnxRuntime) stop() error { return errors.Join(o.stdin.Close(), o.cmd.Wait()) }
