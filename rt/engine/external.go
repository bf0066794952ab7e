package engine

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"runtime"
	"strconv"
	"sync"
	"unsafe"
)

// weightsSource is where the options say that external weights are: in a file, or else in data.
type weightsSource struct {
	file   string
	mapped bool
	data   []byte
}

// WithWeightsFile gives New the path of the weights that onnxc wrote beside the package.
// New reads them into memory of the Model's own, so nothing that happens to the file later matters.
func WithWeightsFile(path string) Option {
	return func(s *settings) { s.weights = weightsSource{file: path} }
}

// WithMappedWeightsFile is WithWeightsFile that maps the file, where the system allows, so that
// Models and processes share one copy. Until the Model is closed, do not write to the file,
// truncate it or copy another over it: results would be wrong, or the process would crash.
// Replace it only by renaming another over it, as onnxc does.
func WithMappedWeightsFile(path string) Option {
	return func(s *settings) { s.weights = weightsSource{file: path, mapped: true} }
}

// WithWeights gives New the contents of the weights file, which must not change until the
// Model is closed. They are used in place if they are aligned to 32 bytes, and else copied.
func WithWeights(data []byte) Option {
	return func(s *settings) { s.weights = weightsSource{data: data} }
}

// LoadWeights checks the weights that the options name, checksum included, and uses them.
func (e *Engine) LoadWeights(blob *Blob) error {
	return e.loadWeights(blob, func(name, problem string) error { return blob.refusal(e, name, problem) })
}

func (e *Engine) loadWeights(blob *Blob, refusal func(name, problem string) error) error {
	name, data, unmap := "the data given to WithWeights", e.weights.data, unmapNothing
	switch {
	case e.weights.file != "":
		name = e.weights.file
		file, head, size, err := openWeights(name)
		if err == nil {
			defer func() { _ = file.Close() }()
			if problem := blob.Mismatch(head, int64(size)); problem != "" { // before a wrong file takes memory
				return refusal(name, problem)
			}
			data, unmap, err = weightsInMemory(file, size, e.weights.mapped)
		}
		if err != nil {
			return e.Error(err, "reading the weights: "+err.Error())
		}
	case data == nil:
		return e.Error(nil, "the weights are external: give New WithWeightsFile or WithWeights")
	}
	if problem := blob.flaw(data); problem != "" {
		return errors.Join(refusal(name, problem), unmap())
	}
	e.segments[0], e.unmap = unsafe.Pointer(&data[0]), sync.OnceValue(unmap)
	runtime.AddCleanup(e, func(unmap func() error) { _ = unmap() }, e.unmap) // for a Model that is never closed
	if uintptr(e.segments[0])%32 != 0 {
		e.segments[0], e.weights.data = allocateBytes(len(data), false), nil
		copy(Elements[byte](e.segments[0], len(data)), data)
	}
	return nil
}

// flaw is Mismatch for a whole blob, whose checksum it checks too.
func (b *Blob) flaw(data []byte) string {
	if problem := b.Mismatch(bytesAsText(data), int64(len(data))); problem != "" {
		return problem
	}
	got := crc32.Checksum(data[BlobHeaderBytes:], crc32.MakeTable(crc32.Castagnoli))
	want := uint32(littleEndian(bytesAsText(data[12:16])))
	if got != want {
		return "is corrupt: its checksum is " + strconv.FormatUint(uint64(got), 16) + ", and its header says " + strconv.FormatUint(uint64(want), 16)
	}
	return ""
}

func unmapNothing() error { return nil }

// openWeights opens a file, and reads what should be its header.
func openWeights(path string) (file *os.File, head string, size int, err error) {
	file, err = os.Open(path)
	if err != nil {
		return nil, "", 0, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxBlockBytes) {
		err = errors.New(path + " is not a regular file that fits in memory")
	}
	var header []byte
	if err == nil {
		header, err = io.ReadAll(io.NewSectionReader(file, 0, BlobHeaderBytes))
	}
	if err != nil {
		return nil, "", 0, errors.Join(err, file.Close())
	}
	return file, string(header), int(info.Size()), nil
}

// weightsInMemory maps a file if that is wanted and possible, and otherwise reads it. What it reads lies
// outside Go's heap, where it would let as much garbage again pile up between collections.
func weightsInMemory(file *os.File, size int, mapped bool) (data []byte, unmap func() error, err error) {
	if mapped {
		if data, unmap, err := mapFile(file, size); err == nil {
			return data, unmap, nil
		}
	}
	data, unmap, err = mapMemory(size)
	if err != nil {
		return nil, nil, err
	}
	preferHugePages(data)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, int64(size)), data); err != nil {
		return nil, nil, errors.Join(err, unmap())
	}
	return data, unmap, nil
}
