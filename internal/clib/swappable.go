package clib

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/internal/outfile"
)

// graphSuffix ends the name of the file that a library's swappable model has beside its weights.
const graphSuffix = ".graph"

// stemOf returns what the paths of the files beside a library start with.
func stemOf(library string) string {
	if before, _, versioned := strings.Cut(filepath.Base(library), ".so."); versioned {
		return filepath.Join(filepath.Dir(library), before)
	}
	return strings.TrimSuffix(library, filepath.Ext(library))
}

// IsLibrary reports whether path is a file that starts as ELF, Mach-O, PE, an archive or WebAssembly does.
func IsLibrary(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head := outfile.Head(file, len(archiveMagic))
	return slices.ContainsFunc([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ", archiveMagic, wasmMagic}, func(magic string) bool { return strings.HasPrefix(head, magic) })
}

// GraphFile returns the path of the codegen.GraphFile of a library's model. Its name may be "" if there is only one.
func GraphFile(library, name string) (string, error) {
	stem := stemOf(library)
	entries, err := os.ReadDir(filepath.Dir(stem))
	if err != nil {
		return "", err
	}
	var names []string
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), filepath.Base(stem)+".")
		if model, isGraph := strings.CutSuffix(rest, graphSuffix); ours && isGraph && CheckName(model) == nil {
			names = append(names, model)
		}
	}
	switch {
	case len(names) == 0:
		return "", fmt.Errorf("there is no %s.NAME%s beside the library; build it with --weights swappable", stem, graphSuffix)
	case name == "" && len(names) == 1:
		name = names[0]
	case !slices.Contains(names, name):
		return "", fmt.Errorf("%s: give NAME=MODEL, with one of the names %s", library, strings.Join(names, ", "))
	}
	return stem + "." + name + graphSuffix, nil
}
