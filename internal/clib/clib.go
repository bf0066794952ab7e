// Package clib builds models into a C library with a header.
//
// It is part of the compiler's insides, not an API.
package clib

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

//go:embed *.tmpl glue/*.go
var sources embed.FS

// linkedFile is the library, in the workspace.
const linkedFile = "library.out"

// Model is one model of a library.
type Model struct {
	Name, Path string // Name starts its symbols
	Options    compile.Options
}

// library is what the templates are given.
type library struct {
	Header, Guard, Module string
	Models                []member
}

type member struct {
	Name, Package, WeightsFile               string
	External, Swappable, Streams, Random     bool
	Inputs, Outputs, StepInputs, StepOutputs []port
	State                                    []port
}

// Build writes a library to path and, beside it, its header and any external weights. It
// returns their paths.
func Build(ctx context.Context, models []Model, path string, progress func(stage string)) (written []string, err error) {
	w, err := harness.New(harness.Options{Env: []string{"CGO_ENABLED=1"}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	stem := stemOf(path)
	lib := library{Header: pkgdir.Header, Guard: "ONNXC_" + strings.ToUpper(memberName(filepath.Base(stem))) + "_H", Module: harness.Module}
	outputs := []output{{"library.h", stem + ".h", headerKind}, {linkedFile, path, libraryKind}}
	for i, model := range models {
		m, err := addModel(w, model, "model"+strconv.Itoa(i), progress)
		if err != nil {
			return nil, err
		}
		if m.External {
			to := stem + "." + m.Name + ".weights"
			m.WeightsFile = strconv.Quote(filepath.Base(to))
			outputs = append(outputs, output{filepath.Join(m.Package, codegen.WeightsFile), to, compile.WeightsKind})
		}
		if m.Swappable {
			outputs = append(outputs, output{filepath.Join(m.Package, codegen.GraphFile), stem + "." + m.Name + graphSuffix, compile.RecordKind})
		}
		lib.Models = append(lib.Models, m)
	}
	if err := errors.Join(checkOutputs(outputs), writeSources(w, lib)); err != nil {
		return nil, err
	}
	progress("building")
	if err := link(ctx, w, filepath.Base(path)); err != nil {
		return nil, err
	}
	return install(w.Dir, outputs)
}

func addModel(w *harness.Workspace, model Model, dir string, progress func(string)) (member, error) {
	m := member{Name: model.Name, Package: dir, Swappable: model.Options.Swappable}
	source, err := onnx.Load(model.Path)
	if err != nil {
		return m, err
	}
	model.Options.Package, model.Options.Progress = codegen.PackageName(model.Name), progress
	p, err := compile.Model(source, model.Options)
	if err == nil {
		m.Inputs, err = portsOf("input", p.Inputs, map[string]bool{"rand": p.Random})
	}
	if err == nil {
		m.Outputs, err = portsOf("output", p.Outputs, map[string]bool{})
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", model.Path, err)
	}
	m.Random, m.External, m.Streams = p.Random, p.External, len(p.States) > 0
	m.StepInputs, m.State = splitState(m.Inputs)
	m.StepOutputs, _ = splitState(m.Outputs)
	return m, pkgdir.Dump(filepath.Join(w.Dir, dir), p.Files)
}

func writeSources(w *harness.Workspace, lib library) (err error) {
	templates := template.Must(template.ParseFS(sources, "*.tmpl"))
	for _, name := range []string{"glue/glue.go", "glue/types.go"} {
		glue, readErr := sources.ReadFile(name)
		err = errors.Join(err, readErr, w.WriteFile(name, string(glue)))
	}
	for _, file := range [][2]string{{"header.h.tmpl", "library.h"}, {"errors.c.tmpl", "library/errors.c"}, {"main.go.tmpl", "library/main.go"}} {
		var text strings.Builder
		err = errors.Join(err, templates.ExecuteTemplate(&text, file[0], lib), w.WriteFile(file[1], text.String()))
	}
	return err
}

func link(ctx context.Context, w *harness.Workspace, name string) error {
	system, err := w.Go(ctx, "env", "GOOS")
	if err != nil {
		return err
	}
	flags := "-ldflags=-s -w"
	switch system = strings.TrimSpace(system); {
	case strings.ContainsAny(name, " ,'\"") || system == "windows":
		// Such a name cannot be passed on to the linker, and Windows has no flag for it.
	case system == "darwin" || system == "ios":
		flags += " -extldflags=-Wl,-install_name,@rpath/" + name
	default:
		flags += " -extldflags=-Wl,-soname," + name
	}
	// Windows records the name that a library was linked under.
	linked := filepath.Join(w.Dir, "linked", name)
	if _, err := w.Go(ctx, "build", "-buildvcs=false", "-trimpath", "-buildmode=c-shared", flags, "-o", linked, "./library"); err != nil {
		return fmt.Errorf("a C library needs cgo, and so a C compiler: %w", err)
	}
	return os.Rename(linked, filepath.Join(w.Dir, linkedFile))
}
