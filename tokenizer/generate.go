package tokenizer

import (
	"bytes"
	"embed"
	"fmt"
	"go/format"
	"reflect"
	"strconv"
	"text/template"

	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/internal/prune"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

//go:embed textrt/*.go
var runtimeSource embed.FS

//go:embed api.go.tmpl
var apiSource string

// Files returns the files of the package with this name. The record says what it was made from.
func (c *Compiled) Files(name string, record pkgdir.Record) ([]pkgdir.File, error) {
	record.DataFiles = []string{pkgdir.TablesFile}
	var api bytes.Buffer
	err := template.Must(template.New("").Parse(apiSource)).Execute(&api, struct {
		Package string
		Size    int
	}{name, c.Size})
	if err != nil {
		return nil, err
	}
	p := printer{places: map[textrt.Table]int{}}
	fmt.Fprintf(&p.source, "package %s\n\nimport _ \"embed\"\n\n//go:embed %s\nvar tables string\n\nvar tokenizer = ", name, pkgdir.TablesFile)
	p.value(reflect.ValueOf(&c.Tokenizer), true)

	selection, err := prune.SelectionOf(runtimeSource)
	if err != nil {
		return nil, err
	}
	runtime := "package " + name + "\n\n" + selection.Take([][]byte{api.Bytes(), p.source.Bytes()})[0].Source

	var files []pkgdir.File
	for _, f := range []struct{ name, record, source string }{
		{pkgdir.MainFile, "//\n" + record.Comment() + "\n", api.String()},
		{pkgdir.KeyFile, "", p.source.String()},
		{"runtime.go", "", runtime},
	} {
		source, err := format.Source(fmt.Appendf(nil, "// %s\n%s\n//go:build go1.24\n\n%s", pkgdir.Header, f.record, f.source))
		if err != nil {
			return nil, fmt.Errorf("internal error in %s: %w", f.name, err)
		}
		files = append(files, pkgdir.File{Name: f.name, Chunks: [][]byte{source}})
	}
	files = append(files, pkgdir.File{Name: pkgdir.TablesFile, Chunks: [][]byte{p.tables}})
	return append(files, pkgdir.Attributes(files)), nil
}

// printer writes values of package textrt as Go. Their tables go to one file, each distinct one once.
type printer struct {
	source bytes.Buffer
	tables []byte
	places map[textrt.Table]int
}

// value writes a value. A composite literal has its type unless it is an element of a list.
func (p *printer) value(v reflect.Value, typed bool) {
	switch x := v.Interface().(type) {
	case textrt.Table:
		p.table(x)
		return
	case []byte:
		fmt.Fprintf(&p.source, "[]byte(%q)", x)
		return
	case textrt.Behavior:
		for name, behavior := range behaviors {
			if behavior == x {
				p.source.WriteString(prune.Name(name))
			}
		}
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		p.value(v.Elem(), true)
	case reflect.Pointer:
		p.source.WriteString("&")
		p.value(v.Elem(), true)
	case reflect.Map: // of basic types, which package fmt prints in order
		fmt.Fprintf(&p.source, "%#v", v.Interface())
	case reflect.String:
		p.source.WriteString(strconv.Quote(v.String()))
	case reflect.Slice:
		if name := v.Type().Name(); name != "" {
			p.source.WriteString(prune.Name(name) + "{\n")
		} else {
			p.source.WriteString("[]" + prune.Name(v.Type().Elem().Name()) + "{\n")
		}
		for _, element := range v.Seq2() {
			p.value(element, false)
			p.source.WriteString(",\n")
		}
		p.source.WriteString("}")
	case reflect.Struct:
		p.fields(v, typed)
	default:
		fmt.Fprint(&p.source, v.Interface())
	}
}

func (p *printer) fields(v reflect.Value, typed bool) {
	separator := " "
	if typed {
		p.source.WriteString(prune.Name(v.Type().Name()))
		separator = "\n"
	}
	p.source.WriteString("{" + separator)
	for field, value := range v.Fields() {
		if !value.IsZero() {
			p.source.WriteString(field.Name + ": ")
			p.value(value, true)
			p.source.WriteString("," + separator)
		}
	}
	p.source.WriteString("}")
}

func (p *printer) table(t textrt.Table) {
	if _, known := p.places[t]; !known {
		const alignment = 8 // so that no number straddles two cache lines
		p.tables = append(p.tables, make([]byte, -len(p.tables)&(alignment-1))...)
		p.places[t], p.tables = len(p.tables), append(p.tables, t...)
	}
	fmt.Fprintf(&p.source, "%s(tables[%d:%d])", prune.Name("Table"), p.places[t], p.places[t]+len(t))
}
