package ir

import "fmt"

// DType is an element type. The values are those of ONNX's TensorProto.DataType.
//
// A type that Go lacks is held in a wider one, its Storage. Arithmetic happens in
// the storage type; only a Cast rounds to the narrow one.
type DType uint8

// The element types.
const (
	Invalid DType = iota
	Float32
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
	Float6E2M3
	Float6E3M2
)

var dtypes = [...]struct {
	name    string
	bits    int
	storage DType
}{
	Invalid:        {"invalid", 0, Invalid},
	Float32:        {"float32", 32, Float32},
	Uint8:          {"uint8", 8, Uint8},
	Int8:           {"int8", 8, Int8},
	Uint16:         {"uint16", 16, Uint16},
	Int16:          {"int16", 16, Int16},
	Int32:          {"int32", 32, Int32},
	Int64:          {"int64", 64, Int64},
	String:         {"string", 128, String},
	Bool:           {"bool", 8, Bool},
	Float16:        {"float16", 16, Float32},
	Float64:        {"float64", 64, Float64},
	Uint32:         {"uint32", 32, Uint32},
	Uint64:         {"uint64", 64, Uint64},
	Complex64:      {"complex64", 64, Invalid},
	Complex128:     {"complex128", 128, Invalid},
	BFloat16:       {"bfloat16", 16, Float32},
	Float8E4M3FN:   {"float8e4m3fn", 8, Float32},
	Float8E4M3FNUZ: {"float8e4m3fnuz", 8, Float32},
	Float8E5M2:     {"float8e5m2", 8, Float32},
	Float8E5M2FNUZ: {"float8e5m2fnuz", 8, Float32},
	Uint4:          {"uint4", 4, Uint8},
	Int4:           {"int4", 4, Int8},
	Float4E2M1:     {"float4e2m1", 4, Float32},
	Float8E8M0:     {"float8e8m0", 8, Float32},
	Uint2:          {"uint2", 2, Uint8},
	Int2:           {"int2", 2, Int8},
	Float6E2M3:     {"float6e2m3", 6, Float32},
	Float6E3M2:     {"float6e3m2", 6, Float32},
}

// String returns the type's name, which for a storage type is its name in Go.
func (t DType) String() string {
	if int(t) >= len(dtypes) {
		return fmt.Sprintf("type%d", uint8(t))
	}
	return dtypes[t].name
}

// ParseDType is the inverse of String.
func ParseDType(name string) (DType, bool) {
	for t, info := range dtypes {
		if info.name == name && DType(t) != Invalid {
			return DType(t), true
		}
	}
	return Invalid, false
}

// Storage returns the Go type that holds t, or Invalid if t is not supported.
func (t DType) Storage() DType {
	if int(t) >= len(dtypes) {
		return Invalid
	}
	return dtypes[t].storage
}

// Bits returns the width of t in an ONNX file.
func (t DType) Bits() int { return dtypes[t].bits }

// Size returns the bytes that one element takes in memory.
func (t DType) Size() int { return t.Storage().Bits() / 8 }

// IsNarrow reports whether t is held in a wider type.
func (t DType) IsNarrow() bool { return t.Storage() != t }

// IsFloat reports whether t is a floating-point type.
func (t DType) IsFloat() bool { return t.Storage() == Float32 || t.Storage() == Float64 }

// IsSigned reports whether t is a signed integer type.
func (t DType) IsSigned() bool {
	s := t.Storage()
	return s == Int8 || s == Int16 || s == Int32 || s == Int64
}

// IsUnsigned reports whether t is an unsigned integer type.
func (t DType) IsUnsigned() bool {
	s := t.Storage()
	return s == Uint8 || s == Uint16 || s == Uint32 || s == Uint64
}

// IsInteger reports whether t is an integer type.
func (t DType) IsInteger() bool { return t.IsSigned() || t.IsUnsigned() }

// IsNumber reports whether t is an integer or floating-point type.
func (t DType) IsNumber() bool { return t.IsInteger() || t.IsFloat() }

// Limits returns the least and greatest value of an integer type.
func (t DType) Limits() (lo, hi float64) {
	half := float64(uint64(1) << (t.Bits() - 1))
	if t.IsSigned() {
		return -half, half - 1
	}
	return 0, 2*half - 1
}
