package engine

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"unsafe"
)

// WithWeightsFile gives New the path of the weights that onnxc wrote beside the package.
// Where the system allows, the file is mapped into memory and shared between processes:
// while the Model is open, it may be replaced by renaming but must not be rewritten.
func WithWeightsFile(path string) Option {
	return func(s *settings) { s.weightsFile, s.weights = path, nil }
}

// WithWeights gives New the contents of the weights file, which must not change until the
// Model is closed. They are used in place if they are aligned to 32 bytes, and else copied.
func WithWeights(data []byte) Option {
	return func(s *settings) { s.weightsFile, s.weights = "", data }
}

// LoadWeights checks the weights that the options name, checksum included, and uses them.
func (e *Engine) LoadWeights(blob *Blob) error {
	return e.loadWeights(blob, func(name, problem string) error { return blob.refusal(e, name, problem) })
}

func (e *Engine) loadWeights(blob *Blob, refusal func(name, problem string) error) error {
	name, data, unmap := "the data given to WithWeights", e.weights, func() error { return nil }
	switch {
	case e.weightsFile != "":
		var err error
		data, unmap, err = openWeights(e.weightsFile)
		if err != nil {
			return e.Error(err, "reading the weights: "+err.Error())
		}
		name = e.weightsFile
	case data == nil:
		return e.Error(nil, "the weights are external: give New WithWeightsFile or WithWeights")
	}
	problem := blob.Mismatch(bytesAsText(data), int64(len(data)))
	if problem == "" {
		got := crc32.Checksum(data[BlobHeaderBytes:], crc32.MakeTable(crc32.Castagnoli))
		want := uint32(littleEndian(bytesAsText(data[12:16])))
		if got != want {
			problem = "is corrupt: its checksum is " + strconv.FormatUint(uint64(got), 16) + ", and its header says " + strconv.FormatUint(uint64(want), 16)
		}
	}
	if problem != "" {
		return errors.Join(refusal(name, problem), unmap())
	}
	e.segments[0], e.unmap = unsafe.Pointer(&data[0]), unmap
	if uintptr(e.segments[0])%32 != 0 {
		e.segments[0], e.weights = allocateBytes(len(data), false), nil
		copy(Elements[byte](e.segments[0], len(data)), data)
	}
	return nil
}

// openWeights maps a file into memory or, where that fails, reads it.
func openWeights(path string) (data []byte, unmap func() error, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxBlockBytes {
		return nil, nil, errors.New(path + " is not a regular file that fits in memory")
	}
	size := int(info.Size())
	if data, unmap, err := mapFile(file, size); err == nil {
		return data, unmap, nil
	}
	data = Elements[byte](allocateBytes(size, false), size)
	_, err = io.ReadFull(file, data)
	return data, func() error { return nil }, err
}
