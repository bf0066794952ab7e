package onnx

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
)

// Load reads a model and its external data, and checks that its graphs are well formed:
// every value defined once, and no cycles. It holds one copy of the weights.
// An error starts with the path.
func Load(path string) (*Model, error) {
	m, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func load(path string) (*Model, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("is a symbolic link to %q, which does not exist; download the model again", target)
		}
		return nil, withoutPath(err)
	case err != nil:
		return nil, withoutPath(err)
	case info.IsDir():
		return nil, describeFolder(path)
	case !info.Mode().IsRegular():
		return nil, errors.New("is not a regular file; save the model to a file and name that")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	external, err := newExternalData(path)
	if err != nil {
		return nil, err
	}
	defer external.close()
	return read(io.NewSectionReader(file, 0, info.Size()), external)
}

// Parse is Load for a model in memory, which cannot have external data.
// The result does not share memory with data.
func Parse(data []byte) (*Model, error) {
	return read(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil)
}

func read(file *io.SectionReader, external *externalData) (*Model, error) {
	wire, err := readWire(file)
	if err != nil {
		if foreign := describeForeign(file); foreign != nil {
			return nil, foreign
		}
		return nil, err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, file.Size())); err != nil {
		return nil, withoutPath(err)
	}
	d := decoder{file: file, external: external, hash: hash}
	m, err := d.model(wire)
	if err != nil {
		return nil, err
	}
	if err := m.order(); err != nil {
		return nil, err
	}
	m.SourceHash = hex.EncodeToString(hash.Sum(nil))
	if external != nil {
		m.DataFiles = external.paths
	}
	return m, nil
}

func readWire(file *io.SectionReader) (*pb.Model, error) {
	switch {
	case file.Size() == 0:
		return nil, errors.New("the file is empty (0 bytes); download or export the model again")
	case file.Size() > MaxFileBytes:
		return nil, fmt.Errorf("the file has %d bytes, and an ONNX file is limited to 2 GiB; save the model with external data", file.Size())
	}
	wire := new(pb.Model)
	data, err := skeleton(file, wire.ProtoReflect().Descriptor())
	if err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(data, wire); err != nil {
		return nil, errors.New("the file is damaged, or is not an ONNX model; download or export the model again")
	}
	if wire.Graph == nil {
		return nil, errors.New("the file has no graph, so it is incomplete or is not an ONNX model; download or export the model again")
	}
	return wire, nil
}

func describeFolder(path string) error {
	entries, _ := os.ReadDir(path) // the listing only improves the advice
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".onnx" {
			return fmt.Errorf("is a directory; name the model file, such as %s", filepath.Join(path, entry.Name()))
		}
	}
	for _, entry := range entries {
		if entry.Name() == "saved_model.pb" {
			return errors.New("is a directory that holds a TensorFlow SavedModel; convert it to ONNX with tf2onnx")
		}
	}
	return errors.New("is a directory with no .onnx file in it; name an ONNX model file")
}

// withoutPath drops the operation and path from an error whose caller names the file.
func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
