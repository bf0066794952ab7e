package outfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// File is a result.
type File struct {
	Path       string
	Kind       Kind // the zero Kind may replace any regular file
	Contents   io.WriterTo
	Executable bool
}

// Check returns an error if something of another kind is in the way of one of the files.
func Check(files ...File) error {
	for _, file := range files {
		if err := file.Kind.Check(file.Path); err != nil {
			return err
		}
	}
	return nil
}

// Write puts files into their common folder, which it makes if need be. All are on the disk before
// any is renamed into place, so each path holds its old file or its new one, whole, and readers of
// the old files keep those.
func Write(files ...File) error {
	if err := Check(files...); err != nil || len(files) == 0 {
		return err
	}
	if err := Replace(files, func() ([]string, error) { return nil, nil }); err != nil {
		return fmt.Errorf("writing %s: %w", files[0].Path, err)
	}
	return nil
}

// Replace is Write for files that take the place of a set of others. It leaves the check of kinds to
// obsolete, which it calls once it is the folder's only writer. The files that obsolete lists
// leave in its order, and then the new ones arrive in theirs. After an error the old set is back.
func Replace(files []File, obsolete func() ([]string, error)) (err error) {
	dir := filepath.Dir(files[0].Path)
	_, absent := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	defer lock(dir)()
	old, err := obsolete()
	if err == nil {
		err = replace(dir, files, old)
	}
	if err != nil && absent != nil {
		_ = os.Remove(dir) // unless another writer has filled it
	}
	return err
}

func replace(dir string, files []File, old []string) error {
	s, err := newStage(dir, filepath.Base(files[0].Path))
	if err != nil {
		return err
	}
	defer s.remove()
	for i, file := range files {
		if err := s.write(i, file); err != nil {
			return err
		}
	}
	for _, path := range old {
		if err := s.retire(path); err != nil {
			return errors.Join(err, s.undo())
		}
	}
	for i, file := range files {
		if err := s.install(i, file.Path); err != nil {
			return errors.Join(err, s.undo())
		}
	}
	return nil
}
