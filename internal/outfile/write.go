package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// File is a result.
type File struct {
	Path       string
	Kind       Kind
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

// Write puts files into their common folder, which it makes if need be. It checks and writes all of them
// before it renames any into place, so readers of the files before keep those, and so do links to them.
func Write(files ...File) error {
	if err := Check(files...); err != nil || len(files) == 0 {
		return err
	}
	if failed, err := write(files); err != nil {
		return fmt.Errorf("writing %s: %w", failed.Path, err)
	}
	return nil
}

func write(files []File) (failed File, err error) {
	dir := filepath.Dir(files[0].Path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return files[0], err
	}
	defer Lock(dir)()
	prefix := filepath.Join(dir, StagePrefix+filepath.Base(files[0].Path)+".")
	RemoveLeftovers(prefix)
	stage, err := MakeStage(prefix)
	if err != nil {
		return files[0], err
	}
	defer RemoveStage(stage)
	for i, file := range files {
		if err := file.stage(filepath.Join(stage, strconv.Itoa(i))); err != nil {
			return file, err
		}
	}
	for i, file := range files {
		if err := replace(filepath.Join(stage, strconv.Itoa(i)), file.Path); err != nil {
			return file, err
		}
	}
	return File{}, nil
}

// stage writes the file elsewhere, with the permissions of any that it is to replace.
func (f File) stage(path string) error {
	mode := fs.FileMode(0o666)
	if f.Executable {
		mode = 0o777
	}
	if err := Create(path, f.Contents, mode, true); err != nil {
		return err
	}
	if old, err := os.Stat(f.Path); err == nil {
		_ = os.Chmod(path, old.Mode().Perm()) // some file systems have no permissions
	}
	return nil
}

// replace renames a staged file to path. Windows denies that while a program has mapped or loaded
// the file there, but lets that file be moved aside first.
func replace(staged, path string) error {
	err, aside := rename(staged, path), staged+"-old"
	if !errors.Is(err, fs.ErrPermission) || rename(path, aside) != nil {
		return err
	}
	if err := rename(staged, path); err != nil {
		return errors.Join(err, rename(aside, path))
	}
	return nil
}
