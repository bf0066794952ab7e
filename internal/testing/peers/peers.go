// Package peers times other runtimes, for the commands that compare onnxc with them.
package peers

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed *.py *.js
var scripts embed.FS

// Peer is a runtime, in one of its precisions if it has a choice.
type Peer struct {
	Runtime, Precision string
	script, needs      string
}

// The peers.
var (
	ONNXRuntime      = Peer{"ONNX Runtime", "", "time_onnxruntime.py", "a Python with onnx and onnxruntime, which -python chooses"}
	OpenVINO         = Peer{"OpenVINO", "float32", "time_openvino.py", "the zoo, and ONNXC_ZOO set to it"}
	Web              = Peer{"onnxruntime-web", "", "time_web.py", "Node, the zoo, and ONNXC_ZOO set to it"}
	OpenVINOBfloat16 = Peer{"OpenVINO", "bfloat16", OpenVINO.script, OpenVINO.needs}
)

// Name is what tables call the peer.
func (p Peer) Name() string { return strings.TrimSpace(p.Runtime + " " + p.Precision) }

// Timer is a Python process that times a peer.
type Timer struct {
	Version string
	// Deviation is the greatest relative L2 error of a float output in the data set that was
	// timed last. It is 0 for ONNX Runtime, whose outputs the data sets hold.
	Deviation float64

	name    string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	answers *json.Decoder
}

// Request names what to time, and for how long.
type Request struct {
	Model, DataSet string
	Threads        int
	Seconds        float64
	Answer         bool // ONNX Runtime is to write the outputs that are tensors to the data set
}

// DefaultPython returns the zoo's Python, if there is a zoo.
func DefaultPython() string {
	if zoo := os.Getenv("ONNXC_ZOO"); zoo != "" {
		return filepath.Join(zoo, "env", "reference", "bin", "python")
	}
	return "python3"
}

// Start starts a Timer, which the caller must stop. A launcher is a command to run Python under.
func Start(ctx context.Context, peer Peer, python string, launcher ...string) (t *Timer, err error) {
	dir, err := os.MkdirTemp("", "onnxc-peers-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // Python has read the scripts by the time that it gives the version.
	if err := os.CopyFS(dir, scripts); err != nil {
		return nil, err
	}
	args := slices.Concat(launcher, []string{python, filepath.Join(dir, peer.script), peer.Precision})
	t = &Timer{name: peer.Name(), cmd: exec.CommandContext(ctx, args[0], args[1:]...)}
	t.cmd.Stderr = os.Stderr
	stdout, err := t.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	t.stdin, err = t.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	t.answers = json.NewDecoder(stdout)
	if t.answers.Decode(&t.Version) != nil {
		return nil, errors.Join(fmt.Errorf("timing %s needs %s", peer.Name(), peer.needs), t.Stop())
	}
	return t, nil
}

// Median returns the median time of a run.
func (t *Timer) Median(request Request) (time.Duration, error) {
	var answer struct {
		Median    time.Duration
		Deviation float64
		Error     string
	}
	err := json.NewEncoder(t.stdin).Encode(request)
	if err == nil {
		err = t.answers.Decode(&answer)
	}
	if answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", t.name, err)
	}
	t.Deviation = answer.Deviation
	return answer.Median, nil
}

// Stop ends the process.
func (t *Timer) Stop() error { return errors.Join(t.stdin.Close(), t.cmd.Wait()) }
