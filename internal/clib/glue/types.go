package glue

import (
	"strconv"
	"unsafe"
)

// Type is the header's onnxc_type. Its values are ONNX's.
type Type int32

// AnyType leaves an element type unchecked.
const AnyType Type = 0

var typeNames = map[Type]string{
	1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
	9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64",
}

// CheckType sets *err unless element i of types, which may be NULL, allows the Go type want.
func CheckType(types unsafe.Pointer, i int, want, who string, err *error) {
	if types == nil {
		return
	}
	given := unsafe.Slice((*Type)(types), i+1)[i]
	name, known := typeNames[given]
	if given == AnyType || name == want || name == "uint8" && want == "bool" {
		return
	}
	if !known {
		name = "of type " + strconv.Itoa(int(given))
	}
	*err = &statusError{BadInput, who + ": the elements are " + name + ", want " + want}
}

// State is Input for a tensor of a stream's state, where one of no rank and no elements stands for the start.
func State[T any](t *Tensor, who string, err *error) GoTensor[T] {
	if t.Rank == 0 && t.Count == 0 {
		return GoTensor[T]{}
	}
	return Input[T](t, who, err)
}
