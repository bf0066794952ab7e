package pkgdir

import (
	"errors"
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// userFile is a Go file of the user's own in a package's folder.
type userFile struct {
	*ast.File
	name   string
	tagged bool // it is built only with a tag, or for a rare system
}

// userFiles returns the user's Go files in dir that some build takes. One with errors comes as far as it parses.
func userFiles(dir string, positions *token.FileSet) ([]userFile, error) {
	c, err := scan(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []userFile
	for _, entry := range c.others {
		name := entry.Name()
		if filepath.Ext(name) != ".go" || name[0] == '_' || name[0] == '.' {
			continue
		}
		file, _ := parser.ParseFile(positions, filepath.Join(dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if file == nil || file.Name.Name == "" || file.Name.Name == "documentation" {
			continue
		}
		if tagged := !isUsuallyBuilt(dir, name); !tagged || !isIgnored(file) {
			files = append(files, userFile{file, name, tagged})
		}
	}
	return files, err
}

// isUsuallyBuilt reports whether a build without tags takes the file on some common system, whatever the host.
func isUsuallyBuilt(dir, name string) bool {
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, processor := range []string{"amd64", "arm64"} {
			context := build.Context{GOOS: system, GOARCH: processor, Compiler: "gc", CgoEnabled: true, ReleaseTags: build.Default.ReleaseTags}
			if built, _ := context.MatchFile(dir, name); built {
				return true
			}
		}
	}
	return false
}

// isIgnored reports whether the file's build constraint has the tag ignore, which no build sets.
func isIgnored(file *ast.File) (ignored bool) {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if condition, err := constraint.Parse(comment.Text); err == nil && comment.Pos() < file.Package {
				condition.Eval(func(tag string) bool { // is asked about every tag
					ignored = ignored || tag == "ignore"
					return false
				})
			}
		}
	}
	return ignored
}

// isExternalTest reports whether the file is in the package's _test package, which has names of its own.
func (f userFile) isExternalTest() bool {
	return strings.HasSuffix(f.name, "_test.go") && strings.HasSuffix(f.Name.Name, "_test")
}

// packageName returns the name of the package that the file belongs to, or tests.
func (f userFile) packageName() string {
	if f.isExternalTest() {
		return strings.TrimSuffix(f.Name.Name, "_test")
	}
	return f.Name.Name
}

// PackageIn returns the name of the package that the user's own Go files in dir belong to, or "".
func PackageIn(dir string) (string, error) {
	files, err := userFiles(dir, token.NewFileSet())
	if at := slices.IndexFunc(files, func(f userFile) bool { return !f.tagged }); at >= 0 {
		return files[at].packageName(), nil
	}
	return "", err
}
