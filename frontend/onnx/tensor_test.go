package onnx

import (
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx/internal/pb"
	"github.com/onnxc/onnxc/ir"
)

func typed(elem ir.DType, wire *pb.Tensor, dims ...int64) *pb.Tensor {
	wire.Elem, wire.Dims = new(int32(elem)), dims
	return wire
}

func TestTypedFields(t *testing.T) {
	for wire, want := range map[*pb.Tensor]*ir.Tensor{
		typed(ir.Float32, &pb.Tensor{Floats: []float32{1.5}}, 1):                 ir.VectorOf[float32](1.5),
		typed(ir.Int16, &pb.Tensor{Int32S: []int32{-2, 300}}, 2):                 ir.VectorOf[int16](-2, 300),
		typed(ir.Uint32, &pb.Tensor{Uint64S: []uint64{1 << 31}}, 1):              ir.VectorOf[uint32](1 << 31),
		typed(ir.Bool, &pb.Tensor{Int32S: []int32{0, 256}}, 2):                   ir.VectorOf(false, true),
		typed(ir.Bool, &pb.Tensor{Raw: []byte{0, 255}}, 2):                       ir.VectorOf(false, true),
		typed(ir.Float16, &pb.Tensor{Int32S: []int32{0xc000, 1}}, 2):             ir.VectorOf[float32](-2, 0x1p-24).As(ir.Float16),
		typed(ir.Int4, &pb.Tensor{Int32S: []int32{0x78, 0x0f}}, 3):               ir.VectorOf[int8](-8, 7, -1).As(ir.Int4),
		typed(ir.Uint2, &pb.Tensor{Raw: []byte{0b00_01_10_11}}, 4):               ir.VectorOf[uint8](3, 2, 1, 0).As(ir.Uint2),
		typed(ir.Float6E2M3, &pb.Tensor{Raw: []byte{0xc1, 0x87, 0xfc, 0x08}}, 5): ir.VectorOf[float32](0.125, 7.5, 1, -7.5, 1).As(ir.Float6E2M3),
		typed(ir.Float6E3M2, &pb.Tensor{Int32S: []int32{1, 31, 12, 63}}, 4):      ir.VectorOf[float32](0.0625, 28, 1, -28).As(ir.Float6E3M2),
		typed(ir.Float4E2M1, &pb.Tensor{Raw: []byte{0xf1}}, 2):                   ir.VectorOf[float32](0.5, -6).As(ir.Float4E2M1),
		typed(ir.String, &pb.Tensor{Texts: []string{"", "\xff"}}, 2):             ir.VectorOf("", "\xff"),
	} {
		if got, err := new(decoder).tensor(wire); err != nil || !got.Equal(want) {
			t.Errorf("%v: got %v, %v", wire, got, err)
		}
	}
}

func TestBadTensors(t *testing.T) {
	for wire, message := range map[*pb.Tensor]string{
		typed(ir.Int8, &pb.Tensor{}, 1<<32, 1<<32):       "too large",
		typed(ir.Int8, &pb.Tensor{}, 0, 1<<62, 4):        "too large",
		typed(ir.Int8, &pb.Tensor{}, -1):                 "negative",
		typed(ir.Int8, &pb.Tensor{}, 1<<30):              "but it has 0",
		typed(ir.Int8, &pb.Tensor{Raw: []byte{1, 2}}, 1): "but it has 2",
		typed(ir.String, &pb.Tensor{}, 1):                "needs 1 strings",
		typed(ir.Complex64, &pb.Tensor{}):                "complex64 is not supported",
		{Elem: new(int32(257))}:                          "element type 257",
	} {
		if _, err := new(decoder).tensor(wire); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%v: got %v, want %q", wire, err, message)
		}
	}
}

func TestSparse(t *testing.T) {
	want := ir.TensorOf([]float32{0, 5, 0, 0, 0, 7}, 2, 3)
	flat := new(encoder).sparse(want)
	rows := &pb.SparseTensor{Values: flat.Values, Dims: flat.Dims, Indices: typed(ir.Int64, &pb.Tensor{Int64S: []int64{0, 1, 1, 2}}, 2, 2)}
	for _, wire := range []*pb.SparseTensor{flat, rows} {
		if got, err := new(decoder).sparse(wire); err != nil || !got.Equal(want) {
			t.Errorf("got %v, %v", got, err)
		}
	}
	rows.Indices.Int64S[1] = 3
	if _, err := new(decoder).sparse(rows); err == nil {
		t.Error("an index out of range was accepted")
	}
}
