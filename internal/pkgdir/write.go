package pkgdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/internal/outfile"
)

// Write replaces the generated files in dir, unless they are current. After an error, dir holds the
// old package. A kill during the last few renames leaves one that does not build, and that the next Write replaces.
func Write(dir string, files []File) error {
	if Check(dir, files) == nil {
		return nil
	}
	old, _ := scan(dir) // obsoleteFiles reports a folder that cannot be read
	files = slices.SortedStableFunc(slices.Values(old.wanted(files)), func(a, b File) int { return arrival(a.Name, b.Name) })
	results := make([]outfile.File, len(files))
	for i, file := range files {
		results[i] = outfile.File{Path: filepath.Join(dir, file.Name), Contents: file}
	}
	if err := outfile.Replace(results, func() ([]string, error) { return obsoleteFiles(dir, files) }); err != nil {
		return fmt.Errorf("writing %s: %w", dir, err)
	}
	return nil
}

// arrival orders the files of a package as they enter its folder; they leave in reverse. KeyFile comes
// last, so a mixture never builds. MainFile, which lists the data files, is there whenever they are.
func arrival(a, b string) int {
	rank := map[string]int{MainFile: -1, KeyFile: 1}
	return rank[a] - rank[b]
}

// obsoleteFiles returns the generated files in dir, or an error if another is in the way of the new ones.
func obsoleteFiles(dir string, files []File) ([]string, error) {
	old, err := scan(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range old.others {
		if slices.ContainsFunc(files, func(f File) bool { return strings.EqualFold(f.Name, entry.Name()) }) {
			return nil, fmt.Errorf("%s is in the way, and onnxc did not generate it; move it, or choose another folder with -o", entry.Name())
		}
	}
	var paths []string
	for _, name := range slices.Backward(slices.SortedStableFunc(slices.Values(old.generated), arrival)) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, nil
}

// Dump writes files into a scratch folder, with none of Write's care.
func Dump(dir string, files []File) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, file := range files {
		out, err := os.Create(filepath.Join(dir, file.Name))
		if err != nil {
			return err
		}
		_, err = file.WriteTo(out)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
	return nil
}
