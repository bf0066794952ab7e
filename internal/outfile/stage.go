package outfile

import (
	"bufio"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// stagePrefix starts the names of stages. The go command ignores such folders.
const stagePrefix = ".onnxc-"

// These are those of package os, but for tests that fail a step or play another system.
var (
	rename    = os.Rename
	removeAll = os.RemoveAll
)

// stage is a folder beside the results. It holds the new files until all are written, and then the old ones.
type stage struct {
	dir   string
	moves []move // made so far, that can be undone
}

type move struct{ from, to string }

// newStage also clears away the stages that killed writers have left. The caller holds the folder's lock.
func newStage(dir, name string) (*stage, error) {
	prefix := stagePrefix + name + "."
	entries, _ := os.ReadDir(dir) // MkdirTemp reports a folder that cannot be used
	for _, entry := range entries {
		if number, ok := strings.CutPrefix(entry.Name(), prefix); ok && strings.Trim(number, "0123456789") == "" {
			_ = removeAll(filepath.Join(dir, entry.Name()))
		}
	}
	path, err := os.MkdirTemp(dir, prefix)
	return &stage{dir: path}, err
}

// remove deletes what it can. Windows keeps a file that a program has mapped, for a later writer to clear away.
func (s *stage) remove() { _ = removeAll(s.dir) }

func (s *stage) pathOf(i int) string { return filepath.Join(s.dir, strconv.Itoa(i)) }

// write puts file i on the disk, with the permissions of any that it is to replace.
func (s *stage) write(i int, f File) (err error) {
	mode := fs.FileMode(0o666)
	if f.Executable {
		mode = 0o777
	}
	file, err := os.OpenFile(s.pathOf(i), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if old, err := os.Stat(f.Path); err == nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	_, err = f.Contents.WriteTo(buffered)
	return errors.Join(cmp.Or(err, buffered.Flush(), file.Sync()), file.Close())
}

func (s *stage) move(from, to string) error {
	_, absent := os.Lstat(to)
	err := rename(from, to)
	if err == nil && absent != nil {
		s.moves = append(s.moves, move{from, to})
	}
	return err
}

// retire moves a file into the stage, which Windows allows even while it is mapped.
func (s *stage) retire(path string) error {
	return s.move(path, filepath.Join(s.dir, "old-"+filepath.Base(path)))
}

// install renames file i into place. Windows denies that while a program has mapped or loaded the file there.
func (s *stage) install(i int, path string) error {
	err := s.move(s.pathOf(i), path)
	if errors.Is(err, fs.ErrPermission) && s.retire(path) == nil {
		return s.move(s.pathOf(i), path)
	}
	return err
}

// undo reverses the moves, except those that replaced a file, which cannot come back.
func (s *stage) undo() (err error) {
	for _, m := range slices.Backward(s.moves) {
		err = errors.Join(err, os.Rename(m.to, m.from))
	}
	return err
}
