package outfile

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// StagePrefix starts the names of stages: folders of work in progress, which the go command ignores.
const StagePrefix = ".onnxc-"

// These are those of package os, but for tests that play another system.
var (
	rename    = os.Rename
	removeAll = os.RemoveAll
)

// MakeStage makes a folder whose path is the prefix and a number.
func MakeStage(prefix string) (string, error) {
	stage := prefix + strconv.FormatUint(rand.Uint64(), 10)
	return stage, os.Mkdir(stage, 0o777)
}

// RemoveStage removes what it can. Windows lets a file that a program has mapped be moved into
// a stage, but not deleted, so that is left for RemoveLeftovers.
func RemoveStage(stage string) { _ = removeAll(stage) }

// RemoveLeftovers removes the stages with this prefix that earlier writers have left. The caller holds their Lock.
func RemoveLeftovers(prefix string) {
	entries, _ := os.ReadDir(filepath.Dir(prefix))
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(prefix))
		if _, err := strconv.ParseUint(suffix, 10, 64); ok && err == nil {
			RemoveStage(filepath.Join(filepath.Dir(prefix), entry.Name()))
		}
	}
}

// Create writes a file in a stage or a scratch folder. A durable one is on the disk when it returns.
func Create(path string, contents io.WriterTo, mode fs.FileMode, durable bool) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffered := bufio.NewWriterSize(file, 1<<16)
	if _, err := contents.WriteTo(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil || !durable {
		return err
	}
	return file.Sync()
}
