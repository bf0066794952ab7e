package glue

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// GoTensor is a generated package's Tensor.
type GoTensor[T any] = struct {
	Shape []int
	Data  []T
}

// Port ties a member of one of the header's structs to a field of S, a struct of the generated package.
type Port[S any] struct {
	who, elem string
	read      func(s *S, t *Tensor) error // sets the field from an input
	offer     func(s *S, t *Tensor) error // lends the field an output's buffer
	result    func(s *S) result
}

// Numbers is a port whose elements, of the Go type elem, are used in place.
func Numbers[S, T any](who, elem string, field func(*S) *GoTensor[T]) Port[S] {
	return Port[S]{
		who: who, elem: elem,
		read: func(s *S, t *Tensor) (err error) {
			*field(s), err = input[T](t)
			return err
		},
		offer: func(s *S, t *Tensor) error {
			room, err := elements[T](t, t.Capacity)
			*field(s) = GoTensor[T]{t.Shape[:0], room[:0]}
			return err
		},
		result: func(s *S) result { return numbersResult(who, *field(s)) },
	}
}

// cString is the header's onnxc_string.
type cString struct {
	data   *byte
	length uint
}

// Strings is a port of strings. It copies an input's text, which a stream may keep.
func Strings[S any](who string, field func(*S) *GoTensor[string]) Port[S] {
	return Port[S]{
		who: who, elem: "string",
		read: func(s *S, t *Tensor) error {
			given, err := input[cString](t)
			if err == nil {
				field(s).Shape = given.Shape
				field(s).Data, err = copyStrings(given.Data)
			}
			return err
		},
		offer: checkRoom[S, cString],
		result: func(s *S) result {
			return result{who: who, shape: field(s).Shape, count: len(field(s).Data), strings: field(s).Data}
		},
	}
}

// Maps is a ZipMap output as a matrix, with a row for each map and a column for each key.
func Maps[S any, K comparable, V any](who, elem string, keys []K, field func(*S) []map[K]V) Port[S] {
	return Port[S]{
		who: who, elem: elem, offer: checkRoom[S, V],
		result: func(s *S) result {
			rows := field(s)
			values := make([]V, 0, len(rows)*len(keys))
			for _, row := range rows {
				for _, key := range keys {
					values = append(values, row[key])
				}
			}
			return numbersResult(who, GoTensor[V]{[]int{len(rows), len(keys)}, values})
		},
	}
}

// checkRoom is the offer of a port whose buffer the model does not write itself.
func checkRoom[S, T any](_ *S, t *Tensor) error {
	_, err := elements[T](t, t.Capacity)
	return err
}

// maxBufferBytes is beyond any real buffer, and within what a Go slice may span.
const maxBufferBytes = min(math.MaxInt, 1<<46)

// elements returns the first elements of a tensor's buffer, in place.
func elements[T any](t *Tensor, count uint) ([]T, error) {
	var element T
	if err := checkBuffer(t, count, unsafe.Sizeof(element), unsafe.Alignof(element)); err != nil || count == 0 {
		return nil, err
	}
	return unsafe.Slice((*T)(t.Data), count), nil
}

func checkBuffer(t *Tensor, count uint, size, alignment uintptr) error {
	switch {
	case count == 0:
	case t.Data == nil:
		return &statusError{BadInput, "data is NULL"}
	case uintptr(t.Data)%alignment != 0:
		return &statusError{BadInput, "data is not aligned to its elements"}
	case count > maxBufferBytes/uint(size):
		return &statusError{BadInput, "no buffer has " + strconv.FormatUint(uint64(count), 10) + " elements"}
	}
	return nil
}

// input returns a tensor in place. One of no rank and no elements is the zero Tensor, which stands for the start of a state.
func input[T any](t *Tensor) (in GoTensor[T], err error) {
	if t.Rank < 0 || t.Rank > MaxRank {
		return in, &statusError{BadInput, "rank is " + strconv.Itoa(t.Rank)}
	}
	if t.Rank > 0 {
		in.Shape = t.Shape[:t.Rank]
	}
	in.Data, err = elements[T](t, t.Count)
	return in, err
}

func copyStrings(given []cString) ([]string, error) {
	var total uint
	for i, s := range given {
		switch {
		case s.data == nil && s.length > 0:
			return nil, &statusError{BadInput, "the data of string " + strconv.Itoa(i) + " is NULL"}
		case s.length > math.MaxInt32-total:
			return nil, &statusError{BadInput, "the strings are longer than 2 GiB together"}
		}
		total += s.length
	}
	var text strings.Builder
	text.Grow(int(total))
	copies := slices.Grow([]string(nil), len(given))
	for _, s := range given {
		start := text.Len()
		text.Write(unsafe.Slice(s.data, s.length))
		copies = append(copies, text.String()[start:])
	}
	return copies, nil
}

// typeNames has the Go type for each of the header's onnxc_type values, which are ONNX's.
var typeNames = [...]string{
	1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
	8: "string", 9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64",
}

// checkType returns an error unless an onnxc_type allows the Go type want.
func checkType(given int32, want string) error {
	name := "of type " + strconv.Itoa(int(given))
	if given > 0 && int(given) < len(typeNames) {
		name = typeNames[given]
	}
	if name == want || name == "uint8" && want == "bool" {
		return nil
	}
	return &statusError{BadInput, "the elements are " + name + ", want " + want}
}

// naming starts an error of the library's with the port that it is about.
func naming(who string, err error) error { return &statusError{BadInput, who + ": " + err.Error()} }
