package pkgdir

import (
	"errors"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
)

// PackageIn returns the name of the package that the user's own Go files in dir belong to, or "".
func PackageIn(dir string) (string, error) {
	c, err := scan(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	for _, entry := range c.others {
		name := entry.Name()
		if built, _ := build.Default.MatchFile(dir, name); !built || filepath.Ext(name) != ".go" {
			continue
		}
		if file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.PackageClauseOnly); err == nil {
			return strings.TrimSuffix(file.Name.Name, "_test"), nil
		}
	}
	return "", err
}
