package onnx

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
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
	defer func() {
		if err != nil {
			err = fmt.Errorf("writing %s: %w", path, withoutPath(err))
		}
	}()
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file; name the .onnx file to write")
	}
	if m.readsData(path) {
		return "", errors.New("it is the model's own external data; name another file")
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

func (m *Model) readsData(path string) bool {
	target, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(m.DataFiles, func(data string) bool {
		source, err := os.Stat(data)
		return err == nil && os.SameFile(source, target)
	})
}

func saveWire(wire *pb.Model, path string) error {
	data, err := marshal(wire)
	if err != nil {
		return err
	}
	temporary, err := writeBeside(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return moveInto(temporary, path)
}

// saveExternal prefers the usual name for the data, path + ".data". Two files cannot be
// replaced at once, so the model first switches to data under a name of its own.
func (e *encoder) saveExternal(m *Model, wire *pb.Model, path string) (string, error) {
	hash := sha256.New()
	temporary, err := writeBeside(path, func(w io.Writer) error { return e.writeData(io.MultiWriter(w, hash)) })
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(temporary) }() // gone already if it was moved
	point := func(dataPath string) error {
		for _, t := range e.large {
			t.wire.External[0].Value = new(filepath.Base(dataPath))
		}
		return saveWire(wire, path)
	}
	sum := hash.Sum(nil)
	usual, unique := path+".data", fmt.Sprintf("%s.%x.data", path, sum[:6])
	if hasContent(usual, sum) {
		return usual, point(usual)
	}
	first := unique
	if _, err := os.Lstat(usual); err != nil {
		first = usual
	}
	existed := hasContent(first, sum)
	if !existed {
		if err := moveInto(temporary, first); err != nil {
			return "", err
		}
	}
	if err := point(first); err != nil {
		if !existed {
			_ = os.Remove(first) // nothing refers to it
		}
		return "", err
	}
	// The model is saved. The rest only gives its data the usual name, where that is allowed.
	if first == usual || existed || m.readsData(usual) ||
		os.Link(unique, temporary) != nil || moveInto(temporary, usual) != nil || point(usual) != nil {
		return first, nil
	}
	return usual, os.Remove(unique)
}

// writeData writes the large tensors and records where each one went.
func (e *encoder) writeData(w io.Writer) error {
	offset := int64(0)
	for _, t := range e.large {
		alignment := int64(64)
		if t.bytes() >= 1<<20 {
			alignment = 64 << 10 // runtimes can then map it, on Windows too
		}
		padding := -offset & (alignment - 1)
		if _, err := w.Write(make([]byte, padding)); err != nil {
			return err
		}
		if err := writeElements(w, t.tensor); err != nil {
			return err
		}
		t.wire.Location = new(int32(locationExternal))
		t.wire.External = mapped([]Property{
			{"location", ""}, {"offset", strconv.FormatInt(offset+padding, 10)}, {"length", strconv.FormatInt(t.bytes(), 10)},
		}, encodeProperty)
		offset += padding + t.bytes()
	}
	return nil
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

// writeBeside writes a new file in path's folder, with path's permissions if it exists,
// and returns its name. After an error, the file is gone.
func writeBeside(path string, write func(io.Writer) error) (string, error) {
	folder, _ := filepath.Split(path)
	name := folder + ".onnxc-" + rand.Text()
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil {
		_ = file.Chmod(info.Mode().Perm()) // some file systems have no permissions
	}
	buffered := bufio.NewWriter(file)
	if err := errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(name) // the first error is the one to report
		return "", err
	}
	return name, nil
}

func moveInto(temporary, path string) error {
	err := os.Rename(temporary, path)
	if err != nil {
		_ = os.Remove(temporary) // the first error is the one to report
	}
	return err
}
