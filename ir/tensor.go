package ir

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// Element is the set of storage types.
type Element interface {
	number | bool | string
}

type number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Tensor is a dense row-major array known at compile time. Its elements are shared
// freely, so they must not change once it has been handed on.
type Tensor struct {
	Elem  DType
	Shape []int
	data  reflect.Value // a slice of Elem.Storage()
	seal  *seal         // nil unless the tensor is sealed
}

var goTypes = map[DType]reflect.Type{
	Float32: reflect.TypeFor[float32](), Float64: reflect.TypeFor[float64](),
	Int8: reflect.TypeFor[int8](), Int16: reflect.TypeFor[int16](),
	Int32: reflect.TypeFor[int32](), Int64: reflect.TypeFor[int64](),
	Uint8: reflect.TypeFor[uint8](), Uint16: reflect.TypeFor[uint16](),
	Uint32: reflect.TypeFor[uint32](), Uint64: reflect.TypeFor[uint64](),
	Bool: reflect.TypeFor[bool](), String: reflect.TypeFor[string](),
}

// DTypeOf returns the element type whose Go type is T.
func DTypeOf[T Element]() DType {
	t, _ := ParseDType(reflect.TypeFor[T]().Name())
	return t
}

// NewTensor returns a tensor of zeros.
func NewTensor(elem DType, shape ...int) *Tensor {
	n := product(shape)
	return &Tensor{elem, shape, reflect.MakeSlice(reflect.SliceOf(goTypes[elem.Storage()]), n, n), nil}
}

// TensorOf wraps data without copying it. With no shape, the tensor is a scalar.
func TensorOf[T Element](data []T, shape ...int) *Tensor {
	if product(shape) != len(data) {
		panic(fmt.Sprintf("ir: %d elements for shape %v", len(data), shape))
	}
	return &Tensor{DTypeOf[T](), shape, reflect.ValueOf(data), nil}
}

// VectorOf wraps data as a tensor of rank 1.
func VectorOf[T Element](data ...T) *Tensor { return TensorOf(data, len(data)) }

// Data returns the elements of t, whose storage type must be T.
func Data[T Element](t *Tensor) []T { return t.elements().Interface().([]T) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.data.Len() }

// As returns the same elements under another type with the same storage.
func (t *Tensor) As(elem DType) *Tensor {
	if elem.Storage() != t.Elem.Storage() {
		panic(fmt.Sprintf("ir: %v is not stored like %v", elem, t.Elem))
	}
	return &Tensor{elem, t.Shape, t.data, t.seal}
}

// Reshaped returns the same elements under another shape.
func (t *Tensor) Reshaped(shape ...int) *Tensor {
	if product(shape) != t.Len() {
		panic(fmt.Sprintf("ir: cannot reshape %v to %v", t.Shape, shape))
	}
	return &Tensor{t.Elem, shape, t.data, t.seal}
}

// Bytes returns the memory of a tensor that does not hold strings, without copying.
func (t *Tensor) Bytes() []byte {
	if t.Elem == String {
		panic("ir: a string tensor has no bytes")
	}
	return unsafe.Slice((*byte)(t.elements().UnsafePointer()), t.ByteCount())
}

// ByteCount returns the length of Bytes.
func (t *Tensor) ByteCount() int { return t.Len() * t.Elem.Size() }

// Float returns element i of a numeric or boolean tensor.
func (t *Tensor) Float(i int) float64 {
	switch v := t.elements().Index(i); {
	case v.CanFloat():
		return v.Float()
	case v.CanUint():
		return float64(v.Uint())
	default:
		return float64(t.Int(i))
	}
}

// Int returns element i of a numeric or boolean tensor, truncated.
func (t *Tensor) Int(i int) int64 {
	switch v := t.elements().Index(i); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	case v.CanFloat():
		return int64(v.Float())
	case v.Bool():
		return 1
	default:
		return 0
	}
}

// SetFloat stores x, converted, in element i of a numeric or boolean tensor.
func (t *Tensor) SetFloat(i int, x float64) {
	switch v := t.elements().Index(i); {
	case v.CanFloat():
		v.SetFloat(x)
	case v.CanUint() && x >= 0:
		v.SetUint(uint64(x))
	default:
		t.SetInt(i, int64(x))
	}
}

// SetInt stores x, converted, in element i of a numeric or boolean tensor.
func (t *Tensor) SetInt(i int, x int64) {
	switch v := t.elements().Index(i); {
	case v.CanInt():
		v.SetInt(x)
	case v.CanUint():
		v.SetUint(uint64(x))
	case v.CanFloat():
		v.SetFloat(float64(x))
	default:
		v.SetBool(x != 0)
	}
}

// Ints returns a copy of the elements as integers.
func (t *Tensor) Ints() []int64 {
	out := make([]int64, t.Len())
	for i := range out {
		out[i] = t.Int(i)
	}
	return out
}

// Equal reports whether t and u have the same type, shape and bits.
func (t *Tensor) Equal(u *Tensor) bool {
	if t.Elem != u.Elem || !slices.Equal(t.Shape, u.Shape) {
		return false
	}
	if t.Elem == String {
		return slices.Equal(Data[string](t), Data[string](u))
	}
	return t.SameBytes(u)
}

func isNegative(size int) bool { return size < 0 }

func product(shape []int) int {
	n := 1
	for _, d := range shape {
		n *= d
	}
	return n
}
