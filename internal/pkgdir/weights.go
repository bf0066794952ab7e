package pkgdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/onnxc/onnxc/rt/engine"
)

// CheckWeightsPath returns an error if there is something at path other than weights or an empty file.
func CheckWeightsPath(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; name the file to write with -o", path)
	}
	head, err := readHead(path, int64(len(engine.BlobMagic)))
	if err == nil && !bytes.HasPrefix([]byte(engine.BlobMagic), head) {
		return fmt.Errorf("%s is in the way, and holds no weights of onnxc; move it, or choose another name with -o", path)
	}
	return err
}

// WriteWeights writes a file whole, and then renames it to path, so a Model that has mapped the
// one before keeps its weights.
func WriteWeights(path string, weights File) error {
	if err := writeWeights(path, weights); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func writeWeights(path string, weights File) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	defer lock(dir)()
	prefix := filepath.Join(dir, stagePrefix+filepath.Base(path)+".")
	removeLeftovers(prefix)
	return staged(prefix, []File{weights}, func(stage string) error {
		written := filepath.Join(stage, weights.Name)
		if old, err := os.Stat(path); err == nil {
			_ = os.Chmod(written, old.Mode().Perm()) // some file systems have no permissions
		}
		return rename(written, path)
	})
}
