// Package clib builds models into a C library with a header.
//
// It is part of the compiler's insides, not an API.
package clib

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/rt/engine"
)

//go:embed *.tmpl glue/*.go
var sources embed.FS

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
	External, Streams, Random                bool
	Inputs, Outputs, StepInputs, StepOutputs []port
	State                                    []port
}

// output is a file of the workspace, and where it goes.
type output struct {
	from, to string
	mark     string // how an earlier one starts; "" if any file may be replaced
}

// Build writes a library to path and, beside it, its header and any external weights. It
// returns their paths.
func Build(ctx context.Context, models []Model, path string, progress func(stage string)) (written []string, err error) {
	w, err := harness.New(harness.Options{Env: []string{"CGO_ENABLED=1"}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	if before, _, versioned := strings.Cut(filepath.Base(path), ".so."); versioned {
		stem = filepath.Join(filepath.Dir(path), before)
	}
	lib := library{Header: pkgdir.Header, Guard: "ONNXC_" + strings.ToUpper(memberName(filepath.Base(stem))) + "_H", Module: harness.Module}
	outputs := []output{{"library.h", stem + ".h", "// " + pkgdir.Header}, {from: "library.out", to: path}}
	for i, model := range models {
		m, err := addModel(w, model, "model"+strconv.Itoa(i), progress)
		if err != nil {
			return nil, err
		}
		if m.External {
			to := stem + "." + m.Name + ".weights"
			m.WeightsFile, outputs = strconv.Quote(filepath.Base(to)), append(outputs, output{filepath.Join(m.Package, codegen.WeightsFile), to, engine.BlobMagic})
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
	m := member{Name: model.Name, Package: dir}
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
	m.Random, m.State = p.Random, slices.DeleteFunc(slices.Clone(m.Inputs), func(p port) bool { return !p.isState })
	m.External, m.Streams, m.StepInputs, m.StepOutputs = p.External, len(p.States) > 0, withoutState(m.Inputs), withoutState(m.Outputs)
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
	return os.Rename(linked, filepath.Join(w.Dir, "library.out"))
}

// checkOutputs refuses to replace a file that onnxc did not write.
func checkOutputs(outputs []output) error {
	if outputs[0].to == outputs[1].to {
		return fmt.Errorf("%s is the name of the header; give the library's, such as libmodel.so", outputs[0].to)
	}
	for _, o := range outputs {
		file, err := os.Open(o.to)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		head, err := io.ReadAll(io.LimitReader(file, 64))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		if o.mark == "" && !isLibrary(head) || !bytes.HasPrefix(head, []byte(o.mark)) {
			return fmt.Errorf("%s is in the way, and onnxc did not generate it; move it, or choose another name with -o", o.to)
		}
	}
	return nil
}

// isLibrary reports whether a file is empty or starts as ELF, Mach-O or PE does.
func isLibrary(head []byte) bool {
	for _, magic := range []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return len(head) == 0
}

// install copies every file to its folder before it renames any into place.
func install(dir string, outputs []output) (written []string, err error) {
	if err := os.MkdirAll(filepath.Dir(outputs[0].to), 0o777); err != nil {
		return nil, err
	}
	stage, err := os.MkdirTemp(filepath.Dir(outputs[0].to), ".onnxc-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	for i, o := range outputs {
		if err := copyFile(filepath.Join(stage, strconv.Itoa(i)), filepath.Join(dir, o.from)); err != nil {
			return nil, err
		}
	}
	for i, o := range outputs {
		if err := os.Rename(filepath.Join(stage, strconv.Itoa(i)), o.to); err != nil {
			return written, err
		}
		written = append(written, o.to)
	}
	return written, nil
}

func copyFile(to, from string) (err error) {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, src.Close()) }()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Sync(), dst.Close())
}
