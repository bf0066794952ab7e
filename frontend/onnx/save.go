package onnx

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
	"github.com/onnxc/onnxc/internal/outfile"
)

// InlineBytes is the size below which a tensor stays in the model file when others go to
// external data, so that shape inference can read it.
const InlineBytes = 1024

// Marshal returns the model as one file. The same model gives the same bytes.
func Marshal(m *Model) ([]byte, error) {
	var e encoder
	wire := e.model(m)
	e.inline()
	return marshal(wire)
}

func marshal(wire *pb.Model) ([]byte, error) {
	if proto.Size(wire) > MaxFileBytes {
		return nil, errors.New("the model exceeds the 2 GiB limit of an ONNX file")
	}
	return proto.MarshalOptions{Deterministic: true, UseCachedSize: true}.Marshal(wire)
}

// Save writes the model to path. Its large tensors go to a data file beside it if external is
// set or they do not fit in one file; Save then returns that file's path.
//
// At every moment, path and the data that it names are either the old model or the new one.
// No file in m.DataFiles is changed, since the source model and others may still need it.
func Save(m *Model, path string, external bool) (dataPath string, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("writing %s: it is not a regular file; name the .onnx file to write", path)
	}
	if outfile.IsAmong(path, m.DataFiles) {
		return "", fmt.Errorf("writing %s: it is the model's own external data; name another file", path)
	}
	var e encoder
	wire := e.model(m)
	size := int64(proto.Size(wire))
	for _, t := range e.large {
		size += t.bytes() + 64 // for the lengths of the messages around it
	}
	if len(e.large) > 0 && (external || size > MaxFileBytes) {
		return e.saveExternal(m, wire, path)
	}
	e.inline()
	return "", saveWire(wire, path)
}

func saveWire(wire *pb.Model, path string) error {
	data, err := marshal(wire)
	if err != nil {
		return err
	}
	return outfile.Write(outfile.File{Path: path, Contents: bytes.NewReader(data)})
}

// saveExternal prefers the usual name for the data, path + ".data". Two files cannot be replaced
// at once, so where that name is taken the model first switches to data under a name of its own.
func (e *encoder) saveExternal(m *Model, wire *pb.Model, path string) (string, error) {
	hash := sha256.New()
	if _, err := e.WriteTo(hash); err != nil {
		return "", err
	}
	sum := hash.Sum(nil)
	saveWith := func(dataPath string) error {
		for _, t := range e.large {
			t.wire.External[0].Value = new(filepath.Base(dataPath))
		}
		data, err := marshal(wire)
		if err != nil {
			return err
		}
		files := []outfile.File{{Path: dataPath, Contents: e}, {Path: path, Contents: bytes.NewReader(data)}}
		if hasContent(dataPath, sum) {
			files = files[1:]
		}
		return outfile.Write(files...)
	}
	usual, unique := path+".data", fmt.Sprintf("%s.%x.data", path, sum[:6])
	if _, err := os.Lstat(usual); err != nil || hasContent(usual, sum) {
		return usual, saveWith(usual)
	}
	existed := hasContent(unique, sum)
	if err := saveWith(unique); err != nil {
		return "", err
	}
	// The model is saved. The rest only gives its data the usual name, where that is allowed.
	if existed || outfile.IsAmong(usual, m.DataFiles) || saveWith(usual) != nil {
		return unique, nil
	}
	return usual, os.Remove(unique)
}

// WriteTo writes the large tensors as a data file, and records where each one went.
func (e *encoder) WriteTo(w io.Writer) (offset int64, err error) {
	for _, t := range e.large {
		alignment := int64(64)
		if t.bytes() >= 1<<20 {
			alignment = 64 << 10 // runtimes can then map it, on Windows too
		}
		padding := -offset & (alignment - 1)
		if _, err := w.Write(make([]byte, padding)); err != nil {
			return offset, err
		}
		if err := writeElements(w, t.tensor); err != nil {
			return offset, err
		}
		t.wire.Location = new(int32(locationExternal))
		t.wire.External = mapped([]Property{
			{"location", ""}, {"offset", strconv.FormatInt(offset+padding, 10)}, {"length", strconv.FormatInt(t.bytes(), 10)},
		}, encodeProperty)
		offset += padding + t.bytes()
	}
	return offset, nil
}

// hasContent reports whether path is a regular file, not a link, with the given SHA-256.
func hasContent(path string, sum []byte) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return err == nil && bytes.Equal(hash.Sum(nil), sum)
}
