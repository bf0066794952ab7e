package onnx

import (
	"encoding/binary"
	"io"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// packedBytes returns the size of n elements in a file.
func packedBytes(elem ir.DType, n int64) int64 { return (n*int64(elem.Bits()) + 7) / 8 }

// chunkElements is how many narrow elements are converted at a time; it fills whole bytes.
const chunkElements = 1 << 16

// ReadElements fills t, which must not hold strings, from the little-endian, packed form
// of ONNX's raw_data.
func ReadElements(r io.Reader, t *ir.Tensor) error {
	if !t.Elem.IsNarrow() {
		data := t.Bytes()
		_, err := io.ReadFull(r, data)
		if t.Elem == ir.Bool {
			for i, b := range data {
				data[i] = min(b, 1)
			}
		}
		return err
	}
	buffer := make([]byte, packedBytes(t.Elem, int64(min(t.Len(), chunkElements))))
	for start := 0; start < t.Len(); start += chunkElements {
		end := min(start+chunkElements, t.Len())
		packed := buffer[:packedBytes(t.Elem, int64(end-start))]
		if _, err := io.ReadFull(r, packed); err != nil {
			return err
		}
		unpack(t, start, end, packed)
	}
	return nil
}

func unpack(t *ir.Tensor, start, end int, packed []byte) {
	bits := t.Elem.Bits()
	code := func(i int) uint16 {
		if bits == 16 {
			return binary.LittleEndian.Uint16(packed[2*i:])
		}
		first, last := i*bits/8, (i*bits+bits-1)/8
		return (uint16(packed[first]) | uint16(packed[last])<<8) >> (i * bits % 8) & (1<<bits - 1)
	}
	switch t.Elem.Storage() {
	case ir.Float32:
		out := ir.Data[float32](t)[start:end]
		for i := range out {
			out[i] = kernels.FloatFromBits(code(i), kernels.FloatFormat(t.Elem))
		}
	case ir.Int8:
		out := ir.Data[int8](t)[start:end]
		for i := range out {
			out[i] = int8(code(i)<<(8-bits)) >> (8 - bits)
		}
	default:
		out := ir.Data[uint8](t)[start:end]
		for i := range out {
			out[i] = uint8(code(i))
		}
	}
}

// writeElements is the inverse of ReadElements.
func writeElements(w io.Writer, t *ir.Tensor) error {
	if !t.Elem.IsNarrow() {
		_, err := w.Write(t.Bytes())
		return err
	}
	for start := 0; start < t.Len(); start += chunkElements {
		if _, err := w.Write(pack(t, start, min(start+chunkElements, t.Len()))); err != nil {
			return err
		}
	}
	return nil
}

func pack(t *ir.Tensor, start, end int) []byte {
	bits := t.Elem.Bits()
	packed := make([]byte, packedBytes(t.Elem, int64(end-start)))
	if t.Elem.IsFloat() {
		for i, x := range ir.Data[float32](t)[start:end] {
			putCode(packed, i, bits, kernels.FloatBits(float64(x), kernels.FloatFormat(t.Elem), false))
		}
	} else {
		for i, x := range t.Bytes()[start:end] {
			putCode(packed, i, bits, uint16(x))
		}
	}
	return packed
}

// putCode sets element i, which was zero, of a stream of bits that fills each byte from its low end.
func putCode(packed []byte, i, bits int, code uint16) {
	shifted := code & (1<<bits - 1) << (i * bits % 8)
	packed[i*bits/8] |= byte(shifted)
	packed[(i*bits+bits-1)/8] |= byte(shifted >> 8)
}
