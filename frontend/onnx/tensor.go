package onnx

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
	"github.com/onnxc/onnxc/ir"
)

// locationExternal is the data_location of a tensor whose elements are in another file.
const locationExternal = 1

// CheckShape returns dims as a shape, and its number of elements, if a tensor of that
// shape and type is within the limits. No product of the result's sizes can overflow.
func CheckShape(elem ir.DType, dims []int64) (shape []int, count int64, err error) {
	if len(dims) > MaxRank {
		return nil, 0, fmt.Errorf("it has %d axes, beyond the limit of %d on rank", len(dims), MaxRank)
	}
	count = 1
	nonzero, limit := int64(1), min(MaxWeightBytes, int64(^uint(0)>>1))/int64(elem.Size())
	for _, size := range dims {
		if size < 0 {
			return nil, 0, fmt.Errorf("its shape %v has a negative size", dims)
		}
		if size > limit/nonzero {
			return nil, 0, fmt.Errorf("its shape %v is too large, beyond the limit of %d GiB", dims, MaxWeightBytes>>30)
		}
		nonzero *= max(size, 1)
		count *= size
		shape = append(shape, int(size))
	}
	return shape, count, nil
}

func elementType(code int32) (ir.DType, error) {
	elem := ir.DType(code)
	switch {
	case code == 0:
		return 0, errors.New("it has no element type")
	case int32(elem) != code || elem > ir.Float6E3M2:
		return 0, fmt.Errorf("its element type %d is not in any ONNX version that onnxc knows", code)
	case elem.Storage() == ir.Invalid:
		return 0, fmt.Errorf("its element type %v is not supported; export the real and imaginary parts along an axis", elem)
	}
	return elem, nil
}

// allocate returns a tensor of zeros, counted against the limit on all constants.
func (d *decoder) allocate(elem ir.DType, shape []int, count int64) (*ir.Tensor, error) {
	d.weightBytes += count * int64(elem.Size())
	if d.weightBytes > MaxWeightBytes {
		return nil, fmt.Errorf("the model's constants exceed the limit of %d GiB in memory", MaxWeightBytes>>30)
	}
	return ir.NewTensor(elem, shape...), nil
}

// tensor reads a tensor, checking that its elements exist before making room for them.
func (d *decoder) tensor(wire *pb.Tensor) (*ir.Tensor, error) {
	elem, err := elementType(wire.GetElem())
	if err != nil {
		return nil, err
	}
	if wire.Segment != nil {
		return nil, errors.New("it is a segment of a larger tensor, which is not supported; export the model again, with whole tensors")
	}
	shape, count, err := CheckShape(elem, wire.GetDims())
	if err != nil {
		return nil, err
	}
	if elem == ir.String {
		if int64(len(wire.Texts)) != count {
			return nil, fmt.Errorf("its shape %v needs %d strings, but it has %d; export the model again", shape, count, len(wire.Texts))
		}
		return ir.TensorOf(wire.Texts, shape...), nil
	}

	want := packedBytes(elem, count)
	var source io.Reader
	var have int64
	switch {
	case wire.GetLocation() == locationExternal:
		section, err := d.external.section(wire.External, want)
		if err != nil {
			return nil, err
		}
		source, have = io.TeeReader(section, d.hash), want
	case wire.FileOffset != nil && d.file != nil:
		source, have = io.NewSectionReader(d.file, wire.GetFileOffset(), wire.GetFileLength()), wire.GetFileLength()
	default:
		data := wire.Raw
		if len(data) == 0 {
			data = typedBytes(wire, elem)
		}
		source, have = bytes.NewReader(data), int64(len(data))
	}
	if have != want {
		return nil, fmt.Errorf("%v%v needs %d bytes of data, but it has %d; export the model again", elem, shape, want, have)
	}
	t, err := d.allocate(elem, shape, count)
	if err != nil {
		return nil, err
	}
	if err := ReadElements(source, t); err != nil {
		return nil, fmt.Errorf("reading its data: %w", err)
	}
	return t, nil
}

// typedBytes returns the typed data field that ONNX assigns to elem, in the form of raw_data.
func typedBytes(wire *pb.Tensor, elem ir.DType) []byte {
	switch elem {
	case ir.Float32:
		return ir.VectorOf(wire.Floats...).Bytes()
	case ir.Float64:
		return ir.VectorOf(wire.Doubles...).Bytes()
	case ir.Int64:
		return ir.VectorOf(wire.Int64S...).Bytes()
	case ir.Uint32, ir.Uint64:
		return lowBytes(wire.Uint64S, elem.Bits()/8)
	case ir.Float6E2M3, ir.Float6E3M2: // these alone have an entry for each element
		packed := make([]byte, packedBytes(elem, int64(len(wire.Int32S))))
		for i, code := range wire.Int32S {
			putCode(packed, i, elem.Bits(), uint16(code))
		}
		return packed
	case ir.Bool:
		for i, x := range wire.Int32S {
			if x != 0 {
				wire.Int32S[i] = 1
			}
		}
	}
	// Types of under a byte come packed, a byte to each entry.
	return lowBytes(wire.Int32S, max(elem.Bits()/8, 1))
}

func lowBytes[T int32 | uint64](values []T, width int) []byte {
	data := make([]byte, 0, len(values)*width+8)
	for _, x := range values {
		data = binary.LittleEndian.AppendUint64(data, uint64(x))[:len(data)+width]
	}
	return data
}

// sparse reads a sparse tensor as a dense one.
func (d *decoder) sparse(wire *pb.SparseTensor) (*ir.Tensor, error) {
	if wire.GetValues() == nil {
		return nil, errors.New("it is sparse and has no values")
	}
	values, err := d.tensor(wire.Values)
	if err != nil {
		return nil, err
	}
	shape, count, err := CheckShape(values.Elem, wire.Dims)
	if err != nil {
		return nil, err
	}
	d.sparseBytes += count * int64(values.Elem.Size())
	if d.sparseBytes > MaxSparseBytes {
		return nil, fmt.Errorf("the model's sparse constants exceed the limit of %d GiB once dense; save them as dense tensors", MaxSparseBytes>>30)
	}
	dense, err := d.allocate(values.Elem, shape, count)
	if err != nil || values.Len() == 0 {
		return dense, err
	}
	if wire.Indices == nil {
		return nil, errors.New("it is sparse and has no indices")
	}
	indices, err := d.tensor(wire.Indices)
	if err != nil {
		return nil, fmt.Errorf("its indices: %w", err)
	}
	// An index is a row of coordinates, or one offset into the flattened tensor.
	extents := shape
	if len(indices.Shape) == 1 {
		extents = []int{int(count)}
	}
	if !indices.Elem.IsInteger() || indices.Len() != values.Len()*len(extents) {
		return nil, fmt.Errorf("its indices, %v%v, do not fit %d values in shape %v", indices.Elem, indices.Shape, values.Len(), shape)
	}
	size := values.Elem.Size()
	for i := range values.Len() {
		at := 0
		for axis, extent := range extents {
			index := indices.Int(i*len(extents) + axis)
			if index < 0 || index >= int64(extent) {
				return nil, fmt.Errorf("its sparse index %d is outside shape %v", index, shape)
			}
			at = at*extent + int(index)
		}
		if values.Elem == ir.String {
			ir.Data[string](dense)[at] = ir.Data[string](values)[i]
		} else {
			copy(dense.Bytes()[at*size:], values.Bytes()[i*size:(i+1)*size])
		}
	}
	return dense, nil
}
