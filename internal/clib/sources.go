package clib

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

//go:embed templates glue/*.go
var sources embed.FS

// exportPrefix starts the names of the functions that Go exports.
const exportPrefix = "onnxc_go_"

// ForC is the layout of a library at path with its header beside it.
func ForC(form Form, path string) Layout {
	return Layout{form, func(string) string { return path }, func(lib *Library) ([]outfile.File, error) {
		headerPath := stemOf(path) + ".h"
		if headerPath == path {
			return nil, fmt.Errorf("%s is the name of the header; give the library's, such as libmodel.so", path)
		}
		header, err := lib.render("library.h")
		return []outfile.File{{Path: headerPath, Kind: outfile.Marked("a header that onnxc wrote", "// "+pkgdir.Header), Contents: header}}, err
	}}
}

func (lib *Library) writeSources(w *harness.Workspace) error {
	glue, err := fs.Sub(sources, "glue")
	if err == nil {
		err = os.CopyFS(filepath.Join(w.Dir, "glue"), glue)
	}
	if err == nil && !lib.HasPictures() {
		err = os.Remove(filepath.Join(w.Dir, "glue", "frames.go"))
	}
	names := []string{"models.go", "exports.go"}
	if lib.Form != WebAssembly {
		names = append(names, "library.h", "library.c", "callers.h", "callers.c")
	}
	for _, name := range names {
		text, renderErr := lib.render(name)
		err = errors.Join(err, renderErr, w.WriteFile("library/"+name, text.String()))
	}
	return err
}

// HasPictures reports whether any input takes frames.
func (lib *Library) HasPictures() bool {
	return slices.ContainsFunc(lib.Models, func(m Model) bool { return slices.ContainsFunc(m.Inputs, Port.IsPictures) })
}

func (lib *Library) render(name string) (*bytes.Buffer, error) {
	var text bytes.Buffer
	return &text, template.Must(template.ParseFS(sources, "templates/"+name+".tmpl")).Execute(&text, view{lib, pkgdir.Header, harness.Module})
}

// view is what the templates are given.
type view struct {
	*Library
	Header, Module string
}

func (v view) Guard() string {
	return "ONNXC_" + strings.ToUpper(memberName(filepath.Base(stemOf(v.Path)))) + "_H"
}

func (v view) IsWebAssembly() bool { return v.Form == WebAssembly }

func (v view) HasRandom() bool {
	return slices.ContainsFunc(v.Models, func(m Model) bool { return m.Random })
}

func (v view) HasBatches() bool {
	return slices.ContainsFunc(v.Models, func(m Model) bool { return m.Batch })
}

func (v view) HasStreams() bool {
	return slices.ContainsFunc(v.Models, func(m Model) bool { return m.State != nil })
}

// Export starts the declaration of an exported function.
func (v view) Export(name string) string {
	directive := "//export "
	if v.IsWebAssembly() {
		directive = "//go:wasmexport "
	}
	return directive + exportPrefix + name + "\nfunc " + exportPrefix + name
}

// GoStruct is a type of a model's package, and the ports that are its fields.
type GoStruct struct {
	Package, Type string
	Ports         []Port
}

// Struct describes the type of this name.
func (m Model) Struct(name string, ports []Port) GoStruct {
	return GoStruct{m.Package, m.Package + "." + name, ports}
}
