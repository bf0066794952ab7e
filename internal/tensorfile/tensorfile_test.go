package tensorfile

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

func npyFile(descr, fortran, shape, body string) []byte {
	header := "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n"
	return []byte(npyMagic + "\x01\x00" + string([]byte{byte(len(header)), 0}) + header + body)
}

func TestRead(t *testing.T) {
	pb := func(tensor *ir.Tensor) []byte {
		data, err := onnx.MarshalTensor("x", tensor)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, c := range []struct {
		file    []byte
		port    string
		want    *ir.Tensor
		message string
	}{
		{npyFile("'>i2'", "True", "(2, 3)", "\x00\x01\x00\x04\x00\x02\x00\x05\x00\x03\x00\x06"), "int64[2,3]", ir.TensorOf([]int64{1, 2, 3, 4, 5, 6}, 2, 3), ""},
		{npyFile("'<f2'", "False", "()", "\x00\xc0"), "float32[1]", ir.VectorOf[float32](-2), ""},
		{EncodeNPY(ir.VectorOf(0.1, 2)), "float32[batch,2]", ir.TensorOf([]float32{0.1, 2}, 1, 2), ""},
		{EncodeNPY(ir.VectorOf("né", "")), "string[2]", ir.VectorOf("né", ""), ""},
		{EncodeNPY(ir.VectorOf("\xff")), "string[1]", ir.VectorOf("\xff"), ""},
		{EncodeNPY(ir.VectorOf[int32](0, 1)), "bool", ir.VectorOf(false, true), ""},
		{EncodeNPY(ir.VectorOf[int64](16000)), "int64[]", ir.TensorOf([]int64{16000}), ""},
		{pb(ir.VectorOf[uint16](0x3fc0)), "bfloat16[1]", ir.VectorOf[float32](1.5).As(ir.BFloat16), ""},
		{EncodeNPY(ir.VectorOf(1.5)), "int64[1]", nil, "cannot hold element 0, 1.5"},
		{EncodeNPY(ir.VectorOf(math.NaN())), "int64[1]", nil, "cannot hold element 0, NaN"},
		{EncodeNPY(ir.VectorOf[int64](-1)), "uint8[1]", nil, "cannot hold"},
		{EncodeNPY(ir.VectorOf[int64](1<<53 + 1)), "float64[1]", nil, "cannot hold element 0, 9007199254740993"},
		{EncodeNPY(ir.VectorOf[uint64](math.MaxUint64)), "float32[1]", nil, "cannot hold"},
		{EncodeNPY(ir.VectorOf[int64](math.MinInt64)), "float32[1]", ir.VectorOf[float32](math.MinInt64), ""},
		{EncodeNPY(ir.VectorOf[uint64](math.MaxInt64)), "int64[1]", ir.VectorOf[int64](math.MaxInt64), ""},
		{EncodeNPY(ir.VectorOf[float64](1 << 63)), "int64[1]", nil, "cannot hold"},
		{EncodeNPY(ir.VectorOf(1e300)), "float32[1]", nil, "cannot hold"},
		{EncodeNPY(ir.VectorOf(1., 2)), "float32[1,1,2]", nil, "has 1 axes, but the model wants float32[1, 1, 2]"},
		{npyFile("'<f4'", "False", "(2,)", "1234"), "float32", nil, "truncated"},
		{npyFile("'<f4'", "False", "(4294967296, 4294967296)", ""), "float32", nil, "too large"},
		{npyFile("'|O'", "False", "(2,)", ""), "string", nil, "pickled"},
		{npyFile("[('a', '<f4')]", "False", "(2,)", ""), "float32", nil, "structured"},
		{npyFile("'<c8'", "False", "(2,)", ""), "float32", nil, `dtype "c8"`},
		{[]byte("PK\x03\x04"), "float32", nil, ".npz"},
		{[]byte("1,2,3\n"), "float32", nil, "neither"},
	} {
		path := filepath.Join(t.TempDir(), "x")
		if err := os.WriteFile(path, c.file, 0o666); err != nil {
			t.Fatal(err)
		}
		got, err := Read(path, onnxtext.Parse("input x " + c.port).Graph.Inputs[0].Type)
		if c.want != nil && (err != nil || !got.Tensor.Equal(c.want)) || c.want == nil && (err == nil || !strings.Contains(err.Error(), c.message)) {
			t.Errorf("%q as %s: got %v, %v", c.file, c.port, got.Tensor, err)
		}
	}
}

func TestAgreesWithNpyio(t *testing.T) {
	values := []float32{1, 2, 3, 4, 5, 6}
	reader, err := npy.NewReader(bytes.NewReader(EncodeNPY(ir.TensorOf(values, 1, 2, 3))))
	if err != nil {
		t.Fatal(err)
	}
	var theirs []float32
	if err := reader.Read(&theirs); err != nil || !slices.Equal(theirs, values) || !slices.Equal(reader.Header.Descr.Shape, []int{1, 2, 3}) {
		t.Errorf("npyio read %v, %v, %v", reader.Header, theirs, err)
	}
	var file bytes.Buffer
	if err := npy.Write(&file, values); err != nil {
		t.Fatal(err)
	}
	if ours, err := ParseNPY(file.Bytes()); err != nil || !ours.Equal(ir.VectorOf(values...)) {
		t.Errorf("we read %v, %v", ours, err)
	}
}

func FuzzNPY(f *testing.F) {
	f.Add(EncodeNPY(ir.VectorOf("a", "bc")))
	f.Add(npyFile("'>i2'", "True", "(2, 1)", "abcd"))
	f.Fuzz(func(t *testing.T, data []byte) {
		tensor, err := ParseNPY(data)
		if err != nil {
			return
		}
		again, err := ParseNPY(EncodeNPY(tensor))
		if err != nil || !again.As(tensor.Elem).Equal(tensor) {
			t.Errorf("saving changed the array: %v", err)
		}
	})
}

func FuzzPB(f *testing.F) {
	tensor, err := onnx.MarshalTensor("x", ir.TensorOf([]float32{1}))
	if err != nil {
		f.Fatal(err)
	}
	sequence := append([]byte{0x1a, byte(len(tensor))}, tensor...)
	f.Add(tensor, uint8(onnx.KindTensor))
	f.Add(sequence, uint8(onnx.KindSequence))
	f.Add(append([]byte{0x10, 7, 0x18, 1, 0x2a, byte(len(sequence))}, sequence...), uint8(onnx.KindMap))
	f.Fuzz(func(t *testing.T, data []byte, kind uint8) {
		port := &onnx.Type{Kind: onnx.TypeKind(kind % 4), Elem: ir.BFloat16, Key: ir.Int64, Inner: &onnx.Type{Elem: ir.Int8}}
		_, v, err := ParsePB(data, port)
		if err != nil {
			return
		}
		if v.Kind != port.Kind {
			t.Errorf("got kind %d, want %d", v.Kind, port.Kind)
		}
		_, _ = Conform(v, port) // it may refuse, but not crash
	})
}
