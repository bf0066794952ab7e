// Package tensorfile reads and writes the inputs and outputs of models as .npy and .pb files.
package tensorfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// Value is a tensor, sequence, optional or map.
type Value = onnx.Value

// Read reads a .npy or .pb file for a port of the given type, which may be nil, and fits
// it to the port as Conform does. An error starts with the path.
func Read(path string, port *onnx.Type) (Value, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Value{}, err
	}
	var v Value
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		err = errors.New("is a zip archive, such as .npz or .pt; save each array to its own file with numpy.save")
	case bytes.HasPrefix(data, []byte(npyMagic)) || filepath.Ext(path) == ".npy":
		v.Tensor, err = ParseNPY(data)
	default:
		_, v, err = ParsePB(data, port)
		if err != nil && filepath.Ext(path) != ".pb" {
			err = errors.New("is neither a NumPy .npy file nor an ONNX .pb value; save the array with numpy.save")
		}
	}
	if err == nil {
		v, err = Conform(v, port)
	}
	if err != nil {
		return Value{}, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

// ParsePB reads ONNX's form of a value for a port of the given type, or of a tensor if
// that is nil, and returns the name that the file gives it.
func ParsePB(data []byte, port *onnx.Type) (string, Value, error) {
	if port == nil {
		return onnx.ParseValue(data, onnx.KindTensor)
	}
	name, v, err := onnx.ParseValue(data, port.Kind)
	if err != nil && port.Kind == onnx.KindOptional && port.Inner != nil {
		// Some writers store what an optional holds, without the wrapping.
		if name, content, err := ParsePB(data, port.Inner); err == nil {
			return name, Value{Kind: onnx.KindOptional, Items: []Value{content}}, nil
		}
	}
	if err == nil && port.Kind == onnx.KindTensor {
		v.Tensor, err = reinterpret(v.Tensor, port.Elem)
	}
	return name, v, err
}

// reinterpret reads unsigned integers as the bits of a narrow float type of their width,
// which is how test data was written while NumPy lacked those types.
func reinterpret(t *ir.Tensor, elem ir.DType) (*ir.Tensor, error) {
	if !elem.IsFloat() || !elem.IsNarrow() || !t.Elem.IsUnsigned() || t.Elem.IsNarrow() || t.Elem.Bits() != elem.Bits() {
		return t, nil
	}
	floats := ir.NewTensor(elem, t.Shape...)
	return floats, onnx.ReadElements(bytes.NewReader(t.Bytes()), floats)
}
