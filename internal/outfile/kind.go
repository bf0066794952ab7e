// Package outfile writes all that the commands leave on the disk: whole or not at all, and never
// over a file of another kind.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// Kind is what a result is, and so what it may replace.
type Kind struct {
	Name    string // with its article, as in "an ONNX model"
	Matches func(file *io.SectionReader) bool
}

// Marked returns the kind of the files that start with mark.
func Marked(name, mark string) Kind {
	return Kind{name, func(file *io.SectionReader) bool { return Head(file, len(mark)) == mark }}
}

// Head returns the first n bytes of a file, or as many as can be read.
func Head(file io.ReaderAt, n int) string {
	head := make([]byte, n)
	n, _ = file.ReadAt(head, 0)
	return string(head[:n])
}

// Check returns an error unless path leads to nothing, to an empty file or to a file of this kind.
func (k Kind) Check(path string) (err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; name the file to write", path)
	case info.Size() == 0 || k.Matches == nil:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if !k.Matches(io.NewSectionReader(file, 0, info.Size())) {
		return fmt.Errorf("%s is in the way, and is not %s; move it, or choose another name", path, k.Name)
	}
	return nil
}

// IsAmong reports whether path leads to the same file as one of the others, by any name.
func IsAmong(path string, others []string) bool {
	target, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(others, func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(info, target)
	})
}
