// Package prune copies out of package rt, or another run time, the declarations that generated code reaches.
//
// In the copy, an exported name X becomes rtX, unless it is part of the generated API.
package prune

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/onnxc/onnxc/rt"
)

// api lists the names of rt that generated packages export.
var api = []string{
	"Tensor", "Info", "Option", "WithThreads", "WithMaxRuns", "WithMaxBatch", "ItemError", "WithMemoryLimit", "WithWeights", "WithWeightsFile",
	"WithMappedWeightsFile", "ErrInput", "ErrLimit", "ErrClosed", "Placement",
}

// frameFormats are the constants that go with a package's Frame.
var frameFormats = []string{"RGB", "BGR", "RGBA", "BGRX", "Gray", "NV12", "I420"}

// Name returns what generated code calls one of rt's declarations.
func Name(name string) string {
	if name == "PixelFrame" { // in rt, a Frame is that of a run
		return "Frame"
	}
	if token.IsExported(name) && !slices.Contains(api, name) && !slices.Contains(frameFormats, name) {
		return "rt" + name
	}
	return name
}

// declaration is a function, a method, or a group of types, constants or variables.
type declaration struct {
	names      []string // as generated code spells them, like receiver and uses
	receiver   string   // of a method
	constraint string   // the build constraint of its file
	text       string
	uses       []string // package-level names
	selects    []string // fields and methods
	imports    []string
	signature  *ast.FuncType
}

type index struct {
	all     []*declaration // in the order of the source
	byName  map[string][]*declaration
	methods map[string][]*declaration // by the method's name
}

var load = sync.OnceValue(func() *index {
	x, err := newIndex(rt.Source)
	if err != nil {
		panic(err) // the files are those that were compiled into this program
	}
	return x
})

type sourceFile struct {
	*ast.File
	text string
}

// qualifier matches the engine's references to the kernels, which the copies do without.
var qualifier = regexp.MustCompile(`\bkernels\.([A-Z])`)

func newIndex(source fs.FS) (*index, error) {
	paths, err := fs.Glob(source, "*/*.go")
	if err != nil {
		return nil, err
	}
	var files []sourceFile
	global := map[string]bool{}
	for _, name := range paths {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return nil, err
		}
		text := qualifier.ReplaceAllString(strings.ReplaceAll(string(data), "\r\n", "\n"), "$1")
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		files = append(files, sourceFile{file, text})
		for name := range file.Scope.Objects {
			global[name] = true
		}
	}
	x := &index{byName: map[string][]*declaration{}, methods: map[string][]*declaration{}}
	for _, file := range files {
		for _, decl := range file.Decls {
			for _, d := range file.declarations(decl, global) {
				x.add(d)
			}
		}
	}
	return x, nil
}

func (x *index) add(d *declaration) {
	x.all = append(x.all, d)
	table := x.byName
	if d.receiver != "" {
		table = x.methods
	}
	for _, name := range d.names {
		table[name] = append(table[name], d)
	}
}

func (f sourceFile) declarations(decl ast.Decl, global map[string]bool) []*declaration {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		d := f.describe(decl, decl.Doc, global)
		d.names, d.signature = []string{Name(decl.Name.Name)}, decl.Type
		if decl.Recv != nil {
			receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*"), "[")
			d.names, d.receiver = []string{decl.Name.Name}, Name(receiver)
		}
		return []*declaration{d}
	case *ast.GenDecl:
		if decl.Tok == token.IMPORT {
			return nil
		}
		d := f.describe(decl, decl.Doc, global)
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				d.names = append(d.names, Name(spec.Name.Name))
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					d.names = append(d.names, Name(name.Name))
				}
			}
		}
		return []*declaration{d}
	}
	return nil
}

// describe finds what a declaration refers to, and renames that in its text.
func (f sourceFile) describe(decl ast.Decl, doc *ast.CommentGroup, global map[string]bool) *declaration {
	d := &declaration{}
	if line, _, _ := strings.Cut(f.text, "\n"); strings.HasPrefix(line, "//go:build ") {
		d.constraint = strings.TrimPrefix(line, "//go:build ")
	}
	renamed := map[token.Pos]string{} // the names that change
	members := memberNames(decl)
	ast.Inspect(decl, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			d.selects = append(d.selects, n.Sel.Name)
			if id, ok := n.X.(*ast.Ident); ok && id.Obj == nil && f.importPath(id.Name) != "" {
				d.imports = append(d.imports, f.importPath(id.Name))
			}
		case *ast.InterfaceType: // what implements it needs every method, called or not
			for _, method := range n.Methods.List {
				for _, name := range method.Names {
					d.selects = append(d.selects, name.Name)
				}
			}
		case *ast.Ident:
			local := n.Obj != nil && n.Obj != f.Scope.Lookup(n.Name)
			if global[n.Name] && !local && !members[n] {
				d.uses = append(d.uses, Name(n.Name))
				if Name(n.Name) != n.Name {
					renamed[n.Pos()] = n.Name
				}
			}
		}
		return true
	})
	start := decl.Pos()
	if doc != nil {
		start = doc.Pos()
		// The comment starts with the name that it describes, which changes there too.
		word, _, _ := strings.Cut(doc.Text(), " ")
		fn, isFunc := decl.(*ast.FuncDecl)
		isMethod := isFunc && fn.Recv != nil
		if global[word] && Name(word) != word && !isMethod && strings.HasPrefix(doc.List[0].Text, "// "+word) {
			renamed[start+token.Pos(len("// "))] = word
		}
	}
	var text strings.Builder
	for _, at := range slices.Sorted(maps.Keys(renamed)) {
		text.WriteString(f.text[start-f.FileStart:at-f.FileStart] + Name(renamed[at]))
		start = at + token.Pos(len(renamed[at]))
	}
	d.text = text.String() + f.text[start-f.FileStart:decl.End()-f.FileStart]
	return d
}

// memberNames returns the identifiers that name a field or a method.
func memberNames(decl ast.Decl) map[*ast.Ident]bool {
	members := map[*ast.Ident]bool{}
	ast.Inspect(decl, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			members[n.Name] = n.Recv != nil
		case *ast.SelectorExpr:
			members[n.Sel] = true
		case *ast.Field:
			for _, name := range n.Names {
				members[name] = true
			}
		case *ast.CompositeLit:
			switch n.Type.(type) {
			case *ast.ArrayType, *ast.MapType:
				return true
			}
			for _, element := range n.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok {
					if key, ok := pair.Key.(*ast.Ident); ok {
						members[key] = true
					}
				}
			}
		}
		return true
	})
	return members
}

func (f sourceFile) importPath(name string) string {
	for _, spec := range f.Imports {
		if imported, _ := strconv.Unquote(spec.Path.Value); path.Base(strings.TrimSuffix(imported, "/v2")) == name {
			return imported
		}
	}
	return ""
}

// Signature describes one of rt's functions.
type Signature struct {
	Params       []string // their types
	ReturnsError bool
}

// SignatureOf returns the signature of the function that rt calls name.
func SignatureOf(name string) (Signature, error) {
	found := load().byName[Name(name)]
	if len(found) == 0 || found[0].signature == nil {
		return Signature{}, fmt.Errorf("package rt has no function %s", name)
	}
	s := Signature{ReturnsError: found[0].signature.Results != nil}
	for _, field := range found[0].signature.Params.List {
		for range max(len(field.Names), 1) {
			s.Params = append(s.Params, types.ExprString(field.Type))
		}
	}
	return s, nil
}
