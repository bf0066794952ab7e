// Package pypackage lays a C library out as a Python package, which can be imported where it lies or installed by pip.
package pypackage

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/internal/clib"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/ir"
)

//go:embed source/*.py source/*.tmpl
var source embed.FS

// modules are what pip installs of the source. The rest only serves to install it.
var (
	modules    = []string{"__init__.py", "_errors.py", "_frames.py", "_library.py", "_model.py", "_tensors.py"}
	installers = []string{"pyproject.toml", "_contents.py", "_wheel.py"}
)

const (
	mark      = "# " + pkgdir.Header + "\n"
	typedFile = "py.typed"
)

// validName matches what can name both a module and a distribution.
var validName = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_]*[A-Za-z0-9])?$`)

// unusable has Python's keywords, and the modules that the package would hide from itself.
var unusable = strings.Fields(`False None True and as assert async await break class continue def del elif else except finally for from
	global if import in is lambda nonlocal not or pass raise return try while with yield
	collections contextlib ctypes dataclasses functools math numpy operator os pathlib struct threading typing weakref`)

// Layout returns that of a package in dir, whose name is the folder's.
func Layout(dir, version string) (clib.Layout, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return clib.Layout{}, err
	}
	name := filepath.Base(absolute)
	if !validName.MatchString(name) || slices.Contains(unusable, name) {
		return clib.Layout{}, fmt.Errorf("a Python package cannot be called %q; name the folder with letters, digits and underscores, as in -o my_models", name)
	}
	return clib.Layout{
		Form: clib.Shared,
		Path: func(system string) string {
			return filepath.Join(dir, "lib"+name+cmp.Or(map[string]string{"windows": ".dll", "darwin": ".dylib"}[system], ".so"))
		},
		Files: func(lib *clib.Library) ([]outfile.File, error) { return view{lib, name, version}.files(dir) },
	}, nil
}

// view is what the templates are given.
type view struct {
	*clib.Library
	Name, Version string
}

func (v view) files(dir string) (files []outfile.File, err error) {
	functions := template.FuncMap{"quote": strconv.QuoteToASCII, "dtype": dtype, "annotation": annotation}
	templates := template.Must(template.New("").Funcs(functions).ParseFS(source, "source/*.tmpl"))
	for _, name := range slices.Concat(modules, installers) {
		text := bytes.NewBufferString(mark)
		if t := templates.Lookup(name + ".tmpl"); t != nil {
			err = errors.Join(err, t.Execute(text, v))
		} else {
			plain, readErr := source.ReadFile("source/" + name)
			err = errors.Join(err, readErr)
			text.Write(plain)
		}
		files = append(files, outfile.File{Path: filepath.Join(dir, name), Kind: outfile.Marked("a file that onnxc wrote", strings.TrimSpace(mark)), Contents: text})
	}
	empty := outfile.Kind{Name: "empty", Matches: func(*io.SectionReader) bool { return false }}
	return append(files, outfile.File{Path: filepath.Join(dir, typedFile), Kind: empty, Contents: new(bytes.Buffer)}), err
}

// File is the library's name.
func (v view) File() string { return filepath.Base(v.Path) }

// Installed lists the files of a wheel.
func (v view) Installed() []string {
	return slices.Concat(modules, []string{typedFile, v.File()}, v.WeightsFiles())
}

// platformTags has the wheel's tag wherever that is not GOOS_GOARCH.
var platformTags = map[string]string{
	"linux/amd64": "linux_x86_64", "linux/arm64": "linux_aarch64", "linux/386": "linux_i686", "linux/arm": "linux_armv7l",
	"darwin/amd64": "macosx_12_0_x86_64", "darwin/arm64": "macosx_12_0_arm64",
	"windows/amd64": "win_amd64", "windows/arm64": "win_arm64", "windows/386": "win32",
}

// Platform is the wheel's tag.
func (v view) Platform() string {
	return cmp.Or(platformTags[v.System+"/"+v.Processor], v.System+"_"+v.Processor)
}

// dtype returns NumPy's scalar type for a port.
func dtype(p clib.Port) string {
	if p.IsPictures() {
		return "np.uint8"
	}
	return "np." + cmp.Or(map[ir.DType]string{ir.String: "object_", ir.Bool: "bool_"}[p.Elem], p.Elem.String())
}

// annotation returns the type of an output.
func annotation(p clib.Port) string {
	switch {
	case p.Keys == nil:
		return "NDArray[" + dtype(p) + "]"
	case p.Keys.Elem == ir.String:
		return "list[dict[str, float]]"
	}
	return "list[dict[int, float]]"
}
