// Package npmpackage lays a WebAssembly library out as an npm package, for Node and browsers.
package npmpackage

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/codegen/vec/wasm"
	"github.com/onnxc/onnxc/internal/clib"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/ir"
)

//go:embed source
var source embed.FS

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]*$`)

// Layout returns that of a package in dir, whose name is the folder's.
func Layout(dir, version string) (clib.Layout, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return clib.Layout{}, err
	}
	name := filepath.Base(absolute)
	if !validName.MatchString(name) {
		return clib.Layout{}, fmt.Errorf("an npm package cannot be called %q; name the folder with lower-case letters, digits and hyphens, as in -o my-models", name)
	}
	return clib.Layout{
		Form:  clib.WebAssembly,
		Path:  func(string) string { return filepath.Join(dir, "models.wasm") },
		Files: func(lib *clib.Library) ([]outfile.File, error) { return view{lib, name, version}.files(dir) },
	}, nil
}

// view is what the templates are given.
type view struct {
	*clib.Library
	Name, Version string
}

// File is the module's name.
func (v view) File() string { return filepath.Base(v.Path) }

func (v view) files(dir string) (files []outfile.File, err error) {
	functions := template.FuncMap{"quote": quote, "comment": comment, "keys": keys, "inputType": inputType, "outputType": outputType}
	templates := template.Must(template.New("").Funcs(functions).ParseFS(source, "source/*"))
	template.Must(templates.New("kernels.js").Parse(wasm.Host))
	for _, name := range []string{"package.json", "index.js", "index.d.ts", "errors.js", "frames.js", "kernels.js", "library.js", "model.js", "system.js", "tensors.js"} {
		mark, gap := "// "+pkgdir.Header, "\n\n"
		if name == "package.json" {
			mark, gap = `{"//": "`+pkgdir.Header+`",`, "\n"
		}
		text := bytes.NewBufferString(mark + gap)
		err = errors.Join(err, cmp.Or(templates.Lookup(name+".tmpl"), templates.Lookup(name)).Execute(text, v))
		files = append(files, outfile.File{Path: filepath.Join(dir, name), Kind: outfile.Marked("a file that onnxc wrote", mark), Contents: text})
	}
	return files, err
}

// quote returns a string literal that is safe in a script, even within a page.
func quote(text string) string {
	literal, _ := json.Marshal(text) // a string never fails
	return string(literal)
}

// comment returns one line of text that cannot end its comment.
func comment(text string) string { return strings.ReplaceAll(text, "*/", `*\/`) }

// keys lists those of a ZipMap. Integers are bigints, as the model's labels are.
func keys(p clib.Port) string {
	var literals []string
	for i := range p.Keys.Len() {
		if p.Keys.Elem == ir.String {
			literals = append(literals, quote(ir.Data[string](p.Keys)[i]))
		} else {
			literals = append(literals, fmt.Sprint(p.Keys.Int(i), "n"))
		}
	}
	return strings.Join(literals, ", ")
}

func arrayType(elem ir.DType) string {
	name := elem.String()
	special := map[ir.DType]string{ir.String: "string[]", ir.Bool: "Uint8Array", ir.Int64: "BigInt64Array", ir.Uint64: "BigUint64Array"}
	return cmp.Or(special[elem], strings.ToUpper(name[:1])+name[1:]+"Array")
}

func inputType(p clib.Port) string {
	data := arrayType(p.Elem)
	switch {
	case p.IsPictures():
		return "Frame | readonly Frame[]"
	case p.Elem == ir.String:
		data = "readonly string[]"
	case p.Elem == ir.Bool:
		data += " | readonly boolean[]"
	case p.Elem == ir.Uint8:
		data += " | Uint8ClampedArray | readonly number[]"
	case p.Elem == ir.Int64 || p.Elem == ir.Uint64:
		data += " | readonly (number | bigint)[]"
	default:
		data += " | readonly number[]"
	}
	return "Input<" + data + ">"
}

func outputType(p clib.Port) string {
	switch {
	case p.Keys == nil:
		return "Tensor<" + arrayType(p.Elem) + ">"
	case p.Keys.Elem == ir.String:
		return "Map<string, number>[]"
	}
	return "Map<bigint, number>[]"
}
