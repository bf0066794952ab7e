package harness

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/onnxc/onnxc/internal/harness/driver"
)

// binary is a built driver. Its process starts on demand, and again after a crash.
type binary struct {
	path    string
	options Options

	mu        sync.Mutex
	cmd       *exec.Cmd
	stdin     io.Closer
	requests  *gob.Encoder
	responses *gob.Decoder
	stderr    bytes.Buffer
}

// CrashError reports that the process died during a run.
type CrashError struct {
	Status string
	Stderr string
}

func (e *CrashError) Error() string {
	lines := slices.DeleteFunc(strings.Split(e.Stderr, "\n"), func(line string) bool { return strings.Trim(line, "= ") == "" })
	summary := lines[:min(len(lines), 2)]
	if at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, Module+"/") }); at >= 0 {
		summary = append(slices.Clip(summary), "in "+strings.TrimPrefix(lines[at], Module+"/"))
	}
	return fmt.Sprintf("the program crashed (%s): %s", e.Status, strings.Join(summary, "; "))
}

func (b *binary) start() error {
	args := append(slices.Clone(b.options.Exec), b.path)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = slices.Concat([]string{"GORACE=halt_on_error=1"}, os.Environ(), b.options.Env)
	cmd.Stderr = &b.stderr
	b.stderr.Reset()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.cmd, b.stdin = cmd, stdin
	b.requests, b.responses = gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	return nil
}

func (b *binary) call(ctx context.Context, request driver.Request) (response driver.Response, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cmd == nil {
		if err := b.start(); err != nil {
			return response, err
		}
	}
	process := b.cmd.Process
	callOffKill := context.AfterFunc(ctx, func() { _ = process.Kill() })
	err = b.requests.Encode(request)
	if err == nil {
		err = b.responses.Decode(&response)
	}
	if callOffKill() && err == nil {
		return response, nil
	}
	status := b.end()
	if ctx.Err() != nil {
		return response, fmt.Errorf("the run was stopped: %w", context.Cause(ctx))
	}
	return response, &CrashError{status, b.stderr.String()}
}

// end kills the process, if it still runs, and returns how it ended.
func (b *binary) end() string {
	cmd := b.cmd
	b.cmd = nil
	// Each of these fails for a process that has died.
	_ = b.stdin.Close()
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return cmd.ProcessState.String()
}

func (b *binary) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cmd != nil {
		b.end()
	}
}
