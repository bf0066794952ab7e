package onnx

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
)

// externalData opens the data files of one model, and no file outside its folder.
type externalData struct {
	folder string // where the model was named, links resolved
	blobs  string // where the model really is, which differs in a Hugging Face cache
	paths  []string

	// Only the last file stays open, because a model may have one for each tensor.
	location string
	file     *os.File
	size     int64
}

func newExternalData(modelPath string) (*externalData, error) {
	named, _ := filepath.Split(modelPath) // Dir would clean "link/.." away
	folder, err := resolve(named + ".")
	if err != nil {
		return nil, withoutPath(err)
	}
	model, err := resolve(modelPath)
	if err != nil {
		return nil, withoutPath(err)
	}
	return &externalData{folder: folder, blobs: blobStore(model)}, nil
}

var shardName = regexp.MustCompile(`^[0-9a-f]{2}$`)

// blobStore returns the folder that a file is in, or the one above where that is a shard of
// a cache: blobs/<2 hex digits>/<hash>.
func blobStore(path string) string {
	folder := filepath.Dir(path)
	if above := filepath.Dir(folder); shardName.MatchString(filepath.Base(folder)) && filepath.Base(above) == "blobs" {
		return above
	}
	return folder
}

// isCached reports whether a file lies beside the model's own blob, or in another store of the
// same cache: a repository has one, and may share one above it with others.
func (e *externalData) isCached(path string) bool {
	store := blobStore(path)
	below, err := filepath.Rel(filepath.Dir(store), e.folder)
	return store == e.blobs || filepath.Base(store) == "blobs" && filepath.Base(e.blobs) == "blobs" && err == nil && filepath.IsLocal(below)
}

// resolve returns an absolute path without symbolic links.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		current, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = current + string(filepath.Separator) + path
	}
	return filepath.EvalSymlinks(path)
}

func (e *externalData) close() {
	if e.file != nil {
		_ = e.file.Close() // it was only read
		e.file = nil
	}
}

// section returns the want bytes that a tensor's entries describe, valid until the next call.
func (e *externalData) section(entries []*pb.Property, want int64) (*io.SectionReader, error) {
	var location string
	var offset, length int64
	for _, entry := range entries {
		switch key := entry.GetKey(); key {
		case "location":
			location = entry.GetValue()
		case "offset", "length":
			n, err := strconv.ParseInt(entry.GetValue(), 10, 64)
			if err != nil || n < 0 {
				return nil, fmt.Errorf("its external data has the invalid %s %q; export the model again", key, entry.GetValue())
			}
			if key == "offset" {
				offset = n
			} else {
				length = n
			}
		}
	}
	switch {
	case location == "":
		return nil, errors.New("its external data has no location; export the model again")
	case e == nil:
		return nil, fmt.Errorf("its elements are in the external data file %q, so the model must be loaded from its folder", location)
	case length != 0 && length != want:
		return nil, fmt.Errorf("its shape needs %d bytes, but its external data in %q has length %d; export the model again", want, location, length)
	}
	if err := e.open(location); err != nil {
		return nil, err
	}
	if offset > e.size || want > e.size-offset {
		head := make([]byte, len(lfsMagic))
		if _, err := e.file.ReadAt(head, 0); err == nil && string(head) == lfsMagic {
			return nil, fmt.Errorf("external data file %q is a Git LFS pointer, too short to hold the weights; fetch the real file with `git lfs pull`", location)
		}
		return nil, fmt.Errorf("external data file %q is truncated: it has %d bytes, and the tensor needs %d at offset %d; download or copy it again", location, e.size, want, offset)
	}
	return io.NewSectionReader(e.file, offset, want), nil
}

func (e *externalData) open(location string) error {
	if e.file != nil && location == e.location {
		return nil
	}
	e.close()
	outside := fmt.Errorf("external data file %q is outside the model's folder, so it is not read; save the model with its data beside it", location)
	relative := filepath.FromSlash(strings.ReplaceAll(location, `\`, "/"))
	if !filepath.IsLocal(relative) || strings.Contains(location, `:\`) {
		return outside
	}
	path, err := filepath.EvalSymlinks(filepath.Join(e.folder, relative))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("external data file %q is missing; download or copy it into the model's folder", location)
	} else if err != nil {
		return fmt.Errorf("external data file %q: %w", location, withoutPath(err))
	}
	inside, err := filepath.Rel(e.folder, path)
	if (err != nil || !filepath.IsLocal(inside)) && !e.isCached(path) {
		return fmt.Errorf("external data file %q is a symbolic link that leads outside the model's folder, so it is not read; replace the link with a copy", location)
	}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("external data file %q is not a regular file", location)
	}
	if err == nil {
		e.file, err = os.Open(path)
	}
	if err != nil {
		return fmt.Errorf("external data file %q: %w", location, withoutPath(err))
	}
	e.location, e.size = location, info.Size()
	if !slices.Contains(e.paths, path) {
		e.paths = append(e.paths, path)
	}
	return nil
}
