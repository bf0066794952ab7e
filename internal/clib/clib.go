// Package clib builds models into a library with a C interface: a shared one, an archive, or a WebAssembly
// module with the same structs. The packages for Python and npm are layers over it.
package clib

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/vec/wasm"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

// Form is the kind of file that a library is.
type Form int

// The forms.
const (
	Shared Form = iota
	Archive
	WebAssembly
)

// Source is one model of a library, as the user gives it.
type Source struct {
	Name, Path string // Name starts its symbols
	Options    compile.Options
}

// Job says what to build.
type Job struct {
	Sources  []Source
	Progress func(stage string)
}

// Layout says which files make a library usable from some language.
type Layout struct {
	Form Form
	// Path returns the library's, for a GOOS.
	Path func(system string) string
	// Files returns those that go beside the library, other than its weights.
	Files func(*Library) ([]outfile.File, error)
}

// Library describes one that is being built.
type Library struct {
	Form              Form
	Path              string
	System, Processor string // GOOS and GOARCH
	Models            []Model
}

// Model describes a model of a library.
type Model struct {
	Name, Package                            string
	WeightsFile                              string // beside the library; "" if they are embedded
	Swappable, Random, Batch                 bool
	Inputs, Outputs, StepInputs, StepOutputs []Port
	State                                    []Port // empty for a model without streams
}

// Build writes a library and the files beside it, all or none, and returns their paths.
func Build(ctx context.Context, job Job, layout Layout) (written []string, err error) {
	env := []string{"CGO_ENABLED=1"}
	if layout.Form == WebAssembly {
		env = wasm.Env
	}
	w, err := harness.New(harness.Options{Env: env})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	platform, err := w.Go(ctx, "env", "GOOS", "GOARCH")
	if err != nil {
		return nil, err
	}
	lib := &Library{Form: layout.Form}
	lib.System, lib.Processor, _ = strings.Cut(strings.TrimSpace(platform), "\n")
	lib.Path = layout.Path(lib.System)
	files := []outfile.File{{Path: lib.Path, Kind: lib.kind(), Contents: workspaceFile(lib.linkedPath(w)), Executable: lib.Form == Shared}}
	for _, source := range job.Sources {
		weights, err := lib.addModel(w, source, job.Progress)
		if err != nil {
			return nil, err
		}
		files = append(files, weights...)
	}
	beside, err := layout.Files(lib)
	if err != nil {
		return nil, err
	}
	files = slices.Concat(beside, files)
	if err := errors.Join(outfile.Check(files...), lib.writeSources(w)); err != nil {
		return nil, err
	}
	job.Progress("building")
	if err := lib.link(ctx, w); err != nil {
		return nil, err
	}
	if err := outfile.Write(files...); err != nil {
		return nil, err
	}
	for _, file := range files {
		written = append(written, file.Path)
	}
	return written, nil
}

// addModel compiles a model into the workspace, and returns the files of its weights that go beside the library.
func (lib *Library) addModel(w *harness.Workspace, source Source, progress func(string)) (files []outfile.File, err error) {
	m := Model{Name: source.Name, Package: "model" + strconv.Itoa(len(lib.Models)), Swappable: source.Options.Swappable, Batch: source.Options.Batch}
	model, err := onnx.Load(source.Path)
	if err != nil {
		return nil, err
	}
	source.Options.Package, source.Options.Progress = codegen.PackageName(source.Name), progress
	p, err := compile.Model(model, source.Options)
	if err == nil {
		m.Inputs, err = portsOf("input", p.Inputs, map[string]bool{"rand": p.Random})
	}
	if err == nil {
		m.Outputs, err = portsOf("output", p.Outputs, map[string]bool{})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path, err)
	}
	m.Random = p.Random
	m.StepInputs, m.State = splitState(m.Inputs)
	m.StepOutputs, _ = splitState(m.Outputs)
	dir, stem := filepath.Join(w.Dir, m.Package), stemOf(lib.Path)+"."+m.Name
	if p.External {
		m.WeightsFile = filepath.Base(stem) + ".weights"
		files = append(files, outfile.File{Path: stem + ".weights", Kind: compile.WeightsKind, Contents: workspaceFile(filepath.Join(dir, codegen.WeightsFile))})
	}
	if m.Swappable {
		files = append(files, outfile.File{Path: stem + graphSuffix, Kind: compile.RecordKind, Contents: workspaceFile(filepath.Join(dir, codegen.GraphFile))})
	}
	lib.Models = append(lib.Models, m)
	return files, pkgdir.Dump(dir, p.Files)
}

// WeightsFiles names the files of the models' external weights.
func (lib *Library) WeightsFiles() (names []string) {
	for _, m := range lib.Models {
		if m.WeightsFile != "" {
			names = append(names, m.WeightsFile)
		}
	}
	return names
}
