// Package native builds kernels with the Go toolchain and runs the real code,
// for tests and measurements.
package native

import (
	"bytes"
	_ "embed"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/internal/testing/vectest"
)

//go:embed runner.go.txt
var runner string

//go:embed guarded_unix.go.txt
var guardedOnUnix string

//go:embed guarded_wasm.go.txt
var guardedInWasm string

// Platform says how to build and run. The zero Platform is this machine.
type Platform struct {
	GOOS, GOARCH string
	Flags        []string // for go build, such as -tags=purego
	Env          []string // added for the program
	Emulator     []string // a command that runs the program
}

// Call is one use of a kernel. Except in WebAssembly, each buffer ends at a page that faults.
type Call struct {
	Kernel   string
	Pointers []vectest.Buffer
	Ints     []int
	Repeat   int // if positive, the call is timed over several batches of this many
}

// Write puts into dir a module whose main package runs the kernels. It needs Unix or WebAssembly.
func Write(dir string, kernels []vec.Kernel) error {
	targets := emit.AllTargets
	targets.Wasm = true
	files, err := emit.Files(kernels, emit.Options{Package: "main", Targets: targets})
	if err != nil {
		return err
	}
	var table strings.Builder
	for _, k := range kernels {
		var args []string
		for i := range k.Pointers {
			args = append(args, fmt.Sprintf("p[%d]", i))
		}
		for i := range k.Ints {
			args = append(args, fmt.Sprintf("n[%d]", i))
		}
		fmt.Fprintf(&table, "\t%q: func(p []unsafe.Pointer, n []int) { %s(%s) },\n", k.Name, k.Name, strings.Join(args, ", "))
	}
	files = append(files,
		emit.File{Name: "go.mod", Data: []byte("module kernels\n\ngo 1.24\n")},
		emit.File{Name: "guarded_unix.go", Data: []byte(guardedOnUnix)}, emit.File{Name: "guarded_wasm.go", Data: []byte(guardedInWasm)},
		emit.File{Name: "main.go", Data: []byte(strings.Replace(runner, "\t// KERNELS\n", table.String(), 1))})
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// Go runs the go command on a module that Write made.
func (p Platform) Go(dir, verb string, args ...string) error {
	command := exec.Command("go", append(append([]string{verb}, p.Flags...), args...)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GOOS="+p.GOOS, "GOARCH="+p.GOARCH, "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", verb, err, output)
	}
	return nil
}

// Run builds a module that Write made, makes the calls, and copies what each
// leaves in its buffers back. It returns the best time of each timed call.
func (p Platform) Run(dir string, calls []Call) ([]time.Duration, error) {
	program := filepath.Join(dir, "kernels.exe")
	if err := p.Go(dir, "build", "-ldflags=-w", "-o", program); err != nil {
		return nil, err
	}
	var request, response, diagnostics bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(calls); err != nil {
		return nil, err
	}
	line := append(append([]string{}, p.Emulator...), program)
	command := exec.Command(line[0], line[1:]...)
	command.Env = append(os.Environ(), p.Env...)
	command.Stdin, command.Stdout, command.Stderr = &request, &response, &diagnostics
	if err := command.Run(); err != nil {
		return nil, fmt.Errorf("running the kernels: %w\n%.1500s", err, &diagnostics)
	}
	var results []struct {
		Buffers [][]byte
		Time    time.Duration
	}
	if err := gob.NewDecoder(&response).Decode(&results); err != nil {
		return nil, err
	}
	times := make([]time.Duration, len(calls))
	for i, result := range results {
		times[i] = result.Time
		for j, data := range result.Buffers {
			copy(calls[i].Pointers[j].Bytes, data)
		}
	}
	return times, nil
}
