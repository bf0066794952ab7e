package pkgdir

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// CheckClashes returns an error if the user's own Go files in dir could not be built with these
// files of the named package, or would change what they mean.
func CheckClashes(dir, packageName string, files []File) error {
	positions := token.NewFileSet()
	own, err := userFiles(dir, positions)
	if len(own) == 0 {
		return err
	}
	generated, err := namesIn(files)
	if err != nil {
		return err
	}
	var clashes []string
	report := func(at ast.Node, problem string) {
		clashes = append(clashes, fmt.Sprintf("\n  %s: %s", positions.Position(at.Pos()), problem))
	}
	for _, file := range own {
		switch other := file.packageName() != packageName; {
		case other && !file.tagged: // under a tag, a file of another package is built by itself, as a tool
			report(file.Name, fmt.Sprintf("it is in package %s, and the generated files in %s", file.Name.Name, packageName))
		case !other && !file.isExternalTest():
			generated.findClashes(file.File, report)
		}
	}
	if len(clashes) == 0 {
		return nil
	}
	const mostShown = 10
	if len(clashes) > mostShown {
		clashes = append(clashes[:mostShown], fmt.Sprintf("\n  and %d more", len(clashes)-mostShown))
	}
	return fmt.Errorf("%s: your Go files there clash with the package; change them, or choose another folder with -o:%s", dir, strings.Join(clashes, ""))
}

// packageNames holds the names that a generated package takes, each with a file that does so.
type packageNames struct {
	declared    map[string]string // as in declarations
	imported    map[string]string
	predeclared map[string]string // those of Go's own that it uses
	hasAssembly bool
}

func namesIn(files []File) (*packageNames, error) {
	names := &packageNames{declared: map[string]string{}, imported: map[string]string{}, predeclared: map[string]string{}}
	for _, f := range files {
		names.hasAssembly = names.hasAssembly || path.Ext(f.Name) == ".s"
		if path.Ext(f.Name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), f.Name, bytes.Join(f.Chunks, nil), 0)
		if err != nil {
			return nil, fmt.Errorf("internal error in generated code: %w", err)
		}
		for _, d := range declarations(file) {
			names.declared[d.name] = f.Name
		}
		for _, spec := range file.Imports {
			names.imported[importName(spec)] = f.Name
		}
		for _, use := range file.Unresolved { //nolint:staticcheck // checking types would need Go's own sources
			if types.Universe.Lookup(use.Name) != nil {
				names.predeclared[use.Name] = f.Name
			}
		}
	}
	return names, nil
}

func (names *packageNames) findClashes(file *ast.File, report func(at ast.Node, problem string)) {
	for _, spec := range file.Imports {
		name := importName(spec)
		if other := names.declared[name]; other != "" {
			report(spec, fmt.Sprintf("it imports a package as %s, which %s declares", name, other))
		}
		if spec.Path.Value == `"C"` && names.hasAssembly {
			report(spec, "it uses cgo, which Go does not allow in a package with assembly")
		}
	}
	for _, d := range declarations(file) {
		switch {
		case names.declared[d.name] != "":
			report(d.at, fmt.Sprintf("%s is declared in %s too", d.name, names.declared[d.name]))
		case names.imported[d.name] != "":
			report(d.at, fmt.Sprintf("%s is the name of a package that %s imports", d.name, names.imported[d.name]))
		case names.predeclared[d.name] != "":
			report(d.at, fmt.Sprintf("%s hides Go's own, which %s uses", d.name, names.predeclared[d.name]))
		}
	}
}

// declaration is a name in a package's scope, or TYPE.NAME for a method or a field.
type declaration struct {
	name string
	at   *ast.Ident
}

// declarations lists what a file declares, but for the names that may be repeated.
func declarations(file *ast.File) []declaration {
	var list []declaration
	add := func(prefix string, names ...*ast.Ident) {
		for _, name := range names {
			list = append(list, declaration{prefix + name.Name, name})
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			add(receiverPrefix(n), n.Name)
		case *ast.ValueSpec:
			add("", n.Names...)
		case *ast.TypeSpec:
			add("", n.Name)
			if structure, ok := n.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					add(n.Name.Name+".", field.Names...)
				}
			}
		}
		return false
	})
	return slices.DeleteFunc(list, func(d declaration) bool { return d.at.Name == "_" || d.name == "init" })
}

// receiverPrefix returns "TYPE." for a method, and "" for a function.
func receiverPrefix(function *ast.FuncDecl) string {
	if function.Recv.NumFields() == 0 {
		return ""
	}
	name, _, _ := strings.Cut(types.ExprString(function.Recv.List[0].Type), "[")
	return strings.Trim(name, "(*)") + "."
}

var majorVersion = regexp.MustCompile(`[/.]v\d+$`)

// importName returns the name that an import has if its package is named after its path, as is the custom.
func importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	imported, _ := strconv.Unquote(spec.Path.Value)
	return path.Base(majorVersion.ReplaceAllString(imported, ""))
}
