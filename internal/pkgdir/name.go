package pkgdir

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	importable = regexp.MustCompile(`^[-+.~\w]*[-+~\w]$`)
	// The go command refuses Windows's devices and short names on every system.
	windowsName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com[1-9]|lpt[1-9]|[^.]*~\d+)(\.|$)`)
)

// CheckElement returns an error unless an import path can have this element.
func CheckElement(name string) error {
	switch {
	case !importable.MatchString(name):
		return fmt.Errorf("a folder called %q cannot be imported: a name has only ASCII letters, digits and -._~+, and ends in no dot", name)
	case windowsName.MatchString(name):
		return fmt.Errorf("a folder called %q cannot be imported on any system, since Windows reserves that name", name)
	}
	return nil
}

// CheckImportable returns an error if Go could not import a package in dir.
func CheckImportable(dir string) error {
	elements, err := importedElements(dir)
	if err != nil {
		return err
	}
	for _, name := range elements {
		if err := CheckElement(name); err != nil {
			return fmt.Errorf("%s: %w; choose another with -o", dir, err)
		}
	}
	if at := slices.Index(elements, "vendor"); at == 0 || at > 0 && at < len(elements)-1 {
		return fmt.Errorf("%s: Go keeps a folder called vendor for copies of other modules; choose another with -o", dir)
	}
	return nil
}

// importedElements returns what the import path of dir adds to its module's. Outside any module that is
// its own name, unless it is the working directory, where the module may be yet to come.
func importedElements(dir string) ([]string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for root := absolute; ; root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			return strings.FieldsFunc(filepath.ToSlash(absolute[len(root):]), func(r rune) bool { return r == '/' }), nil
		}
		if root == filepath.Dir(root) {
			break
		}
	}
	if filepath.Clean(dir) == "." {
		return nil, nil
	}
	return []string{filepath.Base(absolute)}, nil
}
